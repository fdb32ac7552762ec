#include "report/replay.h"

#include <inttypes.h>

#include "base/stop.h"
#include "cpu/cpu.h"
#include "ops/state/primitives.h"

typedef struct {
    const fx_graph *graph;
    fx_arena arena, step;
    fx_runtime runtime;
    fx_tensor *const *inputs;
    fx_tensor *tensors; /* by value id; the data of one that is not known is NULL */
    int64_t iterations;
    bool stopped;

    /* For checking formulas. */
    fx_dim *counters; /* by atom id, for those that count iterations */
    fx_status mismatch;

    /* For readings. */
    const fx_readings *readings;
    fx_slice slice;
    bool (*stops_at)(const fx_node *, void *);
    void *context;
} replay;

/* A caller's true may be any byte but 0. */
static fx_dim element_at(const fx_tensor *tensor, int64_t index) {
    const int64_t element = fx_tensor_integer(tensor, index);
    return tensor->dtype == FX_BOOL ? element != 0 : fx_dim_of(element);
}

static fx_dim measure(const fx_tensor *tensor, fx_aspect aspect, int column) {
    const int64_t step = column < 0 || !tensor->shape.rank ? 1 : tensor->shape.dims[tensor->shape.rank - 1];
    int64_t extreme;
    fx_dtype_extreme(tensor->dtype, aspect == FX_ASPECT_MIN, &extreme);
    fx_dim result = fx_is_extreme(aspect) ? fx_dim_of(fx_integer_at(&extreme, tensor->dtype, 0)) : 0;
    for (int64_t i = fx_max(column, 0); i < tensor->count; i += step) {
        fx_dim element = element_at(tensor, i);
        result = aspect == FX_ASPECT_MIN   ? fx_min(result, element)
                 : aspect == FX_ASPECT_MAX ? fx_max(result, element)
                                           : fx_dim_add(result, aspect == FX_ASPECT_SUM ? element : element != 0);
    }
    return result;
}

fx_dim fx_read_leaf(const fx_leaf *leaf, const fx_tensor *tensor) {
    if (leaf->aspect == FX_ASPECT_AXIS)
        return leaf->index < tensor->shape.rank ? tensor->shape.dims[leaf->index] : FX_DIM_NONE;
    if (leaf->aspect == FX_ASPECT_ELEMENT)
        return leaf->index < tensor->count ? element_at(tensor, leaf->index) : FX_DIM_NONE;
    return leaf->aspect == FX_ASPECT_SIZE ? tensor->count : measure(tensor, leaf->aspect, leaf->index - 1);
}

static fx_dim leaf_value(const fx_atom *atom, void *context) {
    const replay *state = context;
    const fx_leaf *leaf = atom->source;
    if (!leaf)
        return state->counters[atom->id];
    const fx_tensor *tensor = &state->tensors[leaf->value->id];
    return tensor->data ? fx_read_leaf(leaf, tensor) : FX_DIM_NONE;
}

static fx_dim evaluate(replay *state, fx_dim dim) {
    return fx_dim_rewrite(dim, leaf_value, state);
}

static void compare_one(replay *state, const fx_value *value, const char *what, int index, fx_dim formula,
                        fx_dim real) {
    fx_dim expected = evaluate(state, formula);
    if (expected == FX_DIM_NONE || expected == real || state->mismatch)
        return;
    state->stopped = true;
    state->mismatch =
        fx_fail(FX_INVALID_MODEL,
                "%s '%s': a formula is wrong: %s %d of its %s reads %s, which gives %" PRId64 ", but is %" PRId64,
                value->node->origin->op, value->node->origin->name, what, index, value->node->op->name, FX_DIM(formula),
                expected, real);
}

static void compare(replay *state, const fx_value *value) {
    const fx_tensor *real = &state->tensors[value->id];
    if (state->stopped || !real->data || value->shape.rank < 0)
        return;
    compare_one(state, value, "the rank of output", value->index, value->shape.rank, real->shape.rank);
    for (int axis = 0; !state->stopped && axis < value->shape.rank; axis++)
        compare_one(state, value, "axis", axis, value->shape.dims[axis], real->shape.dims[axis]);
    /* People's formulas take it that int32 does not wrap, which it may for integers that are no sizes. */
    for (int i = 0; !state->stopped && value->elements && i < real->count; i++) {
        fx_dim expected = evaluate(state, value->elements[i]), element = element_at(real, i);
        if (expected != element && (expected < INT32_MIN || expected > INT32_MAX))
            state->stopped = expected != FX_DIM_NONE;
        else
            compare_one(state, value, "element", i, value->elements[i], element);
    }
}

static bool is_in_loop(const fx_region *region) {
    while (region->owner && region->owner->op != &fx_op_while)
        region = region->parent;
    return region->owner;
}

/* What follows holds only where the node's assumptions do, and the requirements of one that does not run. One that has
 * run must have met its own, but for those in a loop, which may speak of its last iteration. */
static void check_notes(replay *state, const fx_node *node, bool ran) {
    for (const fx_note *note = node->notes; note && !state->stopped; note = note->next) {
        const fx_dim holds = evaluate(state, note->condition);
        if (note->kind == FX_ASSUMPTION || (note->kind == FX_REQUIREMENT && !ran))
            state->stopped = holds != 1;
        else if (note->kind == FX_REQUIREMENT && (state->stopped = !holds) && !is_in_loop(node->region))
            state->mismatch =
                fx_fail(FX_INVALID_MODEL, "%s '%s': a formula is wrong: its %s ran, but is said to need %s",
                        node->origin->op, node->origin->name, node->op->name, FX_DIM(note->condition));
    }
}

static void forget(replay *state, const fx_value *value) {
    fx_tensor_release(&state->tensors[value->id], &state->runtime.pool);
}

static void assign(replay *state, const fx_value *to, const fx_tensor *from) {
    forget(state, to);
    if (from->data)
        fx_tensor_share(&state->tensors[to->id], from);
}

static const fx_tensor *tensor_of(const replay *state, const fx_value *value) {
    const fx_tensor *tensor = &state->tensors[value->id];
    return !tensor->data && value->constant ? value->constant : tensor;
}

/* Returns whether it ran. */
static bool run_op(replay *state, const fx_node *node, fx_tensor **tensors) {
    const fx_op *op = node->op;
    fx_call call = {.attributes = node->attributes,
                    .inputs = tensors,
                    .outputs = tensors + node->input_count,
                    .input_count = node->input_count,
                    .output_count = node->output_count,
                    .op = op,
                    .runtime = &state->runtime};
    fx_call_bind(&call, &fx_cpu, &state->step);
    for (int i = 0; i < node->input_count; i++)
        if (!(call.inputs[i] = (fx_tensor *)tensor_of(state, node->inputs[i]))->data)
            return false;
    /* A replay copies a list to change it. That counts as iterations, so that it cannot take quadratic time. */
    for (int i = 0; i < node->input_count; i++)
        state->iterations += call.inputs[i]->dtype == FX_LIST ? call.inputs[i]->count / 32 : 0;
    for (int i = 0; i < node->output_count; i++)
        *(call.outputs[i] = &state->tensors[node->outputs[i]->id]) = (fx_tensor){.dtype = node->outputs[i]->dtype};
    bool as_zeros = (op->flags & FX_STATEFUL) && !(op->flags & FX_DATA_SIZED) && !call.kernel->allocates;
    if (as_zeros && state->readings)
        return false;
    fx_status status = as_zeros ? op->shape(&call) : fx_call_once(state->graph, &call);
    for (int i = 0; !status && as_zeros && i < node->output_count; i++)
        if (!(status = fx_allocate_output(&call, i)))
            memset(call.outputs[i]->data, 0, fx_tensor_bytes(call.outputs[i]));
    for (int i = 0; status && i < node->output_count; i++)
        forget(state, node->outputs[i]);
    if (fx_status_code(status) == FX_CANCELLED)
        fx_raise(status);
    state->stopped |= status != FX_OK;
    fx_status_free(status);
    return true;
}

static bool try_op(replay *state, const fx_node *node) {
    /* Only an effect would give back what is borrowed. */
    if (!node->op->shape || (node->op->flags & FX_EFFECT) || node->op == &fx_op_borrow_variable)
        return false;
    fx_arena_clear(&state->step);
    return !state->stopped &&
           run_op(state, node, FX_NEW(&state->step, fx_tensor *, node->input_count + node->output_count));
}

static void run_region(replay *state, const fx_region *region);

/* 1, 0, or -1 if it is not known. */
static int truth(const replay *state, const fx_value *condition) {
    const fx_tensor *tensor = tensor_of(state, condition);
    return tensor->data && tensor->count == 1 && !state->stopped ? *(const uint8_t *)tensor->data != 0 : -1;
}

static void run_if(replay *state, const fx_node *node) {
    int taken = truth(state, node->inputs[0]);
    if (taken < 0)
        return;
    run_region(state, node->inner[!taken]);
    for (int i = 0; i < node->output_count; i++)
        if (!node->outputs[i]->only_from || node->outputs[i]->only_from == node->inner[!taken])
            assign(state, node->outputs[i], tensor_of(state, node->inner[!taken]->results.items[i]));
}

static void set_counter(replay *state, const fx_atom *counter, fx_dim count) {
    if (counter && state->counters)
        state->counters[counter->id] = count;
    for (int i = 0; state->readings && i < state->readings->count; i++)
        if (state->readings->items[i]->atom == counter)
            state->readings->items[i]->value = count;
}

/* Between iterations the carried values wait in the node's outputs. */
static void run_while(replay *state, const fx_node *node) {
    const fx_region *head = node->inner[0], *body = node->inner[1];
    int goes_on = 1;
    set_counter(state, head->iterations, FX_DIM_NONE);
    for (int64_t done = 0; goes_on > 0 && !state->stopped; done++) {
        for (int i = 0; i < node->output_count; i++)
            assign(state, node->outputs[i], tensor_of(state, done ? body->results.items[i] : node->inputs[i]));
        for (int i = 0; i < node->output_count; i++)
            assign(state, head->parameters.items[i], &state->tensors[node->outputs[i]->id]);
        set_counter(state, head->iteration, done);
        state->stopped |= ++state->iterations > FX_MAX_REPLAYED_ITERATIONS;
        run_region(state, head);
        if ((goes_on = truth(state, head->results.items[0])) > 0)
            run_region(state, body);
        else if (!goes_on)
            set_counter(state, head->iterations, done);
    }
    for (int i = 0; goes_on && i < node->output_count; i++)
        forget(state, node->outputs[i]);
}

/* Returns whether it ran as an op. */
static bool run_node(replay *state, const fx_node *node) {
    fx_check(fx_watch_poll());
    for (int i = 0; node->op != &fx_op_parameter && i < node->output_count; i++)
        forget(state, node->outputs[i]);
    if (node->op == &fx_op_if)
        run_if(state, node);
    else if (node->op == &fx_op_while)
        run_while(state, node);
    return try_op(state, node);
}

static void check_node(replay *state, const fx_node *node) {
    check_notes(state, node, node->need != FX_UNUSED && run_node(state, node));
    for (int i = 0; i < node->output_count; i++)
        compare(state, node->outputs[i]);
}

static void read_node(replay *state, const fx_node *node) {
    state->stopped = node->notes && state->stops_at(node, state->context);
    if (state->stopped || !fx_slice_has_node(&state->slice, node))
        return;
    run_node(state, node);
    for (int i = 0; i < state->readings->count; i++) {
        fx_reading *reading = state->readings->items[i];
        const fx_leaf *leaf = reading->atom->source;
        if (leaf && leaf->value->node == node)
            reading->value = leaf_value(reading->atom, state);
    }
    fx_slice_release(&state->slice, node, state->tensors, &state->runtime.pool);
}

static void run_region(replay *state, const fx_region *region) {
    for (int n = 0; n < region->nodes.count && !state->stopped; n++)
        (state->readings ? read_node : check_node)(state, region->nodes.items[n]);
}

static void begin(void *context) {
    replay *state = context;
    const fx_graph *graph = state->graph;
    if (state->readings)
        state->slice = fx_slice_for(&state->arena, graph, state->readings);
    else
        state->counters = FX_NEW(&state->arena, fx_dim, graph->algebra.atoms.count);
    state->tensors = FX_NEW(&state->arena, fx_tensor, graph->values.count);
    for (int i = 0; i < graph->root.parameters.count; i++) {
        if (!state->inputs[i] || (state->readings && !state->slice.has[graph->root.parameters.items[i]->id]))
            continue;
        fx_tensor input = *state->inputs[i];
        if (fx_has_stray_booleans(&input, 1)) {
            input.data = fx_arena_copy(&state->arena, input.data, fx_tensor_bytes(&input));
            input.buffer = NULL;
            fx_settle_booleans(&input);
        }
        input.data = input.count ? input.data : state->tensors; /* an empty input may have no address */
        assign(state, graph->root.parameters.items[i], &input);
    }
    run_region(state, &graph->root);
}

static fx_status run(replay *state) {
    fx_status status = fx_guard(begin, state);
    for (int i = 0; state->tensors && i < state->graph->values.count; i++)
        fx_tensor_release(&state->tensors[i], NULL);
    fx_pool_clear(&state->runtime.pool);
    fx_arena_clear(&state->runtime.strings);
    fx_arena_clear(&state->step);
    fx_arena_clear(&state->arena);
    return status ? status : state->mismatch;
}

fx_status fx_check_formulas(const fx_graph *graph, fx_tensor *const *inputs, int threads) {
    return run(&(replay){.graph = graph, .runtime.threads = threads, .inputs = inputs});
}

fx_status fx_replay_readings(const fx_graph *graph, fx_tensor *const *inputs, int threads, const fx_readings *readings,
                             bool (*stops_at)(const fx_node *, void *), void *context) {
    return run(&(replay){.graph = graph,
                         .runtime.threads = threads,
                         .inputs = inputs,
                         .readings = readings,
                         .stops_at = stops_at,
                         .context = context});
}
