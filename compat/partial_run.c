/* As in TensorFlow, a handle is a text that callers may copy. Its run lasts until all is fed and fetched, a step fails
 * while it runs, or the session is deleted. */
#include "partial_run.h"

#include <inttypes.h>
#include <stdio.h>

#include "partial_plan.h"
#include "tensor.h"

enum { HANDLE_SIZE = sizeof "partial run 18446744073709551615" };

typedef struct fx_partial_run {
    struct fx_partial_run *next; /* in its session's list, which the graph's lock guards */
    atomic_int references;       /* the list's, and one for each call */
    char handle[HANDLE_SIZE];
    pthread_mutex_t mutex; /* guards what follows, and is taken before the graph's */
    fx_arena arena;
    fx_partial_plan plan;
    int edit_count; /* of the graph, when it was set up */
    bool has_ended;
} partial_run;

typedef struct {
    partial_run *run;
    fx_run_request asked, next;
    fx_arena arena;
} step;

static void release(partial_run *run) {
    if (!run || --run->references)
        return;
    for (int i = 0; i < run->plan.tensors.count; i++)
        TF_DeleteTensor(run->plan.tensors.items[i]->value);
    fx_arena_clear(&run->arena);
    fx_free(run);
}

void fx_compat_drop_partial_runs(TF_Session *session) {
    for (partial_run *run; (run = session->partial_runs); release(run))
        session->partial_runs = run->next;
}

static void set_up(void *context) {
    const step *work = context;
    TF_Session *session = work->asked.session;
    fx_compat_expect_open(session);
    fx_partial_declare(&work->run->plan, &work->asked);
    work->run->edit_count = session->graph->edit_count;
    work->run->references++;
    work->run->next = session->partial_runs;
    session->partial_runs = work->run;
}

FX_API void TF_SessionPRunSetup(TF_Session *session, const TF_Output *inputs, int input_count, const TF_Output *outputs,
                                int output_count, const TF_Operation *const *targets, int target_count,
                                const char **handle, TF_Status *status) {
    static _Atomic uint64_t serial;
    step work = {fx_allocate(sizeof(partial_run)),
                 {session, input_count, output_count, target_count, .feeds = inputs, outputs, targets}};
    char *text = work.run ? fx_allocate(HANDLE_SIZE) : NULL;
    if (work.run) {
        *work.run = (partial_run){
            .references = 1, .mutex = PTHREAD_MUTEX_INITIALIZER, .plan = {&work.run->arena, session->graph}};
        snprintf(work.run->handle, HANDLE_SIZE, "partial run %" PRIu64, ++serial);
    }
    *handle = NULL;
    if (fx_compat_report(status, text ? fx_compat_locked(session->graph, set_up, &work) : fx_out_of_memory()) && text)
        *handle = memcpy(text, work.run->handle, HANDLE_SIZE);
    else
        fx_free(text);
    release(work.run);
}

FX_API void TF_DeletePRunHandle(const char *handle) {
    fx_free((void *)handle);
}

static partial_run *acquire(TF_Session *session, const char *handle) {
    fx_lock(&session->graph->mutex);
    partial_run *run = handle ? session->partial_runs : NULL;
    while (run && strcmp(run->handle, handle) != 0)
        run = run->next;
    if (run)
        run->references++;
    fx_unlock(&session->graph->mutex);
    return run;
}

/* The caller holds a reference too. */
static void end_run(TF_Session *session, partial_run *run) {
    fx_lock(&session->graph->mutex);
    partial_run **link = &session->partial_runs;
    while (*link != run)
        link = &(*link)->next;
    *link = run->next;
    fx_unlock(&session->graph->mutex);
    run->has_ended = true;
    run->references--;
}

static void admit(void *context) {
    const step *work = context;
    fx_compat_expect_open(work->asked.session);
    if (!work->run || work->run->has_ended)
        fx_raise(fx_reject("the handle is not that of a partial run of this session, or that run has ended"));
    if (work->run->edit_count != work->run->plan.graph->edit_count)
        fx_raise(fx_compat_fail(TF_FAILED_PRECONDITION, "the graph was edited after the partial run was set up"));
    fx_partial_admit(&work->run->plan, &work->asked);
}

static TF_Tensor *shared(const TF_Tensor *tensor) {
    TF_Tensor *copy = fx_compat_share(tensor);
    if (!copy)
        fx_raise(fx_out_of_memory());
    return copy;
}

static void plan_step(void *context) {
    step *work = context;
    for (int i = 0; i < work->asked.feed_count; i++)
        fx_partial_find(&work->run->plan, work->asked.feeds[i])->value = shared(work->asked.given[i]);
    work->next = fx_partial_next_run(&work->run->plan, &work->arena, &work->asked);
}

static void take_step(void *context) {
    step *work = context;
    fx_partial_plan *plan = &work->run->plan;
    fx_check(fx_compat_locked(plan->graph, plan_step, work));
    if (work->next.fetch_count || work->next.target_count)
        fx_check(fx_compat_run_request(&work->next));
    for (int i = 0; i < work->next.fetch_count; i++)
        fx_partial_find(plan, work->next.fetches[i])->value = work->next.results[i];
    for (int i = 0; i < work->asked.fetch_count; i++) {
        fx_partial_tensor *fetch = fx_partial_find(plan, work->asked.fetches[i]);
        work->asked.results[i] = shared(fetch->value);
        fetch->was_fetched = true;
    }
}

static bool is_complete(const fx_partial_plan *plan) {
    for (int i = 0; i < plan->tensors.count; i++) {
        const fx_partial_tensor *tensor = plan->tensors.items[i];
        if ((tensor->is_feed && !tensor->value) || (tensor->is_fetch && !tensor->was_fetched))
            return false;
    }
    return true;
}

/* As in TensorFlow, a step's own targets count for nothing: those that were declared run as soon as they can. */
FX_API void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *inputs,
                           TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                           TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                           int target_count, TF_Status *status) {
    step work = {acquire(session, handle),
                 {session, input_count, output_count, .feeds = inputs, outputs, .given = input_values,
                  .results = output_values}};
    for (int i = 0; i < output_count; i++)
        output_values[i] = NULL;
    if (work.run)
        fx_lock(&work.run->mutex);
    fx_status failure = fx_compat_locked(session->graph, admit, &work);
    if (work.run && !failure && ((failure = fx_guard(take_step, &work)) || is_complete(&work.run->plan)))
        end_run(session, work.run);
    if (work.run)
        fx_unlock(&work.run->mutex);
    for (int i = 0; failure && i < output_count; i++) {
        TF_DeleteTensor(output_values[i]);
        output_values[i] = NULL;
    }
    fx_compat_report(status, failure);
    fx_arena_clear(&work.arena);
    release(work.run);
}
