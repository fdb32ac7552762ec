#include <fenv.h>
#include <flexor/flexor.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/float_mode.h"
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

typedef struct {
    atomic_int arrived;
    float quotients[THREADS], squares[THREADS];
} arithmetic;

/* Each task waits for the others, so each has a thread of its own. */
static void compute(void *context, int64_t index, int worker) {
    arithmetic *results = context;
    volatile float one = 1, tiny = 1e-20F;
    results->quotients[index] = one / 3;
    results->squares[index] = tiny * tiny;
    for (results->arrived++; results->arrived < THREADS;)
        sched_yield();
}

static void workers_take_the_mode_of_each_caller(void **unused) {
    const fx_float_mode usual = fx_get_float_mode();
    arithmetic flushing = {0}, downward = {0}, plain = {0};
    fx_set_float_mode(FX_FLUSHING_MODE);
    fx_parallel(THREADS, THREADS, compute, &flushing);
    fx_set_float_mode(usual);
    fesetround(FE_DOWNWARD);
    fx_parallel(THREADS, THREADS, compute, &downward);
    fesetround(FE_TONEAREST);
    fx_parallel(THREADS, THREADS, compute, &plain);
    for (int i = 0; i < THREADS; i++) {
        assert_true(flushing.squares[i] == 0 && downward.squares[i] > 0 && plain.squares[i] > 0);
        assert_true(downward.quotients[i] < plain.quotients[i] && flushing.quotients[i] == plain.quotients[i]);
    }
}

enum { MEMBERS = THREADS + 1 }; /* more than a job can use */

typedef struct {
    void (*work)(void *);
    void *context;
} team_call;

static atomic_int team_calls, changed_members;

static void *member(void *context) {
    const team_call *call = context;
    const int rounding = fegetround();
    fesetround(FE_UPWARD);
    call->work(call->context);
    changed_members += fegetround() != FE_UPWARD;
    fesetround(rounding);
    return NULL;
}

static void team(void (*work)(void *), void *context) {
    team_call call = {work, context};
    pthread_t members[MEMBERS];
    team_calls++;
    for (int i = 0; i < MEMBERS; i++)
        assert_int_equal(pthread_create(&members[i], NULL, member, &call), 0);
    work(context);
    for (int i = 0; i < MEMBERS; i++)
        pthread_join(members[i], NULL);
}

static void a_lent_team_runs_each_task_once_and_is_left_as_it_was(void **unused) {
    static tally counts;
    fx_lend_threads(team);
    run_rounds(&counts);
    fx_lend_threads(NULL);
    run_rounds(&counts);
    assert_int_equal(team_calls, ROUNDS);
    assert_int_equal(changed_members + counts.clashes, 0);
    for (int task = 0; task < TASKS; task++)
        assert_int_equal(counts.runs[task], 2 * ROUNDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_however_many_callers_there_are),
        cmocka_unit_test(ranges_cover_everything_once),
        cmocka_unit_test(workers_take_the_mode_of_each_caller),
        cmocka_unit_test(a_lent_team_runs_each_task_once_and_is_left_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
