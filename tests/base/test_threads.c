#include <pthread.h>
#include <stdatomic.h>

#include "base/threads.h"
#include "support/check.h"

enum { TASKS = 1000, THREADS = 4, CALLERS = 4, ROUNDS = 50 };

typedef struct {
    int runs[TASKS];
    atomic_int busy[THREADS], clashes;
} tally;

static void count_run(void *context, int64_t index, int worker) {
    tally *counts = context;
    counts->clashes += counts->busy[worker]++ != 0;
    counts->runs[index]++;
    counts->busy[worker]--;
}

static void *run_rounds(void *counts) {
    for (int round = 0; round < ROUNDS; round++)
        fx_parallel(THREADS, TASKS, count_run, counts);
    return NULL;
}

static void each_task_runs_once_however_many_callers_there_are(void **unused) {
    static tally counts[CALLERS];
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_rounds, &counts[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i], NULL);
        assert_int_equal(counts[i].clashes, 0);
        for (int task = 0; task < TASKS; task++)
            assert_int_equal(counts[i].runs[task], ROUNDS);
    }
}

static void count_range(void *context, int64_t begin, int64_t end) {
    while (begin < end)
        ((tally *)context)->runs[begin++]++;
}

static void ranges_cover_everything_once(void **unused) {
    for (int count = 0; count <= TASKS; count = count * 3 + 1) {
        tally counts = {0};
        fx_parallel_ranges(THREADS, count, FX_TASK_COST / 8, count_range, &counts);
        for (int i = 0; i < TASKS; i++)
            assert_int_equal(counts.runs[i], i < count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_however_many_callers_there_are),
        cmocka_unit_test(ranges_cover_everything_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
