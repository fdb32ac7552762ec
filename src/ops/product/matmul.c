#include "ops/gradient/backward.h"
#include "ops/product.h"
#include "ops/product/primitives.h"

fx_value *fx_emit_product(fx_builder *b, const fx_op *op, const void *attributes, fx_value *x, fx_value *y) {
    fx_dtype compute = fx_compute_dtype(x->dtype);
    fx_expect_dtype(b, y, x->dtype);
    if (!fx_is_float(x->dtype) && !fx_is_integer(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, fx_emit(b, op, attributes, compute, FX_VALUES(op_widen(b, x), op_widen(b, y))), x->dtype);
}

fx_status fx_matmul_shape(fx_call *call, const fx_matmul_attributes *attributes, const fx_shape *x, const fx_shape *y,
                          fx_shape *shape) {
    fx_shape batch = *y;
    *shape = *x;
    shape->rank -= 2;
    batch.rank -= 2;
    const fx_dim *left = x->dims + shape->rank, *right = y->dims + batch.rank;
    if (!fx_require_equal(call, left[!attributes->transpose_x], right[attributes->transpose_y]) ||
        !fx_broadcast_shapes(call, shape, &batch))
        return fx_reject("cannot multiply %s%s by %s%s", FX_SHAPE(x), attributes->transpose_x ? " transposed" : "",
                         FX_SHAPE(y), attributes->transpose_y ? " transposed" : "");
    fx_shape_append(shape, left[attributes->transpose_x]);
    fx_shape_append(shape, right[!attributes->transpose_y]);
    return FX_OK;
}

static fx_status matmul_shape(fx_call *call) {
    fx_shape shape;
    FX_TRY(fx_require_min_rank(call, 0, 2, "the first operand"));
    FX_TRY(fx_require_min_rank(call, 1, 2, "the second operand"));
    FX_TRY(fx_matmul_shape(call, call->attributes, fx_input_shape(call, 0), fx_input_shape(call, 1), &shape));
    return fx_set_output(call, 0, &shape);
}

static fx_value *as_matrix(fx_builder *b, fx_value *x) {
    fx_axes rows = {0};
    for (; rows.count < fx_rank(b, x) - 1; rows.count++)
        rows.at[rows.count] = rows.count;
    return rows.count == 1 ? x : op_reshape(b, x, FX_VALUES(op_count(b, x, rows, FX_INT64), op_size(b, x, -1)));
}

static fx_value *matmul_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_matmul_attributes *attributes = back->node->attributes;
    const bool tx = attributes->transpose_x, ty = attributes->transpose_y;
    fx_value *given = back->given[0], *other = fx_recall_input(back, !input);
    if (input && !tx && given->shape.rank >= 0 && back->node->inputs[1]->shape.rank == 2) {
        /* All rows met one matrix, so one product sums over them. */
        other = as_matrix(b, other);
        given = as_matrix(b, given);
        return ty ? op_matmul(b, given, other, true, false) : op_matmul(b, other, given, true, false);
    }
    if (!input && !tx && !ty && other->shape.rank == 2 && other->node->region->depth < b->region->depth &&
        !fx_is_known(other)) {
        /* A transposition of its own is made once, outside the loop that this may be in. */
        return op_matmul(b, given, op_transpose(b, other, (fx_axes){2, {1, 0}}), false, false);
    }
    fx_value *gradient = input ? (ty ? op_matmul(b, given, other, true, tx) : op_matmul(b, other, given, !tx, false))
                               : (tx ? op_matmul(b, other, given, ty, true) : op_matmul(b, given, other, false, !ty));
    return fx_unbroadcast(b, back, gradient, input, 2);
}

const fx_op fx_op_matmul = {.name = "matmul",
                            .attribute_size = sizeof(fx_matmul_attributes),
                            .shape = matmul_shape,
                            .never_fails = fx_for_any_node,
                            .gradient = matmul_gradient};

fx_value *op_matmul(fx_builder *b, fx_value *x, fx_value *y, bool transpose_x, bool transpose_y) {
    const fx_matmul_attributes attributes = {transpose_x, transpose_y};
    if (!fx_is_complex(x->dtype))
        return fx_emit_product(b, &fx_op_matmul, &attributes, x, y);
    fx_expect_dtype(b, y, x->dtype);
    fx_value *left[] = {op_real(b, x), op_imaginary(b, x)}, *right[] = {op_real(b, y), op_imaginary(b, y)},
             *terms[2][2];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            terms[i][j] = fx_emit_product(b, &fx_op_matmul, &attributes, left[i], right[j]);
    return op_complex(b, op_sub(b, terms[0][0], terms[1][1]), op_add(b, terms[0][1], terms[1][0]));
}
