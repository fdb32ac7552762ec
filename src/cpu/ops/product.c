/* Matmul and convolution. A plain one runs as a fused one that has nothing fused. */
#include "cpu/ops/product.h"

#include "ops/map/primitives.h"
#include "pass/pass.h"

/* Returns how many there are. */
static int list_epilogue_shapes(const fx_call *call, const fx_shape *product, const fx_shape **shapes) {
    const fx_fused_product *fused = call->attributes;
    shapes[0] = product;
    for (int i = 1; i <= fused->operand_count; i++)
        shapes[i] = fx_input_shape(call, fused->part_count + i);
    return 1 + fused->operand_count;
}

static fx_status set_fused_output(fx_call *call, const fx_shape *product) {
    const fx_fused_product *fused = call->attributes;
    if (!fused->epilogue)
        return fx_set_output(call, 0, product);
    const fx_shape *shapes[FX_MAP_INPUTS];
    list_epilogue_shapes(call, product, shapes);
    FX_TRY(fx_expression_shape(call, fused->epilogue, shapes));
    /* Fusion proved this, but the run's safety must not rest on a proof. */
    if (!call->node && !fx_shape_same(product, &call->outputs[0]->shape))
        return fx_reject("what follows its result of %s would make that larger", FX_SHAPE(product));
    return FX_OK;
}

static const fx_shape *second_operand(const fx_call *call, const fx_fused_product *fused) {
    return fused->unpacked ? fused->unpacked : fx_input_shape(call, fused->part_count);
}

static fx_status fused_matmul_shape(fx_call *call) {
    const fx_fused_product *fused = call->attributes;
    fx_shape shape;
    FX_TRY(fx_require_min_rank(call, 0, 2, "the first operand"));
    FX_TRY(fx_require_min_rank(call, 1, fused->unpacked ? 0 : 2, "the second operand"));
    FX_TRY(fx_matmul_shape(call, &fused->matmul, fx_input_shape(call, 0), second_operand(call, fused), &shape));
    return set_fused_output(call, &shape);
}

static fx_status fused_convolution_shape(fx_call *call) {
    const fx_fused_product *fused = call->attributes;
    const fx_shape *filter = second_operand(call, fused);
    fx_shape image = *fx_input_shape(call, 0), shape;
    const int last = image.rank - 1;
    for (int i = 1; i < fused->part_count; i++) {
        const fx_shape *part = fx_input_shape(call, i);
        if (part->rank != image.rank || !fx_merge_axes(call, &image, 0, part, 0, last))
            return fx_reject("cannot join %s and %s along axis %d", FX_SHAPE(fx_input_shape(call, 0)), FX_SHAPE(part),
                             last);
        image.dims[last] = fx_dim_add(image.dims[last], part->dims[last]);
    }
    if (fused->has_prologue && !fx_require_equal(call, image.dims[last], filter->dims[last - 1]))
        return fx_reject("the channels of the input %s do not suit the filter %s", FX_SHAPE(&image), FX_SHAPE(filter));
    FX_TRY(fx_convolution_shape(call, &fused->sliding, &image, filter, &shape));
    return set_fused_output(call, &shape);
}

/* They go by the names of the plain ops, which is what a profile shows. */
const fx_op fx_op_fused_matmul = {
    .name = "matmul", .attribute_size = sizeof(fx_fused_product), .shape = fused_matmul_shape};
const fx_op fx_op_fused_convolution = {.name = "convolution",
                                       .attribute_size = sizeof(fx_fused_product),
                                       .plan_size = sizeof(fx_window),
                                       .shape = fused_convolution_shape};

static fx_product_state *prepare_fusion(fx_call *call) {
    static const fx_fused_product nothing = {.part_count = 1};
    fx_product_state *state = call->state;
    state->fused = call->op == &fx_op_matmul || call->op == &fx_op_convolution ? &nothing : call->attributes;
    if (state->fused->epilogue) {
        const fx_shape *shapes[FX_MAP_INPUTS], *result = &call->outputs[0]->shape;
        fx_map_bind(&state->program, state->code, state->fused->epilogue);
        fx_map_plan(&state->layout, result, list_epilogue_shapes(call, result, shapes), shapes);
    }
    return state;
}

/* Fills the job and returns it, or NULL if there is no epilogue. */
static const fx_map_job *epilogue_of(const fx_call *call, fx_map_job *job) {
    const fx_product_state *state = call->state;
    if (!state->fused->epilogue)
        return NULL;
    job->program = &state->program;
    job->layout = &state->layout;
    job->inputs[0] = job->out = call->outputs[0]->data;
    for (int i = 1; i <= state->fused->operand_count; i++)
        job->inputs[i] = call->inputs[state->fused->part_count + i]->data;
    return job;
}

static void describe(const fx_call *call, const void *weights, const fx_map_job *epilogue, fx_product *product) {
    const fx_product_state *state = call->state;
    *product = state->product;
    product->dtype = call->outputs[0]->dtype;
    product->a = call->inputs[0]->data;
    product->b_data = weights;
    product->packed = state->fused->packing == FX_PACKED_MATRICES;
    product->c = call->outputs[0]->data;
    product->epilogue = epilogue;
}

void fx_describe_matmul(const fx_call *call, fx_product *product, fx_map_job *epilogue) {
    describe(call, call->inputs[1]->data, epilogue_of(call, epilogue), product);
}

static fx_status multiply(const fx_call *call, const void *weights, const fx_map_job *epilogue) {
    fx_product product;
    describe(call, weights, epilogue, &product);
    return fx_product_run(&product, call->runtime->threads, &call->runtime->pool);
}

static fx_product_place place_matrix(const fx_product *product, int64_t index) {
    const fx_call *call = product->context;
    const fx_shape *result = &call->outputs[0]->shape,
                   *y = second_operand(call, ((fx_product_state *)call->state)->fused);
    return (fx_product_place){fx_operand_index(result, fx_input_shape(call, 0), FX_MATRIX_AXES, index) * product->m *
                                  product->b.k,
                              fx_operand_index(result, y, FX_MATRIX_AXES, index), index * product->m * product->b.n};
}

fx_status fx_matmul_prepare(fx_call *call) {
    const fx_matmul_attributes *attributes = call->attributes;
    const fx_shape *result = &call->outputs[0]->shape;
    fx_product_state *state = prepare_fusion(call);
    fx_product *product = &state->product;
    *product = (fx_product){.batch = fx_shape_product(result, 0, result->rank - 2),
                            .m = result->dims[result->rank - 2],
                            .b = fx_matrices_of(second_operand(call, state->fused), attributes->transpose_y),
                            .pack_rows = attributes->transpose_x ? fx_pack_transposed_rows : NULL,
                            .c_stride = result->dims[result->rank - 1],
                            .c_count = call->outputs[0]->count,
                            .context = call};
    product->a_stride = attributes->transpose_x ? product->m : product->b.k;
    if (product->b.count == 1 && !attributes->transpose_x) { /* all rows meet one matrix */
        product->m *= product->batch;
        product->batch = 1;
    }
    product->place = product->batch > 1 ? place_matrix : NULL;
    return FX_OK;
}

static fx_status matmul_run(fx_call *call) {
    fx_map_job job;
    return multiply(call, call->inputs[1]->data, epilogue_of(call, &job));
}

bool fx_direct_filter(const fx_sliding *sliding, fx_dtype dtype, const fx_shape *weights, fx_dim channels,
                      fx_filter *filter) {
    if (dtype != FX_FLOAT32 || sliding->axes > 2 || !fx_shape_count(weights))
        return false;
    *filter = fx_filter_of(weights, sliding->dilations[sliding->axes - 1] > 1);
    filter->depthwise = fx_is_depthwise(weights, channels);
    filter->dense = true;
    for (int i = 0; i < sliding->axes; i++)
        filter->dense &= sliding->strides[i] == 1 && sliding->dilations[i] == 1;
    const bool one_group = channels == filter->channels || !fx_dim_is_number(channels);
    return (one_group || filter->depthwise) && fx_has_narrow_margins(sliding, weights);
}

fx_matrices fx_matrices_of_groups(const fx_shape *filter, int64_t channels) {
    const int64_t groups = channels / filter->dims[filter->rank - 2], outputs = filter->dims[filter->rank - 1];
    return (fx_matrices){.count = groups,
                         .k = fx_shape_product(filter, 0, filter->rank - 1),
                         .n = outputs / groups,
                         .matrix_stride = outputs / groups,
                         .row_stride = outputs,
                         .column_stride = 1};
}

static fx_status convolution_prepare(fx_call *call) {
    const fx_window *window = call->plan;
    fx_product_state *state = prepare_fusion(call);
    const fx_shape *filter = second_operand(call, state->fused);
    state->product = (fx_product){.b = fx_matrices_of_groups(filter, window->channels)};
    fx_convolution_plan(&state->product, window);
    state->depthwise = fx_is_depthwise(filter, window->channels);
    state->direct =
        fx_direct_filter(call->attributes, call->outputs[0]->dtype, filter, window->channels, &state->filter);
    return FX_OK;
}

static fx_status convolve_directly(const fx_call *call, const float *weights, const fx_map_job *epilogue) {
    const fx_product_state *state = call->state;
    const fx_fused_product *fused = state->fused;
    fx_input_part parts[FX_MOST_PARTS];
    for (int i = 0; i < fused->part_count; i++) {
        const fx_tensor *part = call->inputs[i];
        parts[i] = (fx_input_part){part->data, part->shape.dims[part->shape.rank - 1]};
    }
    const fx_convolution job = {.window = call->plan,
                                .filter = state->filter,
                                .weights = weights,
                                .points = fused->has_points ? call->inputs[call->input_count - 1]->data : NULL,
                                .in = call->inputs[0]->data,
                                .out = call->outputs[0]->data,
                                .before = fused->has_prologue ? &fused->prologue : NULL,
                                .parts = parts,
                                .after = &fused->finish,
                                .epilogue = epilogue};
    return fx_convolve(&job, call->runtime->threads, &call->runtime->pool);
}

/* For the dtypes, ranks and groups that fx_convolve does not take. */
static fx_status convolve_generally(const fx_call *call, const void *weights, const fx_map_job *epilogue) {
    static const int64_t zero = 0;
    const fx_product_state *state = call->state;
    const fx_tensor *out = call->outputs[0];
    const fx_finish *finish = &state->fused->finish; /* of channels that were taken as one group, and are several */
    const bool finishes = finish->scales || finish->biases || finish->slopes || finish->clamps;
    if (state->depthwise)
        fx_window_run(&(fx_window_job){call->plan, out->dtype, out->data, call->inputs[0]->data, weights, &zero,
                                       finishes ? NULL : epilogue},
                      FX_WINDOW_WEIGHTED_SUM, call->runtime->threads);
    else
        FX_TRY(multiply(call, weights, finishes ? NULL : epilogue));
    if (finishes) {
        const int64_t outputs = state->filter.outputs;
        fx_chosen_kernels()->convolutions->finish(out->data, outputs, out->data, out->count / outputs, outputs, finish);
        if (epilogue)
            fx_map_run(epilogue, out->count, call->runtime->threads);
    }
    return FX_OK;
}

static fx_status convolution_run(fx_call *call) {
    const fx_product_state *state = call->state;
    if (!call->outputs[0]->count)
        return FX_OK;
    const void *weights = call->inputs[state->fused->part_count]->data;
    /* A filter is packed here if it changes, and unpacked if it turns out to have groups. */
    const bool needs_packed = state->direct && !state->depthwise;
    fx_buffer *scratch = NULL;
    if (needs_packed != (state->fused->packing == FX_PACKED_FILTER)) {
        if (!(scratch =
                  fx_buffer_new(&call->runtime->pool, (size_t)fx_packed_filter_size(&state->filter) * sizeof(float))))
            return fx_out_of_memory();
        (needs_packed ? fx_pack_filter : fx_unpack_filter)((float *)scratch->data, weights, &state->filter);
        weights = scratch->data;
    }
    fx_map_job job;
    const fx_map_job *epilogue = epilogue_of(call, &job);
    fx_status status =
        state->direct ? convolve_directly(call, weights, epilogue) : convolve_generally(call, weights, epilogue);
    fx_buffer_release(scratch, &call->runtime->pool);
    return status;
}

const fx_kernel fx_cpu_product_kernels[] = {
    {.op = &fx_op_matmul, .run = matmul_run, .prepare = fx_matmul_prepare, .state_size = sizeof(fx_product_state)},
    {.op = &fx_op_fused_matmul,
     .run = matmul_run,
     .prepare = fx_matmul_prepare,
     .state_size = sizeof(fx_product_state)},
    {.op = &fx_op_convolution,
     .run = convolution_run,
     .prepare = convolution_prepare,
     .state_size = sizeof(fx_product_state)},
    {.op = &fx_op_fused_convolution,
     .run = convolution_run,
     .prepare = convolution_prepare,
     .state_size = sizeof(fx_product_state)},
    {0},
};
