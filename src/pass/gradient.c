/* Goes through the nodes from the last to the first, and has each op's rule hand the gradients of its outputs to its
 * inputs. A branch becomes a branch on the same condition, and a loop one that undoes its iterations. Both carry the
 * sums for the values that they use from around them, so a rule can add to one in place. */
#include "pass/gradient.h"

#include "base/lock.h"
#include "ops/control.h"
#include "ops/gradient/backward.h"
#include "ops/list.h"
#include "ops/state/primitives.h"
#include "pass/activity.h"
#include "pass/edit.h"

typedef struct {
    fx_builder *builder;
    fx_activity activity;
    fx_tape tape;
    fx_value **sums; /* by value id: the gradient so far, or NULL */
} differentiation;

static fx_value *list_sum(fx_builder *b, fx_value *list, fx_value *other) {
    fx_value *length = op_maximum(b, op_size(b, list, 0), op_size(b, other, 0));
    return op_list_add(b, op_list_resize(b, list, length), op_list_resize(b, other, length));
}

static void add_to(differentiation *work, fx_value *value, fx_value *gradient) {
    fx_builder *b = work->builder;
    if (!gradient || !fx_is_active(&work->activity, value))
        return;
    fx_value **sum = &work->sums[value->id];
    if (gradient->shape.rank < 0 && value->shape.rank >= 0)
        gradient = op_ensure_rank(b, gradient, value->shape.rank);
    fx_match_formulas(b, gradient, value);
    *sum = !*sum ? gradient : value->dtype == FX_LIST ? list_sum(b, *sum, gradient) : op_add(b, *sum, gradient);
    fx_match_formulas(b, *sum, value);
}

/* A closed region is gone through once for each pass of a loop around it, so it is left as it was found. */
static fx_value *collect(differentiation *work, const fx_value *value) {
    if (!fx_is_active(&work->activity, value))
        return NULL;
    fx_value *sum = work->sums[value->id];
    work->sums[value->id] = value->node->region->open ? sum : NULL;
    return sum;
}

static fx_value *or_zeros(differentiation *work, fx_value *gradient, fx_value *value) {
    return gradient ? gradient : fx_tape_zeros(&work->tape, value);
}

static void undo_region(differentiation *work, const fx_region *region);

/* ---- Branches and loops ---- */

typedef struct {
    differentiation *work;
    fx_node *node;
    fx_value **given;
    fx_values captured; /* the active values that it uses from around it */
    fx_table seen;
    fx_values before;  /* of a branch: their sums */
    fx_values carried; /* of a loop: its active parameters */
    fx_visits *visits;
} control;

static void capture(control *state, fx_value *value) {
    fx_arena *arena = state->work->builder->arena;
    if (!value || !fx_is_active(&state->work->activity, value) ||
        !(value->node->region->open || value->node->region->depth <= state->node->region->depth) ||
        fx_table_get(&state->seen, &value->id, sizeof value->id))
        return;
    fx_table_put(arena, &state->seen, &value->id, sizeof value->id, value);
    FX_PUSH(arena, state->captured, value);
}

static void capture_results(control *state, const fx_node *node) {
    for (int k = 0; k < 2 && node->inner[k]; k++)
        for (int i = 0; i < node->inner[k]->results.count; i++)
            capture(state, node->inner[k]->results.items[i]);
}

static bool has_active_output(const differentiation *work, const fx_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (fx_is_active(&work->activity, node->outputs[i]))
            return true;
    return false;
}

static void capture_inputs(fx_node *node, void *context) {
    control *state = context;
    if (!has_active_output(state->work, node))
        return;
    for (int i = 0; i < node->input_count; i++)
        capture(state, node->inputs[i]);
    capture(state, fx_source_of_read(&state->work->activity, node));
    capture_results(state, node);
}

static control control_of(differentiation *work, fx_node *node, fx_value **given) {
    control state = {work, node, given};
    fx_region_walk(node->inner[0], capture_inputs, &state);
    fx_region_walk(node->inner[1], capture_inputs, &state);
    capture_results(&state, node);
    return state;
}

static void set_captured(const control *state, fx_value *const *sums) {
    for (int i = 0; i < state->captured.count; i++)
        state->work->sums[state->captured.items[i]->id] = sums[i];
}

static void push_captured(const control *state, fx_values *values) {
    for (int i = 0; i < state->captured.count; i++) {
        fx_value *value = state->captured.items[i];
        FX_PUSH(state->work->builder->arena, *values, or_zeros(state->work, state->work->sums[value->id], value));
    }
}

static void finish_captured(const control *state, fx_value *const *sums) {
    set_captured(state, sums);
    for (int i = 0; i < state->captured.count; i++)
        fx_match_formulas(state->work->builder, sums[i], state->captured.items[i]);
}

static fx_values undo_side(fx_builder *b, bool taken, void *context) {
    const control *state = context;
    const fx_region *side = state->node->inner[!taken];
    fx_values results = {0};
    set_captured(state, state->before.items);
    for (int i = 0; i < state->node->output_count; i++)
        if (fx_is_active(&state->work->activity, state->node->outputs[i]))
            add_to(state->work, side->results.items[i], state->given[i]);
    undo_region(state->work, side);
    push_captured(state, &results);
    return results;
}

static void undo_branch(differentiation *work, fx_node *node, fx_value **given) {
    fx_builder *b = work->builder;
    control state = control_of(work, node, given);
    for (int i = 0; i < state.captured.count; i++)
        FX_PUSH(b->arena, state.before, work->sums[state.captured.items[i]->id]);
    finish_captured(&state, op_if(b, fx_tape_recall(&work->tape, node->inputs[0]), undo_side, &state).items);
}

/* The backward loop carries the count of iterations, the gradients of the active parameters, and then the captured
 * sums. */
static fx_value *has_iterations_left(fx_builder *b, fx_value **carried, void *context) {
    const control *state = context;
    return op_less(b, fx_tape_recall(&state->work->tape, state->visits->before), carried[0]);
}

static fx_value **undo_iteration(fx_builder *b, fx_value **carried, void *context) {
    const control *state = context;
    differentiation *work = state->work;
    const fx_region *head = state->node->inner[0], *body = state->node->inner[1];
    fx_values next = {0};
    FX_PUSH(b->arena, next, state->visits->position = op_sub(b, carried[0], fx_integer(b, 1)));
    set_captured(state, carried + 1 + state->carried.count);
    for (int i = 0; i < state->carried.count; i++)
        add_to(work, body->results.items[state->carried.items[i]->index], carried[1 + i]);
    undo_region(work, body);
    undo_region(work, head);
    for (int i = 0; i < state->carried.count; i++)
        FX_PUSH(b->arena, next, or_zeros(work, collect(work, state->carried.items[i]), state->carried.items[i]));
    push_captured(state, &next);
    return next.items;
}

static void undo_loop(differentiation *work, fx_node *node, fx_value **given) {
    fx_builder *b = work->builder;
    control state = control_of(work, node, given);
    fx_values initial = {0};
    state.visits = fx_tape_visits(&work->tape, node->inner[1]);
    FX_PUSH(b->arena, initial, fx_tape_recall(&work->tape, state.visits->after));
    for (int i = 0; i < node->output_count; i++)
        if (fx_is_active(&work->activity, node->inner[0]->parameters.items[i])) {
            FX_PUSH(b->arena, state.carried, node->inner[0]->parameters.items[i]);
            FX_PUSH(b->arena, initial, or_zeros(work, given[i], node->outputs[i]));
        }
    push_captured(&state, &initial);
    fx_value **last =
        op_while(b, initial.count, initial.items, &(fx_loop_parts){has_iterations_left, undo_iteration, &state});
    finish_captured(&state, last + 1 + state.carried.count);
    for (int i = 0; i < state.carried.count; i++)
        add_to(work, node->inputs[state.carried.items[i]->index], last[1 + i]);
}

/* ---- Any node ---- */

static void apply_rule(differentiation *work, const fx_node *node, fx_value **given) {
    fx_backward back = {&work->tape, node, given};
    for (int i = node->input_count; i--;) {
        fx_value *input = node->inputs[i];
        if (!fx_is_active(&work->activity, input))
            continue;
        if (!node->op->gradient)
            fx_refuse_gradient(work->builder, fx_arena_format(work->builder->arena, "the op %s", node->op->name));
        back.sum = work->sums[input->id];
        fx_value *gradient = node->op->gradient(work->builder, &back, i);
        work->sums[input->id] = back.sum;
        add_to(work, input, gradient);
    }
}

static void undo_node(differentiation *work, fx_node *node) {
    fx_builder *b = work->builder;
    fx_value **given = FX_NEW(b->arena, fx_value *, node->output_count);
    fx_value *variable = fx_source_of_read(&work->activity, node);
    bool any = false;
    for (int i = 0; i < node->output_count; i++)
        any |= (given[i] = collect(work, node->outputs[i])) != NULL;
    if (!any || variable == node->outputs[0])
        return;
    const fx_origin *outer = b->origin;
    fx_origin origin = {fx_arena_format(b->arena, "the gradient of %s", node->origin->op), node->origin->name,
                        node->origin->source};
    b->origin = fx_arena_copy(b->arena, &origin, sizeof origin);
    if (variable)
        add_to(work, variable, given[0]);
    else if (node->op == &fx_op_if)
        undo_branch(work, node, given);
    else if (node->op == &fx_op_while)
        undo_loop(work, node, given);
    else
        apply_rule(work, node, given);
    b->origin = outer;
}

/* The tape adds nodes to the region meanwhile, so this goes by a list of its own. */
static void undo_region(differentiation *work, const fx_region *region) {
    FX_VECTOR(fx_node *) active = {0};
    for (int n = 0; n < region->nodes.count; n++)
        if (region->nodes.items[n]->op != &fx_op_parameter && has_active_output(work, region->nodes.items[n]))
            FX_PUSH(work->builder->arena, active, region->nodes.items[n]);
    while (active.count)
        undo_node(work, active.items[--active.count]);
}

/* ---- Reads of variables in loops ---- */

typedef struct {
    fx_arena *arena;
    fx_region *outer;
    fx_table written;
} lifting;

static void note_write(fx_node *node, void *context) {
    lifting *work = context;
    if (node->op == &fx_op_write_variable || node->op == &fx_op_borrow_variable)
        fx_table_put(work->arena, &work->written, node->attributes, sizeof(fx_variable *), node);
}

/* A loop may have no iteration, so a read that leaves it must be unable to fail. */
static bool can_leave(const lifting *work, const fx_node *node) {
    if (node->op != &fx_op_read_variable || !fx_shape_is_fixed(&node->outputs[0]->shape) ||
        fx_table_get(&work->written, node->attributes, sizeof(fx_variable *)))
        return false;
    fx_variable *variable = *(fx_variable *const *)node->attributes;
    fx_lock(&variable->mutex);
    bool is_set = variable->value.data;
    fx_unlock(&variable->mutex);
    return is_set;
}

static void lift_from(fx_node *owner, void *context) {
    lifting *work = context;
    for (int k = 0; k < 2 && owner->inner[k]; k++) {
        fx_region *region = owner->inner[k];
        int kept = 0;
        for (int n = 0; n < region->nodes.count; n++) {
            fx_node *node = region->nodes.items[n];
            if (can_leave(work, node))
                fx_move_node(work->arena, node, work->outer);
            else
                region->nodes.items[kept++] = node;
        }
        region->nodes.count = kept;
    }
}

/* Moves to just before each of a region's loops the reads of variables that the loop does not write, so that the
 * backward pass need not keep their values for every iteration. */
static void lift_reads(fx_arena *arena, fx_region *region) {
    const fx_region before = *region;
    memset(&region->nodes, 0, sizeof region->nodes);
    for (int n = 0; n < before.nodes.count; n++) {
        if (before.nodes.items[n]->op == &fx_op_while) {
            const fx_region loop = {.nodes = {before.nodes.items + n, 1}};
            lifting work = {arena, region};
            fx_region_walk(&loop, note_write, &work);
            fx_region_walk(&loop, lift_from, &work);
        }
        FX_PUSH(arena, region->nodes, before.nodes.items[n]);
    }
}

fx_values fx_differentiate(fx_builder *b, fx_values results, fx_value *const *weights, fx_values sources) {
    for (fx_region *region = b->region; region; region = region->parent)
        lift_reads(b->arena, region);
    differentiation work = {b, fx_find_activity(b, results, sources), {b}};
    work.sums = FX_NEW(b->arena, fx_value *, work.activity.count);
    for (int i = 0; i < results.count; i++) {
        fx_value *result = results.items[i];
        add_to(&work, result,
               weights[i] ? weights[i] : op_broadcast(b, op_like(b, result, 1), fx_tape_shape(&work.tape, result)));
    }
    for (const fx_region *region = b->region; region; region = region->parent)
        undo_region(&work, region);
    fx_values gradients = {0};
    for (int i = 0; i < sources.count; i++) {
        fx_value *variable = fx_source_of_read(&work.activity, sources.items[i]->node);
        fx_value *source = variable ? variable : sources.items[i];
        FX_PUSH(b->arena, gradients, or_zeros(&work, collect(&work, source), source));
    }
    return gradients;
}
