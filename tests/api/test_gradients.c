/* Gradients through the public API. */
#include <flexor/ops.h>

#include "support/check.h"

static double run(fx_scope *s, fx_output *input, fx_output *output, double given) {
    fx_executable *executable;
    fx_tensor *tensor, *result;
    assert_ok(fx_scope_compile(s, 1, &input, 1, &output, NULL, &executable));
    assert_ok(fx_tensor_wrap(FX_FLOAT64, 0, NULL, &given, &tensor));
    assert_ok(fx_executable_run(executable, &tensor, &result));
    double answer = *(const double *)fx_tensor_data(result);
    fx_tensor_free(result);
    fx_tensor_free(tensor);
    fx_executable_free(executable);
    return answer;
}

static fx_output *gradient(fx_scope *s, fx_output *value, fx_output *weight, fx_output *source) {
    return fx_operation_output(fx_gradients(s, 1, &value, weight ? &weight : NULL, 1, &source), 0);
}

static void below_a_hundred(fx_scope *s, fx_output *const *carried, void *unused) {
    fx_yield(s, 1, (fx_output *[]){fx_less(s, carried[0], fx_const_number(s, FX_FLOAT64, 100))});
}

static void multiply_by_variable(fx_scope *s, fx_output *const *carried, void *variable) {
    fx_yield(s, 1, (fx_output *[]){fx_multiply(s, carried[0], fx_read(s, variable))});
}

static void a_loop_is_differentiated_twice_by_a_variable(void **unused) {
    fx_tensor *initial;
    fx_variable *factor;
    assert_ok(fx_tensor_wrap(FX_FLOAT64, 0, NULL, &(double){5}, &initial));
    assert_ok(fx_variable_create("factor", initial, &factor));
    fx_scope *s = fx_scope_new();
    fx_output *x = fx_placeholder(s, "x", FX_FLOAT64, 0, NULL);
    fx_output *y = fx_operation_output(fx_while(s, 1, &x, below_a_hundred, multiply_by_variable, factor), 0);
    fx_output *first = gradient(s, y, NULL, fx_read(s, factor));
    /* From 2, it takes three turns. */
    assert_true(run(s, x, first, 2) == 2 * 3 * 5 * 5);
    assert_true(run(s, x, gradient(s, first, NULL, fx_read(s, factor)), 2) == 2 * 3 * 2 * 5);
    assert_true(run(s, x, gradient(s, y, x, x), 2) == 2 * 5 * 5 * 5);
    assert_true(run(s, x, first, 100) == 0);
    fx_scope_free(s);
    fx_variable_free(factor);
    fx_tensor_free(initial);
}

static void what_cannot_be_differentiated_is_refused(void **unused) {
    fx_scope *s = fx_scope_new();
    fx_output *x = fx_placeholder(s, "x", FX_FLOAT64, 0, NULL);
    assert_null(gradient(s, x, NULL, NULL));
    assert_fails(fx_scope_recover(s), FX_INVALID_ARGUMENT, "a value is missing");
    assert_null(gradient(s, NULL, NULL, x));
    assert_fails(fx_scope_recover(s), FX_INVALID_ARGUMENT, "a value is missing");
    assert_null(gradient(s, x, fx_const_int(s, 1), x));
    assert_fails(fx_scope_recover(s), FX_INVALID_ARGUMENT, "its weight is int64");
    assert_null(gradient(NULL, x, NULL, x));
    fx_scope_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_is_differentiated_twice_by_a_variable),
        cmocka_unit_test(what_cannot_be_differentiated_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
