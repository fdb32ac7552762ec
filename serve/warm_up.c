/* Runs a version before it serves, so that its first request is no slower than the rest. */
#include <math.h>
#include <unistd.h>

#include "format/records.h"
#include "job.h"
#include "settings.h"

static void replay(servable *version, workspace *space, fx_string record, int number) {
    const Wire__Log *log = unpack_message(space, &wire__log__descriptor, record);
    const Wire__LoggedCall *const calls[] = {[PREDICT] = log->predict_log,
                                             [CLASSIFY] = log->classify_log,
                                             [REGRESS] = log->regress_log,
                                             [MULTI_INFERENCE] = log->multi_inference_log};
    method kind = PREDICT;
    while (kind < COUNT(calls) && !calls[kind])
        kind++;
    if (kind == COUNT(calls))
        refuse(space, CODE_UNIMPLEMENTED, "record %d is not of Predict, Classify, Regress or MultiInference", number);
    for (int64_t round = 0; !round || round < settings.warm_up_rounds; round++) {
        job *call = new_job(&grpc_dialect, kind);
        if (!call)
            refuse(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
        defer(space, free_job, call);
        version->users++;
        call->version = version;
        put_bytes(space, &call->body, calls[kind]->request.data, calls[kind]->request.len);
        do_job(call);
        if (call->space.code)
            refuse(space, call->space.code, "record %d: %s", number, failure_message(&call->space));
    }
}

typedef struct {
    workspace space;
    servable *version;
    const char *file;
    const route *way;
    fx_tensor **inputs, **outputs;
} warming;

static void replay_file(void *context) {
    warming *work = context;
    record_file *file = open_tfrecords(&work->space, work->file);
    fx_string record;
    for (int number = 1; number <= MOST_WARM_UP_REQUESTS && next_record(&work->space, file, &record); number++)
        replay(work->version, &work->space, record, number);
}

static fx_status run_made_up(void *context) {
    const warming *work = context;
    return fx_signature_run(work->way->signature, work->inputs, work->outputs);
}

/* Zeros and empty strings, with 1 for each open size. */
static void make_up_request(void *context) {
    const double most_seconds = 1;
    warming *work = context;
    workspace *space = &work->space;
    bool is_pure;
    check(space, fx_signature_is_pure(work->way->signature, &is_pure));
    if (!is_pure)
        return;
    work->inputs = NEW(space, fx_tensor *, work->way->input_count);
    work->outputs = new_outputs(space, work->way);
    for (size_t i = 0; i < work->way->input_count; i++) {
        const fx_spec *spec = fx_signature_input(work->way->signature, i);
        int64_t shape[MOST_AXES];
        size_t count = 1;
        for (int axis = 0; axis < fx_spec_rank(spec); axis++) {
            if (!fx_formula_value(fx_spec_size(spec, axis), &shape[axis]))
                shape[axis] = 1;
            count *= (size_t)shape[axis];
        }
        const void *zeros = allot_zeroed(space, count, fx_dtype_size(fx_spec_dtype(spec)));
        work->inputs[i] = wrap_tensor(space, fx_spec_dtype(spec), fx_spec_rank(spec), shape, zeros);
    }
    check(space, fx_with_deadline(most_seconds, NULL, run_made_up, work));
}

static void clear_warming(void *work) {
    clear_workspace(&((warming *)work)->space);
}

void warm_up(servable *version, const char *path) {
    warming *work = NEW(&version->space, warming, 1);
    defer(&version->space, clear_warming, work);
    work->version = version;
    work->file = text_in_space(&version->space, "%s/assets.extra/tf_serving_warmup_requests", path);
    if (!access(work->file, F_OK)) {
        if (!attempt(&work->space, replay_file, work))
            refuse(&version->space, work->space.code, "its warm-up requests fail: %s", failure_message(&work->space));
        clear_warming(work);
        return;
    }
    work->space.limit = USUAL_REQUEST_BYTES;
    for (size_t i = 0; i < version->signature_count; i++) {
        work->way = &version->signatures[i].whole;
        if (!version->signatures[i].fault)
            attempt(&work->space, make_up_request, work); /* which many a sound model refuses */
        clear_warming(work);
    }
}
