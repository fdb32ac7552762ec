/* Memory stays flat, to the byte. */
#include <limits.h>
#include <unistd.h>

#include "base/limits.h"
#include "support/check.h"
#include "support/heap.h"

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
        cmocka_unit_test(one_huge_run_does_not_keep_its_memory),
        cmocka_unit_test(a_warm_run_allocates_only_its_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
