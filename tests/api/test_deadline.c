/* A request's own deadline and cancel function, on executables and models. */
#include <flexor/ops.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/check.h"

enum { ENDLESS = 1, BRIEF = 10 };

static void differs(fx_scope *s, fx_output *const *carried, void *x) {
    fx_yield(s, 1, (fx_output *[]){fx_not_equal(s, carried[0], x)});
}

static void add_two(fx_scope *s, fx_output *const *carried, void *x) {
    fx_yield(s, 1, (fx_output *[]){fx_add(s, carried[0], fx_const_int(s, 2))});
}

/* Counts up to its input by twos, and so never ends if that is odd. */
static fx_executable *new_counter(double time_limit, fx_cancel cancel) {
    fx_options *options;
    fx_executable *counter;
    fx_scope *s = fx_scope_new();
    fx_output *x = fx_placeholder(s, "x", FX_INT64, 0, NULL), *zero = fx_const_int(s, 0);
    fx_output *y = fx_operation_output(fx_while(s, 1, &zero, differs, add_two, x), 0);
    assert_ok(fx_options_new(&options));
    fx_options_set_time_limit(options, time_limit);
    fx_options_set_cancel(options, cancel, NULL);
    assert_ok(fx_scope_compile(s, 1, &x, 1, &y, options, &counter));
    fx_options_free(options);
    fx_scope_free(s);
    return counter;
}

typedef struct {
    fx_executable *counter;
    int64_t target;
    atomic_int runs, questions;
    atomic_bool withdrawn;
} request;

static fx_status count(void *context) {
    request *asked = context;
    fx_tensor *input, *output = NULL;
    asked->runs++;
    FX_TRY(fx_tensor_wrap(FX_INT64, 0, NULL, &asked->target, &input));
    fx_status status = fx_executable_run(asked->counter, &input, &output);
    fx_tensor_free(output);
    fx_tensor_free(input);
    return status;
}

static bool always(void *unused) {
    return true;
}

static bool never(void *unused) {
    return false;
}

/* The first comes before the work. */
static bool at_second_question(void *asked) {
    return ++((request *)asked)->questions == 2;
}

static void the_earlier_of_the_deadline_and_the_time_limit_holds(void **unused) {
    request patient = {new_counter(1000, NULL), ENDLESS}, hasty = {new_counter(0.2, NULL), ENDLESS};
    assert_fails(fx_with_deadline(0.02, NULL, count, &patient), FX_CANCELLED, "the call's deadline");
    assert_fails(fx_with_deadline(1000, NULL, count, &hasty), FX_CANCELLED, "time limit of 0.2 seconds");
    patient.target = BRIEF;
    assert_ok(count(&patient));
    assert_ok(fx_with_deadline(INFINITY, never, count, &patient));
    fx_executable_free(patient.counter);
    fx_executable_free(hasty.counter);
}

static void either_function_cancels(void **unused) {
    request by_call = {new_counter(0, never), ENDLESS}, by_options = {new_counter(0, always), ENDLESS};
    assert_fails(fx_with_deadline(INFINITY, at_second_question, count, &by_call), FX_CANCELLED, "cancelled");
    assert_fails(fx_with_deadline(INFINITY, never, count, &by_options), FX_CANCELLED, "cancelled");
    assert_true(by_call.runs == 1 && by_call.questions == 2 && by_options.runs == 1);
    fx_executable_free(by_call.counter);
    fx_executable_free(by_options.counter);
}

static void a_request_that_is_late_cancelled_or_senseless_does_not_start(void **unused) {
    request asked = {0};
    assert_fails(fx_with_deadline(0, NULL, count, &asked), FX_CANCELLED, "deadline");
    assert_fails(fx_with_deadline(-INFINITY, NULL, count, &asked), FX_CANCELLED, "deadline");
    assert_fails(fx_with_deadline(INFINITY, always, count, &asked), FX_CANCELLED, "cancelled");
    assert_fails(fx_with_deadline(NAN, NULL, count, &asked), FX_INVALID_ARGUMENT, "NaN");
    assert_int_equal(asked.runs, 0);
}

static fx_status count_with_no_deadline(void *asked) {
    return fx_with_deadline(INFINITY, NULL, count, asked);
}

static fx_status count_until_failure(void *asked) {
    for (;;)
        FX_TRY(count(asked));
}

static void a_request_covers_inner_ones_and_many_short_calls(void **unused) {
    request asked = {new_counter(0, NULL), ENDLESS};
    assert_fails(fx_with_deadline(0.02, NULL, count_with_no_deadline, &asked), FX_CANCELLED, "deadline");
    asked.questions = -1; /* The inner request asks before it starts, too. */
    assert_fails(fx_with_deadline(INFINITY, at_second_question, count_with_no_deadline, &asked), FX_CANCELLED,
                 "cancelled");
    asked.target = BRIEF;
    assert_fails(fx_with_deadline(0.02, NULL, count_until_failure, &asked), FX_CANCELLED, "deadline");
    fx_executable_free(asked.counter);
}

static bool after_a_request_of_its_own(void *context) {
    request *asked = context;
    assert_ok(count_with_no_deadline(&(request){asked->counter, BRIEF}));
    return at_second_question(asked);
}

static void a_cancel_function_is_outside_its_request(void **unused) {
    request asked = {new_counter(0, NULL), ENDLESS};
    assert_fails(fx_with_deadline(INFINITY, after_a_request_of_its_own, count, &asked), FX_CANCELLED, "cancelled");
    assert_int_equal(asked.questions, 2);
    fx_executable_free(asked.counter);
}

static bool is_withdrawn(void *asked) {
    return ((request *)asked)->withdrawn;
}

static void *count_until_withdrawn(void *asked) {
    return fx_with_deadline(INFINITY, is_withdrawn, count, asked);
}

static void threads_have_limits_of_their_own(void **unused) {
    request lasting = {new_counter(0, NULL), ENDLESS};
    pthread_t thread;
    void *status;
    assert_int_equal(pthread_create(&thread, NULL, count_until_withdrawn, &lasting), 0);
    while (!lasting.runs)
        sched_yield();
    assert_fails(fx_with_deadline(0.05, NULL, count, &(request){lasting.counter, ENDLESS}), FX_CANCELLED, "deadline");
    lasting.withdrawn = true;
    assert_ok(count(&(request){lasting.counter, 1000000}));
    assert_int_equal(pthread_join(thread, &status), 0);
    assert_fails(status, FX_CANCELLED, "cancelled");
    fx_executable_free(lasting.counter);
}

static fx_status tile(void *model) {
    static const float rows[2][12];
    fx_tensor *input, *output = NULL;
    FX_TRY(fx_tensor_wrap(FX_FLOAT32, 2, (int64_t[]){2, 12}, rows, &input));
    fx_status status =
        fx_model_run(model, NULL, 1, (const char *[]){"b"}, &input, 1, (const char *[]){"tiled"}, &output);
    fx_tensor_free(output);
    fx_tensor_free(input);
    return status;
}

static fx_status tile_until_failure(void *model) {
    for (;;)
        FX_TRY(tile(model));
}

static void a_model_works_after_a_missed_deadline(void **unused) {
    fx_model *model;
    assert_ok(fx_model_load("examples/tile_by_batch/model", NULL, &model));
    for (int microseconds = 1; microseconds < 10000; microseconds *= 2) /* The first ones end while it compiles. */
        assert_fails(fx_with_deadline(microseconds * 1e-6, NULL, tile_until_failure, model), FX_CANCELLED, "deadline");
    assert_ok(tile(model));
    fx_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earlier_of_the_deadline_and_the_time_limit_holds),
        cmocka_unit_test(either_function_cancels),
        cmocka_unit_test(a_request_that_is_late_cancelled_or_senseless_does_not_start),
        cmocka_unit_test(a_request_covers_inner_ones_and_many_short_calls),
        cmocka_unit_test(a_cancel_function_is_outside_its_request),
        cmocka_unit_test(threads_have_limits_of_their_own),
        cmocka_unit_test(a_model_works_after_a_missed_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
