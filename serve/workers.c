/* Waking a thread costs more than a small request. So only one worker is woken at a time, the one that slept last, and
 * it wakes the next if there is more to do. */
#include "workers.h"

#include "batches.h"
#include "settings.h"

typedef struct sleeper {
    struct sleeper *below;
    pthread_cond_t wake;
    bool woken;
} sleeper;

static struct {
    pthread_mutex_t mutex;
    struct job_list jobs;
    sleeper *sleepers;
    int64_t count;
    bool waking;
    void (*finished)(job *call);
} workers = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(workers.jobs)};

int64_t most_workers(void) {
    return settings.rest_threads > settings.grpc_threads ? settings.rest_threads : settings.grpc_threads;
}

static void *work(void *context);

/* Signals after unlocking, so that the thread does not wake only to wait for the mutex. */
static void wake_and_unlock(void) {
    sleeper *next = NULL;
    if (!workers.waking && !TAILQ_EMPTY(&workers.jobs)) {
        if ((next = workers.sleepers)) {
            workers.sleepers = next->below;
            workers.waking = next->woken = true;
        } else if (workers.count < most_workers() && start_thread(work, NULL)) {
            workers.count++;
            workers.waking = true;
        }
    }
    pthread_mutex_unlock(&workers.mutex);
    if (next)
        pthread_cond_signal(&next->wake);
}

static job *next_job(sleeper *self) {
    pthread_mutex_lock(&workers.mutex);
    for (;;) {
        workers.waking &= !self->woken;
        self->woken = false;
        if (!TAILQ_EMPTY(&workers.jobs))
            break;
        self->below = workers.sleepers;
        workers.sleepers = self;
        while (!self->woken)
            pthread_cond_wait(&self->wake, &workers.mutex);
    }
    job *call = TAILQ_FIRST(&workers.jobs);
    TAILQ_REMOVE(&workers.jobs, call, link);
    call->queued = false;
    wake_and_unlock();
    return call;
}

static void *work(void *context) {
    sleeper self = {NULL, PTHREAD_COND_INITIALIZER, true};
    for (;;) {
        job *call = next_job(&self);
        if (decode_job(call)) {
            if (join_batch(call))
                continue;
            run_job(call);
        }
        finish_job(call);
        workers.finished(call);
    }
    return NULL;
}

void set_up_workers(void (*finished)(job *call)) {
    workers.finished = finished;
    workers.count = 1;
    workers.waking = true;
    if (!start_thread(work, NULL) || (settings.batching && !start_batch_threads(finished)))
        give_up(EXIT_FAULT, "cannot start a thread");
}

void queue_job(job *call) {
    pthread_mutex_lock(&workers.mutex);
    TAILQ_INSERT_TAIL(&workers.jobs, call, link);
    call->queued = true;
    pthread_mutex_unlock(&workers.mutex);
}

void wake_worker(void) {
    pthread_mutex_lock(&workers.mutex);
    wake_and_unlock();
}

bool withdraw_job(job *call) {
    pthread_mutex_lock(&workers.mutex);
    const bool queued = call->queued;
    if (queued)
        TAILQ_REMOVE(&workers.jobs, call, link);
    call->queued = false;
    pthread_mutex_unlock(&workers.mutex);
    return queued;
}
