#include "claims.h"

#include "tf/lower/row.h"

void fx_compat_refine(fx_shape *shape, const fx_shape *other) {
    if (!fx_shape_fits(shape, other))
        return;
    *shape = shape->rank < 0 ? *other : *shape;
    for (int axis = 0; axis < other->rank; axis++)
        shape->dims[axis] = shape->dims[axis] == FX_DIM_NONE ? other->dims[axis] : shape->dims[axis];
}

const FxPb__HandleData *fx_compat_claimed_contents(TF_Output output) {
    for (int copies = 0; copies < FX_MAX_NESTING; copies++) {
        const TF_Operation *operation = output.oper;
        if (output.index < operation->claims.count && operation->claims.items[output.index].contents)
            return operation->claims.items[output.index].contents;
        if (!(fx_tf_flags(operation->def->op) & FX_TF_IS_IDENTITY) || output.index >= operation->inputs.count)
            break;
        output = operation->inputs.items[output.index];
    }
    return NULL;
}

fx_shape fx_compat_claimed_shape(const TF_Operation *operation, int index) {
    fx_shape shape =
        index < operation->claims.count ? operation->claims.items[index].shape : (fx_shape){FX_UNKNOWN_RANK};
    const bool reads = operation->inputs.count && !strcmp(operation->def->op, "ReadVariableOp");
    const FxPb__HandleData *variable = reads ? fx_compat_claimed_contents(operation->inputs.items[0]) : NULL;
    if (variable && variable->n_shape_and_type) {
        const fx_shape held = fx_pb_shape(variable->shape_and_type[0]->shape);
        fx_compat_refine(&shape, &held);
    }
    return shape;
}

const FxPb__HandleData *fx_compat_contents_of(fx_arena *arena, const fx_items *held) {
    int64_t sizes[FX_MAX_RANK];
    for (int axis = 0; axis < held->shape.rank; axis++)
        sizes[axis] = held->shape.dims[axis] == FX_DIM_NONE ? -1 : held->shape.dims[axis];
    FxPb__HandleItem *item = fx_pb_new(arena, &fx_pb__handle_item__descriptor);
    item->shape = fx_pb_new_shape(arena, held->shape.rank, sizes);
    item->type = fx_pb_new(arena, &fx_pb__mark__descriptor);
    item->has_dtype = true;
    item->dtype = fx_pb_dtype_number(held->dtype);
    FxPb__HandleData *contents = fx_pb_new(arena, &fx_pb__handle_data__descriptor);
    contents->has_is_set = contents->is_set = true;
    contents->n_shape_and_type = 1;
    contents->shape_and_type = fx_arena_copy(arena, &item, sizeof(FxPb__HandleItem *));
    return contents;
}

typedef struct {
    TF_Graph *graph;
    TF_Output output;
    const void *data; /* sizes, or a HandleData */
    int64_t count;
    TF_Buffer *result;
} claiming;

static fx_output_claim *claim_on(const claiming *work) {
    TF_Operation *operation = work->output.oper;
    fx_compat_expect_output(work->graph, work->output);
    while (operation->claims.count <= work->output.index)
        FX_PUSH(&work->graph->arena, operation->claims, (fx_output_claim){{FX_UNKNOWN_RANK}});
    return &operation->claims.items[work->output.index];
}

static void claim_shape(void *context) {
    const claiming *work = context;
    fx_output_claim *claim = claim_on(work);
    const char *name = work->output.oper->def->name;
    const int64_t *sizes = work->data;
    if (work->count < -1)
        fx_raise(fx_reject("'%s' cannot have the rank %d", name, (int)work->count));
    for (int axis = 0; axis < work->count; axis++)
        if (sizes[axis] < -1)
            fx_raise(fx_reject("'%s' cannot have the size %lld", name, (long long)sizes[axis]));
    const fx_shape shape = fx_pb_shape(fx_pb_new_shape(&work->graph->arena, (int)work->count, sizes));
    const fx_shape *known = &fx_compat_facts(work->output)->shape;
    if (!fx_shape_fits(&shape, known))
        fx_raise(fx_reject("'%s' has the shape %s, so it cannot have %s", name, FX_SHAPE(known), FX_SHAPE(&shape)));
    if (!fx_shape_fits(&shape, &claim->shape)) /* an edit has disproved the old claim */
        claim->shape = shape;
    fx_compat_refine(&claim->shape, &shape);
    fx_compat_forget_facts(work->output.oper);
    work->graph->revision++;
}

FX_API void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int rank,
                                   TF_Status *status) {
    fx_compat_report(status, fx_compat_locked(graph, claim_shape, &(claiming){graph, output, dims, rank}));
}

static void claim_contents(void *context) {
    const claiming *work = context;
    fx_output_claim *claim = claim_on(work);
    FxPb__HandleData *contents =
        fx_pb_parse(&work->graph->arena, &fx_pb__handle_data__descriptor, work->data, (size_t)work->count);
    if (!contents)
        fx_raise(fx_reject("the %lld bytes are not a HandleData", (long long)work->count));
    for (size_t i = 0; i < contents->n_shape_and_type; i++)
        fx_pb_shape(contents->shape_and_type[i]->shape);
    contents->has_is_set = contents->is_set = true;
    claim->contents = contents;
    fx_compat_forget_facts(work->output.oper);
    work->graph->revision++;
}

FX_API void TF_SetHandleShapeAndType(TF_Graph *graph, TF_Output output, const void *bytes, size_t size,
                                     TF_Status *status) {
    fx_compat_report(status, fx_compat_locked(graph, claim_contents, &(claiming){graph, output, bytes, (int64_t)size}));
}

static void find_contents(void *context) {
    claiming *work = context;
    fx_compat_expect_own(work->graph, work->output.oper);
    const FxPb__HandleData *contents = fx_compat_facts(work->output)->contents;
    if (contents && (work->result = TF_NewBuffer()))
        fx_check(fx_compat_serialize(contents, work->result));
}

FX_API TF_Buffer *TF_GetHandleShapeAndType(TF_Graph *graph, TF_Output output) {
    claiming work = {graph, output};
    fx_status failure = fx_compat_locked(graph, find_contents, &work);
    if (!failure)
        return work.result;
    fx_status_free(failure);
    TF_DeleteBuffer(work.result);
    return NULL;
}
