/* Waking a worker and being woken by it costs ten times as much as a small model. So between two passes, the loop's
 * thread does quick jobs itself. Any of them might turn out long, and a second thread stands by to take the loop over.
 * The two then swap roles. */
#include "loop.h"

#include "dispatch.h"
#include "workers.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t leaves;  /* how often the loop has been left for a job */
    bool is_vacant;   /* it is now */
    bool has_standby; /* and that thread may be dozing, until the next leave */
    bool is_dozing, has_ended;
} turns = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static bool should_end;

void end_loop(void) {
    should_end = true;
}

/* NULL, and the loop is not left, if there is no quick job or nobody to stand in. */
static job *leave_for_job(void) {
    pthread_mutex_lock(&turns.mutex);
    job *call = turns.has_standby ? take_quick_job() : NULL;
    const bool wakes = call && turns.is_dozing;
    if (call) {
        turns.leaves++;
        turns.is_vacant = true;
        turns.is_dozing = false;
    }
    pthread_mutex_unlock(&turns.mutex);
    if (wakes)
        pthread_cond_signal(&turns.changed);
    return call;
}

static bool return_to_loop(void) {
    pthread_mutex_lock(&turns.mutex);
    const bool was_vacant = turns.is_vacant;
    turns.is_vacant = false;
    pthread_mutex_unlock(&turns.mutex);
    return was_vacant;
}

/* Until the loop ends, or the other thread has taken it. */
static void lead(void) {
    while (!should_end) {
        wake_worker();
        if (event_base_loop(server_loop, EVLOOP_ONCE) < 0)
            give_up(EXIT_FAULT, "the event loop has failed: %m");
        for (job *call; (call = leave_for_job());) {
            const bool is_finished = work_on(call), leads = return_to_loop();
            if (is_finished)
                (leads ? deliver : hand_back)(call);
            if (!leads) {
                wake_worker();
                return;
            }
        }
    }
    pthread_mutex_lock(&turns.mutex);
    turns.has_ended = true;
    pthread_cond_signal(&turns.changed);
    pthread_mutex_unlock(&turns.mutex);
}

/* True when it has taken the loop, and false when that has ended. It looks only while there is traffic. */
static bool stand_by(void) {
    const double patience = 2e-3;
    pthread_mutex_lock(&turns.mutex);
    turns.has_standby = true;
    while (!turns.has_ended && turns.has_standby) {
        const uint64_t seen = turns.leaves;
        const struct timespec end = moment_at(now() + patience);
        pthread_cond_timedwait(&turns.changed, &turns.mutex, &end);
        if (turns.leaves != seen)
            continue;
        if (turns.is_vacant)
            turns.is_vacant = turns.has_standby = false;
        for (turns.is_dozing = turns.has_standby; turns.is_dozing && !turns.has_ended;)
            pthread_cond_wait(&turns.changed, &turns.mutex);
    }
    const bool has_taken = !turns.has_ended;
    pthread_mutex_unlock(&turns.mutex);
    return has_taken;
}

static void *take_turns(void *context) {
    while (stand_by())
        lead();
    return NULL;
}

void run_loop(void) {
    init_monotonic_condition(&turns.changed);
    if (!start_thread(take_turns, NULL))
        give_up(EXIT_FAULT, "cannot start a thread");
    lead();
    take_turns(NULL);
}
