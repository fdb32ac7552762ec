/* Threads and forks on one model. `make test-full` runs it under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/table.h"
#include "support/check.h"

enum { THREADS = 8, SIZES = 12, UPDATES = 2000, WIDTH = 64, ROWS_PER_SIZE = 24, FORKS = 40 };

static fx_model *model;
static float numbers[SIZES * ROWS_PER_SIZE * WIDTH];
static uint64_t serial[SIZES];
static atomic_int faults;
static atomic_bool finished;

static fx_model *load(void) {
    fx_options *options;
    fx_model *loaded;
    assert_ok(fx_options_new(&options));
    fx_options_set_threads(options, 3);
    fx_options_set_memory_limit(options, (size_t)1 << 30);
    fx_options_set_time_limit(options, 1000);
    assert_ok(fx_model_load("tests/reliability/shared_state.pbtxt", options, &loaded));
    fx_options_free(options);
    return loaded;
}

/* cmocka's assertions are for the main thread, so failures are counted. */
static fx_tensor *fetch(const char *name, int size, int64_t key) {
    fx_tensor *inputs[2] = {0}, *output = NULL;
    faults += fx_tensor_wrap(FX_FLOAT32, 2, (int64_t[]){(int64_t)size * ROWS_PER_SIZE, WIDTH}, numbers, &inputs[0]) ||
              fx_tensor_wrap(FX_INT64, 0, NULL, &key, &inputs[1]);
    const bool keyed = !strcmp(name, "update");
    faults += fx_model_run(model, NULL, keyed || size, (const char *[]){keyed ? "key" : "x"}, inputs + keyed, 1, &name,
                           &output) != FX_OK;
    fx_tensor_free(inputs[0]);
    fx_tensor_free(inputs[1]);
    return output;
}

static uint64_t compute(int index) {
    fx_tensor *y = fetch("y", index + 1, 0);
    uint64_t digest = y ? fx_hash(fx_tensor_data(y), (size_t)fx_tensor_count(y) * sizeof(float)) : 0;
    fx_tensor_free(y);
    return digest;
}

static int64_t number(const char *name, int64_t key) {
    fx_tensor *output = fetch(name, 0, key);
    int64_t value = output ? *(int64_t *)fx_tensor_data(output) : -1;
    fx_tensor_free(output);
    return value;
}

static int set_up(void **unused) {
    uint64_t random = 1;
    for (size_t i = 0; i < FX_COUNT(numbers); i++)
        numbers[i] = (float)next_random(&random) * 1e-9F;
    model = load();
    for (int i = 0; i < SIZES; i++)
        serial[i] = compute(i);
    fx_model_free(model);
    model = load(); /* so that the threads also race to compile it */
    return (int)number("start", 0) + faults;
}

static int tear_down(void **unused) {
    fx_model_free(model);
    return faults;
}

static pthread_t threads[THREADS];

static void start_threads(void *(*work)(void *)) {
    finished = false;
    for (intptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
}

static void join_threads(void) {
    finished = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(faults, 0);
}

static void *compute_all(void *thread) {
    for (int turn = 0; turn < 2 * SIZES; turn++) {
        int index = (turn + (int)(intptr_t)thread) % SIZES;
        faults += compute(index) != serial[index];
    }
    return NULL;
}

static void threads_with_different_sizes_get_the_serial_results(void **unused) {
    start_threads(compute_all);
    join_threads();
}

static void *update(void *thread) {
    for (int64_t turn = 0; turn < UPDATES; turn++) {
        int64_t key = turn * THREADS + (intptr_t)thread;
        faults += number("update", key) != key || number("read", 0) <= turn;
    }
    return NULL;
}

static void concurrent_updates_lose_none(void **unused) {
    start_threads(update);
    join_threads();
    assert_int_equal(number("read", 0), THREADS * UPDATES);
    assert_int_equal(number("size", 0), THREADS * UPDATES);
}

static void *keep_busy(void *thread) {
    for (int turn = 0; !finished; turn++)
        faults += (intptr_t)thread ? number("update", turn % 100) != turn % 100 : compute(turn % 6) != serial[turn % 6];
    return NULL;
}

static void a_child_that_is_forked_during_use_can_use_the_model(void **unused) {
    start_threads(keep_busy);
    for (int i = 0, outcome; i < FORKS; i++) {
        pid_t child = fork();
        if (!child) {
            alarm(60);
            _exit(number("update", 7) != 7 || number("read", 0) < 1 || compute(i % SIZES) != serial[i % SIZES]);
        }
        faults += waitpid(child, &outcome, 0) != child || outcome;
    }
    join_threads();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(threads_with_different_sizes_get_the_serial_results, set_up, tear_down),
        cmocka_unit_test_setup_teardown(concurrent_updates_lose_none, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_child_that_is_forked_during_use_can_use_the_model, set_up, tear_down),
    };
    /* The sanitizers' own allocators and thread tables do not survive a fork during use, and nor do qemu's. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(EMULATED)
    cmocka_set_skip_filter("*forked*");
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
