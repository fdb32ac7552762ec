/* A transform over several axes is one along each. */
#include "ops/fourier.h"

#include "tf/ops/families.h"

/* A row's variant is the kind of transform, plus AXES times the number of inner axes that it covers. */
enum { INVERSE = FX_FOURIER_INVERSE, REAL = FX_FOURIER_REAL, AXES = 4 };

/* lengths has one for each axis, or is NULL for the axes' own. Only the last of the axes holds half of a spectrum. */
static fx_value *transform(fx_builder *b, int kind, fx_value *x, const fx_axes *axes, fx_value *lengths) {
    if (lengths)
        lengths = op_ensure_shape(b, lengths, &(fx_shape){1, {axes->count}});
    for (int64_t step = 0; step < axes->count; step++) {
        int64_t i = kind & INVERSE ? step : axes->count - 1 - step;
        fx_value *length = lengths ? op_take(b, lengths, 0, fx_integer(b, i)) : op_size(b, x, axes->at[i]);
        x = op_fourier(b, i == axes->count - 1 ? kind : kind & INVERSE, x, axes->at[i], length);
    }
    return x;
}

static void expect_single_result(fx_builder *b, const fx_tf_node *n) {
    const char *name = n->op->variant % AXES == (REAL | INVERSE) ? "Treal" : "Tcomplex";
    if (fx_tf_has(n, name) && fx_part_dtype(fx_tf_dtype(n, name)) != FX_FLOAT32)
        fx_build_fail(b, FX_UNSUPPORTED, "it is supported only in single precision, and not on %s",
                      fx_dtype_name(fx_tf_dtype(n, name)));
}

static fx_value *inner_axes(fx_builder *b, fx_tf_node *n) {
    fx_axes axes = {n->op->variant / AXES};
    for (int i = 0; i < axes.count; i++)
        axes.at[i] = i - axes.count;
    expect_single_result(b, n);
    return transform(b, n->op->variant % AXES, n->in[0], &axes, n->input_count > 1 ? n->in[1] : NULL);
}

static fx_value *given_axes(fx_builder *b, fx_tf_node *n) {
    fx_axes axes = fx_tf_input_axes(b, n->in[2]);
    if (axes.count < 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it has no axis to transform");
    expect_single_result(b, n);
    return transform(b, n->op->variant, n->in[0], &axes, n->in[1]);
}

const fx_tf_op fx_tf_fourier_ops[] = {
    {"FFT", inner_axes, 1, AXES},
    {"FFT2D", inner_axes, 1, 2 * AXES},
    {"FFT3D", inner_axes, 1, 3 * AXES},
    {"FFTND", given_axes, 3},
    {"IFFT", inner_axes, 1, INVERSE + AXES},
    {"IFFT2D", inner_axes, 1, INVERSE + 2 * AXES},
    {"IFFT3D", inner_axes, 1, INVERSE + 3 * AXES},
    {"IFFTND", given_axes, 3, INVERSE},
    {"IRFFT", inner_axes, 2, INVERSE + REAL + AXES},
    {"IRFFT2D", inner_axes, 2, INVERSE + REAL + 2 * AXES},
    {"IRFFT3D", inner_axes, 2, INVERSE + REAL + 3 * AXES},
    {"IRFFTND", given_axes, 3, INVERSE + REAL},
    {"RFFT", inner_axes, 2, REAL + AXES},
    {"RFFT2D", inner_axes, 2, REAL + 2 * AXES},
    {"RFFT3D", inner_axes, 2, REAL + 3 * AXES},
    {"RFFTND", given_axes, 3, REAL},
    {0},
};
