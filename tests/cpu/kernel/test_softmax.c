#include <float.h>

#include "cpu/kernel/kernels.h"
#include "support/guarded.h"

enum { ROWS = 19 };

static void check_softmax(fx_dtype dtype, int64_t length, bool logarithm) {
    describe("rows of %d, logarithm %d", (int)length, logarithm);
    array in = whole_numbers(dtype, ROWS * length, -80, 80), out = new_array(dtype, in.count);
    /* Rows far from 0 overflow unless they are shifted, and would show a tail that is padded with zeros. */
    for (int64_t i = 0; i < in.count; i++)
        set(in, i, get(in, i) / 8 + (double)(i / length % 3 - 1) * 1000);
    set(in, random_below(in.count), -INFINITY);
    perhaps_add_nan(in);
    fx_chosen_kernels()->softmax(dtype)(out.data, in.data, ROWS, length, logarithm);
    const double tolerance = 16 * (dtype == FX_FLOAT32 ? FLT_EPSILON : DBL_EPSILON);
    for (int64_t first = 0; first < in.count; first += length) {
        double peak = -INFINITY, total = 0;
        for (int64_t i = first; i < first + length; i++)
            peak = greater_of(peak, get(in, i));
        for (int64_t i = first; i < first + length; i++)
            total += exp(get(in, i) - peak);
        for (int64_t i = first; i < first + length; i++) {
            double expected = logarithm ? get(in, i) - peak - log(total) : exp(get(in, i) - peak) / total;
            assert_near(out, i, expected, isfinite(expected) ? tolerance * (fabs(expected) + logarithm) : 0);
        }
    }
    free_arrays();
}

static void softmax_and_its_logarithm_are_as_in_scalar_code(void **unused) {
    for (fx_dtype dtype = FX_FLOAT32; dtype <= FX_FLOAT64; dtype++)
        FOR_EACH(length, tail_sizes) {
            check_softmax(dtype, *length, false);
            check_softmax(dtype, *length, true);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(softmax_and_its_logarithm_are_as_in_scalar_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
