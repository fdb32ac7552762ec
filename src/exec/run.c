#include "base/clock.h"
#include "base/float_mode.h"
#include "base/watch.h"
#include "exec/capture.h"
#include "exec/labels.h"

/* The watch is polled after this much work. A step counts as one, and one more for each so many elements. */
enum { WORK_PER_POLL = 64, ELEMENTS_PER_WORK = 256 };

/* The work of a step whose sizes say little of its time, such as one on a single long string. */
enum { UNKNOWN_WORK = 16 };

/* A step with its slots resolved to one state's tensors. */
typedef struct live_step {
    fx_step_kind kind;
    int release_count;
    fx_tensor **releases;
    struct live_step *target;
    uint64_t stamps; /* one more than the sum of the inputs' stamps when the rule last ran; 0 to run it again */
    int64_t work;
    fx_call call;
} live_step;

/* All that changes during a run. Between runs it keeps shapes, plans and spare buffers, but no tensor. */
typedef struct fx_run_state {
    struct fx_run_state *next;
    fx_arena arena;
    const fx_program *program;
    fx_runtime runtime;
    fx_tensor *slots;
    live_step *steps;
    const fx_step *failed;
} run_state;

static fx_tensor **resolve(run_state *state, int count, const int *slots) {
    fx_tensor **tensors = FX_NEW(&state->arena, fx_tensor *, count);
    for (int i = 0; i < count; i++)
        tensors[i] = &state->slots[slots[i]];
    return tensors;
}

static void build_state(void *context) {
    run_state *state = context;
    const fx_program *program = state->program;
    const fx_device *device = fx_device_of(program->backend);
    state->runtime.device_run = device ? fx_arena_array(&state->arena, 1, device->run_size) : NULL;
    state->slots = FX_NEW(&state->arena, fx_tensor, program->slots.count);
    state->steps = FX_NEW(&state->arena, live_step, program->steps.count);
    for (int i = 0; i < program->slots.count; i++) {
        const fx_slot *slot = &program->slots.items[i];
        state->slots[i] = slot->constant ? *slot->constant
                                         : (fx_tensor){.dtype = slot->value ? slot->value->dtype : FX_UNKNOWN_DTYPE};
    }
    for (int i = 0; i < program->steps.count; i++) {
        const fx_step *step = &program->steps.items[i];
        fx_call call = {.inputs = resolve(state, step->input_count, step->inputs),
                        .outputs = resolve(state, step->output_count, step->outputs),
                        .input_count = step->input_count,
                        .output_count = step->output_count,
                        .runtime = &state->runtime,
                        .dying = step->dying};
        for (int k = 0; k < step->input_count && k < 32; k++)
            call.constant |= (uint32_t)(program->slots.items[step->inputs[k]].constant != NULL) << k;
        if (fx_step_is_op(step)) {
            call.op = step->node->op;
            call.attributes = step->node->attributes;
            call.origin = step->node->origin;
            fx_call_bind(&call, fx_backend_of(step->node, program->backend), &state->arena);
        }
        if (device && fx_step_is_op(step) && step->node->on_device) {
            call.runtime = &state->runtime.device_run->runtime;
            for (int k = 0; k < step->output_count; k++)
                call.outputs[k]->device = device->number;
        }
        state->steps[i] = (live_step){step->kind,
                                      step->releases.count,
                                      resolve(state, step->releases.count, step->releases.items),
                                      &state->steps[step->target],
                                      0,
                                      1,
                                      call};
    }
}

static void free_state(run_state *state) {
    if (!state)
        return;
    fx_pool_clear(&state->runtime.pool);
    fx_arena_clear(&state->arena);
    fx_free(state);
}

void fx_program_drop_states(void *context) {
    const fx_program *program = context;
    free_state(program->for_lone_run);
    free_state(program->first_idle);
    for (run_state *state = program->idle, *next; state; state = next) {
        next = state->next;
        free_state(state);
    }
}

static fx_status take_state(fx_program *program, bool alone, run_state **state) {
    if (alone && (*state = program->for_lone_run)) {
        program->for_lone_run = NULL;
        return FX_OK;
    }
    if ((*state = atomic_exchange_explicit(&program->first_idle, NULL, memory_order_acquire)))
        return FX_OK;
    fx_lock(&program->mutex);
    if ((*state = program->idle))
        program->idle = (*state)->next;
    fx_unlock(&program->mutex);
    if (*state)
        return FX_OK;
    if (!(*state = fx_allocate_zeroed(1, sizeof **state)))
        return fx_out_of_memory();
    (*state)->program = program;
    fx_status status = fx_guard(build_state, *state);
    if (status)
        free_state(*state);
    return status;
}

static void return_state(fx_program *program, bool alone, run_state *state) {
    if (alone)
        program->for_lone_run = state;
    if (alone || !(state = atomic_exchange_explicit(&program->first_idle, state, memory_order_acq_rel)))
        return;
    fx_lock(&program->mutex);
    state->next = program->idle;
    program->idle = state;
    fx_unlock(&program->mutex);
}

static inline int64_t work_of(const fx_call *call) {
    int64_t most = call->output_count ? call->outputs[0]->count : 0;
    bool unknown = call->op->flags & FX_DATA_SIZED;
    for (int i = 0; i < call->input_count; i++) {
        most = fx_max(most, call->inputs[i]->count);
        unknown |= call->inputs[i]->dtype == FX_STRING;
    }
    return (unknown ? UNKNOWN_WORK : 1) + most / ELEMENTS_PER_WORK;
}

__attribute__((always_inline)) static inline fx_status run_op(live_step *step) {
    fx_call *call = &step->call;
    uint64_t stamps = 1;
    for (int i = 0; i < call->input_count; i++)
        stamps += call->inputs[i]->stamp;
    if (stamps != step->stamps) {
        step->stamps = 0;
        call->read_data = false;
        FX_TRY(fx_call_prepare(call));
        step->stamps = call->read_data ? 0 : stamps;
        step->work = work_of(call);
    }
    return fx_call_run(call);
}

/* A step that was stopped has left its work unfinished, whatever it reports. */
static fx_status fail_at(run_state *state, live_step *step, fx_status failure) {
    if (fx_status_reason(failure) == FX_FOUND_LATE) /* It is not this step's, and would not be reported again. */
        return failure;
    if (*fx_watch_flag()) {
        fx_status_free(failure);
        failure = fx_watch_poll();
    }
    state->failed = &state->program->steps.items[step - state->steps];
    const fx_origin *origin = step->call.blame ? step->call.blame : state->failed->node->origin;
    step->call.blame = NULL;
    return fx_at(origin, failure);
}

static _Thread_local const fx_step_timer *timer;

void fx_time_steps(const fx_step_timer *chosen) {
    timer = chosen;
}

/* A device's step is waited for, and a transfer that had nothing to move is left out. */
__attribute__((noinline)) static fx_status run_timed_op(const run_state *state, live_step *step) {
    size_t index = (size_t)(step - state->steps);
    const fx_node *node = state->program->steps.items[index].node;
    fx_device_run *run = state->runtime.device_run;
    int64_t start = fx_now(CLOCK_MONOTONIC);
    FX_TRY(run_op(step));
    if (run)
        FX_TRY(run->device->wait(run));
    const double seconds = (double)(fx_now(CLOCK_MONOTONIC) - start) / FX_SECOND;
    const bool transfers = node->op == &fx_op_transfer,
               on_device = transfers ? step->call.outputs[0]->device : node->on_device;
    if (transfers && step->call.inputs[0]->device == step->call.outputs[0]->device)
        return FX_OK;
    const fx_origin *origin = fx_heaviest_origin(node);
    timer->timed(timer->context, &(fx_step_time){.index = index,
                                                 .op = origin->op,
                                                 .node = origin->name,
                                                 .primitive = node->op->name,
                                                 .seconds = seconds,
                                                 .device = on_device ? state->program->backend->name : "cpu",
                                                 .kind = fx_kind_of_work(node)});
    return FX_OK;
}

__attribute__((noinline)) static fx_status run_device_op(const run_state *state, live_step *step) {
    const fx_op *op = step->call.op;
    if (state->runtime.device_run->is_captured && fx_uses_host_state(op))
        return fx_fail(FX_UNSUPPORTED, "%s uses state on the CPU, which a captured graph would not do again", op->name);
    fx_status status = timer ? run_timed_op(state, step) : run_op(step);
    state->runtime.device_run->device->end_step(state->runtime.device_run);
    return status;
}

static fx_status run_steps(run_state *state) {
    const bool timed = timer;
    const _Atomic fx_stop *stop = fx_watch_flag();
    int64_t work_left = WORK_PER_POLL;
    for (live_step *step = state->steps, *end = step + state->program->steps.count, *next; step < end; step = next) {
        next = step + 1;
        fx_status status = FX_OK;
        if (step->kind == FX_STEP_OP) {
            status = __builtin_expect(timed, 0) ? run_timed_op(state, step) : run_op(step);
            if (__builtin_expect(atomic_load_explicit(stop, memory_order_relaxed), 0))
                return fail_at(state, step, status);
        } else if (step->kind == FX_STEP_MOVE) {
            fx_tensor_share(step->call.outputs[0], step->call.inputs[0]);
        } else if (step->kind == FX_STEP_JUMP) {
            next = step->target;
        } else if (step->kind == FX_STEP_JUMP_UNLESS) {
            const fx_tensor *condition = step->call.inputs[0];
            if (condition->count != 1)
                status =
                    fx_reject("its condition must have one element, but its shape is %s", FX_SHAPE(&condition->shape));
            else if (!*(const uint8_t *)condition->data)
                next = step->target;
        } else if (step->kind == FX_STEP_DEVICE_OP) {
            status = run_device_op(state, step);
            if (atomic_load_explicit(stop, memory_order_relaxed))
                return fail_at(state, step, status);
        }
        if (status)
            return fail_at(state, step, status);
        for (int i = 0; i < step->release_count; i++)
            fx_tensor_release(step->releases[i], &state->runtime.pool);
        /* A lock is a variable's that is being changed in place, which must not be left halfway. */
        if (__builtin_expect((work_left -= step->work) < 0, 0) && (next <= step || !fx_holds_lock())) {
            FX_TRY(fx_watch_poll());
            work_left = WORK_PER_POLL;
        }
    }
    return FX_OK;
}

static fx_status run_steps_flushing(run_state *state) {
    fx_float_mode before = fx_switch_float_mode(FX_FLUSHING_MODE);
    fx_status status = run_steps(state);
    fx_set_float_mode(before);
    return status;
}

static void release_slot(run_state *state, int slot) {
    if (!state->program->slots.items[slot].constant)
        fx_tensor_release(&state->slots[slot], &state->runtime.pool);
}

/* Where the source is. */
static fx_status copy_tensor(run_state *state, fx_tensor *copy, const fx_tensor *source) {
    return source->device ? fx_device_copy(state->runtime.device_run, copy, source, true, NULL)
                          : fx_tensor_copy(copy, source, &state->runtime.pool);
}

/* The caller may write to an output, so it is copied unless nothing else refers to its buffer. */
static fx_status hand_over(run_state *state, fx_tensor *outputs) {
    const fx_program *program = state->program;
    for (int i = 0; i < program->graph->root.results.count; i++) {
        const fx_tensor *result = &state->slots[program->outputs[i]];
        bool own = !program->slots.items[program->outputs[i]].constant && fx_buffer_is_unique(result->buffer);
        fx_status status = FX_OK;
        if (own && fx_tensor_is_compact(result)) {
            outputs[i] = *result;
            fx_buffer_retain(result->buffer);
        } else if ((status = copy_tensor(state, &outputs[i], result))) {
            while (i--)
                fx_tensor_release(&outputs[i], NULL);
            return status;
        }
    }
    for (int i = 0; i < program->graph->root.results.count; i++)
        release_slot(state, program->outputs[i]);
    return FX_OK;
}

/* An input is borrowed, so that no step writes to it and nothing keeps it. */
static fx_status bind_input(run_state *state, int slot, const fx_tensor *input) {
    static _Alignas(FX_ALIGNMENT) char nothing[1]; /* so that every tensor has a data pointer */
    fx_tensor bound = *input;
    bound.buffer = NULL;
    bound.data = bound.count ? bound.data : nothing;
    if (input->dtype == FX_BOOL && state->program->slots.items[slot].needs_0_or_1 &&
        fx_has_stray_booleans(input, state->runtime.threads))
        FX_TRY(copy_tensor(state, &bound, input));
    fx_tensor_share(&state->slots[slot], &bound);
    fx_tensor_release(&bound, &state->runtime.pool);
    return FX_OK;
}

/* Whether a formula can name its contents, and it costs little to keep them. */
static bool helps_to_explain(const run_state *state, int slot) {
    const fx_tensor *tensor = &state->slots[slot];
    if (!tensor->data || tensor->device || (!fx_is_integer(tensor->dtype) && tensor->dtype != FX_BOOL))
        return false;
    bool helps = tensor->count <= FX_MAX_ELEMENTS;
    for (int i = 0; !helps && i < state->failed->input_count; i++)
        helps = state->failed->inputs[i] == slot;
    return helps;
}

/* A variable that is being changed in place is locked by one of the slots, and then all are released first. */
__attribute__((cold)) static fx_status end_failed_run(run_state *state, const fx_run_options *options,
                                                      fx_tensor *const *inputs, fx_status failure) {
    const fx_program *program = state->program;
    if (options->explain && state->failed && fx_status_code(failure) == FX_INVALID_ARGUMENT) {
        const bool locked = fx_holds_lock();
        for (int slot = 0; slot < program->slots.count; slot++)
            if (locked || !helps_to_explain(state, slot))
                release_slot(state, slot);
        const fx_failed_run run = {
            .program = program, .options = options, .inputs = inputs, .step = state->failed, .slots = state->slots};
        failure = options->explain(failure, &run, options->context);
    }
    for (int slot = 0; slot < program->slots.count; slot++)
        release_slot(state, slot);
    state->failed = NULL;
    return failure;
}

/* Output buffers come from `pool`. */
static fx_status run_with(run_state *state, fx_pool *pool, const fx_run_options *options, fx_tensor *const *inputs,
                          fx_tensor *outputs) {
    const fx_program *program = state->program;
    pool->offered = options->offered ? *options->offered : NULL;
    fx_status status = FX_OK;
    for (int i = 0; !status && i < program->graph->root.parameters.count; i++)
        if (program->inputs[i] >= 0)
            status = bind_input(state, program->inputs[i], inputs[i]);
    if (!status)
        status = program->graph->flushes_denormals ? run_steps_flushing(state) : run_steps(state);
    if (options->offered) {
        *options->offered = pool->offered;
        pool->offered = NULL;
    }
    if (!status)
        status = hand_over(state, outputs);
    return status ? end_failed_run(state, options, inputs, status) : FX_OK;
}

/* A cache may drop the program while a captured graph still reads its constants. Weights last as their model does. */
static void keep_constants_for_good(const fx_program *program) {
    for (int i = 0; i < program->slots.count; i++) {
        const fx_slot *slot = &program->slots.items[i];
        if (slot->constant && slot->constant->device && !slot->value->weight)
            fx_buffer_keep_for_good(slot->constant->buffer);
    }
}

__attribute__((noinline)) static fx_status run_on_device(fx_program *program, run_state *state,
                                                         const fx_run_options *options, fx_tensor *const *inputs,
                                                         fx_tensor *outputs) {
    const fx_device *device = fx_device_of(program->backend);
    fx_device_run *run = memset(state->runtime.device_run, 0, device->run_size);
    *run = (fx_device_run){.runtime = {.threads = options->threads, .device_run = run},
                           .device = device,
                           .results_on_host = true,
                           .reads_constants = program->has_device_constants,
                           .flushes_denormals = program->graph->flushes_denormals};
    for (int i = 0; i < program->graph->root.parameters.count; i++)
        run->results_on_host &= !inputs[i] || !inputs[i]->device;
    FX_TRY(device->begin(run));
    if (run->is_captured && !atomic_exchange(&program->was_captured, true))
        keep_constants_for_good(program);
    fx_status status =
        run_with(state, run->results_on_host ? &state->runtime.pool : &run->runtime.pool, options, inputs, outputs);
    const bool has_outputs = !status;
    status = device->end(run, status);
    for (int i = 0; status && has_outputs && i < program->graph->root.results.count; i++)
        fx_tensor_release(&outputs[i], NULL);
    return status;
}

fx_status fx_program_run(fx_program *program, const fx_run_options *options, fx_tensor *const *inputs,
                         fx_tensor *outputs) {
    run_state *state;
    FX_TRY(take_state(program, options->alone, &state));
    state->runtime.threads = options->threads;
    fx_status status = program->backend->host ? run_on_device(program, state, options, inputs, outputs)
                                              : run_with(state, &state->runtime.pool, options, inputs, outputs);
    if (state->runtime.strings.blocks)
        fx_arena_clear(&state->runtime.strings);
    return_state(program, options->alone, state);
    fx_cache_expire();
    return status;
}
