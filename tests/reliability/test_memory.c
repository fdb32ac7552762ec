/* Memory stays flat, to the byte. */
#include <flexor/scope.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/limits.h"
#include "support/check.h"
#include "support/heap.h"
#include "tensor/tensor.h"

enum { WIDTH = 4 };

static fx_model *load(void) {
    fx_model *model;
    assert_ok(fx_model_load("examples/segment_max/model", NULL, &model));
    return model;
}

/* Its output has as many rows as there are segments. */
static fx_code run(fx_model *model, int32_t segments) {
    static const float data[WIDTH];
    static const char *const names[] = {"data", "ids", "count"}, *const wanted = "largest";
    const int32_t id = 0;
    fx_tensor *inputs[FX_COUNT(names)], *output = NULL;
    assert_ok(fx_tensor_wrap(FX_FLOAT32, 2, (int64_t[]){1, WIDTH}, data, &inputs[0]));
    assert_ok(fx_tensor_wrap(FX_INT32, 1, (int64_t[]){1}, &id, &inputs[1]));
    assert_ok(fx_tensor_wrap(FX_INT32, 0, NULL, &segments, &inputs[2]));
    fx_status status = fx_model_run(model, NULL, FX_COUNT(names), names, inputs, 1, &wanted, &output);
    fx_code code = fx_status_code(status);
    fx_status_free(status);
    fx_tensor_free(output);
    for (size_t i = 0; i < FX_COUNT(inputs); i++)
        fx_tensor_free(inputs[i]);
    return code;
}

static void ten_thousand_loads(void **unused) {
    long before = live_bytes;
    int first_free = dup(0);
    close(first_free);
    for (int i = 0; i < 10000; i++) {
        fx_model *model = load();
        assert_int_equal(run(model, 1), FX_SUCCESS);
        fx_model_free(model);
    }
    assert_int_equal(live_bytes, before);
    assert_int_equal(dup(0), first_free);
    close(first_free);
}

static void a_million_runs_of_which_some_fail(void **unused) {
    fx_model *model = load();
    long warm = 0;
    for (int i = 0; i < 1000000; i++) {
        warm = i == 100 ? live_bytes : warm;
        assert_int_equal(run(model, i % 100), i % 100 ? FX_SUCCESS : FX_INVALID_ARGUMENT);
    }
    assert_int_equal(live_bytes, warm);
    fx_model_free(model);
}

static void expect_flat_memory(const char *path, void (*refuse)(fx_model *model, const char *unknown_name)) {
    fx_model *model;
    assert_ok(fx_model_load(path, NULL, &model));
    refuse(model, "first");
    long warm = live_bytes;
    for (int i = 0; i < 1000; i++) {
        char name[32];
        snprintf(name, sizeof name, "unknown_%d", i);
        refuse(model, name);
    }
    assert_int_equal(live_bytes, warm);
    fx_model_free(model);
}

static void refuse_names(fx_model *model, const char *name) {
    fx_signature *signature;
    const fx_report *report;
    assert_fails(fx_model_signature(model, name, &signature), FX_INVALID_ARGUMENT, "no signature");
    assert_fails(fx_model_select(model, NULL, 1, &name, 0, NULL, &signature), FX_INVALID_ARGUMENT, "no input");
    assert_fails(fx_model_select(model, NULL, 0, NULL, 1, &name, &signature), FX_INVALID_ARGUMENT, "no output");
    assert_fails(fx_model_find_variable(model, name, &(fx_variable *){NULL}), FX_INVALID_ARGUMENT, "no variable");
    assert_ok(fx_model_signature(model, NULL, &signature));
    assert_ok(fx_signature_report(signature, &report));
    assert_fails(fx_report_find_tensor(report, name, &(size_t){0}), FX_INVALID_ARGUMENT, "no tensor");
}

static void refuse_what_ifs(fx_model *model, const char *name) {
    fx_signature *signature, *supposed;
    fx_tensor count = {&(int32_t){1}, .count = 1, .dtype = FX_INT32};
    const fx_what_if unknown = {.name = name, .rank = 1, .sizes = &name},
                     wrong_rank = {.name = "data", .rank = 1, .sizes = &name},
                     twice[] = {{.name = "count", .value = &count}, {.name = "count", .value = &count}};
    assert_ok(fx_model_signature(model, NULL, &signature));
    assert_fails(fx_signature_suppose(signature, 1, &unknown, &supposed), FX_INVALID_ARGUMENT, "no tensor");
    assert_fails(fx_signature_suppose(signature, 1, &wrong_rank, &supposed), FX_INVALID_ARGUMENT, "cannot have");
    assert_fails(fx_signature_suppose(signature, 2, twice, &supposed), FX_INVALID_ARGUMENT, "given twice");
}

static void refuse_to_describe(fx_model *model, const char *name) {
    assert_fails(fx_model_signature(model, NULL, &(fx_signature *){NULL}), FX_UNSUPPORTED, "Recursion");
}

static void run_out_of_memory_in_a_report(fx_model *model, const char *name) {
    fx_signature *signature;
    assert_ok(fx_model_signature(model, NULL, &signature));
    until_failure = 20;
    assert_fails(fx_signature_report(signature, &(const fx_report *){NULL}), FX_OUT_OF_MEMORY, "memory");
}

static void refused_requests_keep_nothing(void **unused) {
    expect_flat_memory("examples/segment_max/model", refuse_names);
    expect_flat_memory("examples/segment_max/model", refuse_what_ifs);
    expect_flat_memory("examples/segment_max/model", run_out_of_memory_in_a_report);
    expect_flat_memory("tests/reliability/recursive.pbtxt", refuse_to_describe);
}

static void one_huge_run_does_not_keep_its_memory(void **unused) {
    enum { HUGE = 1 << 20 };
    long before = live_bytes;
    fx_model *model = load();
    run(model, 1);
    long warm = live_bytes;
    run(model, HUGE);
    assert_true(live_bytes > warm + HUGE);
    usleep(FX_CACHE_NANOSECONDS / 1000 + 50000);
    run(model, 1);
    assert_true(live_bytes < warm + HUGE / 100);
    run(model, HUGE);
    fx_model_free(model);
    assert_int_equal(live_bytes, before);
}

static void freeing_a_model_leaves_the_spare_buffers_of_others(void **unused) {
    enum { SEGMENTS = 1 << 16 };
    long before = live_bytes;
    fx_model *kept = load();
    run(kept, SEGMENTS);
    long warm = live_bytes;
    assert_true(warm > before + SEGMENTS * WIDTH * (long)sizeof(float));
    fx_model *freed = load();
    run(freed, 16 * SEGMENTS);
    fx_model_free(freed);
    assert_int_equal(live_bytes, warm);
    fx_model_free(kept);
    assert_int_equal(live_bytes, before);
}

static void a_warm_run_allocates_only_its_output(void **unused) {
    enum { SIZES = 5, MOST_ROWS = 10 * SIZES, FEATURES = 8 };
    static const float zeros[MOST_ROWS * FEATURES];
    fx_model *model;
    fx_signature *signature;
    assert_ok(fx_model_load("examples/graph_network/model", NULL, &model));
    assert_ok(fx_model_signature(model, NULL, &signature));
    for (int turn = 0; turn < 4 * SIZES; turn++) {
        const int64_t shape[] = {MOST_ROWS - turn % SIZES * 10, FEATURES};
        fx_tensor *inputs[4], *scores;
        for (size_t i = 0; i < FX_COUNT(inputs); i++) {
            const fx_spec *spec = fx_signature_input(signature, i);
            assert_ok(fx_tensor_wrap(fx_spec_dtype(spec), fx_spec_rank(spec), shape, zeros, &inputs[i]));
        }
        until_failure = LONG_MAX;
        assert_ok(fx_signature_run(signature, inputs, &scores));
        const long allocations = LONG_MAX - until_failure;
        until_failure = -1;
        if (turn >= 2 * SIZES)
            assert_in_range(allocations, 1, 2); /* the tensor and its buffer */
        fx_tensor_free(scores);
        for (size_t i = 0; i < FX_COUNT(inputs); i++)
            fx_tensor_free(inputs[i]);
    }
    fx_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_thousand_loads),
        cmocka_unit_test(a_million_runs_of_which_some_fail),
        cmocka_unit_test(refused_requests_keep_nothing),
        cmocka_unit_test(one_huge_run_does_not_keep_its_memory),
        cmocka_unit_test(freeing_a_model_leaves_the_spare_buffers_of_others),
        cmocka_unit_test(a_warm_run_allocates_only_its_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
