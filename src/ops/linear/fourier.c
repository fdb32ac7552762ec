#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/linear/primitives.h"

static fx_status fourier_shape(fx_call *call) {
    const fx_fourier_attributes *attributes = call->attributes;
    fx_shape shape = *fx_input_shape(call, 0);
    int *axis = call->plan;
    FX_TRY(fx_resolve_axis(attributes->axis, shape.rank, axis));
    FX_TRY(fx_require_rank(call, 1, 0, "the length"));
    fx_dim length = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, length, 0))
        return fx_reject("the length %s is negative", FX_DIM(length));
    shape.dims[*axis] = length;
    if (attributes->kind == FX_FOURIER_REAL) {
        fx_dim frequencies = fx_dim_add(fx_dim_div(length, 2), 1);
        shape.dims[*axis] = fx_assume_at_least(call, length, 1) ? frequencies : fx_dim_min(frequencies, length);
    }
    return fx_set_output(call, 0, &shape);
}

static fx_value *fourier_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_fourier_attributes *attributes = back->node->attributes;
    const int axis = fx_axis(b, attributes->axis, fx_rank(b, back->node->inputs[0]));
    const bool inverse = attributes->kind & FX_FOURIER_INVERSE, real = attributes->kind & FX_FOURIER_REAL;
    fx_value *length = op_int64(b, fx_recall_input(back, 1)), *size = fx_recall_size(back, 0, axis),
             *zero = fx_integer(b, 0);
    fx_value *x = op_fourier(b,
                             !inverse ? FX_FOURIER_INVERSE
                             : real   ? FX_FOURIER_REAL
                                      : 0,
                             back->given[0], axis, length);
    x = op_binary(b, inverse ? FX_DIV : FX_MUL, x, op_cast(b, length, x->dtype));
    if (inverse && real) {
        /* Each frequency stands for its mirror image too, unless it is its own. */
        fx_value *doubled = op_mul(b, op_positions(b, op_size(b, x, axis)), fx_integer(b, 2));
        fx_value *single = op_maximum(b, op_equal(b, doubled, zero), op_equal(b, doubled, length));
        for (int later = axis + 1; later < x->shape.rank; later++)
            single = op_expand_dims(b, single, -1);
        x = op_select(b, single, x, op_add(b, x, x));
    }
    /* The input was cut or padded, which is now undone. */
    int64_t at_end[FX_MAX_RANK][2] = {{0}};
    at_end[axis][1] = 1;
    x = op_slice_axis(b, op_cast(b, x, back->node->inputs[0]->dtype), axis, NULL, size);
    fx_value *paddings = fx_constant_data(b, FX_INT64, &(fx_shape){2, {x->shape.rank, 2}}, at_end);
    return op_pad(b, x, op_mul(b, paddings, op_sub(b, size, op_size(b, x, axis))), FX_PAD_CONSTANT, NULL);
}

const fx_op fx_op_fourier = {.name = "fourier",
                             .attribute_size = sizeof(fx_fourier_attributes),
                             .plan_size = sizeof(int),
                             .shape = fourier_shape,
                             .gradient = fourier_gradient};

fx_value *op_fourier(fx_builder *b, int kind, fx_value *x, int64_t axis, fx_value *length) {
    if (fx_part_dtype(x->dtype) != FX_FLOAT32)
        fx_refuse_dtype(b, x->dtype);
    fx_expect_dtype(b, x, kind == FX_FOURIER_REAL ? FX_FLOAT32 : FX_COMPLEX64);
    fx_expect_index(b, length);
    fx_dtype dtype = kind == (FX_FOURIER_REAL | FX_FOURIER_INVERSE) ? FX_FLOAT32 : FX_COMPLEX64;
    return fx_emit(b, &fx_op_fourier, &(fx_fourier_attributes){fx_memo_new(b->arena), axis, kind}, dtype,
                   FX_VALUES(x, length));
}
