/* Sorting elements into bins by an integer. */
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index/primitives.h"
#include "ops/index/ranges.h"

static fx_dim group_size(fx_call *call, int id, fx_dim most) {
    fx_builder *b = call->builder;
    const char *name = fx_arena_format(b->arena, "count(%s == %d)", fx_value_label(b, call->node->inputs[0]), id);
    return fx_new_leaf(b, call->node->outputs[id], FX_ASPECT_AXIS, 0, FX_ATOM_MEASURE, name, 0, most);
}

/* Output i holds the flat positions of the ids that are i. The last size is what the others leave, as long as that
 * is a short formula, so that the sizes add up. */
static fx_status group_shape(fx_call *call) {
    const int count = call->output_count;
    const bool add_up = count < FX_MAX_TERMS / 2;
    fx_dim total = fx_shape_count(fx_input_shape(call, 0)), rest = total;
    if (call->node)
        fx_require_indices(call, 0, (fx_index_range){0, count});
    for (int id = 0; call->node && id < count; id++) {
        fx_dim size = add_up && id == count - 1 ? rest : group_size(call, id, total);
        rest = add_up ? fx_dim_sub(rest, size) : rest;
        FX_TRY(fx_set_output(call, id, &(fx_shape){1, {size}}));
    }
    return FX_OK;
}

const fx_op fx_op_group = {.name = "group", .flags = FX_DATA_SIZED, .shape = group_shape};

fx_value **op_partition(fx_builder *b, fx_value *x, fx_value *ids, int count) {
    if (count < 1 || count > FX_MAX_OUTPUTS)
        fx_build_fail(b, FX_INVALID_MODEL, "it cannot have %d outputs. The limit is %d", count, FX_MAX_OUTPUTS);
    const int rank = ids->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        x = op_ensure_size(b, x, axis, op_size(b, ids, axis));
    if (rank != 1)
        x = op_reshape(b, x,
                       FX_VALUES(op_count(b, ids, (fx_axes){FX_EVERY_AXIS}, FX_INT64),
                                 op_slice_axis(b, op_shape(b, x, FX_INT64), 0, op_rank(b, ids), NULL)));
    fx_dtype *dtypes = FX_NEW(b->arena, fx_dtype, count);
    for (int i = 0; i < count; i++)
        dtypes[i] = FX_INT64;
    fx_value **groups = fx_emit_many(b, &fx_op_group, NULL, count, dtypes, FX_VALUES(op_index(b, ids)));
    fx_value **parts = FX_NEW(b->arena, fx_value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = op_gather(b, x, groups[i], 0, 0);
    return parts;
}

/* What the values are all the parts of, in their order; or NULL. */
static fx_value *partitioned(int count, fx_value *const *parts) {
    const fx_node *first = parts[0]->node;
    if (first->op != &fx_op_gather)
        return NULL;
    const fx_node *grouping = first->inputs[1]->node;
    if (grouping->op != &fx_op_group || grouping->output_count != count || first->inputs[0]->shape.rank != 1 ||
        fx_dim_is_equal(fx_dim_resolve(first->inputs[0]->shape.dims[0]),
                        fx_dim_resolve(fx_shape_count(&grouping->inputs[0]->shape))) != FX_YES)
        return NULL;
    for (int i = 0; i < count; i++) {
        const fx_node *node = parts[i]->node;
        if (node->op != &fx_op_gather || node->inputs[0] != first->inputs[0] || node->inputs[1] != grouping->outputs[i])
            return NULL;
    }
    return first->inputs[0];
}

fx_value *op_all_elements(fx_builder *b, int count, fx_value *const *parts) {
    fx_value *whole = partitioned(count, parts);
    if (whole)
        return whole;
    fx_value **flat = FX_NEW(b->arena, fx_value *, count);
    for (int i = 0; i < count; i++)
        flat[i] = op_flatten(b, parts[i]);
    return op_concat(b, 0, count, flat);
}

static fx_status bincount_shape(fx_call *call) {
    const fx_shape *weights = fx_input_shape(call, 2);
    fx_shape shape = *fx_input_shape(call, 0);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    FX_TRY(fx_require_rank(call, 1, 0, "the size"));
    fx_answer unweighted = fx_dim_is_equal(fx_shape_count(weights), 0);
    if (unweighted == FX_MAYBE) {
        fx_dim alike = weights->rank == shape.rank;
        for (int axis = 0; alike && axis < shape.rank; axis++)
            alike = fx_dim_mul(alike, fx_dim_equal(shape.dims[axis], weights->dims[axis]));
        fx_infer_require(call, fx_dim_either(alike, fx_dim_equal(fx_shape_count(weights), 0)));
        call->node->checks = true;
    }
    if (unweighted == FX_NO && (weights->rank != shape.rank || !fx_merge_axes(call, &shape, 0, weights, 0, shape.rank)))
        return fx_reject("weights of %s must be empty, or have the input's shape %s", FX_SHAPE(weights),
                         FX_SHAPE(&shape));
    /* A size that is computed from the input has a case of its own for an empty one. */
    if (call->node && !call->inputs[1]->data && !fx_dim_atom(fx_input_element(call, 1, 0)))
        fx_assume_not_empty(call->builder, call->node->inputs[0]);
    fx_dim size = shape.dims[shape.rank - 1] = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, size, 0))
        return fx_reject("the size is %s, and must not be negative", FX_DIM(size));
    return fx_set_output(call, 0, &shape);
}

/* The bins hold everything if the greatest integer has one. */
static fx_dim bincount_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *const *inputs = output->node->inputs;
    if (measure != FX_ASPECT_SUM || b->mode == FX_STRICT || output->shape.rank < 1 ||
        fx_shape_count(&inputs[2]->shape) != 0)
        return FX_DIM_NONE;
    fx_dim last = fx_dim_sub(fx_element(b, inputs[1], 0), 1);
    bool all = fx_dim_is_at_least(last, fx_measure(b, inputs[0], FX_ASPECT_MAX)) == FX_YES;
    return all ? fx_shape_count(&inputs[0]->shape) : FX_DIM_NONE;
}

static fx_value *bincount_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *given = back->given[0], *bins = op_int64(b, fx_recall_input(back, 0)), *size = op_size(b, given, -1);
    const int last = fx_rank(b, bins) - 1;
    /* One more bin, of zeros, serves those that are left out. */
    fx_value *spare = op_reduce(b, FX_SUM, op_filled_like(b, given, 0), fx_one_axis(-1), true);
    return op_gather(b, op_concat(b, -1, FX_VALUES(given, spare)), op_minimum(b, bins, size), last, last);
}

const fx_op fx_op_bincount = {
    .name = "bincount", .shape = bincount_shape, .measure = bincount_measure, .gradient = bincount_gradient};

fx_value *op_bincount(fx_builder *b, fx_value *x, fx_value *size, fx_value *weights) {
    if (!fx_is_integer(weights->dtype) && !fx_is_float(weights->dtype))
        fx_refuse_dtype(b, weights->dtype);
    fx_value *inputs[] = {op_index(b, x), op_index(b, size), op_widen(b, weights)};
    return op_cast(b, fx_emit(b, &fx_op_bincount, NULL, inputs[2]->dtype, 3, inputs), weights->dtype);
}

fx_value *op_count_ids(fx_builder *b, fx_value *x, fx_value *size) {
    return op_bincount(b, x, size, fx_integers(b, 0, NULL));
}
