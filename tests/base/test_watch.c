#include <pthread.h>

#include "base/table.h"
#include "base/threads.h"
#include "base/watch.h"
#include "support/check.h"

enum { THREADS = 4 };

typedef struct {
    pthread_t caller;
    atomic_int questions, strangers, helpers;
} record;

static bool cancel_at_second_question(void *context) {
    record *seen = context;
    seen->strangers += !pthread_equal(pthread_self(), seen->caller);
    return ++seen->questions == 2;
}

/* The caller's own tasks end as soon as another thread has one, so that only its wait is left to ask. */
static void work_until_stopped(void *context, int64_t index, int worker) {
    record *seen = context;
    seen->helpers += worker != 0;
    while (worker ? !fx_must_stop(1) : !seen->helpers)
        continue;
}

static void the_caller_cancels_for_the_threads_that_it_waits_on(void **unused) {
    record seen = {pthread_self()};
    const fx_bounds bounds = {.cancel = cancel_at_second_question, .context = &seen};
    fx_watch watch;
    fx_watch_begin(&watch, &bounds);
    fx_parallel(THREADS, THREADS, work_until_stopped, &seen);
    assert_true(fx_must_stop(1));
    assert_fails(fx_watch_end(&watch, fx_watch_poll()), FX_CANCELLED, "cancelled");
    assert_int_equal(seen.questions, 2);
    assert_int_equal(seen.strangers, 0);
    assert_false(fx_must_stop(FX_POLL_WORK));
}

static void the_pool_minds_the_time_limit(void **unused) {
    const fx_bounds bounds = {.seconds = 0.01};
    fx_watch watch;
    fx_watch_begin(&watch, &bounds);
    fx_parallel(THREADS, THREADS, work_until_stopped, &(record){0});
    assert_int_equal(*fx_watch_flag(), FX_OUT_OF_TIME);
    assert_fails(fx_watch_end(&watch, fx_watch_poll()), FX_CANCELLED, "time limit");
}

static fx_status keep_the_pool_busy(void *seen) {
    static const fx_bounds none;
    fx_watch watch;
    fx_watch_begin(&watch, &none);
    fx_parallel(THREADS, THREADS, work_until_stopped, seen);
    return fx_watch_end(&watch, fx_watch_poll());
}

static void the_pool_minds_a_request(void **unused) {
    record seen = {pthread_self()};
    assert_fails(fx_with_deadline(0.05, NULL, keep_the_pool_busy, &(record){0}), FX_CANCELLED, "deadline");
    assert_fails(fx_with_deadline(INFINITY, cancel_at_second_question, keep_the_pool_busy, &seen), FX_CANCELLED,
                 "cancelled");
    assert_int_equal(seen.strangers, 0);
}

/* Undoes one round of fx_hash. */
static uint64_t unmix(uint64_t hash) {
    return (hash ^ hash >> 32) * UINT64_C(0xf1de83e19937733d);
}

static void put_colliding_keys(void *arena) {
    fx_table table = {0};
    for (uint64_t hash = 0; table.count < 1000000; hash += UINT64_C(1) << 32) {
        const uint64_t key = unmix(unmix(unmix(hash))) ^ sizeof key;
        assert_int_equal(fx_hash(&key, sizeof key), hash);
        fx_table_put(arena, &table, fx_arena_copy(arena, &key, sizeof key), sizeof key, arena);
    }
}

static void names_that_collide_meet_the_time_limit(void **unused) {
    const fx_bounds bounds = {.seconds = 0.05};
    fx_arena arena = {0};
    fx_watch watch;
    fx_watch_begin(&watch, &bounds);
    assert_fails(fx_watch_end(&watch, fx_guard(put_colliding_keys, &arena)), FX_CANCELLED, "time limit");
    fx_arena_clear(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_caller_cancels_for_the_threads_that_it_waits_on),
        cmocka_unit_test(the_pool_minds_the_time_limit),
        cmocka_unit_test(the_pool_minds_a_request),
        cmocka_unit_test(names_that_collide_meet_the_time_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
