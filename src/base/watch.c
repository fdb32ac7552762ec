#include "base/watch.h"

#include <math.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/lock.h"
#include "base/memory.h"

#define CENTURY 3e9
#define WAIT_BETWEEN_POLLS (FX_SECOND / 200)

/* One fx_with_deadline in progress. It has no effect on the thread until a watch begins, so code that never looks for a
 * stop is never stopped. */
typedef struct fx_request {
    const struct fx_request *outer;
    int64_t deadline; /* the earliest, of this and the outer ones */
    bool cancellable; /* by this or an outer one */
    fx_cancel cancel;
    void *context;
} fx_request;

static _Thread_local struct {
    fx_watch *watch;
    const fx_request *request;
    int64_t work_left; /* before the next look */
    bool follows;
} own;

static void make_current(fx_watch *watch, fx_budget *budget) {
    own.watch = watch;
    fx_use_budget(budget);
}

static int64_t time_after(double seconds) {
    return fx_now(CLOCK_MONOTONIC) + (int64_t)(fmin(seconds, CENTURY) * FX_SECOND);
}

static bool is_overdue(const fx_request *request) {
    return fx_now(CLOCK_MONOTONIC) >= request->deadline;
}

static fx_status missed_deadline(void) {
    return fx_fail(FX_CANCELLED, "stopped at the call's deadline");
}

/* Calls the model's function, if any, and then the requests'. What they do with Flexor is no part of those requests. */
static bool any_cancels(const fx_bounds *bounds) {
    const fx_request *innermost = own.request;
    own.request = NULL;
    bool cancelled = bounds && bounds->cancel && bounds->cancel(bounds->context);
    for (const fx_request *request = innermost; request && !cancelled; request = request->outer)
        cancelled = request->cancel && request->cancel(request->context);
    own.request = innermost;
    return cancelled;
}

fx_status fx_with_deadline(double seconds, fx_cancel cancel, fx_work work, void *context) {
    if (isnan(seconds))
        return fx_reject("the seconds until a deadline cannot be NaN");
    const fx_request *outer = own.request;
    const fx_request request = {.outer = outer,
                                .deadline = fx_min(time_after(fmax(seconds, 0)), outer ? outer->deadline : INT64_MAX),
                                .cancellable = cancel || (outer && outer->cancellable),
                                .cancel = cancel,
                                .context = context};
    if (is_overdue(&request))
        return missed_deadline();
    /* A profile's callback runs inside a watch, which would keep the work's own from beginning. */
    fx_watch *around = own.watch;
    fx_budget *budget = fx_current_budget();
    make_current(NULL, NULL);
    own.request = &request;
    fx_status status = any_cancels(NULL) ? fx_fail(FX_CANCELLED, "cancelled") : work(context);
    own.request = outer;
    make_current(around, budget);
    return status;
}

void fx_watch_begin(fx_watch *watch, const fx_bounds *bounds) {
    const fx_request *request = own.request;
    bool bounded = request || bounds->budget || bounds->seconds > 0 || bounds->cancel;
    *watch = (fx_watch){.bounds = bounded && !own.watch ? bounds : NULL, .request = request};
    if (!watch->bounds)
        return;
    watch->cancellable = bounds->cancel || (request && request->cancellable);
    watch->deadline = request ? request->deadline : INT64_MAX;
    if (bounds->seconds > 0)
        watch->deadline = fx_min(watch->deadline, time_after(bounds->seconds));
    if (request && is_overdue(request)) /* A request may be made of calls that are each too short to poll. */
        watch->stop = FX_OUT_OF_TIME;
    if (bounds->budget)
        watch->refusals = fx_budget_refusals(bounds->budget);
    watch->float_mode = fx_get_float_mode();
    make_current(watch, bounds->budget);
}

fx_status fx_watch_end(fx_watch *watch, fx_status status) {
    if (!watch->bounds)
        return status;
    const fx_budget *budget = watch->bounds->budget;
    make_current(NULL, NULL);
    if (!budget || fx_status_code(status) != FX_OUT_OF_MEMORY || fx_budget_refusals(budget) == watch->refusals)
        return status;
    fx_status named = fx_fail(FX_OUT_OF_MEMORY, "%s: the model is past its memory limit of %zu bytes",
                              fx_status_message(status), fx_budget_limit(budget));
    fx_status_free(status);
    return named;
}

fx_watch *fx_current_watch(void) {
    return own.watch;
}

void fx_watch_follow(fx_watch *watch) {
    own.watch = watch;
    own.work_left = 0;
    own.follows = watch != NULL;
}

const _Atomic fx_stop *fx_watch_flag(void) {
    static const _Atomic fx_stop never = FX_GOING;
    return own.watch ? &own.watch->stop : &never;
}

static bool is_cancelled(fx_watch *watch) {
    const fx_bounds *bounds = watch->bounds;
    make_current(NULL, NULL);
    fx_float_mode running = fx_switch_float_mode(watch->float_mode);
    bool cancelled = any_cancels(bounds);
    fx_set_float_mode(running);
    make_current(watch, bounds->budget);
    watch->next_question = 0;
    return cancelled;
}

static fx_stop find_stop(fx_watch *watch, bool in_step) {
    const int64_t now = fx_now(CLOCK_MONOTONIC_COARSE);
    if (now >= watch->deadline)
        return FX_OUT_OF_TIME;
    if (own.follows || !watch->cancellable)
        return FX_GOING;
    if (watch->patience && in_step && watch->last_look && (watch->patience -= now - watch->last_look) <= 0)
        return FX_PAUSED;
    watch->last_look = in_step ? now : 0;
    if (!watch->next_question)
        watch->next_question = now + FX_CANCEL_NANOSECONDS;
    return now >= watch->next_question && !fx_holds_lock() && is_cancelled(watch) ? FX_CALLED_OFF : FX_GOING;
}

static fx_stop look(fx_watch *watch, bool in_step) {
    fx_stop stop = atomic_load_explicit(&watch->stop, memory_order_relaxed);
    if (!stop && (stop = find_stop(watch, in_step)))
        atomic_store_explicit(&watch->stop, stop, memory_order_relaxed);
    own.work_left = stop ? 0 : FX_POLL_WORK;
    return stop;
}

bool fx_must_stop(int64_t work) {
    return own.watch && (own.work_left -= work) <= 0 && look(own.watch, true);
}

fx_status fx_watch_poll(void) {
    fx_watch *watch = own.watch;
    const fx_stop stop = watch ? look(watch, false) : FX_GOING;
    if (stop == FX_OUT_OF_TIME && watch->request && watch->deadline == watch->request->deadline)
        return missed_deadline();
    if (stop == FX_OUT_OF_TIME)
        return fx_fail(FX_CANCELLED, "stopped at the time limit of %g seconds", watch->bounds->seconds);
    return stop ? fx_fail(FX_CANCELLED, "cancelled") : FX_OK;
}

fx_status fx_lock_unless_stopped(pthread_mutex_t *mutex) {
    while (!fx_lock_within(mutex, WAIT_BETWEEN_POLLS))
        FX_TRY(fx_watch_poll());
    return FX_OK;
}

void fx_watch_pause_after(int64_t nanoseconds) {
    if (own.watch && !fx_holds_lock())
        own.watch->patience = nanoseconds;
}

bool fx_watch_resume(fx_status *status) {
    fx_watch *watch = own.watch;
    if (!watch || fx_holds_lock())
        return false;
    watch->patience = 0;
    if (watch->stop != FX_PAUSED)
        return false;
    watch->stop = FX_GOING;
    fx_status_free(*status);
    return !(*status = fx_watch_poll());
}
