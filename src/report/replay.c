#include "report/replay.h"

#include <inttypes.h>

#include "base/watch.h"
#include "cpu/cpu.h"
#include "dim/print.h"
#include "ops/variable.h"

typedef struct {
    const fx_graph *graph;
    fx_arena arena, step;
    fx_runtime runtime;
    fx_tensor *const *inputs;
    fx_tensor *tensors; /* by value id; the data of one that is not known is NULL */
    fx_dim *counters;   /* by atom id, for those that count turns */
    int64_t turns;
    bool compares, stopped;
    const fx_node *failed;
    fx_status mismatch;
} replay;

static fx_dim measure(const fx_tensor *tensor, fx_aspect aspect) {
    int64_t extreme;
    fx_dtype_extreme(tensor->dtype, aspect == FX_ASPECT_MIN, &extreme);
    fx_dim result = aspect <= FX_ASPECT_MAX ? fx_dim_of(fx_integer_at(&extreme, tensor->dtype, 0)) : 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        fx_dim element = fx_dim_of(fx_tensor_integer(tensor, i));
        result = aspect == FX_ASPECT_MIN   ? fx_min(result, element)
                 : aspect == FX_ASPECT_MAX ? fx_max(result, element)
                                           : fx_dim_add(result, aspect == FX_ASPECT_SUM ? element : element != 0);
    }
    return result;
}

static fx_dim leaf_value(const fx_atom *atom, void *context) {
    const replay *state = context;
    const fx_leaf *leaf = atom->source;
    if (!leaf)
        return state->counters[atom->id];
    const fx_tensor *tensor = &state->tensors[leaf->value->id];
    if (!tensor->data)
        return FX_DIM_NONE;
    if (leaf->aspect == FX_ASPECT_AXIS)
        return leaf->index < tensor->shape.rank ? tensor->shape.dims[leaf->index] : FX_DIM_NONE;
    if (leaf->aspect == FX_ASPECT_ELEMENT)
        return leaf->index < tensor->count ? fx_dim_of(fx_tensor_integer(tensor, leaf->index)) : FX_DIM_NONE;
    return leaf->aspect == FX_ASPECT_SIZE ? tensor->count : measure(tensor, leaf->aspect);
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
    if (!state->compares || state->stopped || !real->data || value->shape.rank < 0)
        return;
    compare_one(state, value, "the rank of output", value->index, value->shape.rank, real->shape.rank);
    for (int axis = 0; !state->stopped && axis < value->shape.rank; axis++)
        compare_one(state, value, "axis", axis, value->shape.dims[axis], real->shape.dims[axis]);
    /* People's formulas take it that int32 does not wrap, which it may for integers that are no sizes. */
    for (int i = 0; !state->stopped && value->elements && i < real->count; i++) {
        fx_dim expected = evaluate(state, value->elements[i]), element = fx_dim_of(fx_tensor_integer(real, i));
        if (expected != element && (expected < INT32_MIN || expected > INT32_MAX))
            state->stopped = expected != FX_DIM_NONE;
        else
            compare_one(state, value, "element", i, value->elements[i], element);
    }
}

/* What follows holds only where the node's assumptions do, and the requirements of one that does not run. */
static void check_notes(replay *state, const fx_node *node, bool ran) {
    for (const fx_note *note = node->notes; note && state->compares; note = note->next)
        if (note->kind == FX_ASSUMPTION || (note->kind == FX_REQUIREMENT && !ran))
            state->stopped |= evaluate(state, note->condition) != 1;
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
    fx_call call = {node->attributes,
                    NULL,
                    tensors,
                    tensors + node->input_count,
                    node->input_count,
                    node->output_count,
                    op,
                    .runtime = &state->runtime};
    fx_call_bind(&call, &fx_cpu, &state->step);
    for (int i = 0; i < node->input_count; i++)
        if (!(call.inputs[i] = (fx_tensor *)tensor_of(state, node->inputs[i]))->data)
            return false;
    /* A replay keeps every value, so it copies a list to change it. That counts as turns, lest it take quadratic time.
     */
    for (int i = 0; i < node->input_count; i++)
        state->turns += call.inputs[i]->dtype == FX_LIST ? call.inputs[i]->count / 32 : 0;
    for (int i = 0; i < node->output_count; i++)
        *(call.outputs[i] = &state->tensors[node->outputs[i]->id]) = (fx_tensor){.dtype = node->outputs[i]->dtype};
    bool as_zeros = (op->flags & FX_STATEFUL) && !(op->flags & FX_DATA_SIZED) && !call.kernel->allocates;
    fx_status status = as_zeros ? op->shape(&call) : fx_call_once(state->graph, &call);
    for (int i = 0; !status && as_zeros && i < node->output_count; i++)
        if (!(status = fx_allocate_output(&call, i)))
            memset(call.outputs[i]->data, 0, fx_tensor_bytes(call.outputs[i]));
    for (int i = 0; status && i < node->output_count; i++)
        forget(state, node->outputs[i]);
    if (fx_status_code(status) == FX_CANCELLED)
        fx_raise(status);
    if (status) {
        state->failed = node;
        state->stopped = true;
    }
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

/* Between turns the carried values wait in the node's outputs. */
static void run_while(replay *state, const fx_node *node) {
    const fx_region *head = node->inner[0], *body = node->inner[1];
    int goes_on = 1;
    if (head->turns)
        state->counters[head->turns->id] = FX_DIM_NONE;
    for (int64_t turn = 0; goes_on > 0; turn++) {
        for (int i = 0; i < node->output_count; i++)
            assign(state, node->outputs[i], tensor_of(state, turn ? body->results.items[i] : node->inputs[i]));
        for (int i = 0; i < node->output_count; i++)
            assign(state, head->parameters.items[i], &state->tensors[node->outputs[i]->id]);
        if (head->turn)
            state->counters[head->turn->id] = turn;
        state->stopped |= ++state->turns > FX_MAX_REPLAYED_ITERATIONS;
        run_region(state, head);
        if ((goes_on = truth(state, head->results.items[0])) > 0)
            run_region(state, body);
        else if (head->turns && !goes_on)
            state->counters[head->turns->id] = turn;
    }
    for (int i = 0; goes_on < 0 && i < node->output_count; i++)
        forget(state, node->outputs[i]);
}

static void run_region(replay *state, const fx_region *region) {
    for (int n = 0; n < region->nodes.count && !state->stopped; n++) {
        const fx_node *node = region->nodes.items[n];
        bool ran = false;
        fx_check(fx_watch_poll());
        for (int i = 0; node->op != &fx_op_parameter && i < node->output_count; i++)
            forget(state, node->outputs[i]);
        if (node->need != FX_UNUSED && node->op == &fx_op_if)
            run_if(state, node);
        else if (node->need != FX_UNUSED && node->op == &fx_op_while)
            run_while(state, node);
        else if (node->need != FX_UNUSED)
            ran = try_op(state, node);
        check_notes(state, node, ran);
        for (int i = 0; i < node->output_count; i++)
            compare(state, node->outputs[i]);
    }
}

static void begin(void *context) {
    replay *state = context;
    const fx_graph *graph = state->graph;
    state->counters = FX_NEW(&state->arena, fx_dim, graph->algebra.atoms.count);
    state->tensors = FX_NEW(&state->arena, fx_tensor, graph->values.count);
    for (int i = 0; i < graph->root.parameters.count; i++) {
        if (!state->inputs[i])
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

static void end(replay *state) {
    for (int i = 0; state->tensors && i < state->graph->values.count; i++)
        fx_tensor_release(&state->tensors[i], NULL);
    fx_pool_clear(&state->runtime.pool);
    fx_arena_clear(&state->runtime.strings);
    fx_arena_clear(&state->step);
    fx_arena_clear(&state->arena);
}

fx_status fx_check_formulas(const fx_graph *graph, fx_tensor *const *inputs, int threads) {
    replay state = {graph, .runtime.threads = threads, .inputs = inputs, .compares = true};
    fx_status status = fx_guard(begin, &state);
    end(&state);
    return status ? status : state.mismatch;
}

typedef struct {
    fx_status failure;
    bool found;
} suspicion;

static void find_suspect(fx_node *node, void *context) {
    suspicion *asked = context;
    asked->found |= node->notes && fx_status_is_at(asked->failure, node->origin);
}

fx_status fx_add_broken_requirement(fx_status failure, const fx_graph *graph, fx_tensor *const *inputs, int threads) {
    suspicion asked = {failure, false};
    fx_region_walk(&graph->root, find_suspect, &asked);
    if (!asked.found)
        return failure;
    replay state = {graph, .runtime.threads = threads, .inputs = inputs};
    fx_status interruption = fx_guard(begin, &state);
    if (fx_status_code(interruption) == FX_CANCELLED) {
        fx_status_free(failure);
        end(&state);
        return interruption;
    }
    fx_status_free(interruption);
    const fx_note *note = state.failed && fx_status_is_at(failure, state.failed->origin) ? state.failed->notes : NULL;
    while (note && (note->kind == FX_ASSUMPTION || evaluate(&state, note->condition) != 0))
        note = note->next;
    if (note) {
        fx_text numbers = {0};
        fx_dim_print_broken(&numbers, note->condition, leaf_value, &state);
        failure = fx_add_line(failure, "it needs %s, but %s", FX_DIM(note->condition), fx_text_string(&numbers));
        fx_text_free(&numbers);
    }
    end(&state);
    return failure;
}
