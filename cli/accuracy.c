/* How far rounding the weights moves each output, for flexor bench. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

/* Of the first run of a model of its own, since earlier runs may have changed its variables. */
static fx_tensor **first_outputs(const request *asked, const opened *timed) {
    const opened way = open_signature(load_model(asked), asked, false);
    fx_tensor **outputs = have(calloc(way.output_count + 1, sizeof(fx_tensor *)));
    must(fx_signature_run(way.signature, timed->inputs, outputs));
    return outputs;
}

json_t *shape_json(const fx_tensor *tensor) {
    json_t *shape = have(json_array());
    for (int axis = 0; axis < fx_tensor_rank(tensor); axis++)
        json_array_append_new(shape, json_integer(fx_tensor_shape(tensor)[axis]));
    return shape;
}

static double share_equal(const fx_tensor *got, const fx_tensor *want) {
    const size_t count = (size_t)fx_tensor_count(want), size = fx_dtype_size(fx_tensor_dtype(want));
    const char *bytes[] = {fx_tensor_data(got), fx_tensor_data(want)};
    const fx_string *strings[] = {fx_tensor_data(got), fx_tensor_data(want)};
    size_t equal = 0;
    for (size_t i = 0; i < count; i++)
        if (fx_tensor_dtype(want) != FX_STRING)
            equal += !memcmp(bytes[0] + i * size, bytes[1] + i * size, size);
        else if (strings[0][i].size == strings[1][i].size)
            equal += !strings[0][i].size || !memcmp(strings[0][i].data, strings[1][i].data, strings[0][i].size);
    return count ? (double)equal / (double)count : 1;
}

typedef struct {
    double absolute, relative, cosine;
} float_error;

/* An infinity or NaN that both have, as a mask gives, is left out. One that only one has is an infinite error. A
 * complex number counts as its two parts. */
static float_error compare_floats(const fx_tensor *got, const fx_tensor *want) {
    const bool is_complex = fx_tensor_dtype(want) == FX_COMPLEX64 || fx_tensor_dtype(want) == FX_COMPLEX128;
    fx_tensor *wide[2];
    must(fx_tensor_cast(got, is_complex ? FX_COMPLEX128 : FX_FLOAT64, &wide[0]));
    must(fx_tensor_cast(want, is_complex ? FX_COMPLEX128 : FX_FLOAT64, &wide[1]));
    const double *x = fx_tensor_data(wide[0]), *y = fx_tensor_data(wide[1]);
    double error = 0, largest = 0, xy = 0, xx = 0, yy = 0;
    for (int64_t i = 0; i < fx_tensor_count(want) * (is_complex ? 2 : 1); i++) {
        if (!isfinite(x[i]) || !isfinite(y[i])) {
            error = x[i] == y[i] || (isnan(x[i]) && isnan(y[i])) ? error : INFINITY;
            continue;
        }
        error = fmax(error, fabs(x[i] - y[i]));
        largest = fmax(largest, fabs(y[i]));
        xy += x[i] * y[i];
        xx += x[i] * x[i];
        yy += y[i] * y[i];
    }
    fx_tensor_free(wide[0]);
    fx_tensor_free(wide[1]);
    if (error == 0 || isinf(error))
        return (float_error){error, error, error == 0 ? 1 : NAN};
    return (float_error){error, error / largest, xy / sqrt(xx) / sqrt(yy)};
}

/* Adds the figures to an object, and returns them in words. */
static const char *compare(const fx_tensor *got, const fx_tensor *want, json_t *figures) {
    json_t *shape = shape_json(got), *wanted_shape = shape_json(want);
    json_object_set_new(figures, "shape", shape);
    json_object_set_new(figures, "float32_shape", wanted_shape);
    if (!json_equal(shape, wanted_shape))
        return formatted("its shape is %s, but %s in float32", json_dumps(shape, 0), json_dumps(wanted_shape, 0));
    if (fx_tensor_dtype(want) < FX_FLOAT16 || fx_tensor_dtype(want) == FX_STRING) {
        const double share = share_equal(got, want);
        json_object_set_new(figures, "share_equal", json_real(share));
        return formatted("%.1f%% equal", floor(1000 * share) / 10); /* so that 100% means all */
    }
    const float_error error = compare_floats(got, want);
    json_object_set_new(figures, "absolute", real_json(error.absolute));
    json_object_set_new(figures, "relative", real_json(error.relative));
    json_object_set_new(figures, "cosine", real_json(error.cosine));
    return formatted("largest %.3g, which is %.3g of the largest value; cosine %.6f", error.absolute, error.relative,
                     error.cosine);
}

void report_accuracy(const request *asked, const opened *way, json_t *report) {
    request plain = *asked;
    plain.weights = NULL;
    fx_tensor **got = first_outputs(asked, way), **want = first_outputs(&plain, way);
    json_t *errors = have(json_object());
    if (!asked->json)
        puts("\nerror against float32");
    for (size_t i = 0; i < way->output_count; i++) {
        const char *name = harmless(fx_spec_name(fx_signature_output(way->signature, i)));
        json_t *figures = have(json_object());
        const char *text = compare(got[i], want[i], figures);
        json_object_set_new(errors, name, figures);
        if (!asked->json)
            printf("  %s: %s\n", name, text);
        fx_tensor_free(got[i]);
        fx_tensor_free(want[i]);
    }
    json_object_set_new(report, "errors", errors);
    free(got);
    free(want);
}
