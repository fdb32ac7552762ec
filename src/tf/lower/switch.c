/* Switch and Merge, as `if` regions.
 *
 * Each node runs on a side: a chain of predicates, each with the value that it must have. A node that is on a side is
 * held back until something off that side needs it, and all that are held by then go into one `if`. So each node is
 * lowered once, however the graph interleaves its branches. A value that a later `if` on the same side uses is passed
 * out of the earlier one, and a Merge is a choice between values that were passed out. */
#include "ops/control.h"
#include "ops/escape.h"
#include "ops/list.h"
#include "ops/state.h"
#include "tf/lower/scope.h"

typedef struct fx_tf_side {
    struct fx_tf_fork *fork;
    bool taken;
} side;

/* In place of an output's index: whether a Merge has a value. */
enum { ALIVE = -1 };

typedef struct fx_tf_fork {
    struct {
        const side *parent;
        const fx_tf_state *source;
        int64_t index;
    } key;
    fx_tf_link predicate;
    int depth;
    side sides[2];
    fx_tf_states held;
} branching;

static fx_builder *builder_of(const fx_tf_state *state) {
    return state->node.lowering->builder;
}

static int depth_of(const side *on) {
    return on ? on->fork->depth : 0;
}

static const side *parent_of(const side *on) {
    return on->fork->key.parent;
}

static const side *ancestor(const side *on, int depth) {
    while (depth_of(on) > depth)
        on = parent_of(on);
    return on;
}

static branching *fork_on(const side *parent, fx_tf_link predicate) {
    fx_builder *b = builder_of(predicate.source);
    fx_table *forks = &predicate.source->node.scope->forks;
    branching fresh = {{parent, predicate.source, predicate.index}, predicate, depth_of(parent) + 1};
    branching *fork = fx_table_get(forks, &fresh.key, sizeof fresh.key);
    if (fork)
        return fork;
    if (fresh.depth > FX_MAX_NESTING)
        fx_build_fail(b, FX_UNSUPPORTED, "branches nest past the limit of %d", FX_MAX_NESTING);
    fork = fx_arena_copy(b->arena, &fresh, sizeof fresh);
    fork->sides[0] = (side){fork, false};
    fork->sides[1] = (side){fork, true};
    fx_table_put(b->arena, forks, &fork->key, sizeof fork->key, fork);
    return fork;
}

/* Sides start anew inside a loop. */
static const side *side_of(fx_tf_link link, const fx_tf_state *user) {
    const fx_tf_state *source = link.source;
    fx_tf_route route = fx_tf_route_of(source);
    if (link.fed || (route == FX_TF_ENTER && !(user && fx_tf_route_of(user) == FX_TF_EXIT)))
        return NULL;
    if (!source->fork || (route == FX_TF_SWITCH && link.control))
        return source->side;
    return &source->fork->sides[route == FX_TF_MERGE || link.index];
}

/* The side on which both hold. */
static const side *both(const side *a, const side *other) {
    if (depth_of(a) < depth_of(other))
        return both(other, a);
    if (ancestor(a, depth_of(other)) == other)
        return a;
    a = both(a, parent_of(other));
    for (const side *on = a; on; on = parent_of(on))
        if (on->taken == other->taken && on->fork->key.source == other->fork->key.source &&
            on->fork->key.index == other->fork->key.index)
            return a;
    return &fork_on(a, other->fork->predicate)->sides[other->taken];
}

/* Whether one of a Merge's inputs has a value whenever a side is taken. */
static bool is_covered(const fx_tf_state *merge, const side *on) {
    const side *below = NULL;
    for (int i = 0; i < merge->needs.count; i++) {
        if (merge->needs.items[i].control)
            continue;
        const side *next = ancestor(side_of(merge->needs.items[i], merge), depth_of(on) + 1);
        if (next == on)
            return true;
        below = !below && next && parent_of(next) == on ? next : below;
    }
    return below && is_covered(merge, &below->fork->sides[0]) && is_covered(merge, &below->fork->sides[1]);
}

static void find_merge_side(fx_tf_state *merge) {
    for (int i = 0, found = 0; i < merge->needs.count; i++) {
        if (merge->needs.items[i].control)
            continue;
        const side *on = side_of(merge->needs.items[i], merge);
        merge->side = found++ ? ancestor(merge->side, depth_of(on)) : on;
        while (ancestor(on, depth_of(merge->side)) != merge->side)
            merge->side = parent_of(merge->side);
    }
    if (!is_covered(merge, merge->side))
        merge->fork = fork_on(merge->side, (fx_tf_link){merge, ALIVE});
}

/* The Switches of one branch get their predicate through different copies. */
static fx_tf_link original(fx_tf_link link) {
    for (int step = 0; step < 2 * FX_MAX_NESTING && !link.fed; step++) {
        const fx_tf_state *copy = link.source;
        bool copies =
            fx_tf_route_of(copy) == FX_TF_SWITCH || (copy->node.op && (copy->node.op->flags & FX_TF_IS_IDENTITY));
        if (!copies || !copy->inputs.count || copy->inputs.items[0].control)
            break;
        const fx_tf_op *before = copy->inputs.items[0].source->node.op;
        if (before && (before->flags & FX_TF_GIVES_REFERENCE))
            break;
        link = copy->inputs.items[0];
    }
    return link;
}

static void find_side(fx_tf_state *state) {
    fx_tf_route route = fx_tf_route_of(state);
    if (route == FX_TF_MERGE)
        find_merge_side(state);
    for (int i = 0; route != FX_TF_MERGE && route != FX_TF_TRIGGER && i < state->needs.count; i++)
        state->side = both(state->side, side_of(state->needs.items[i], state));
    if (route == FX_TF_SWITCH && state->inputs.count > 1 &&
        fx_tf_route_of(state->inputs.items[1].source) != FX_TF_LOOP_CONDITION)
        state->fork = fork_on(state->side, original(state->inputs.items[1]));
}

static fx_value *predicate_of(fx_builder *b, const branching *fork) {
    fx_value *value = fork->predicate.index != ALIVE  ? fx_tf_value_on(fork->predicate, false)
                      : fork->predicate.source->alive ? op_escape(b, fork->predicate.source->alive)
                                                      : NULL;
    /* Without it the Merge failed, and its users must get that fault. */
    if (!value)
        return fx_scalar(b, FX_BOOL, 1);
    /* Once there is a node that is not supported, a dtype may come from a wrong guess. */
    if (value->dtype == FX_BOOL || (value->dtype && !fork->predicate.source->node.lowering->unsupported.count))
        return value;
    fx_fault fault = {.code = FX_UNSUPPORTED, .when_reached = value->unreachable};
    return op_fault(b, &fault, FX_BOOL, &(fx_shape){0}, 1, &value);
}

static void place_on(fx_tf_state *state, const side *current) {
    branching *own = state->side == current ? NULL : ancestor(state->side, depth_of(current) + 1)->fork;
    for (int i = 0; i < state->needs.count; i++)
        if (state->needs.items[i].source->held_by != own)
            fx_tf_release(state->needs.items[i].source);
    if ((state->held_by = own))
        FX_PUSH(builder_of(state)->arena, own->held, state);
    else
        fx_tf_lower_node(state);
}

void fx_tf_place(fx_tf_state *state) {
    find_side(state);
    place_on(state, NULL);
}

static fx_values lower_side(fx_builder *b, bool taken, void *context) {
    const branching *fork = context;
    const side *on = &fork->sides[0].fork->sides[taken]; /* of the fork itself, of which this is a copy */
    for (int i = 0; i < fork->held.count; i++)
        if (ancestor(fork->held.items[i]->side, fork->depth) == on)
            place_on(fork->held.items[i], on);
    for (int i = 0; i < fork->held.count; i++)
        fx_tf_release(fork->held.items[i]);
    return (fx_values){0};
}

void fx_tf_release(fx_tf_state *state) {
    if (!state->held_by)
        return;
    fx_lowering *lowering = state->node.lowering;
    branching fork = *state->held_by;
    state->held_by->held = (fx_tf_states){0};
    for (int i = 0; i < fork.held.count; i++)
        fork.held.items[i]->held_by = NULL;
    fx_tf_descend(lowering, state->node.def->name);
    lowering->builder->origin = fx_tf_origin(&state->node);
    op_if(lowering->builder, predicate_of(lowering->builder, &fork), lower_side, &fork);
    lowering->depth--;
}

/* `then` where all sides from `on` up to `outer` are taken. An inner predicate that was not computed reads as false. */
static fx_values choose(fx_builder *b, const side *on, const side *outer, fx_values then, fx_values otherwise) {
    for (; on != outer; on = parent_of(on))
        then = op_choose(b, predicate_of(b, on->fork), on->taken ? then : otherwise, on->taken ? otherwise : then);
    return then;
}

fx_value *fx_tf_flow_like(const fx_lowering *lowering, fx_value *flow, const fx_value *other) {
    fx_builder *b = lowering->builder;
    if (flow->dtype != FX_FLOAT32 || !other->items)
        return flow;
    /* It may stand for writes that are not supported, and must not pass for an empty array. */
    if (!flow->constant && lowering->unsupported.count)
        return op_fault(b, &(fx_fault){.code = FX_UNSUPPORTED}, FX_LIST, &(fx_shape){FX_UNKNOWN_RANK}, FX_VALUES(flow));
    return op_list_new(b, other->items->dtype, fx_integer(b, -1), fx_integer(b, 0));
}

static bool has_value(fx_tf_link link) {
    return !link.control && (link.fed || link.source->progress == FX_TF_LOWERED);
}

fx_value *fx_tf_merge(fx_builder *b, fx_tf_node *n) {
    fx_tf_state *merge = (fx_tf_state *)n;
    if (merge->needs.count < merge->inputs.count)
        fx_build_fail(b, FX_UNSUPPORTED, "it is inside a loop, and has no value outside");
    const fx_value *sample = NULL;
    bool one_value = true;
    for (int i = 0; i < n->input_count; i++) {
        if (has_value(merge->inputs.items[i])) {
            one_value &= !sample || sample == n->in[i];
            sample = sample && sample->items ? sample : n->in[i];
        }
    }
    fx_values chosen = {0};
    for (int i = sample ? n->input_count : 0; i--;) {
        fx_tf_link link = merge->inputs.items[i];
        if (!has_value(link))
            continue;
        /* A choice between variables is one between their values. */
        fx_value *value = one_value || n->in[i]->dtype != FX_RESOURCE ? n->in[i] : fx_tf_value_on(link, false);
        fx_value *parts[] = {fx_tf_flow_like(n->lowering, value, sample), fx_scalar(b, FX_INT32, i),
                             fx_scalar(b, FX_BOOL, 1)};
        fx_values own = {fx_arena_copy(b->arena, parts, sizeof parts), FX_COUNT(parts), FX_COUNT(parts)};
        if (!chosen.count && merge->fork) {
            parts[2] = fx_scalar(b, FX_BOOL, 0);
            chosen = (fx_values){fx_arena_copy(b->arena, parts, sizeof parts), own.count, own.count};
        }
        chosen = chosen.count ? choose(b, side_of(link, merge), merge->side, own, chosen) : own;
    }
    merge->alive = chosen.count ? chosen.items[2] : fx_scalar(b, FX_BOOL, 0);
    return chosen.count ? fx_tf_give(n, 2, chosen.items) : fx_tf_give(n, FX_VALUES(n->in[0], n->in[0]));
}

static fx_values untaken(fx_builder *b, bool taken, void *context) {
    fx_value *value = context;
    fx_fault fault = {"it has no value, since its branch was not taken", FX_INVALID_ARGUMENT, .when_reached = true};
    if (!taken) {
        value = op_fault(b, &fault, value->dtype, &(fx_shape){FX_UNKNOWN_RANK}, 0, NULL);
        value->node->notes = NULL; /* it is no problem, since other inputs may take the branch */
    }
    return (fx_values){fx_arena_copy(b->arena, &value, sizeof(fx_value *)), 1, 1};
}

fx_value *fx_tf_value_outside(fx_tf_link link) {
    fx_builder *b = builder_of(link.source);
    fx_value *value = fx_tf_value_on(link, false);
    const side *on = side_of(link, NULL);
    if (!on || !has_value(link))
        return value;
    fx_value *yes = fx_scalar(b, FX_BOOL, 1), *no = fx_scalar(b, FX_BOOL, 0);
    fx_value *taken = choose(b, on, NULL, (fx_values){&yes, 1, 1}, (fx_values){&no, 1, 1}).items[0];
    return op_if(b, taken, untaken, value).items[0];
}
