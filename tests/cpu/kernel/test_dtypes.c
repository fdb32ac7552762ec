/* The CPU has a loop exactly where the ops say that they take a dtype. */
#include "cpu/kernel/map.h"
#include "ops/reduce/primitives.h"
#include "support/check.h"

static void every_function_has_its_loops(void **unused) {
    for (fx_function function = 0; function < FX_FUNCTION_COUNT; function++) {
        assert_int_equal(fx_function_arity(function) > 0, function != FX_NO_FUNCTION);
        for (fx_dtype dtype = 0; dtype < (int)FX_DTYPE_COUNT; dtype++)
            if (fx_function_takes(function, dtype) != (fx_map_loop(function, dtype) != NULL))
                fail_msg("function %d on %s", function, fx_dtype_name(dtype));
    }
}

static void every_step_of_a_cast_has_a_loop(void **unused) {
    for (fx_dtype from = 0; from < (int)FX_DTYPE_COUNT; from++)
        for (fx_dtype to = 0; to < (int)FX_DTYPE_COUNT; to++) {
            bool is_step = fx_is_numeric(from) && fx_is_numeric(to) && fx_cast_step(from, to) == to;
            if (from != to && is_step != (fx_chosen_kernels()->cast(from, to) != NULL))
                fail_msg("from %s to %s", fx_dtype_name(from), fx_dtype_name(to));
        }
}

static void reductions_and_softmax_have_their_loops(void **unused) {
    for (fx_dtype dtype = 0; dtype < (int)FX_DTYPE_COUNT; dtype++) {
        assert_int_equal(fx_softmax_takes(dtype), fx_chosen_kernels()->softmax(dtype) != NULL);
        for (fx_reduction reduction = 0; reduction < FX_REDUCTION_COUNT; reduction++)
            if (fx_reduction_takes(reduction, dtype) != (fx_chosen_kernels()->reducer(reduction, dtype) != NULL))
                fail_msg("reduction %d on %s", reduction, fx_dtype_name(dtype));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_function_has_its_loops),
                                       cmocka_unit_test(every_step_of_a_cast_has_a_loop),
                                       cmocka_unit_test(reductions_and_softmax_have_their_loops)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
