#include "ops/gradient/backward.h"
#include "ops/index/primitives.h"
#include "ops/index/ranges.h"
#include "ops/strings.h"

const fx_function fx_update_functions[] = {
    [FX_UPDATE_ADD] = FX_ADD, [FX_UPDATE_SUB] = FX_SUB,     [FX_UPDATE_MUL] = FX_MUL,
    [FX_UPDATE_DIV] = FX_DIV, [FX_UPDATE_MIN] = FX_MINIMUM, [FX_UPDATE_MAX] = FX_MAXIMUM};

static fx_status scatter_shape(fx_call *call) {
    const fx_shape *x = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1), *updates = fx_input_shape(call, 2);
    fx_shape picked = *indices;
    const fx_addressing by = ((const fx_scatter_attributes *)call->attributes)->addressing;
    if (by == FX_BY_ROW) {
        FX_TRY(fx_require_min_rank(call, 0, 1, "the tensor"));
        fx_shape_extend(&picked, x, 1, x->rank);
    } else {
        FX_TRY(fx_picked_shape(call, &picked));
    }
    if (picked.rank < 0)
        call->node->checks = true;
    else if (picked.rank != updates->rank || !fx_merge_axes(call, &picked, 0, updates, 0, picked.rank))
        return fx_reject("indices of %s into %s need updates of another shape than %s", FX_SHAPE(indices), FX_SHAPE(x),
                         FX_SHAPE(updates));
    if (call->node && by == FX_BY_ROW)
        fx_require_indices(call, 1, (fx_index_range){0, x->dims[0]});
    else if (call->node && by == FX_BY_POSITION)
        fx_require_positions(call, &picked);
    return fx_shape_as_input(call);
}

static fx_value *scatter(fx_builder *b, fx_scatter_attributes attributes, fx_value *x, fx_value *indices,
                         fx_value *updates);

static fx_value *picked_from(fx_builder *b, fx_addressing by, fx_value *x, fx_value *indices) {
    if (by == FX_BY_ROW)
        return op_gather(b, x, indices, 0, 0);
    return (by == FX_BY_POSITION ? op_gather_nd : op_gather_nd_or_zero)(b, x, indices);
}

/* An element and the updates that equal the result share its gradient evenly. */
static fx_value *extreme_gradient(fx_builder *b, fx_backward *back, int input, fx_addressing by, fx_value *indices) {
    fx_value *y = fx_recall_output(back, 0), *stayed = op_cast(b, op_equal(b, fx_recall_input(back, 0), y), y->dtype);
    fx_value *won = op_cast(b, op_equal(b, fx_recall_input(back, 2), picked_from(b, by, y, indices)), y->dtype);
    fx_value *share =
        op_div(b, back->given[0], scatter(b, (fx_scatter_attributes){FX_UPDATE_ADD, by}, stayed, indices, won));
    return input ? op_mul(b, won, picked_from(b, by, share, indices)) : op_mul(b, stayed, share);
}

static fx_value *scatter_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_scatter_attributes *attributes = back->node->attributes;
    fx_value *given = back->given[0], *indices = fx_recall_input(back, 1);
    if (attributes->how == FX_UPDATE_MIN || attributes->how == FX_UPDATE_MAX)
        return extreme_gradient(b, back, input, attributes->addressing, indices);
    if (attributes->how == FX_UPDATE_MUL || attributes->how == FX_UPDATE_DIV)
        fx_refuse_gradient(b, "a scatter that multiplies or divides");
    if (!input && attributes->how != FX_UPDATE_SET)
        return given;
    if (!input)
        return scatter(b, *attributes, given, indices, fx_tape_zeros(back->tape, back->node->inputs[2]));
    given = picked_from(b, attributes->addressing, given, indices);
    return attributes->how == FX_UPDATE_SUB ? op_unary(b, FX_NEG, given) : given;
}

const fx_op fx_op_scatter = {.name = "scatter",
                             .attribute_size = sizeof(fx_scatter_attributes),
                             .shape = scatter_shape,
                             .moves = FX_INPUT(FX_SCATTER_DATA) | FX_INPUT(FX_SCATTER_UPDATES),
                             .gradient = scatter_gradient};
const fx_op fx_op_scatter_combine = {.name = "scatter_combine",
                                     .attribute_size = sizeof(fx_scatter_attributes),
                                     .shape = scatter_shape,
                                     .gradient = scatter_gradient};

/* The elements are numbered from 1, so that the updates of positions outside x collect in segment 0. */
static fx_value *append_strings(fx_builder *b, fx_addressing by, fx_value *x, fx_value *indices, fx_value *updates) {
    fx_value *shape = op_shape(b, x, FX_INT64), *one = fx_integer(b, 1), *nothing = op_like(b, x, 0);
    fx_value *end = op_add(b, op_count(b, x, (fx_axes){FX_EVERY_AXIS}, FX_INT64), one);
    fx_value *ids = picked_from(b, by, op_reshape(b, op_range(b, one, end, one), 1, &shape), indices);
    updates = op_flatten(b, op_ensure_same_shape(b, updates, ids));
    fx_value *added = op_slice_axis(b, op_join_segments(b, updates, op_flatten(b, ids), end, nothing), 0, one, NULL);
    return op_join(b, nothing, FX_VALUES(x, op_reshape(b, added, 1, &shape)));
}

static fx_value *scatter(fx_builder *b, fx_scatter_attributes attributes, fx_value *x, fx_value *indices,
                         fx_value *updates) {
    fx_expect_dense(b, x);
    fx_expect_dtype(b, updates, x->dtype);
    if (attributes.how == FX_UPDATE_SET)
        return fx_emit(b, &fx_op_scatter, &attributes, x->dtype, FX_VALUES(x, op_index(b, indices), updates));
    if (x->dtype == FX_STRING && attributes.how == FX_UPDATE_ADD)
        return append_strings(b, attributes.addressing, x, indices, updates);
    if (x->dtype == FX_BOOL && attributes.how == FX_UPDATE_ADD)
        attributes.how = FX_UPDATE_MAX;
    fx_dtype compute = fx_compute_dtype(x->dtype);
    const bool divides_complex = attributes.how == FX_UPDATE_DIV && fx_is_complex(compute); /* which only a map can */
    if (divides_complex || !fx_function_takes(fx_update_functions[attributes.how], compute))
        fx_refuse_dtype(b, x->dtype);
    fx_value *inputs[] = {op_widen(b, x), op_index(b, indices), op_widen(b, updates)};
    return op_cast(b, fx_emit(b, &fx_op_scatter_combine, &attributes, compute, 3, inputs), x->dtype);
}

/* The sizes of x's axes from `first` on, after those in a vector. */
static fx_value *shape_with_rows_of(fx_builder *b, fx_value *leading, fx_value *x, fx_value *first) {
    return op_concat(b, 0, FX_VALUES(leading, op_slice_axis(b, op_shape(b, x, FX_INT64), 0, first, NULL)));
}

fx_value *op_scatter(fx_builder *b, fx_update how, fx_value *x, fx_value *indices, fx_value *updates) {
    if (updates->shape.rank == 0)
        updates = op_broadcast(b, updates, shape_with_rows_of(b, op_shape(b, indices, FX_INT64), x, fx_integer(b, 1)));
    return scatter(b, (fx_scatter_attributes){how, FX_BY_ROW}, x, indices, updates);
}

fx_value *op_scatter_nd(fx_builder *b, fx_update how, fx_value *x, fx_value *indices, fx_value *updates, bool lenient) {
    return scatter(b, (fx_scatter_attributes){how, lenient ? FX_BY_POSITION_IF_INSIDE : FX_BY_POSITION}, x, indices,
                   updates);
}

fx_value *op_stitch(fx_builder *b, int count, fx_value *const *indices, fx_value *const *parts) {
    fx_value *greatest = op_reduce(b, FX_MAX, op_all_elements(b, count, indices), (fx_axes){FX_EVERY_AXIS}, false);
    fx_value *rows = op_maximum(b, op_add(b, op_int64(b, greatest), fx_integer(b, 1)), fx_integer(b, 0));
    fx_value *x = op_broadcast(b, op_like(b, parts[0], 0),
                               shape_with_rows_of(b, op_expand_dims(b, rows, 0), parts[0], op_rank(b, indices[0])));
    for (int i = 0; i < count; i++)
        x = scatter(b, (fx_scatter_attributes){FX_UPDATE_SET, FX_BY_ROW}, x, indices[i], parts[i]);
    return x;
}
