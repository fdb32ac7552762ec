/* Inference first assumes that no carried value changes. If the body changes a value, or one of its sizes, that is
 * marked as varying and the loop is built again, until a pass changes nothing. In a graph for people, a size or counter
 * that changes is first guessed to be a formula of the iteration. */
#include "graph/infer.h"
#include "ops/control.h"
#include "ops/control/iterations.h"

/* After this many passes every value is carried and nothing new is guessed, so that a long chain of values is not
 * followed one link a pass. */
enum { OPTIMISTIC_PASSES = 4 };

typedef struct {
    fx_value *initial, *parameter;
    bool varies;
    fx_type type; /* its sizes are those at the start */
    fx_recurrence sizes[FX_MAX_RANK];
    fx_recurrence *elements; /* of small integers, or NULL */
} carried_value;

typedef struct {
    int count, pass;
    carried_value *carried;
    fx_region *head, *body;
    fx_atom *iteration; /* NULL in a strict graph */
    fx_dim condition;
    fx_values starts; /* of those that vary */
} loop_state;

static void start_from(carried_value *carried, fx_type type) {
    carried->type = type;
    for (int axis = 0; axis < type.shape.rank; axis++)
        carried->sizes[axis] = fx_steady_recurrence(type.shape.dims[axis]);
}

static void follow_elements(fx_builder *b, carried_value *carried) {
    if (b->mode == FX_STRICT || !fx_is_index(carried->initial->dtype) || !fx_can_have_elements(carried->initial))
        return;
    int64_t count = fx_shape_count(&carried->initial->shape);
    carried->elements = FX_NEW(b->arena, fx_recurrence, count);
    for (int i = 0; i < count; i++)
        carried->elements[i] = fx_steady_recurrence(fx_element(b, carried->initial, i));
}

static bool same_items(const fx_items *a, const fx_items *b) {
    return !a == !b && (!a || (a->none == b->none && fx_shape_same(&a->shape, &b->shape)));
}

static bool revise(const loop_state *loop, fx_recurrence *recurrence, fx_dim next) {
    return fx_revise_recurrence(recurrence,
                                recurrence->guessed || loop->pass < OPTIMISTIC_PASSES ? loop->iteration : NULL, next);
}

static bool revise_elements(fx_builder *b, const loop_state *loop, carried_value *carried, fx_value *next) {
    if (!fx_shape_same(&next->shape, &carried->initial->shape) || next->dtype != carried->initial->dtype) {
        carried->elements = NULL;
        return true;
    }
    bool changed = false;
    for (int i = 0; i < fx_shape_count(&next->shape); i++)
        changed |= revise(loop, &carried->elements[i], fx_element(b, next, i));
    return changed;
}

/* Returns whether anything was given up. */
static bool widen(fx_builder *b, const loop_state *loop, carried_value *carried, fx_value *next) {
    /* The two are compared under the body's facts. */
    fx_value as_value = {.dtype = carried->type.dtype,
                         .shape = carried->type.shape,
                         .items = carried->type.items,
                         .unreachable = carried->type.unreachable};
    fx_type before = fx_type_of(b, &as_value), after = fx_type_of(b, next),
            joined = fx_join_types(b, &before, &after, loop->head->depth - 1);
    if (after.unreachable)
        return false;
    bool changed =
        before.unreachable || before.shape.rank != joined.shape.rank || !same_items(before.items, joined.items);
    if (before.unreachable)
        start_from(carried, joined);
    if (changed) {
        carried->type.shape.rank = joined.shape.rank;
        carried->type.items = joined.items;
    }
    for (int axis = 0; axis < joined.shape.rank; axis++)
        changed |= revise(loop, &carried->sizes[axis], after.shape.dims[axis]);
    return (carried->elements && revise_elements(b, loop, carried, next)) || changed;
}

/* Gives a value what is known of a carried one once `iterations` are done. */
static void give_state(fx_builder *b, const loop_state *loop, const carried_value *carried, fx_value *value,
                       fx_dim iterations) {
    fx_type type = carried->type;
    for (int axis = 0; axis < type.shape.rank; axis++)
        type.shape.dims[axis] =
            loop->iteration ? fx_dim_shorten(fx_dim_with(carried->sizes[axis].formula, loop->iteration, iterations))
                            : carried->sizes[axis].formula;
    fx_give_type(b, value, &type);
    if (!carried->elements || !fx_can_have_elements(value))
        return;
    fx_dim elements[FX_MAX_ELEMENTS];
    for (int i = 0; i < fx_shape_count(&value->shape); i++)
        elements[i] = fx_dim_with(carried->elements[i].formula, loop->iteration, iterations);
    fx_give_elements(b, value, elements);
}

static void confirm_starts(const loop_state *loop, carried_value *carried) {
    for (int axis = 0; axis < carried->type.shape.rank; axis++)
        fx_confirm_start(&carried->sizes[axis], loop->iteration);
    for (int i = 0; carried->elements && i < fx_shape_count(&carried->initial->shape); i++)
        fx_confirm_start(&carried->elements[i], loop->iteration);
}

static fx_value **open_head(fx_builder *b, loop_state *loop) {
    fx_value **values = FX_NEW(b->arena, fx_value *, loop->count);
    loop->head = fx_open_region(b);
    loop->head->condition = 1;
    loop->head->iteration = loop->iteration;
    loop->starts = (fx_values){0};
    for (int i = 0; i < loop->count; i++) {
        carried_value *carried = &loop->carried[i];
        values[i] = carried->initial;
        if (!carried->varies)
            continue;
        const char *name = fx_arena_format(b->arena, "%s/carried_%d", b->origin->name, i);
        values[i] = carried->parameter = fx_parameter(b, name, carried->type.dtype, &(fx_shape){FX_UNKNOWN_RANK});
        confirm_starts(loop, carried);
        give_state(b, loop, carried, values[i], loop->iteration ? loop->iteration->dim : FX_DIM_NONE);
        FX_PUSH(b->arena, loop->starts, carried->initial);
    }
    return values;
}

/* Returns whether the pass gave anything up. */
static bool build_pass(fx_builder *b, loop_state *loop, const fx_loop_parts *parts) {
    const fx_origin *origin = b->origin;
    fx_value **values = open_head(b, loop), *condition = parts->condition(b, values, parts->context);
    fx_expect_dtype(b, condition, FX_BOOL);
    FX_PUSH(b->arena, loop->head->results, condition);
    loop->condition = fx_shape_count(&condition->shape) == 1 ? fx_element(b, condition, 0) : FX_DIM_NONE;
    bool changed = false;
    loop->body = fx_open_region(b);
    if (b->mode == FX_ASSUMING && loop->pass > 0)
        fx_learn(loop->condition);
    fx_value **next = loop->condition == 0 ? values : parts->body(b, values, parts->context);
    b->origin = origin;
    for (int i = 0; i < loop->count; i++) {
        carried_value *carried = &loop->carried[i];
        bool varied = carried->varies;
        if (varied)
            FX_PUSH(b->arena, loop->body->results, next[i]);
        carried->varies |=
            !fx_same_value(next[i], values[i]) || (loop->pass == OPTIMISTIC_PASSES && values[i]->dtype != FX_RESOURCE);
        if (carried->varies && !varied)
            follow_elements(b, carried);
        changed |= carried->varies && ((loop->condition != 0 && widen(b, loop, carried, next[i])) || !varied);
    }
    fx_close_region(b);
    fx_close_region(b);
    return changed;
}

static fx_dim count_iterations(fx_builder *b, const loop_state *loop, fx_node *node) {
    fx_dim iterations = fx_count_iterations(b, node, loop->condition);
    loop->head->turns = iterations;
    loop->body->condition = fx_varies_only_with(loop->condition, loop->iteration)
                                ? fx_dim_with(loop->condition, loop->iteration, 0)
                                : fx_dim_at_least(iterations, 1);
    fx_check_first_and_last(b, node, iterations);
    return iterations;
}

static void resume_recurrence(fx_recurrence *recurrence, const fx_recurrence *last, const loop_state *loop,
                              const fx_atom *last_iteration) {
    if (!last->guessed)
        return;
    if (!loop->iteration || !last_iteration) {
        *recurrence = (fx_recurrence){recurrence->start, FX_DIM_NONE, .guessed = true};
        return;
    }
    fx_dim step =
        last->formula == FX_DIM_NONE
            ? FX_DIM_NONE
            : fx_dim_sub(fx_dim_with(last->formula, last_iteration, fx_dim_add(last_iteration->dim, 1)), last->formula);
    if (last->formula == FX_DIM_NONE || fx_dim_is_number(step))
        *recurrence = (fx_recurrence){
            recurrence->start,
            step == FX_DIM_NONE ? step : fx_dim_add(recurrence->start, fx_dim_mul(step, loop->iteration->dim)),
            .guessed = true};
}

/* A loop inside another is built again in each of that one's passes. Starting from what it last gave up keeps the
 * passes from multiplying with the depth. */
static void resume(fx_builder *b, loop_state *loop) {
    const loop_state *last = fx_table_named(&b->loops, b->origin->name);
    if (!last || last->count != loop->count || fx_region_is_kept(last->head))
        return;
    for (int i = 0; i < loop->count; i++) {
        carried_value *carried = &loop->carried[i];
        const carried_value *before = &last->carried[i];
        if (!(carried->varies = before->varies && carried->initial->dtype != FX_RESOURCE))
            continue;
        follow_elements(b, carried);
        for (int axis = 0; before->type.shape.rank == carried->type.shape.rank && axis < carried->type.shape.rank;
             axis++)
            resume_recurrence(&carried->sizes[axis], &before->sizes[axis], loop, last->iteration);
        bool alike =
            carried->elements && before->elements && fx_shape_same(&carried->initial->shape, &before->initial->shape);
        for (int k = 0; alike && k < fx_shape_count(&carried->initial->shape); k++)
            resume_recurrence(&carried->elements[k], &before->elements[k], loop, last->iteration);
        loop->pass = 1;
    }
}

fx_value **op_while(fx_builder *b, int count, fx_value *const *initial, const fx_loop_parts *parts) {
    loop_state loop = {count, .carried = FX_NEW(b->arena, carried_value, count)};
    if (b->mode == FX_ASSUMING)
        loop.iteration = fx_new_atom(b, FX_ATOM_MEASURE, fx_arena_format(b->arena, "turn(%s)", b->origin->name), 0,
                                     FX_MAX_AXIS, b->region->depth + 1);
    for (int i = 0; i < count; i++) {
        loop.carried[i].initial = initial[i];
        start_from(&loop.carried[i], fx_type_of(b, initial[i]));
    }
    resume(b, &loop);
    while (build_pass(b, &loop, parts))
        loop.pass++;
    fx_table_name(b->arena, &b->loops, b->origin->name, fx_arena_copy(b->arena, &loop, sizeof loop));
    fx_value **outputs = fx_arena_copy(b->arena, initial, (size_t)count * sizeof(fx_value *));
    fx_node *node = fx_add_node(b, &fx_op_while, loop.starts.count, loop.starts.count, loop.starts.items);
    node->inner[0] = loop.head;
    node->inner[1] = loop.body;
    loop.head->owner = loop.body->owner = node;
    fx_dim iterations = loop.iteration ? count_iterations(b, &loop, node) : FX_DIM_NONE;
    for (int i = 0, index = 0; i < count; i++) {
        const carried_value *carried = &loop.carried[i];
        if (!carried->varies)
            continue;
        give_state(b, &loop, carried, outputs[i] = node->outputs[index++], iterations);
        for (int axis = 0; axis < carried->type.shape.rank; axis++) {
            fx_blame_data(b, outputs[i], axis, carried->sizes[axis].next);
            fx_blame_data(b, carried->parameter, axis, carried->sizes[axis].next);
        }
    }
    return outputs;
}
