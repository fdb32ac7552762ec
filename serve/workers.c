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

/* One protocol's jobs. */
typedef struct {
    struct job_list jobs;
    int64_t queued, running, most_running;
} lane;

static struct {
    pthread_mutex_t mutex;
    lane lanes[ENTRANCE_COUNT];
    sleeper *sleepers;
    int64_t count;
    double usual_seconds; /* of a job, as a moving average */
    bool waking;
    void (*finished)(job *call);
} workers = {PTHREAD_MUTEX_INITIALIZER};

static void *work(void *context);

static lane *lane_of(const job *call) {
    return &workers.lanes[call->dialect->entrance];
}

/* The job that has waited longest, of those that may begin. */
static job *first_job(void) {
    job *first = NULL;
    for (const lane *one = workers.lanes; one < workers.lanes + ENTRANCE_COUNT; one++) {
        job *own = one->running < one->most_running ? TAILQ_FIRST(&one->jobs) : NULL;
        first = own && (!first || own->arrived < first->arrived) ? own : first;
    }
    return first;
}

static void dequeue(job *call) {
    TAILQ_REMOVE(&lane_of(call)->jobs, call, link);
    lane_of(call)->queued--;
    call->queued = false;
}

static void begin(job *call) {
    dequeue(call);
    lane_of(call)->running++;
}

/* Signals after unlocking, so that the thread does not wake only to wait for the mutex. */
static void wake_and_unlock(void) {
    sleeper *next = NULL;
    if (!workers.waking && first_job()) {
        if ((next = workers.sleepers)) {
            workers.sleepers = next->below;
            workers.waking = next->woken = true;
        } else if (workers.count < settings.rest_threads + settings.grpc_threads && start_thread(work, NULL)) {
            workers.count++;
            workers.waking = true;
        }
    }
    pthread_mutex_unlock(&workers.mutex);
    if (next)
        pthread_cond_signal(&next->wake);
}

static job *next_job(sleeper *self) {
    job *call;
    pthread_mutex_lock(&workers.mutex);
    for (;;) {
        workers.waking &= !self->woken;
        self->woken = false;
        if ((call = first_job()))
            break;
        self->below = workers.sleepers;
        workers.sleepers = self;
        while (!self->woken)
            pthread_cond_wait(&self->wake, &workers.mutex);
    }
    begin(call);
    wake_and_unlock();
    return call;
}

job *take_quick_job(void) {
    /* A worker saves the loop nothing on a job that is as quick as handing it over, and waking one has its own cost. */
    const double hand_over = 8e-6, waking = 150e-6;
    const size_t most_bytes = 16 << 10;
    pthread_mutex_lock(&workers.mutex);
    const lane *rest = &workers.lanes[REST], *grpc = &workers.lanes[GRPC];
    job *call = first_job();
    const bool is_quick = call && !rest->running && !grpc->running && !workers.waking && !call->compressed &&
                          call->body.size <= most_bytes &&
                          (double)(rest->queued + grpc->queued) * (workers.usual_seconds - hand_over) < waking;
    if (is_quick)
        begin(call);
    pthread_mutex_unlock(&workers.mutex);
    return is_quick ? call : NULL;
}

bool work_on(job *call) {
    const double started = now(), longest = 1e-3, weight = 0.125;
    lane *own = lane_of(call);
    const bool has_route = decode_job(call), is_batched = has_route && join_batch(call);
    if (has_route && !is_batched)
        run_job(call);
    if (!is_batched)
        finish_job(call);
    const double seconds = fmin(now() - started, longest);
    pthread_mutex_lock(&workers.mutex);
    workers.usual_seconds += weight * (seconds - workers.usual_seconds);
    own->running--;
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
    workers.lanes[REST].most_running = settings.rest_threads;
    workers.lanes[GRPC].most_running = settings.grpc_threads;
    for (entrance way = REST; way < ENTRANCE_COUNT; way++)
        TAILQ_INIT(&workers.lanes[way].jobs);
    workers.count = 1;
    workers.waking = true;
    if (!start_thread(work, NULL) || (settings.batching && !start_batch_threads(finished)))
        give_up(EXIT_FAULT, "cannot start a thread");
}

bool queue_job(job *call) {
    lane *own = lane_of(call);
    pthread_mutex_lock(&workers.mutex);
    const bool fits = own->queued + own->running < settings.most_queued + own->most_running;
    if (fits) {
        TAILQ_INSERT_TAIL(&own->jobs, call, link);
        own->queued++;
        call->queued = true;
    }
    pthread_mutex_unlock(&workers.mutex);
    return fits;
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
