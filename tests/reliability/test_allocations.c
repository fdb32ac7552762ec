/* Each allocation fails in turn. The call then reports that memory ran out, or gives the right result all the same;
 * nothing leaks; and the next call works. Arguments name models to try in place of the examples, more lightly. */
#include <flexor/save.h>
#include <limits.h>

#include "base/table.h"
#include "support/check.h"
#include "support/heap.h"
#include "support/scratch.h"
#include "tf/format/checkpoint.h"
#include "tf/format/checkpoint_writer.h"

enum { MOST_PORTS = 512 };

/* Of a model that is tried lightly, the last allocations all fail, which are the run's, and a sample of the others. */
enum { LAST_ALLOCATIONS = 60, SAMPLED_ALLOCATIONS = 200 };
static bool lightly;

static const char *const *paths;
static const char *subject;
static long failing;

/* Makes a call that may meet the failure, and makes it again if it did. */
#define PERSIST(call) (ran_out(call) ? (call) : last_status)
static fx_status last_status;

static bool ran_out(fx_status status) {
    last_status = status;
    if (fx_status_code(status) != FX_OUT_OF_MEMORY)
        return false;
    fx_status_free(status);
    return true;
}

static uint64_t mixed(uint64_t digest, const void *bytes, size_t size) {
    return digest * 31 + fx_hash(bytes, size);
}

/* Frees the tensor. */
static uint64_t digest_of(uint64_t digest, fx_tensor *tensor) {
    const fx_string *strings = tensor->dtype == FX_STRING ? tensor->data : NULL;
    digest = mixed(digest, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(fx_dim));
    digest = mixed(digest, tensor->data, strings ? 0 : fx_tensor_bytes(tensor));
    for (int64_t i = 0; strings && i < tensor->count; i++)
        digest = mixed(digest, strings[i].data, strings[i].size);
    fx_tensor_free(tensor);
    return digest;
}

static void expect_ok(fx_status status) {
    if (status)
        fail_msg("%s, after allocation %ld failed: %s", subject, failing, fx_status_message(status));
}

/* `attempt` returns a digest of its results, which is compared if it does not vary by itself. */
static void fail_each_allocation(const char *name, uint64_t (*attempt)(void)) {
    subject = name;
    failing = -1;
    uint64_t expected = attempt();
    until_failure = LONG_MAX;
    bool repeats = attempt() == expected;
    const long sampled = lightly ? LONG_MAX - until_failure - LAST_ALLOCATIONS : 0;
    for (bool failed = true; failed;) {
        long before = live_bytes;
        failing += 1 + (failing < sampled ? fx_min(sampled / SAMPLED_ALLOCATIONS, sampled - failing) : 0);
        until_failure = failing;
        uint64_t digest = attempt();
        failed = until_failure < 0;
        until_failure = -1;
        if (live_bytes != before || (repeats && digest != expected))
            fail_msg("%s, after allocation %ld failed: %s", name, failing, live_bytes != before ? "a leak" : "wrong");
    }
}

/* The inputs are zeros, or for a graph from support/samples.py its constants whose names start with "fed". */
static struct {
    size_t count;
    const char *names[MOST_PORTS];
    fx_tensor *values[MOST_PORTS];
    bool has_effects;
} given;

static uint64_t run_digest(uint64_t digest, fx_signature *signature) {
    fx_tensor *outputs[MOST_PORTS];
    fx_status status = PERSIST(fx_signature_run(signature, given.values, outputs));
    digest += fx_status_code(status);
    for (size_t i = 0; !status && fx_signature_output(signature, i); i++)
        digest = digest_of(digest, outputs[i]);
    fx_status_free(status);
    return digest;
}

static void find_inputs(fx_model *model) {
    static const fx_string zeros[4096];
    fx_signature *signature;
    const fx_report *report;
    const fx_spec *spec;
    assert_ok(fx_model_signature(model, NULL, &signature));
    assert_ok(fx_signature_report(signature, &report));
    for (given.count = 0; (spec = fx_signature_input(signature, given.count)); given.count++) {
        int64_t shape[FX_MAX_RANK];
        for (int axis = 0; axis < fx_spec_rank(spec); axis++)
            if (!fx_formula_value(fx_spec_size(spec, axis), &shape[axis]))
                shape[axis] = 2;
        given.names[given.count] = fx_spec_name(spec);
        assert_ok(fx_tensor_wrap(fx_spec_dtype(spec), fx_spec_rank(spec), shape, zeros, &given.values[given.count]));
    }
    given.has_effects = false;
    for (size_t i = 0; (spec = fx_report_tensor(report, i)) && given.count < MOST_PORTS; i++) {
        given.has_effects |= fx_spec_dtype(spec) == FX_RESOURCE && !fx_model_signature_name(model, 0);
        if (strncmp(given.names[given.count] = fx_spec_name(spec), "fed", 3) != 0)
            continue;
        assert_ok(fx_model_run(model, NULL, 0, NULL, NULL, 1, &given.names[given.count], &given.values[given.count]));
        given.count++;
    }
    assert_ok(fx_model_select(model, NULL, given.count, given.names, 0, NULL, &signature));
    const uint64_t first = run_digest(0, signature);
    given.has_effects |= run_digest(0, signature) != first; /* as where a random stream moves on */
}

static uint64_t use_model(void) {
    fx_options *options;
    fx_model *model;
    fx_signature *signature;
    const fx_report *report;
    const fx_cause *causes;
    size_t count = 0;
    expect_ok(PERSIST(fx_options_new(&options)));
    fx_options_set_memory_limit(options, SIZE_MAX);
    expect_ok(PERSIST(fx_model_load(subject, options, &model)));
    fx_options_free(options);
    expect_ok(PERSIST(fx_model_select(model, NULL, given.count, given.names, 0, NULL, &signature)));
    expect_ok(PERSIST(fx_signature_report(signature, &report)));
    const char *obstacle;
    expect_ok(PERSIST(fx_signature_batch_obstacle(signature, &obstacle)));
    bool is_pure;
    expect_ok(PERSIST(fx_signature_is_pure(signature, &is_pure)));
    uint64_t digest = obstacle ? mixed(is_pure, obstacle, strlen(obstacle)) : is_pure;
    for (const fx_spec *spec; (spec = fx_report_tensor(report, count)); count++)
        for (int axis = 0; axis < fx_spec_rank(spec); axis++) {
            const char *text = fx_formula_text(fx_spec_size(spec, axis));
            digest = mixed(digest, text, strlen(text));
        }
    for (fx_finding_kind kind = 0; kind <= FX_SIZES; kind++)
        for (size_t i = 0; fx_report_finding(report, kind, i); i++)
            digest = mixed(digest, fx_report_finding(report, kind, i)->text,
                           strlen(fx_report_finding(report, kind, i)->text));
    fx_status_free(PERSIST(fx_report_why(report, count - 1, 0, &causes, &(size_t){0})));
    digest = run_digest(digest, signature);
    fx_model_free(model);
    return given.has_effects ? 0 : digest; /* A run that fails may have made some of its changes. */
}

static void loading_and_running(void **unused) {
    for (const char *const *path = paths; *path; path++) {
        fx_model *model;
        assert_ok(fx_model_load(*path, NULL, &model));
        find_inputs(model);
        fail_each_allocation(*path, use_model);
        for (size_t i = 0; i < given.count; i++)
            fx_tensor_free(given.values[i]);
        fx_model_free(model);
    }
}

static void below_ten(fx_scope *scope, fx_output *const *carried, void *unused) {
    fx_yield(scope, 1,
             (fx_output *[]){fx_call_op(scope, "less", 2, (fx_output *[]){*carried, fx_const_int(scope, 10)})});
}

static void doubled(fx_scope *scope, fx_output *const *carried, void *unused) {
    fx_yield(scope, 1, (fx_output *[]){fx_call_op(scope, "add", 2, (fx_output *[]){*carried, *carried})});
}

static fx_status compile_loop(fx_variable *variable, fx_executable **executable) {
    fx_scope *scope = fx_scope_new();
    fx_output *start = fx_placeholder(fx_scope_sub(scope, "inputs"), "start", FX_INT64, 0, NULL);
    fx_scope_set_line(scope, __FILE__, __LINE__, "a loop");
    fx_output *end = fx_operation_output(fx_while(scope, 1, &start, below_ten, doubled, NULL), 0);
    end = fx_assign(scope, variable, end);
    const fx_report *report;
    fx_status status = fx_scope_report(scope, 1, &start, 1, &end, &report);
    if (!status)
        status = fx_scope_compile(scope, 1, &start, 1, &end, NULL, executable);
    fx_scope_free(scope);
    return status;
}

static uint64_t use_scope(void) {
    fx_tensor *start, *end, *stored;
    fx_variable *variable;
    fx_executable *executable = NULL;
    const int64_t three = 3;
    expect_ok(PERSIST(fx_tensor_wrap(FX_INT64, 0, NULL, &three, &start)));
    expect_ok(PERSIST(fx_variable_create("last", start, &variable)));
    expect_ok(PERSIST(compile_loop(variable, &executable)));
    expect_ok(PERSIST(fx_executable_run(executable, &start, &end)));
    expect_ok(PERSIST(fx_variable_get(variable, &stored)));
    fx_executable_free(executable);
    fx_variable_free(variable);
    fx_tensor_free(start);
    return digest_of(digest_of(0, end), stored);
}

static void building_and_running(void **unused) {
    fail_each_allocation("a scope", use_scope);
}

typedef struct {
    fx_arena arena;
    char prefix[96];
    int32_t value;
} reading;

static void read_value(void *context) {
    reading *work = context;
    work->value = *(const int32_t *)fx_checkpoint_read(fx_checkpoint_open(&work->arena, work->prefix), "x", "")->data;
}

static uint64_t save_again(void) {
    static int32_t last;
    reading work = {0};
    snprintf(work.prefix, sizeof work.prefix, "%s/saved", scratch);
    fx_tensor number = {&(int32_t){last + 1}, .count = 1, .dtype = FX_INT32, .shape = {1, {1}}};
    fx_tensor word = {&(fx_string){"word", 4}, .count = 1, .dtype = FX_STRING};
    fx_checkpoint_item items[] = {{"x", "2 0,1", &number}, {"x", "2 1,1", &number}, {"y", "", &word}};
    bool failed = ran_out(fx_checkpoint_write(work.prefix, FX_COUNT(items), items));
    expect_ok(failed ? FX_OK : last_status);
    expect_ok(PERSIST(fx_guard(read_value, &work)));
    fx_arena_clear(&work.arena);
    assert_true(work.value == last + 1 || (failed && work.value == last));
    last = work.value;
    return 0;
}

static void saving_leaves_the_old_checkpoint_or_the_new(void **unused) {
    fail_each_allocation("a checkpoint", save_again);
}

static fx_status save_loop(fx_variable *variable) {
    fx_scope *scope = fx_scope_new();
    fx_output *start = fx_read(scope, variable);
    fx_output *end = fx_operation_output(fx_while(scope, 1, &start, below_ten, doubled, NULL), 0);
    fx_status status = fx_scope_save(scope, 0, NULL, 1, (const char *[]){"end"}, &end, scratch);
    fx_scope_free(scope);
    return status;
}

static uint64_t save_model_and_checkpoint(void) {
    const char *keys[] = {"start", "absent", "start"};
    fx_tensor start = {&(int64_t){3}, .count = 1, .dtype = FX_INT64}, *loaded[FX_COUNT(keys)];
    fx_variable *variable;
    char prefix[96];
    snprintf(prefix, sizeof prefix, "%s/run", scratch);
    expect_ok(PERSIST(fx_variable_create("start", &start, &variable)));
    expect_ok(PERSIST(save_loop(variable)));
    fx_variable_free(variable);
    expect_ok(PERSIST(fx_checkpoint_save(prefix, 1, keys, (fx_tensor *[]){&start})));
    expect_ok(PERSIST(fx_checkpoint_load(prefix, FX_COUNT(keys), keys, loaded)));
    assert_null(loaded[1]);
    return digest_of(digest_of(0, loaded[0]), loaded[2]);
}

static void saving_through_the_public_api(void **unused) {
    fx_model *model;
    fx_tensor *end;
    fail_each_allocation("a saved model", save_model_and_checkpoint);
    assert_ok(fx_model_load(scratch, NULL, &model));
    assert_ok(fx_model_run(model, NULL, 0, NULL, NULL, 1, (const char *[]){"end"}, &end));
    assert_int_equal(fx_tensor_integer(end, 0), 12);
    fx_tensor_free(end);
    fx_model_free(model);
}

int main(int count, const char *const *arguments) {
    static const char *const examples[] = {"examples/reshape_to_max_length/model", "examples/tile_by_batch/model",
                                           NULL};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_and_running),
        cmocka_unit_test(building_and_running),
        cmocka_unit_test(saving_leaves_the_old_checkpoint_or_the_new),
        cmocka_unit_test(saving_through_the_public_api),
    };
    lightly = count > 1;
    paths = lightly ? arguments + 1 : examples;
    if (lightly)
        cmocka_set_test_filter("loading*");
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
