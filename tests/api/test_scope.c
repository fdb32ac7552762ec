/* Building and running graphs, and eager calls, through the public API. */
#include <flexor/ops.h>

#include "support/check.h"

static fx_output *integer_input(fx_scope *s, const char *name) {
    return fx_placeholder(s, name, FX_INT64, 0, NULL);
}

/* Runs a graph from one int64 scalar to one, and returns that. */
static int64_t run(fx_scope *s, fx_output *input, fx_output *output, int64_t given) {
    fx_executable *executable;
    fx_tensor *tensor, *result;
    assert_ok(fx_scope_compile(s, 1, &input, 1, &output, NULL, &executable));
    assert_ok(fx_tensor_wrap(FX_INT64, 0, NULL, &given, &tensor));
    assert_ok(fx_executable_run(executable, &tensor, &result));
    int64_t answer = *(const int64_t *)fx_tensor_data(result);
    fx_tensor_free(result);
    fx_tensor_free(tensor);
    fx_executable_free(executable);
    return answer;
}

static void operations_have_names_inputs_and_outputs(void **unused) {
    fx_scope *s = fx_scope_new(), *layer = fx_scope_sub(fx_scope_sub(s, "net"), "layer");
    fx_output *x = integer_input(s, "x"), *first = fx_add(layer, x, x), *second = fx_add(layer, first, x);
    const fx_operation *operation = fx_output_operation(second);
    assert_string_equal(fx_operation_name(operation), "net/layer/add_1");
    assert_string_equal(fx_operation_op(operation), "add");
    assert_true(fx_operation_input(operation, 0) == first && !fx_operation_input(operation, 2));
    assert_true(fx_operation_output(operation, 0) == second && !fx_operation_output(operation, 1));
    assert_string_equal(fx_spec_name(fx_output_spec(fx_negative(fx_scope_named(layer, "y"), x))), "net/layer/y");
    assert_string_equal(fx_formula_text(fx_output_formula(second)), "3 * x");
    fx_output *both = fx_stack(s, 2, (fx_output *[]){first, second}, NULL);
    assert_int_equal(run(s, x, fx_reduce_sum(s, both, NULL, NULL), 2), 10);
    fx_scope_free(s);
}

static void the_first_error_is_kept(void **unused) {
    fx_scope *s = fx_scope_new();
    fx_executable *executable;
    fx_output *x = fx_placeholder(s, "x", FX_FLOAT32, 1, (const char *[]){"3"});
    fx_output *y = fx_exp(fx_scope_sub(s, "a"),
                          fx_call_op(s, "nothing", 1, (fx_output *[]){fx_reshape(s, x, fx_const_int(s, 2))}));
    assert_null(y);
    assert_fails(fx_scope_status(s), FX_INVALID_ARGUMENT, "reshape: cannot make [2] from [3]");
    assert_fails(fx_scope_compile(s, 1, &x, 1, &y, NULL, &executable), FX_INVALID_ARGUMENT, "cannot make");
    fx_status_free(fx_scope_recover(s));
    y = fx_exp(s, x);
    assert_fails(fx_scope_compile(s, 0, NULL, 1, &y, NULL, &executable), FX_INVALID_ARGUMENT, "need 'x'");
    assert_fails(fx_scope_compile(s, 1, &y, 1, &y, NULL, &executable), FX_INVALID_ARGUMENT, "not a placeholder");
    fx_scope *other = fx_scope_new();
    assert_null(fx_exp(other, x));
    assert_fails(fx_scope_status(other), FX_INVALID_ARGUMENT, "another scope");
    assert_null(fx_exp(NULL, x));
    assert_fails(fx_scope_status(NULL), FX_OUT_OF_MEMORY, "memory");
    fx_scope_free(other);
    fx_scope_free(s);
}

static void an_assignment_runs_only_where_it_is_needed(void **unused) {
    fx_tensor *zero;
    fx_variable *total;
    assert_ok(fx_tensor_wrap(FX_INT64, 0, NULL, &(int64_t){0}, &zero));
    assert_ok(fx_variable_create("total", zero, &total));
    fx_scope *s = fx_scope_new();
    fx_output *x = integer_input(s, "x"), *update = fx_assign(s, total, fx_add(s, fx_read(s, total), x));
    fx_output *plain = fx_read(s, total), *later = fx_read(fx_scope_after(s, 1, &update), total);
    assert_int_equal(run(s, x, plain, 5), 0);
    assert_int_equal(run(s, x, later, 5), 5);
    assert_int_equal(run(fx_scope_after_effects(s), x, plain, 2), 7);
    fx_scope_free(s);
    fx_variable_free(total);
    fx_tensor_free(zero);
}

static void yield_one(fx_scope *s, fx_output *value) {
    fx_yield(s, 1, &value);
}

static void halve(fx_scope *s, fx_output *const *none, void *n) {
    yield_one(s, fx_floordiv(s, n, fx_const_int(s, 2)));
}

static void triple(fx_scope *s, fx_output *const *none, void *n) {
    yield_one(s, fx_add(s, fx_multiply(s, n, fx_const_int(s, 3)), fx_const_int(s, 1)));
}

static void above_one(fx_scope *s, fx_output *const *carried, void *unused) {
    yield_one(s, fx_greater(s, carried[0], fx_const_int(s, 1)));
}

static void collatz_step(fx_scope *s, fx_output *const *carried, void *unused) {
    fx_output *even = fx_equal(s, fx_floormod(s, carried[0], fx_const_int(s, 2)), fx_const_int(s, 0));
    fx_output *next = fx_operation_output(fx_if(s, even, halve, triple, carried[0]), 0);
    fx_yield(s, 2, (fx_output *[]){next, fx_add(s, carried[1], fx_const_int(s, 1))});
}

static void add_and_square(fx_scope *s, fx_output *const *given, void *unused) {
    fx_yield(s, 2, (fx_output *[]){fx_add(s, given[0], given[1]), fx_square(s, given[1])});
}

static void branches_and_loops_nest(void **unused) {
    fx_scope *s = fx_scope_new();
    fx_output *n = integer_input(s, "n"), *zero = fx_const_int(s, 0);
    const fx_operation *loop = fx_while(s, 2, (fx_output *[]){n, zero}, above_one, collatz_step, NULL);
    assert_int_equal(run(s, n, fx_operation_output(loop, 1), 27), 111);
    loop = fx_for_each(s, 1, 2, (fx_output *[]){zero, fx_range(s, n, NULL, NULL)}, add_and_square, NULL);
    assert_int_equal(run(s, n, fx_operation_output(loop, 0), 4), 6);
    assert_int_equal(run(s, n, fx_reduce_sum(s, fx_operation_output(loop, 1), NULL, NULL), 4), 14);
    assert_null(fx_while(s, 1, &n, above_one, above_one, NULL));
    assert_fails(fx_scope_status(s), FX_INVALID_ARGUMENT, "from int64 [] into bool []");
    fx_scope_free(s);
}

static void an_executable_outlives_its_scope_and_calls_a_model(void **unused) {
    fx_model *model;
    fx_signature *signature;
    fx_executable *executable;
    fx_tensor *result;
    assert_ok(fx_model_load("examples/tile_by_batch/model", NULL, &model));
    assert_ok(fx_model_signature(model, NULL, &signature));
    fx_scope *s = fx_scope_new();
    fx_output *b = fx_zeros(s, fx_const_ints(s, 2, (int64_t[]){3, 12}), fx_const_text(s, "float32"));
    fx_output *tiled = fx_operation_output(fx_call_model(s, signature, &b), 0);
    fx_output *sum = fx_reduce_sum(s, fx_multiply(s, tiled, fx_const_number(s, FX_FLOAT32, 0.5)), NULL, NULL);
    assert_ok(fx_scope_compile(s, 0, NULL, 1, &sum, NULL, &executable));
    fx_scope_free(s);
    assert_ok(fx_executable_run(executable, NULL, &result));
    assert_true(*(const float *)fx_tensor_data(result) == 22.5F);
    fx_tensor_free(result);
    fx_executable_free(executable);
    fx_model_free(model);
}

static void an_eager_call_takes_tensors(void **unused) {
    const fx_op_definition *op = fx_op_named("segment_max");
    int32_t ids[] = {2, 0, 2};
    float data[] = {-1, 4, -2};
    fx_tensor *arguments[2], *result;
    assert_ok(fx_tensor_wrap(FX_FLOAT32, 1, (int64_t[]){3}, data, &arguments[0]));
    assert_ok(fx_tensor_wrap(FX_INT32, 1, (int64_t[]){3}, ids, &arguments[1]));
    assert_ok(fx_eager(op, 2, arguments, &result));
    assert_memory_equal(fx_tensor_data(result), ((float[]){4, 0, -1}), 3 * sizeof(float));
    fx_tensor_free(result);
    assert_fails(fx_eager(op, 1, arguments, &result), FX_INVALID_ARGUMENT, "segment_max: its 'segment_ids' is missing");
    assert_fails(fx_eager(fx_op_named("exp"), 2, arguments, &result), FX_INVALID_ARGUMENT, "at most 1");
    assert_fails(fx_eager(fx_op_named("nothing"), 0, NULL, &result), FX_INVALID_ARGUMENT, "no such op");
    fx_tensor_free(arguments[0]);
    fx_tensor_free(arguments[1]);
}

static void an_op_may_have_several_results(void **unused) {
    const fx_op_definition *op = fx_op_named("top_k");
    assert_int_equal(op->results, FX_RESULTS_TUPLE);
    assert_string_equal(op->result_names[1], "indices");

    static const float data[] = {3, -1, 4};
    fx_tensor *x, *results[2];
    size_t count;
    assert_ok(fx_tensor_wrap(FX_FLOAT32, 1, (int64_t[]){3}, data, &x));
    assert_fails(fx_eager_all(op, 1, &x, 1, results, &count), FX_INVALID_ARGUMENT, "it has 2 results");
    assert_int_equal(count, 2);
    assert_fails(fx_eager_all(op, 0, NULL, 2, results, &count), FX_INVALID_ARGUMENT, "missing");
    assert_int_equal(count, 0);
    assert_ok(fx_eager_all(op, 1, &x, 2, results, &count));
    assert_int_equal(*(int64_t *)fx_tensor_data(results[1]), 2);
    while (count)
        fx_tensor_free(results[--count]);
    assert_ok(fx_eager(op, 1, &x, results));
    assert_true(*(float *)fx_tensor_data(results[0]) == 4);
    fx_tensor_free(results[0]);

    fx_scope *s = fx_scope_new();
    const fx_operation *parts = fx_output_operation(fx_split(s, fx_const(s, x), fx_const_int(s, 3), NULL));
    assert_non_null(fx_operation_output(parts, 2));
    assert_null(fx_operation_output(parts, 3));
    fx_scope_free(s);
    fx_tensor_free(x);
}

static void expect_bytes(fx_tensor *result, const uint8_t *expected) {
    assert_memory_equal(fx_tensor_data(result), expected, (size_t)fx_tensor_count(result));
    fx_tensor_free(result);
}

static void any_byte_but_zero_is_true(void **unused) {
    static const uint8_t stray[] = {2, 0, 255, 1}, truths[] = {1, 0, 1, 1}, opposites[] = {0, 1, 0, 0};
    uint8_t bytes[sizeof stray] = {0};
    fx_tensor *mask, *result, *results[2];
    assert_ok(fx_tensor_wrap(FX_BOOL, 1, (int64_t[]){sizeof bytes}, bytes, &mask));
    memcpy(bytes, stray, sizeof bytes); /* a caller may fill a tensor after wrapping it */

    assert_ok(fx_eager(fx_op_named("logical_not"), 1, &mask, &result));
    expect_bytes(result, opposites);
    assert_ok(fx_tensor_cast(mask, FX_UINT8, &result));
    expect_bytes(result, truths);
    assert_ok(fx_tensor_cast(mask, FX_BOOL, &result));
    expect_bytes(result, truths);

    fx_variable *variable;
    assert_ok(fx_variable_create("flags", mask, &variable));
    assert_ok(fx_variable_get(variable, &result));
    expect_bytes(result, truths);
    fx_variable_free(variable);

    fx_scope *s = fx_scope_new();
    fx_output *x = fx_placeholder(s, "x", FX_BOOL, 1, NULL);
    fx_executable *executable;
    assert_ok(
        fx_scope_compile(s, 1, &x, 2, (fx_output *[]){x, fx_logical_not(s, fx_const(s, mask))}, NULL, &executable));
    assert_ok(fx_executable_run(executable, &mask, results));
    expect_bytes(results[0], truths);
    expect_bytes(results[1], opposites);
    fx_executable_free(executable);
    fx_scope_free(s);

    assert_memory_equal(bytes, stray, sizeof bytes);
    fx_tensor_free(mask);
}

static void a_derivative_of_an_inlined_scope_needs_only_the_shape_of_what_is_summed(void **unused) {
    fx_scope *callee = fx_scope_new(), *s = fx_scope_new();
    fx_output *declared[] = {fx_placeholder(callee, "data", FX_FLOAT32, 1, NULL),
                             fx_placeholder(callee, "ids", FX_INT64, 1, NULL)};
    fx_output *sums = fx_segment_sum(callee, declared[0], declared[1], fx_const_int(callee, 2));
    fx_output *in[] = {fx_placeholder(s, "x", FX_FLOAT32, 1, NULL), fx_placeholder(s, "i", FX_INT32, 1, NULL),
                       fx_placeholder(s, "given", FX_FLOAT32, 1, NULL)};
    fx_output *called = fx_operation_output(fx_call_scope(s, callee, 2, declared, 1, &sums, in), 0);
    fx_output *gradient = fx_operation_output(fx_gradients(s, 1, &called, &in[2], 1, in), 0);
    bool read[3];
    fx_executable *executable;
    assert_ok(fx_scope_compile_derivative(s, 3, in, 1, &gradient, NULL, read, &executable));
    assert_true(!read[0] && read[1] && read[2] && fx_executable_purity(executable) == FX_PURE);

    static const float too_short[1], given[] = {5, 7}, expected[] = {7, 0, 5};
    static const int32_t ids[] = {1, -1, 0};
    fx_tensor *tensors[3], *result;
    assert_ok(fx_tensor_wrap(FX_FLOAT32, 1, (int64_t[]){3}, too_short, &tensors[0]));
    assert_ok(fx_tensor_wrap(FX_INT32, 1, (int64_t[]){3}, ids, &tensors[1]));
    assert_ok(fx_tensor_wrap(FX_FLOAT32, 1, (int64_t[]){2}, given, &tensors[2]));
    assert_ok(fx_executable_run(executable, tensors, &result));
    assert_memory_equal(fx_tensor_data(result), expected, sizeof expected);
    fx_tensor_free(result);
    for (int i = 0; i < 3; i++)
        fx_tensor_free(tensors[i]);
    fx_executable_free(executable);
    fx_scope_free(s);
    fx_scope_free(callee);
}

static void a_large_output_is_made_in_the_callers_room_only_if_that_fits(void **unused) {
    enum { COUNT = 100000 };
    static _Alignas(64) int64_t room[COUNT + 1];
    fx_scope *s = fx_scope_new();
    fx_output *limit = integer_input(s, "limit"), *numbers = fx_range(s, limit, NULL, NULL);
    fx_executable *executable;
    assert_ok(fx_scope_compile(s, 1, &limit, 1, &numbers, NULL, &executable));
    for (int misfit = 0; misfit < 4; misfit++) {
        const int64_t count = COUNT - (misfit == 1);
        int64_t *start = room + (misfit == 2);
        fx_tensor *tensor, *result;
        assert_ok(fx_tensor_wrap(FX_INT64, 0, NULL, &count, &tensor));
        assert_ok(misfit == 3 ? fx_executable_run(executable, &tensor, &result)
                              : fx_executable_run_in(executable, &tensor, start, COUNT * sizeof *room, &result));
        assert_int_equal(fx_tensor_data(result) == start, !misfit);
        assert_int_equal(((const int64_t *)fx_tensor_data(result))[count - 1], count - 1);
        fx_tensor_free(result);
        fx_tensor_free(tensor);
    }
    fx_executable_free(executable);
    fx_scope_free(s);
}

static void count_problem(void *count, fx_finding_kind kind, const fx_finding *finding) {
    *(int *)count += kind == FX_PROBLEMS && finding->source->line == 41;
}

static void a_line_goes_with_findings_and_with_errors(void **unused) {
    fx_scope *s = fx_scope_new();
    fx_output *x = fx_placeholder(s, "x", FX_INT64, 1, NULL), *shape = fx_const_ints(s, 2, (int64_t[]){-1, 2});
    fx_scope_set_line(s, "pairs.c", 41, "pairs = reshape(x)");
    fx_output *pairs = fx_call_op(s, "reshape", 2, (fx_output *[]){x, shape});
    const fx_report *report;
    fx_executable *executable;
    fx_tensor *odd, *result;
    int problems = 0;
    assert_ok(fx_scope_report(s, 1, &x, 1, &pairs, &report));
    assert_string_equal(fx_report_finding(report, FX_REQUIRES, 0)->source->file, "pairs.c");
    assert_string_equal(fx_report_finding(report, FX_SIZES, 0)->text, "a multiple of 2, at least 2");
    assert_ok(fx_tensor_wrap(FX_INT64, 1, (int64_t[]){3}, (int64_t[]){1, 2, 3}, &odd));
    assert_ok(fx_report_check(report, &odd, count_problem, &problems));
    assert_int_equal(problems, 1);
    assert_ok(fx_scope_compile(s, 1, &x, 1, &pairs, NULL, &executable));
    fx_scope_free(s);
    fx_status failure = fx_executable_run(executable, &odd, &result);
    assert_string_equal(strchr(fx_status_message(failure), '\n'), "\n  it needs x.0 % 2 == 0, but 3 % 2 != 0\n"
                                                                  "  the nearest sizes that work for x.0 are 2 and 4\n"
                                                                  "  at pairs.c:41: pairs = reshape(x)");
    fx_status_free(failure);
    fx_tensor_free(odd);
    fx_executable_free(executable);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_have_names_inputs_and_outputs),
        cmocka_unit_test(the_first_error_is_kept),
        cmocka_unit_test(an_assignment_runs_only_where_it_is_needed),
        cmocka_unit_test(branches_and_loops_nest),
        cmocka_unit_test(an_executable_outlives_its_scope_and_calls_a_model),
        cmocka_unit_test(an_eager_call_takes_tensors),
        cmocka_unit_test(an_op_may_have_several_results),
        cmocka_unit_test(any_byte_but_zero_is_true),
        cmocka_unit_test(a_derivative_of_an_inlined_scope_needs_only_the_shape_of_what_is_summed),
        cmocka_unit_test(a_large_output_is_made_in_the_callers_room_only_if_that_fits),
        cmocka_unit_test(a_line_goes_with_findings_and_with_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
