/* Enter, Merge, LoopCond, NextIteration and Exit, as `while` regions.
 *
 * A loop is known by its LoopCond, and holds what the Exits that will be needed depend on, back to its Enters. So what
 * only an unused Exit depends on, such as the records for a gradient, neither runs nor has to be supported. */
#include "ops/control.h"
#include "ops/map.h"
#include "tf/lower/scope.h"

typedef struct {
    fx_tf_state *merge;
    fx_tf_link first, next;
    bool enters_second;
} loop_variable;

typedef struct {
    fx_tf_state *condition;
    fx_tf_states exits;
    bool traced; /* the rest covers all the exits */
    fx_tf_states members;
    fx_tf_links entrances;
    FX_VECTOR(loop_variable) variables;
    bool indexed; /* a Merge's value_index is used, so one more value is carried: 0 at first, and then 1 */
    fx_value **initial;
    bool restart; /* an initial value was replaced */
} frame;

typedef struct fx_tf_survey {
    bool needed;
    frame *loop;         /* of an Exit or a LoopCond */
    const void *tracing; /* the last trace that reached it */
    int variable;        /* of a loop's Merge */
} survey;

static fx_builder *builder_of(const fx_tf_state *state) {
    return state->node.lowering->builder;
}

static survey *survey_of(const fx_tf_state *state) {
    const fx_tf_scope *s = state->node.scope;
    return &s->survey[state - s->states];
}

/* The source of a node's input, if it has that route. */
static fx_tf_state *source_by(fx_tf_state *state, int input, fx_tf_route route) {
    if (!state || input >= state->inputs.count)
        return NULL;
    fx_tf_link link = state->inputs.items[input];
    return !link.control && !link.fed && fx_tf_route_of(fx_tf_linked(link.source)) == route ? link.source : NULL;
}

static void add_exit(fx_tf_state *exit) {
    fx_arena *arena = builder_of(exit)->arena;
    fx_tf_state *condition = source_by(source_by(exit, 0, FX_TF_SWITCH), 1, FX_TF_LOOP_CONDITION);
    if (!condition)
        return;
    frame **loop = &survey_of(condition)->loop;
    *loop = survey_of(exit)->loop = *loop ? *loop : FX_NEW(arena, frame, 1);
    (*loop)->condition = condition;
    (*loop)->traced = false;
    condition->loop_ends = NULL;
    FX_PUSH(arena, (*loop)->exits, exit);
}

static void find_needed_exits(fx_tf_scope *s) {
    fx_arena *arena = s->lowering->builder->arena;
    s->survey = s->survey ? s->survey : FX_NEW(arena, survey, s->body->entries.count);
    while (s->expected.count) {
        fx_tf_link link = s->expected.items[--s->expected.count];
        if (link.fed || survey_of(link.source)->needed)
            continue;
        fx_tf_state *state = fx_tf_linked(link.source);
        survey_of(state)->needed = true;
        if (fx_tf_route_of(state) == FX_TF_EXIT)
            add_exit(state);
        for (int i = 0; i < state->inputs.count; i++)
            FX_PUSH(arena, s->expected, state->inputs.items[i]);
    }
}

static void add_if_variable(frame *loop, fx_tf_state *merge) {
    for (int first = 0; first < 2 && merge->inputs.count == 2; first++) {
        const int next = 1 - first;
        if (source_by(merge, first, FX_TF_ENTER) && source_by(merge, next, FX_TF_NEXT_ITERATION)) {
            survey_of(merge)->variable = loop->variables.count;
            FX_PUSH(builder_of(merge)->arena, loop->variables,
                    (loop_variable){merge, merge->inputs.items[first], merge->inputs.items[next], first});
        }
    }
}

static void trace(frame *loop) {
    typedef struct {
        fx_tf_link link;
        int depth; /* of inner loops */
    } step;
    fx_arena *arena = builder_of(loop->condition)->arena;
    const void *tracing = FX_NEW(arena, char, 1);
    FX_VECTOR(step) pending = {0};
    *loop = (frame){loop->condition, loop->exits, true};
    for (int i = loop->exits.count; i--;)
        FX_PUSH(arena, pending, (step){loop->exits.items[i]->inputs.items[0], 0});
    while (pending.count) {
        step at = pending.items[--pending.count];
        fx_tf_state *state = at.link.source;
        loop->indexed |= !at.depth && at.link.index &&
                         source_by(state, 0, FX_TF_ENTER) != source_by(state, 1, FX_TF_ENTER) &&
                         fx_tf_route_of(state) == FX_TF_MERGE;
        if (at.link.fed || survey_of(state)->tracing == tracing)
            continue;
        survey_of(state)->tracing = tracing;
        fx_tf_route route = fx_tf_route_of(state);
        if (route == FX_TF_ENTER && !at.depth) {
            FX_PUSH(arena, loop->entrances, (fx_tf_link){state});
            continue;
        }
        if (!state->node.def)
            continue;
        FX_PUSH(arena, loop->members, state);
        if (route == FX_TF_MERGE && !at.depth)
            add_if_variable(loop, state);
        for (int i = 0; i < state->inputs.count; i++)
            FX_PUSH(arena, pending,
                    (step){state->inputs.items[i], at.depth + (route == FX_TF_EXIT) - (route == FX_TF_ENTER)});
    }
}

fx_tf_links fx_tf_loop_entrances(fx_tf_state *exit) {
    find_needed_exits(exit->node.scope);
    frame *loop = survey_of(exit)->loop;
    if (loop && !loop->traced)
        trace(loop);
    return loop ? loop->entrances : (fx_tf_links){0};
}

static fx_value *lowered_value(fx_builder *b, fx_tf_link link, bool as_reference) {
    fx_tf_lower_source(link);
    if (link.source->side)
        fx_build_fail(b, FX_UNSUPPORTED, "its loop goes on through '%s' only in a branch", link.source->node.def->name);
    return fx_tf_value_on(link, as_reference);
}

static bool carries_reference(const loop_variable *variable) {
    return variable->merge->node.op->flags & variable->next.source->node.op->flags & FX_TF_GIVES_REFERENCE;
}

static fx_value *lower_condition(fx_builder *b, fx_value **carried, void *context) {
    const frame *loop = context;
    for (int i = 0; i < loop->members.count; i++) {
        fx_tf_state *state = loop->members.items[i];
        if (state->progress == FX_TF_WAITING)
            fx_build_fail(b, FX_INVALID_MODEL, "'%s' is both inside its loop and after it", state->node.def->name);
        *state = (fx_tf_state){state->node, state->inputs, state->needs, true};
    }
    for (int i = 0; i < loop->variables.count; i++) {
        const loop_variable *variable = &loop->variables.items[i];
        fx_value *iterated = loop->indexed ? carried[loop->variables.count] : NULL;
        fx_value *index = iterated && variable->enters_second ? op_sub(b, op_like(b, iterated, 1), iterated) : iterated;
        fx_tf_set_outputs(variable->merge, index ? 2 : 1, (fx_value *[]){carried[i], index});
    }
    return lowered_value(b, (fx_tf_link){loop->condition}, false);
}

static fx_value **lower_body(fx_builder *b, fx_value **carried, void *context) {
    frame *loop = context;
    fx_value **next = FX_NEW(b->arena, fx_value *, loop->variables.count + 1);
    next[loop->variables.count] = fx_scalar(b, FX_INT32, 1);
    for (int i = 0; i < loop->variables.count; i++) {
        next[i] = lowered_value(b, loop->variables.items[i].next, carries_reference(&loop->variables.items[i]));
        if (next[i]->items && carried[i]->dtype == FX_FLOAT32) {
            loop->initial[i] = next[i];
            loop->restart = true;
        }
    }
    return loop->restart ? carried : next;
}

static void drop_last_loop(fx_region *region) {
    fx_node **end = region->nodes.items + --region->nodes.count, **loop = end;
    while ((*loop)->op != &fx_op_while)
        loop--;
    memmove(loop, loop + 1, (size_t)(end - loop) * sizeof(fx_node *));
}

static void lower_loop(fx_builder *b, frame *loop) {
    int count = loop->variables.count;
    fx_value **initial = FX_NEW(b->arena, fx_value *, count + 1), **ends;
    initial[count] = fx_scalar(b, FX_INT32, 0);
    for (int i = 0; i < count; i++)
        initial[i] = fx_tf_value_on(loop->variables.items[i].first, carries_reference(&loop->variables.items[i]));
    fx_tf_descend(loop->condition->node.lowering, loop->condition->node.def->name);
    do {
        loop->initial = fx_arena_copy(b->arena, initial, (size_t)count * sizeof(fx_value *));
        loop->restart = false;
        ends = op_while(b, count + loop->indexed, initial, &(fx_loop_parts){lower_condition, lower_body, loop});
        if (loop->restart)
            drop_last_loop(b->region);
        for (int i = 0; loop->restart && i < count; i++)
            initial[i] = fx_tf_flow_like(loop->condition->node.lowering, initial[i], loop->initial[i]);
    } while (loop->restart);
    loop->condition->node.lowering->depth--;
    loop->condition->loop_ends = ends;
}

fx_value *fx_tf_exit(fx_builder *b, fx_tf_node *n) {
    fx_tf_state *exit = (fx_tf_state *)n, *gate = source_by(exit, 0, FX_TF_SWITCH);
    const fx_tf_state *merge = source_by(gate, 0, FX_TF_MERGE);
    frame *loop = survey_of(exit)->loop;
    int variable = merge ? survey_of(merge)->variable : 0;
    if (!loop || !merge || exit->inputs.count > 1 || exit->inputs.items[0].index || variable >= loop->variables.count ||
        loop->variables.items[variable].merge != merge)
        fx_build_fail(b, FX_UNSUPPORTED, "it must take just a loop's variable, from a Switch on a LoopCond");
    if (!loop->condition->loop_ends)
        lower_loop(b, loop);
    return loop->condition->loop_ends[variable];
}
