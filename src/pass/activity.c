#include "pass/activity.h"

#include "ops/gradient/backward.h"
#include "ops/state/primitives.h"

enum { VARIED = 1, ACTIVE };

bool fx_is_active(const fx_activity *activity, const fx_value *value) {
    return value->id < activity->count && activity->marks[value->id] == ACTIVE;
}

fx_value *fx_source_of_read(const fx_activity *activity, const fx_node *node) {
    if (node->op != &fx_op_read_variable)
        return NULL;
    return fx_table_get(&activity->variables, node->attributes, sizeof(fx_variable *));
}

/* Returns whether the value is newly marked. Strings count, since one may hold a ragged tensor, whose gradient is then
 * refused and not silently lost. */
static bool vary(const fx_activity *activity, const fx_value *value, bool cause) {
    fx_dtype dtype = value->items ? value->items->dtype : value->dtype;
    if (!cause || activity->marks[value->id] || value->unreachable ||
        !(dtype == FX_STRING || fx_is_float(fx_part_dtype(dtype))))
        return false;
    activity->marks[value->id] = VARIED;
    return true;
}

static void spread(const fx_activity *activity, const fx_region *region);

static void spread_over_loop(const fx_activity *activity, const fx_node *node) {
    fx_value *const *carried = node->inner[0]->parameters.items;
    for (int i = 0; i < node->input_count; i++)
        vary(activity, carried[i], activity->marks[node->inputs[i]->id]);
    for (bool changed = true; changed;) {
        spread(activity, node->inner[0]);
        spread(activity, node->inner[1]);
        changed = false;
        for (int i = 0; i < node->input_count; i++)
            changed |= vary(activity, carried[i], activity->marks[node->inner[1]->results.items[i]->id]);
    }
    for (int i = 0; i < node->output_count; i++)
        vary(activity, node->outputs[i], activity->marks[carried[i]->id]);
}

static void spread(const fx_activity *activity, const fx_region *region) {
    for (int n = 0; n < region->nodes.count; n++) {
        const fx_node *node = region->nodes.items[n];
        if (node->op == &fx_op_while) {
            spread_over_loop(activity, node);
            continue;
        }
        for (int side = 0; side < 2 && node->inner[side]; side++) {
            spread(activity, node->inner[side]);
            for (int i = 0; i < node->output_count; i++)
                vary(activity, node->outputs[i], activity->marks[node->inner[side]->results.items[i]->id]);
        }
        bool varied = fx_source_of_read(activity, node);
        for (int i = 0; node->op != &fx_op_stop_gradient && i < node->input_count; i++)
            varied |= activity->marks[node->inputs[i]->id];
        for (int i = 0; i < node->output_count; i++)
            vary(activity, node->outputs[i], varied);
    }
}

static void spread_from_root(const fx_activity *activity, const fx_region *region) {
    if (region->parent)
        spread_from_root(activity, region->parent);
    spread(activity, region);
}

typedef struct {
    fx_arena *arena;
    const fx_activity *activity;
    fx_values pending;
} search;

static void activate(search *state, fx_value *value) {
    if (value && state->activity->marks[value->id] == VARIED) {
        state->activity->marks[value->id] = ACTIVE;
        FX_PUSH(state->arena, state->pending, value);
    }
}

static void activate_causes(search *state, const fx_value *value) {
    const fx_node *node = value->node, *loop = node->op == &fx_op_parameter ? node->region->owner : NULL;
    if (node->op == &fx_op_if) {
        activate(state, node->inner[0]->results.items[value->index]);
        activate(state, node->inner[1]->results.items[value->index]);
    } else if (node->op == &fx_op_while) {
        activate(state, node->inner[0]->parameters.items[value->index]);
    } else if (loop) {
        activate(state, loop->inputs[value->index]);
        activate(state, loop->inner[1]->results.items[value->index]);
    } else {
        activate(state, fx_source_of_read(state->activity, node));
        for (int i = 0; i < node->input_count; i++)
            activate(state, node->inputs[i]);
    }
}

fx_activity fx_find_activity(fx_builder *b, fx_values results, fx_values sources) {
    fx_activity activity = {b->graph->values.count, FX_NEW(b->arena, uint8_t, b->graph->values.count)};
    for (int i = 0; i < sources.count; i++) {
        const fx_node *node = sources.items[i]->node;
        vary(&activity, sources.items[i], true);
        if (node->op == &fx_op_read_variable && !fx_source_of_read(&activity, node))
            fx_table_put(b->arena, &activity.variables, node->attributes, sizeof(fx_variable *), sources.items[i]);
    }
    spread_from_root(&activity, b->region);
    search state = {b->arena, &activity};
    for (int i = 0; i < results.count; i++)
        activate(&state, results.items[i]);
    while (state.pending.count)
        activate_causes(&state, state.pending.items[--state.pending.count]);
    return activity;
}
