#include "cpu/ops/attention.h"

#include "ops/index/primitives.h"

/* The nodes that attention stands for have made these checks, with better messages. */
static fx_status misfit(const fx_call *call, int input) {
    return fx_reject("its operand %s does not fit the others", FX_SHAPE(fx_input_shape(call, input)));
}

/* Broadcasts the size of each axis with the input's, except that of `apart`, which it stores. */
static fx_status take_sizes(fx_call *call, int input, const fx_axis_labels *labels, fx_dim *sizes, int apart,
                            fx_dim *size_apart) {
    const fx_shape *shape = fx_input_shape(call, input);
    for (int axis = 0; axis < shape->rank; axis++) {
        const int label = labels->at[axis];
        fx_shape size = {1, {label < 0 ? 1 : sizes[label]}};
        if (label < 0 ? !fx_require_at_least(call, shape->dims[axis], -label)
                      : label != apart && !fx_broadcast_shapes(call, &size, &(fx_shape){1, {shape->dims[axis]}}))
            return misfit(call, input);
        if (label >= 0)
            *(label == apart ? size_apart : &sizes[label]) = label == apart ? shape->dims[axis] : size.dims[0];
    }
    return FX_OK;
}

static fx_status take_mask_sizes(fx_call *call, const fx_masking *masking, fx_dim *sizes) {
    for (int axis = 0; axis < FX_ATTENTION_AXES; axis++)
        sizes[axis] = 1;
    for (int step = 0, input = 0; step < masking->steps.count; step++)
        if (masking->steps.at[step].has_mask)
            FX_TRY(take_sizes(call, input++, &masking->labels[step], sizes, -1, NULL));
    return FX_OK;
}

/* Flags are never broadcast. */
static fx_status take_flag_sizes(fx_call *call, int input, fx_dim *batch, fx_dim *length) {
    FX_TRY(fx_require_rank(call, input, 2, "the flags"));
    fx_shape sizes = {2, {*batch, *length}};
    const fx_shape *flags = fx_input_shape(call, input);
    if (!fx_broadcast_shapes(call, &sizes, flags) || !fx_merge_axes(call, &sizes, 0, flags, 0, 2))
        return misfit(call, input);
    *batch = sizes.dims[0];
    *length = sizes.dims[1];
    return FX_OK;
}

static bool ends_with(fx_call *call, int input, fx_dim size) {
    const fx_shape *shape = fx_input_shape(call, input);
    return shape->rank > 0 && fx_require_equal(call, shape->dims[shape->rank - 1], size);
}

/* Leaves the number of keys in each part. */
static fx_status take_key_sizes(fx_call *call, int first, fx_attention_job *plan) {
    const fx_attention_attributes *how = call->attributes;
    for (int i = 0, input = first; i < how->part_count; i++, input += 2) {
        fx_dim keys = 1;
        plan->part_sizes[i] = 1;
        FX_TRY(take_sizes(call, input, &how->keys[i], plan->sizes, FX_KEY_AXIS, &keys));
        FX_TRY(take_sizes(call, input + 1, &how->values[i], plan->sizes, FX_KEY_AXIS, &plan->part_sizes[i]));
        if (keys != 1 && !fx_require_equal(call, keys, plan->part_sizes[i]))
            return misfit(call, input);
    }
    for (int i = 0, input = first; i < how->part_count; i++, input += 2)
        if (!ends_with(call, input, plan->sizes[FX_DEPTH_AXIS]) ||
            !ends_with(call, input + 1, plan->sizes[FX_WIDTH_AXIS]))
            return misfit(call, input);
    return FX_OK;
}

/* The plan is the job, with only its sizes. */
static fx_status attention_shape(fx_call *call) {
    const fx_attention_attributes *how = call->attributes;
    const int query = fx_count_masks(&how->masking.steps), time = how->masking.time_axis;
    fx_attention_job *plan = call->plan;
    fx_dim *sizes = plan->sizes, packed_queries = 1;
    FX_TRY(take_mask_sizes(call, &how->masking, sizes));
    FX_TRY(take_sizes(call, query, &how->query, sizes, how->packs_queries ? time : -1, &packed_queries));
    FX_TRY(take_key_sizes(call, query + 1, plan));
    int input = query + 1 + 2 * how->part_count;
    if (how->packs_queries)
        FX_TRY(take_flag_sizes(call, input++, &sizes[how->masking.batch_axis], &sizes[time]));
    if (how->packs_keys)
        FX_TRY(take_flag_sizes(call, input, &sizes[how->masking.batch_axis], &sizes[FX_KEY_AXIS]));
    const fx_dim keys = fx_dim_add(plan->part_sizes[0], how->part_count > 1 ? plan->part_sizes[1] : 0);
    if (!ends_with(call, query, sizes[FX_DEPTH_AXIS]) ||
        (!how->packs_keys && sizes[FX_KEY_AXIS] != 1 && !fx_require_equal(call, sizes[FX_KEY_AXIS], keys)))
        return misfit(call, query);
    sizes[FX_KEY_AXIS] = how->packs_keys ? sizes[FX_KEY_AXIS] : keys;
    fx_shape shape = {how->rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        const int label = how->result.at[axis];
        shape.dims[axis] = label < 0 ? 1 : how->packs_queries && label == time ? packed_queries : sizes[label];
    }
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_attention = {.name = "attention",
                               .attribute_size = sizeof(fx_attention_attributes),
                               .plan_size = sizeof(fx_attention_job),
                               .shape = attention_shape};

static void find_operand(fx_attention_operand *operand, const fx_tensor *tensor, const fx_axis_labels *labels) {
    int64_t stride = 1, offset = 0;
    for (int axis = tensor->shape.rank; axis--; stride *= tensor->shape.dims[axis]) {
        const int label = labels->at[axis];
        if (label < 0)
            offset += (-1 - label) * stride;
        else
            operand->strides[label] = tensor->shape.dims[axis] == 1 ? 0 : stride;
    }
    operand->data = (char *)tensor->data + (size_t)offset * fx_element_size(tensor);
}

/* Returns the inputs that follow the masks. */
static fx_tensor *const *find_masks(fx_attention_job *job, const fx_masking *masking, fx_tensor *const *inputs) {
    job->steps = &masking->steps;
    job->axis_count = masking->axis_count;
    job->batch_axis = masking->batch_axis;
    job->time_axis = masking->time_axis;
    for (int step = 0; step < masking->steps.count; step++)
        if (masking->steps.at[step].has_mask)
            find_operand(&job->masks[step], *inputs++, &masking->labels[step]);
    return inputs;
}

static bool has_rows(const fx_tensor *flags, const fx_tensor *packed, const fx_axis_labels *labels, int label) {
    const int axis = fx_find_label(labels, packed->shape.rank, label);
    return axis >= 0 && packed->shape.dims[axis] == fx_count_true(flags);
}

static fx_status attention_run(fx_call *call) {
    const fx_attention_attributes *how = call->attributes;
    fx_attention_job *job = call->plan;
    if (!call->outputs[0]->count)
        return FX_OK;
    fx_tensor *const *in = find_masks(job, &how->masking, call->inputs), *const *flags = in + 1 + 2 * how->part_count;
    job->scale = how->scale;
    job->part_count = how->part_count;
    find_operand(&job->out, call->outputs[0], &how->result);
    find_operand(&job->query, in[0], &how->query);
    for (int i = 0; i < how->part_count; i++) {
        find_operand(&job->keys[i], in[1 + 2 * i], &how->keys[i]);
        find_operand(&job->values[i], in[2 + 2 * i], &how->values[i]);
    }
    const fx_tensor *query_flags = how->packs_queries ? *flags++ : NULL, *key_flags = how->packs_keys ? *flags : NULL;
    if ((query_flags && !has_rows(query_flags, in[0], &how->query, job->time_axis)) ||
        (key_flags && !has_rows(key_flags, in[2], &how->values[0], FX_KEY_AXIS)))
        return fx_reject("its packed operands do not have the rows that are flagged");
    job->query_rows = query_flags ? query_flags->data : NULL;
    job->key_rows = key_flags ? key_flags->data : NULL;
    return fx_attend(job, call->runtime->threads, &call->runtime->pool);
}

static fx_status seen_keys_shape(fx_call *call) {
    const fx_seen_keys_attributes *how = call->attributes;
    fx_dim *sizes = ((fx_attention_job *)call->plan)->sizes, *time = &sizes[how->masking.time_axis];
    FX_TRY(take_mask_sizes(call, &how->masking, sizes));
    FX_TRY(take_flag_sizes(call, call->input_count - 1, &sizes[how->masking.batch_axis], time));
    if (how->closes && !fx_require_equal(call, *time, sizes[FX_KEY_AXIS]))
        return misfit(call, call->input_count - 1);
    FX_TRY(fx_set_output(call, 0, &(fx_shape){2, {sizes[how->masking.batch_axis], sizes[FX_KEY_AXIS]}}));
    return fx_set_output(call, 1, &(fx_shape){0});
}

const fx_op fx_op_seen_keys = {.name = "seen_keys",
                               .attribute_size = sizeof(fx_seen_keys_attributes),
                               .plan_size = sizeof(fx_attention_job),
                               .shape = seen_keys_shape};

static fx_status seen_keys_run(fx_call *call) {
    const fx_seen_keys_attributes *how = call->attributes;
    fx_attention_job *job = call->plan;
    job->query_rows = (*find_masks(job, &how->masking, call->inputs))->data;
    return fx_find_seen_keys(job, how->closes, call->outputs[0]->data, call->outputs[1]->data, &call->runtime->pool);
}

const fx_kernel fx_cpu_attention_kernels[] = {
    {&fx_op_attention, attention_run}, {&fx_op_seen_keys, seen_keys_run}, {0}};
