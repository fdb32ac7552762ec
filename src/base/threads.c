#include "base/threads.h"

#include <flexor/flexor.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/float_mode.h"
#include "base/limits.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/quota.h"
#include "base/watch.h"

enum { SPIN_NANOSECONDS = 50000, TASKS_PER_THREAD = 4 };

/* The gate lets workers into the current job. Its low bits count those inside, so the caller can close it and wait
 * for just them: a worker that wakes late delays nobody. The bits above OPEN number the job. */
#define INSIDE UINT64_C(0xffff)
#define OPEN (UINT64_C(1) << 16)
#define NEXT_JOB (UINT64_C(1) << 17)

static struct {
    _Alignas(FX_ALIGNMENT) _Atomic uint64_t gate;
    fx_task task;
    void *context;
    fx_budget *budget;
    fx_watch *watch;
    fx_float_mode float_mode;
    int threads;

    struct {
        _Alignas(FX_ALIGNMENT) _Atomic int64_t next;
        int64_t end;
    } shares[FX_MAX_THREADS];

    _Alignas(FX_ALIGNMENT) atomic_bool busy;
    atomic_int sleepers;
    int workers;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_int chosen_threads;
static int processors;
static _Thread_local fx_team lent;

static void forget_workers(void) {
    pool.workers = 0;
    lent = NULL;
    atomic_store(&pool.gate, 0);
    atomic_store(&pool.sleepers, 0);
    atomic_store(&pool.busy, false);
    pthread_mutex_init(&pool.mutex, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

static void set_up(void) {
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    processors = fx_within_quota("", (int)fx_min(count, FX_MAX_THREADS));
    pthread_atfork(NULL, NULL, forget_workers);
}

void fx_set_threads(int count) {
    atomic_store(&chosen_threads, count);
}

void fx_lend_threads(fx_team team) {
    pthread_once(&once, set_up);
    lent = team;
}

int fx_thread_count(int requested) {
    pthread_once(&once, set_up);
    int count = requested > 0 ? requested : atomic_load_explicit(&chosen_threads, memory_order_relaxed);
    return count > 0 ? (int)fx_min(count, FX_MAX_THREADS) : processors;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A thread starts on the same share of every job, which is likely what it wrote of the job before, and so has in its
 * cache. Then it helps with the others. */
static void take_tasks(int worker) {
    for (int seen = 0, share = worker; seen < pool.threads; seen++, share = share + 1 < pool.threads ? share + 1 : 0)
        while (atomic_load_explicit(&pool.shares[share].next, memory_order_relaxed) < pool.shares[share].end) {
            int64_t index = atomic_fetch_add(&pool.shares[share].next, 1);
            if (index < pool.shares[share].end)
                pool.task(pool.context, index, worker);
        }
}

static void await_job_after(uint64_t job, bool spin) {
    for (int64_t deadline = fx_now(CLOCK_MONOTONIC) + SPIN_NANOSECONDS; spin && fx_now(CLOCK_MONOTONIC) < deadline;)
        for (int i = 0; i < 16; i++) {
            if (atomic_load_explicit(&pool.gate, memory_order_relaxed) / NEXT_JOB != job)
                return;
            relax();
        }
    pthread_mutex_lock(&pool.mutex);
    atomic_fetch_add(&pool.sleepers, 1);
    while (atomic_load(&pool.gate) / NEXT_JOB == job)
        pthread_cond_wait(&pool.wake, &pool.mutex);
    atomic_fetch_sub(&pool.sleepers, 1);
    pthread_mutex_unlock(&pool.mutex);
}

static void help(int worker) {
    fx_use_budget(pool.budget);
    fx_watch_follow(pool.watch);
    fx_set_float_mode(pool.float_mode);
    take_tasks(worker);
}

static void *work(void *number) {
    int worker = (int)(intptr_t)number;
    bool wanted = true;
    for (uint64_t job = 0;;) {
        await_job_after(job, wanted);
        uint64_t gate = atomic_load(&pool.gate);
        while ((gate & OPEN) && !atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1))
            relax();
        job = gate / NEXT_JOB;
        if (gate & OPEN) {
            wanted = worker < pool.threads;
            if (wanted)
                help(worker);
            atomic_fetch_sub(&pool.gate, 1);
        }
    }
    return NULL;
}

/* A worker that cannot start only costs speed. Workers block all signals, which are the host program's. */
static void start_workers(int count) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_once(&once, set_up);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (pool.workers < count && !pthread_create(&thread, NULL, work, (void *)(intptr_t)(pool.workers + 1))) {
        pthread_detach(thread);
        pool.workers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Only the caller's thread may call the cancel function, so it polls for those that are still at work. */
static void await_workers(void) {
    enum { SPINS = 4096 };
    for (int spins = 0; spins < SPINS && (atomic_load(&pool.gate) & INSIDE); spins++)
        relax();
    while (atomic_load(&pool.gate) & INSIDE) {
        if (!fx_holds_lock())
            fx_must_stop(FX_POLL_WORK);
        sched_yield();
    }
}

typedef struct {
    pthread_t caller;
    atomic_int joined;
} team_job;

/* The gate stays shut to the pool's workers, and only counts the team's, which are left as they came. */
static void work_in_team(void *context) {
    team_job *job = context;
    if (pthread_equal(job->caller, pthread_self())) {
        take_tasks(0);
        await_workers();
        return;
    }
    const int worker = ++job->joined;
    if (worker >= pool.threads)
        return;
    fx_budget *budget = fx_current_budget();
    const fx_float_mode float_mode = fx_get_float_mode();
    atomic_fetch_add(&pool.gate, 1);
    help(worker);
    atomic_fetch_sub(&pool.gate, 1);
    fx_use_budget(budget);
    fx_watch_follow(NULL);
    fx_set_float_mode(float_mode);
}

static void work_in_pool(void) {
    if (pool.workers < pool.threads - 1)
        start_workers(pool.threads - 1);
    atomic_fetch_add(&pool.gate, NEXT_JOB + OPEN);
    if (atomic_load(&pool.sleepers)) {
        pthread_mutex_lock(&pool.mutex);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.mutex);
    }
    take_tasks(0);
    atomic_fetch_and(&pool.gate, ~OPEN);
    await_workers();
}

void fx_parallel(int threads, int64_t count, fx_task task, void *context) {
    if (threads < 2 || count < 2 || atomic_exchange(&pool.busy, true)) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    pool.threads = (int)fx_min(threads, count);
    pool.task = task;
    pool.context = context;
    pool.budget = fx_current_budget();
    pool.watch = fx_current_watch();
    pool.float_mode = fx_get_float_mode();
    for (int64_t share = 0, begin = 0; share < pool.threads; begin = pool.shares[share++].end) {
        atomic_store_explicit(&pool.shares[share].next, begin, memory_order_relaxed);
        pool.shares[share].end = begin + count / pool.threads + (share < count % pool.threads);
    }
    if (lent)
        lent(work_in_team, &(team_job){pthread_self()});
    else
        work_in_pool();
    /* Only a child that the cancel function forked finds it clear, and there the workers' tasks were never finished. */
    if (!atomic_exchange(&pool.busy, false) && fx_current_watch())
        fx_current_watch()->stop = FX_CALLED_OFF;
}

typedef struct {
    fx_range_task task;
    void *context;
    int64_t count, step;
} ranges;

static void run_range(void *context, int64_t index, int worker) {
    const ranges *job = context;
    job->task(job->context, index * job->step, fx_min(job->count, (index + 1) * job->step));
}

void fx_parallel_ranges(int threads, int64_t count, int64_t cost, fx_range_task task, void *context) {
    double worth = (double)count * (double)cost / (double)FX_TASK_COST;
    if (threads < 2 || worth < 2 || count < 2) {
        if (count > 0)
            task(context, 0, count);
        return;
    }
    int64_t most = (int64_t)threads * TASKS_PER_THREAD, parts = worth < (double)most ? (int64_t)worth : most;
    if (parts > threads)
        parts -= parts % threads;
    ranges job = {task, context, count, fx_ceil_div(count, parts)};
    if (job.step > 1024) /* whole cache lines and vectors, where items are elements */
        job.step = fx_round_up(job.step, 64);
    fx_parallel(threads, fx_ceil_div(count, job.step), run_range, &job);
}
