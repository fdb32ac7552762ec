/* Waking a thread costs more than a small request. So only one worker is woken at a time, the one that slept last, and
 * it wakes the next if there is more to do. */
#include "workers.h"

#include <math.h>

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
    int64_t count, running, queued;
    double usual_seconds; /* of a job, as a moving average */
    bool waking;
    void (*finished)(job *call);
} workers = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(workers.jobs)};

int64_t most_workers(void) {
    return settings.rest_threads > settings.grpc_threads ? settings.rest_threads : settings.grpc_threads;
}

static void *work(void *context);

static bool has_work(void) {
    return workers.queued && workers.running < most_workers();
}

static job *dequeue(job *call) {
    TAILQ_REMOVE(&workers.jobs, call, link);
    workers.queued--;
    call->queued = false;
    return call;
}

/* Signals after unlocking, so that the thread does not wake only to wait for the mutex. */
static void wake_and_unlock(void) {
    sleeper *next = NULL;
    if (!workers.waking && has_work()) {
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
        if (has_work())
            break;
        self->below = workers.sleepers;
        workers.sleepers = self;
        while (!self->woken)
            pthread_cond_wait(&self->wake, &workers.mutex);
    }
    job *call = dequeue(TAILQ_FIRST(&workers.jobs));
    workers.running++;
    wake_and_unlock();
    return call;
}

job *take_quick_job(void) {
    /* A worker saves the loop nothing on a job that is as quick as handing it over, and waking one has its own cost. */
    const double hand_over = 8e-6, waking = 150e-6;
    const size_t most_bytes = 16 << 10;
    pthread_mutex_lock(&workers.mutex);
    job *call = TAILQ_FIRST(&workers.jobs);
    const bool is_quick = call && !workers.running && !workers.waking && !call->compressed &&
                          call->body.size <= most_bytes &&
                          (double)workers.queued * (workers.usual_seconds - hand_over) < waking;
    if (is_quick) {
        dequeue(call);
        workers.running++;
    }
    pthread_mutex_unlock(&workers.mutex);
    return is_quick ? call : NULL;
}

bool work_on(job *call) {
    const double started = now(), longest = 1e-3, weight = 0.125;
    const bool has_route = decode_job(call), is_batched = has_route && join_batch(call);
    if (has_route && !is_batched)
        run_job(call);
    if (!is_batched)
        finish_job(call);
    const double seconds = fmin(now() - started, longest);
    pthread_mutex_lock(&workers.mutex);
    workers.usual_seconds += weight * (seconds - workers.usual_seconds);
    workers.running--;
    pthread_mutex_unlock(&workers.mutex);
    return !is_batched;
}

static void *work(void *context) {
    sleeper self = {NULL, PTHREAD_COND_INITIALIZER, true};
    for (;;) {
        job *call = next_job(&self);
        if (work_on(call))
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
    workers.queued++;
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
        dequeue(call);
    pthread_mutex_unlock(&workers.mutex);
    return queued;
}
