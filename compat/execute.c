/* TFE_Execute: finds the op's program in its context's cache, and runs it. */
#include "devices.h"
#include "eager_lowering.h"
#include "lowering.h"
#include "op_definition.h"

/* The program of a longer key is used once. Its attributes or constants are large, or it has a long history of lists,
 * so it would fill memory and is unlikely to be asked for again. */
enum { MOST_KEY_BYTES = 4096 };

typedef struct {
    fx_arena arena;
    fx_eager_request request;
    TFE_TensorHandle **handles;
    int room, given;
    fx_lease lease;
    size_t key_size; /* a key that is too long only counts its bytes */
    char *key;
} execution;

/* ---- The request ---- */

/* Such an input takes few values, and an op that knows which is faster. */
static bool is_setting(const char *name) {
    static const char names[][sizeof "reduction_indices"] = {"axis",          "concat_dim", "dim",  "dimension",
                                                             "element_shape", "ksize",      "perm", "reduction_indices",
                                                             "split_dim",     "strides"};
    for (size_t i = 0; i < FX_COUNT(names); i++)
        if (*name == *names[i] && !strcmp(name, names[i]))
            return true;
    return false;
}

/* An input that follows a list is counted from the end. A function has no definition here, and so no settings. */
static void mark_settings(execution *work, const fx_eager_source *node, const FxPb__OpDefinition *definition) {
    const int count = definition ? (int)definition->n_input_arg : 0;
    for (int i = 0, skipped = 0; i < count; i++) {
        const FxPb__OpArgument *argument = definition->input_arg[i];
        skipped = argument->number_attr || argument->type_list_attr ? node->input_count - count : skipped;
        if (i + skipped >= 0 && i + skipped < node->input_count && is_setting(argument->name))
            work->request.sources.items[node->inputs[i + skipped].source].is_setting = true;
    }
}

static fx_eager_edge *add_inputs(execution *work, int count, TFE_TensorHandle *const *handles);

static fx_eager_edge add_input(execution *work, const TFE_TensorHandle *handle) {
    fx_eager_request *request = &work->request;
    fx_eager_source source = {handle};
    if (handle->tensor) {
        source.tensor = fx_compat_view(&work->arena, handle->tensor);
    } else if (handle->resource.op) {
        if (handle->resource.context != request->op->context->serial)
            fx_raise(fx_reject("%s is given a resource of another context", request->op->description.node.op));
    } else {
        for (int i = 0; i < request->sources.count; i++)
            if (request->sources.items[i].handle->execution == handle->execution)
                return (fx_eager_edge){i, handle->output};
        source.node = (fx_bytes){handle->node.data, handle->node.length};
        source.input_count = handle->input_count;
        source.inputs = add_inputs(work, handle->input_count, handle->inputs);
        mark_settings(work, &source, handle->definition);
    }
    FX_PUSH(&work->arena, request->sources, source);
    return (fx_eager_edge){request->sources.count - 1, handle->output};
}

static fx_eager_edge *add_inputs(execution *work, int count, TFE_TensorHandle *const *handles) {
    fx_eager_edge *edges = FX_NEW(&work->arena, fx_eager_edge, count);
    for (int i = 0; i < count; i++)
        edges[i] = add_input(work, handles[i]);
    return edges;
}

static void describe_request(execution *work) {
    const TFE_Op *op = work->request.op;
    const fx_eager_source subject = {.node = fx_pb_pack(&work->arena, &op->description.node),
                                     .input_count = op->inputs.count,
                                     .inputs = add_inputs(work, op->inputs.count, op->inputs.items)};
    FX_PUSH(&work->arena, work->request.sources, subject);
    mark_settings(work, &subject, fx_compat_op_definition(op->description.node.op));
    /* Equal and NotEqual then give a scalar for shapes that do not broadcast, which lowering has to see. */
    const FxPb__Value *strict = fx_tf_find_attribute(&op->description.node, "incompatible_shape_error");
    work->request.detail = strict && !strict->b ? FX_UP_TO_SIZES : FX_UP_TO_RANKS;
}

/* ---- Its key, which has all that lowering is told ---- */

static void add_bytes(execution *work, const void *bytes, size_t size) {
    if (size && work->key_size + size <= MOST_KEY_BYTES)
        memcpy(work->key + work->key_size, bytes, size);
    work->key_size += size;
}

static void add_word(execution *work, int64_t word) {
    add_bytes(work, &word, sizeof word);
}

static void add_tensor(execution *work, const fx_eager_source *source) {
    const fx_tensor *tensor = source->tensor;
    const fx_told told = fx_compat_told(source, work->request.detail);
    add_word(work, (int64_t)source->handle->type << 16 | tensor->shape.rank << 8 | told);
    if (told >= FX_TOLD_SIZES)
        add_bytes(work, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof *tensor->shape.dims);
    if (told == FX_TOLD_VALUES && tensor->dtype != FX_STRING)
        add_bytes(work, tensor->data, fx_tensor_bytes(tensor));
    for (int64_t i = 0; told == FX_TOLD_VALUES && tensor->dtype == FX_STRING && i < tensor->count; i++) {
        const fx_string text = ((const fx_string *)tensor->data)[i];
        add_word(work, (int64_t)text.size);
        add_bytes(work, text.data, text.size);
    }
}

/* Each source starts with a word that tells its kind: positive for a tensor, and negative for a node. */
static void write_key(execution *work) {
    const fx_eager_request *request = &work->request;
    bool may_call = fx_compat_calls(request->op);
    work->key_size = 0;
    add_word(work, request->detail);
    for (int i = 0; i < request->sources.count; i++) {
        const fx_eager_source *source = &request->sources.items[i];
        if (source->tensor) {
            add_tensor(work, source);
        } else if (source->node.data) {
            may_call |= source->handle != NULL;
            add_word(work, -1 - (int64_t)source->node.size);
            add_bytes(work, source->node.data, source->node.size);
            add_word(work, source->input_count);
            add_bytes(work, source->inputs, (size_t)source->input_count * sizeof *source->inputs);
        } else {
            add_word(work, 0);
            add_word(work, (intptr_t)source->handle->resource.attributes[0]);
        }
    }
    add_word(work, may_call ? request->op->context->library_version : 0);
}

/* The lease is left in `work`. */
static const fx_eager_plan *lease_plan(execution *work) {
    fx_eager_request *request = &work->request;
    for (;;) {
        write_key(work);
        request->once |= work->key_size > MOST_KEY_BYTES || request->detail == FX_UP_TO_ALL_TENSORS;
        fx_lease lease;
        fx_check(fx_lease_begin(&request->op->context->programs, work->key, request->once ? 0 : work->key_size,
                                fx_compat_plan_op, request, &lease));
        const fx_eager_plan *plan = lease.result;
        if (plan->program) {
            work->lease = lease;
            return plan;
        }
        request->detail = plan->detail;
        request->once = plan->once;
        fx_lease_end(&lease);
    }
}

/* ---- Running ---- */

static TFE_TensorHandle *give_handle(execution *work, TF_Tensor *tensor, TF_DataType type, int input_count) {
    TFE_TensorHandle *handle = fx_compat_new_handle(tensor, input_count);
    if (!handle)
        fx_raise(fx_out_of_memory());
    handle->type = type;
    return work->handles[work->given++] = handle;
}

static void give_tensor(execution *work, const fx_tensor *result, TF_DataType type) {
    TF_Tensor *tensor = fx_compat_hand_out(result, type);
    if (!tensor)
        fx_raise(fx_out_of_memory());
    give_handle(work, tensor, type, 0);
}

static void give_list(execution *work, TF_DataType type) {
    const TFE_Op *op = work->request.op;
    TFE_TensorHandle *handle = give_handle(work, NULL, type, op->inputs.count);
    work->request.serial = work->request.serial ? work->request.serial : fx_compat_new_serial();
    handle->execution = work->request.serial;
    handle->definition = fx_compat_op_definition(op->description.node.op);
    handle->output = work->given - 1;
    for (; handle->input_count < op->inputs.count; handle->input_count++) {
        TFE_TensorHandle *input = handle->inputs[handle->input_count] = op->inputs.items[handle->input_count];
        input->references++;
        handle->depth = (int)fx_max(handle->depth, input->depth + 1);
    }
    if (handle->depth > FX_MAX_EAGER_LIST_OPS)
        fx_raise(fx_fail(FX_UNSUPPORTED, "a list can go through at most %d eager ops", FX_MAX_EAGER_LIST_OPS));
    fx_check(fx_compat_serialize(&op->description.node, &handle->node));
}

static fx_tensor **parameters(execution *work) {
    const fx_eager_request *request = &work->request;
    fx_tensor **tensors = FX_NEW(&work->arena, fx_tensor *, request->sources.count), **next = tensors;
    for (int i = 0; i < request->sources.count; i++) {
        const fx_eager_source *source = &request->sources.items[i];
        if (source->tensor && fx_compat_told(source, request->detail) != FX_TOLD_VALUES)
            *next++ = source->tensor;
    }
    return tensors;
}

static void execute(void *context) {
    execution *work = context;
    const TFE_Op *op = work->request.op;
    fx_check(fx_description_failure(&op->description));
    fx_check(fx_compat_check_device(op->description.node.device));
    describe_request(work);
    const fx_eager_plan *plan = lease_plan(work);
    if (plan->outputs.count > work->room)
        fx_raise(fx_reject("%s has %d outputs, and there is room for %d", op->description.node.op, plan->outputs.count,
                           work->room));
    const fx_tensor *result =
        fx_compat_run(&work->arena, plan->program, op->context->threads, work->lease.alone, parameters(work));
    for (int i = 0; i < plan->outputs.count; i++) {
        const fx_eager_output *output = &plan->outputs.items[i];
        if (fx_is_dense(output->dtype))
            give_tensor(work, result++, output->type);
        else if (output->resource.op)
            give_handle(work, NULL, output->type, 0)->resource = output->resource;
        else
            give_list(work, output->type);
    }
}

FX_API void TFE_Execute(TFE_Op *op, TFE_TensorHandle **handles, int *count, TF_Status *status) {
    char key[MOST_KEY_BYTES];
    execution work = {.request.op = op, .handles = handles, .room = *count, .key = key};
    if (fx_compat_report(status, fx_guard(execute, &work)))
        *count = work.given;
    else
        while (work.given--) {
            TFE_DeleteTensorHandle(handles[work.given]);
            handles[work.given] = NULL;
        }
    if (work.lease.entry)
        fx_lease_end(&work.lease);
    fx_arena_clear(&work.arena);
    fx_compat_drop_inputs(op);
}
