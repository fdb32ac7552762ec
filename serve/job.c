#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "format/columns.h"
#include "format/gzip.h"
#include "settings.h"

static bool is_called_off(const workspace *space) {
    return ((const job *)((const char *)space - offsetof(job, space)))->abandoned;
}

job *new_job(const dialect *language, method kind) {
    job *call = malloc(sizeof *call);
    if (call)
        *call = (job){
            language, kind, .deadline = INFINITY,
            .space = {settings.most_decoded_bytes, .shared = settings.decoded_limit, .is_called_off = is_called_off}};
    return call;
}

static void release_work(job *call) {
    release_memory(&call->space);
    release_servable(call->version);
    free(call->body.data);
    call->version = NULL;
    call->body = (byte_buffer){0};
}

void free_job(void *call) {
    job *done = call;
    if (!done)
        return;
    release_work(done);
    clear_workspace(&done->space);
    free(done->reply.data);
    free(done);
}

char *job_body(job *call, size_t *size) {
    *reserve(&call->space, &call->body, 0) = '\0';
    *size = call->body.size;
    if (!call->compressed)
        return call->body.data;
    return decompress(&call->space, (fx_string){call->body.data, *size}, settings.most_request_bytes, size);
}

void open_version(job *call) {
    if (call->version)
        return;
    call->model = find_model(call->spec.name);
    call->version = acquire_version(&call->space, call->model, &call->spec);
}

void take_route(job *call, const route *way) {
    call->route = way;
    call->inputs = NEW(&call->space, fx_tensor *, way->input_count);
}

void open_signature_of(job *call, fx_string name) {
    open_version(call);
    call->signature = find_signature(&call->space, call->version, name);
    take_route(call, &call->signature->whole);
}

/* If all its inputs are vectors for columns, so are its outputs, as an elementwise model's are in Serving. */
static void fit_inputs(job *call) {
    const route *way = call->route;
    call->squeezes = call->method == PREDICT && way->input_count;
    for (size_t i = 0; i < way->input_count; i++)
        call->squeezes &= stands_for_column(call->inputs[i], fx_signature_input(way->signature, i));
    for (size_t i = 0; call->squeezes && i < way->input_count; i++)
        call->inputs[i] = as_column(&call->space, call->inputs[i], fx_signature_input(way->signature, i));
}

static void decode(void *context) {
    job *call = context;
    call->dialect->decode(call);
    if (call->route)
        fit_inputs(call);
}

bool decode_job(job *call) {
    return !call->space.code && attempt(&call->space, decode, call) && call->route;
}

static bool is_abandoned(void *call) {
    return ((job *)call)->abandoned;
}

static fx_status run_signature(void *context) {
    const job *call = context;
    return fx_signature_run(call->route->signature, call->inputs, call->outputs);
}

/* The library has an "it needs" line for what a node requires. This is one for a size that the signature fixes. */
static void add_declared_need(job *call) {
    for (size_t i = 0; i < call->route->input_count; i++) {
        const fx_spec *spec = fx_signature_input(call->route->signature, i);
        const fx_tensor *input = call->inputs[i];
        if (!input || fx_spec_rank(spec) < 0)
            continue;
        if (fx_tensor_rank(input) != fx_spec_rank(spec))
            refuse(&call->space, CODE_INVALID_ARGUMENT, "%s\n  it needs rank(%s) == %d, but %d != %d",
                   failure_message(&call->space), fx_spec_name(spec), fx_spec_rank(spec), fx_tensor_rank(input),
                   fx_spec_rank(spec));
        for (int axis = 0; axis < fx_spec_rank(spec); axis++) {
            int64_t size;
            if (fx_formula_value(fx_spec_size(spec, axis), &size) && size != fx_tensor_shape(input)[axis])
                refuse(&call->space, CODE_INVALID_ARGUMENT,
                       "%s\n  it needs %s.%d == %" PRId64 ", but %" PRId64 " != %" PRId64,
                       failure_message(&call->space), fx_spec_name(spec), axis, size, fx_tensor_shape(input)[axis],
                       size);
        }
    }
}

static void run_within_deadline(void *context) {
    job *call = context;
    call->outputs = new_outputs(&call->space, call->route);
    const double started = now();
    fx_status status = fx_with_deadline(call->deadline - started, is_abandoned, run_signature, call);
    call->run_seconds += now() - started;
    check(&call->space, status);
}

void run_route(job *call) {
    if (attempt(&call->space, run_within_deadline, call))
        return;
    if (call->space.code == CODE_INVALID_ARGUMENT)
        add_declared_need(call);
    refuse_again(&call->space);
}

static void run(void *call) {
    run_route(call);
}

void run_job(job *call) {
    if (!call->space.code)
        attempt(&call->space, run, call);
}

static void squeeze_outputs(job *call) {
    fx_tensor **squeezed = NEW(&call->space, fx_tensor *, call->route->output_count);
    for (size_t i = 0; i < call->route->output_count; i++) {
        fx_tensor *output = squeezed[i] = call->outputs[i];
        if (fx_tensor_rank(output) == 2 && fx_tensor_shape(output)[1] == 1)
            squeezed[i] =
                wrap_tensor(&call->space, fx_tensor_dtype(output), 1, fx_tensor_shape(output), fx_tensor_data(output));
    }
    call->outputs = squeezed;
}

static void encode(void *context) {
    job *call = context;
    if (call->squeezes)
        squeeze_outputs(call);
    call->dialect->encode(call);
}

void finish_job(job *call) {
    if (!call->space.code && call->route && !call->abandoned)
        attempt(&call->space, encode, call);
    release_work(call);
}

void do_job(job *call) {
    if (decode_job(call))
        run_job(call);
    finish_job(call);
}
