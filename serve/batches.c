#include "batches.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "settings.h"

typedef struct batch {
    TAILQ_ENTRY(batch) link;
    struct job_list jobs;
    int64_t rows;
    size_t bytes;
    double due;
    const route *way;
    workspace space;
    fx_tensor **inputs, **outputs;
} batch;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    TAILQ_HEAD(, batch) waiting;
    size_t bytes;
    void (*finished)(job *call);
} batches = {.mutex = PTHREAD_MUTEX_INITIALIZER, .waiting = TAILQ_HEAD_INITIALIZER(batches.waiting)};

/* The first size of all its inputs, or 0 if they have none in common. */
static int64_t rows_of(const job *call) {
    int64_t rows = 0;
    for (size_t i = 0; i < call->route->input_count; i++) {
        const fx_tensor *input = call->inputs[i];
        if (!input || !fx_tensor_rank(input) || (i && fx_tensor_shape(input)[0] != rows))
            return 0;
        rows = fx_tensor_shape(input)[0];
    }
    return rows;
}

static bool have_like_rows(const job *one, const job *other) {
    bool alike = one->route == other->route;
    for (size_t i = 0; alike && i < one->route->input_count; i++) {
        const fx_tensor *a = one->inputs[i], *b = other->inputs[i];
        alike =
            fx_tensor_dtype(a) == fx_tensor_dtype(b) && fx_tensor_rank(a) == fx_tensor_rank(b) &&
            !memcmp(fx_tensor_shape(a) + 1, fx_tensor_shape(b) + 1, (size_t)(fx_tensor_rank(a) - 1) * sizeof(int64_t));
    }
    return alike;
}

/* ---- Running ---- */

static size_t bytes_in(const fx_tensor *tensor) {
    return (size_t)fx_tensor_count(tensor) * fx_dtype_size(fx_tensor_dtype(tensor));
}

static fx_tensor *with_rows(workspace *space, const fx_tensor *like, int64_t rows, const void *elements) {
    int64_t shape[MOST_AXES];
    memcpy(shape, fx_tensor_shape(like), (size_t)fx_tensor_rank(like) * sizeof *shape);
    shape[0] = rows;
    return wrap_tensor(space, fx_tensor_dtype(like), fx_tensor_rank(like), shape, elements);
}

static fx_tensor *joined_input(batch *group, size_t index) {
    const job *call = TAILQ_FIRST(&group->jobs);
    const fx_tensor *first = call->inputs[index];
    char *elements = allot(&group->space, (size_t)group->rows, bytes_in(first) / (size_t)rows_of(call)),
         *end = elements;
    TAILQ_FOREACH(call, &group->jobs, link)
        if (bytes_in(call->inputs[index]))
            end = mempcpy(end, fx_tensor_data(call->inputs[index]), bytes_in(call->inputs[index]));
    return with_rows(&group->space, first, group->rows, elements);
}

static void share_output(batch *group, size_t index) {
    const fx_tensor *whole = group->outputs[index];
    if (!fx_tensor_rank(whole) || fx_tensor_shape(whole)[0] != group->rows)
        refuse(&group->space, CODE_INTERNAL, "an output does not have the batch's rows");
    const char *elements = fx_tensor_data(whole);
    job *call;
    TAILQ_FOREACH(call, &group->jobs, link) {
        if (!index)
            call->outputs = NEW(&group->space, fx_tensor *, group->way->output_count);
        call->outputs[index] = with_rows(&group->space, whole, rows_of(call), elements);
        if (bytes_in(whole))
            elements += bytes_in(call->outputs[index]);
    }
}

static bool all_are_abandoned(void *context) {
    const job *call;
    TAILQ_FOREACH(call, &((batch *)context)->jobs, link)
        if (!call->abandoned)
            return false;
    return true;
}

static fx_status run_signature(void *context) {
    const batch *group = context;
    return fx_signature_run(group->way->signature, group->inputs, group->outputs);
}

/* It needs no deadline, since a job is abandoned at its own. */
static void run_together(void *context) {
    batch *group = context;
    group->inputs = NEW(&group->space, fx_tensor *, group->way->input_count);
    group->outputs = new_outputs(&group->space, group->way);
    for (size_t i = 0; i < group->way->input_count; i++)
        group->inputs[i] = joined_input(group, i);
    check(&group->space, fx_with_deadline(INFINITY, all_are_abandoned, run_signature, group));
    for (size_t i = 0; i < group->way->output_count; i++)
        share_output(group, i);
}

static void finish(batch *group, job *call) {
    TAILQ_REMOVE(&group->jobs, call, link);
    finish_job(call);
    batches.finished(call);
}

/* If the joined run fails, each job runs alone, so that only those at fault fail. */
static void run_batch(batch *group) {
    servable *version = TAILQ_FIRST(&group->jobs)->version;
    version->users++; /* so that the joined outputs go before their model */
    for (job *call = TAILQ_FIRST(&group->jobs), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->abandoned) {
            group->rows -= rows_of(call);
            finish(group, call);
        }
    }
    job *first = TAILQ_FIRST(&group->jobs);
    const double started = now();
    const bool joined = first && TAILQ_NEXT(first, link) && attempt(&group->space, run_together, group);
    const double seconds = now() - started;
    for (job *call = first, *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        call->batch_rows = !joined ? rows_of(call) : call == first ? group->rows : 0;
        call->run_seconds = seconds;
        if (!joined)
            run_job(call);
        finish(group, call);
    }
    clear_workspace(&group->space);
    free(group);
    release_servable(version);
}

/* ---- Waiting ---- */

static batch *next_batch(void) {
    pthread_mutex_lock(&batches.mutex);
    batch *soonest;
    for (;;) {
        batch *group;
        soonest = NULL;
        TAILQ_FOREACH(group, &batches.waiting, link)
            soonest = !soonest || group->due < soonest->due ? group : soonest;
        if (soonest && (stopping || soonest->due <= now()))
            break;
        if (soonest) { /* for a second at most, to see that the server is stopping */
            const struct timespec end = moment_at(fmin(soonest->due, now() + 1));
            pthread_cond_timedwait(&batches.changed, &batches.mutex, &end);
        } else {
            pthread_cond_wait(&batches.changed, &batches.mutex);
        }
    }
    TAILQ_REMOVE(&batches.waiting, soonest, link);
    batches.bytes -= soonest->bytes;
    if (!TAILQ_EMPTY(&batches.waiting))
        pthread_cond_signal(&batches.changed);
    pthread_mutex_unlock(&batches.mutex);
    return soonest;
}

static void *run_batches(void *context) {
    for (;;)
        run_batch(next_batch());
    return NULL;
}

bool start_batch_threads(void (*finished)(job *call)) {
    batches.finished = finished;
    init_monotonic_condition(&batches.changed);
    bool started = true;
    for (int64_t i = 0; started && i < settings.batch_threads; i++)
        started = start_thread(run_batches, NULL);
    return started;
}

static void hasten(batch *group, double due) {
    if (due < group->due) {
        group->due = due;
        pthread_cond_signal(&batches.changed);
    }
}

/* NULL if memory runs out. */
static batch *batch_for(const job *call, int64_t rows, double time) {
    batch *group;
    TAILQ_FOREACH(group, &batches.waiting, link) {
        if (!have_like_rows(call, TAILQ_FIRST(&group->jobs)))
            continue;
        if (group->rows + rows <= settings.most_batch_rows)
            return group;
        hasten(group, time);
    }
    if (!(group = malloc(sizeof *group)))
        return NULL;
    *group = (batch){.due = INFINITY, .way = call->route};
    TAILQ_INIT(&group->jobs);
    TAILQ_INSERT_TAIL(&batches.waiting, group, link);
    return group;
}

static int64_t waiting_rows(const route *way, bool with_abandoned) {
    int64_t rows = 0;
    const batch *group;
    const job *call;
    TAILQ_FOREACH(group, &batches.waiting, link) {
        if (group->way == way && with_abandoned)
            rows += group->rows;
        else if (group->way == way)
            TAILQ_FOREACH(call, &group->jobs, link)
                rows += call->abandoned ? 0 : rows_of(call);
    }
    return rows;
}

static bool has_room(const route *way, int64_t rows) {
    const int64_t room = settings.most_waiting_batches * settings.most_batch_rows - rows;
    return waiting_rows(way, true) <= room || waiting_rows(way, false) <= room;
}

bool join_batch(job *call) {
    const int64_t rows = call->route->joins ? rows_of(call) : 0;
    if (!rows || rows >= settings.most_batch_rows)
        return false;
    const size_t bytes = call->space.used + call->body.capacity;
    const double time = now();
    batch *group = NULL;
    pthread_mutex_lock(&batches.mutex);
    if (!has_room(call->route, rows)) {
        set_failure(&call->space, CODE_UNAVAILABLE, "the queue is full, with %" PRId64 " batches. Try again later",
                    settings.most_waiting_batches);
    } else if (batches.bytes + bytes <= MOST_BATCHED_BYTES && (group = batch_for(call, rows, time))) {
        TAILQ_INSERT_TAIL(&group->jobs, call, link);
        group->rows += rows;
        group->bytes += bytes;
        batches.bytes += bytes;
        /* A job spends at most half of its time on waiting for company. */
        const double wait = fmin(1e-6 * (double)settings.batch_timeout_micros, (call->deadline - time) / 2);
        hasten(group, group->rows == settings.most_batch_rows ? time : time + wait);
    }
    pthread_mutex_unlock(&batches.mutex);
    return group;
}
