/* A loop is built on the hope that no carried value changes. Each pass gives up what the body disproves: first that a
 * value stays the same, then that each of its sizes does. The pass that gives up nothing is the one that is kept. */
#include "graph/infer.h"
#include "ops/control.h"

/* After this many passes every value is carried, so that a long chain of them is not found one link a pass. */
enum { HOPEFUL_PASSES = 4 };

typedef struct {
    fx_value *initial;
    bool varies;
    fx_type type;
} carried_value;

typedef struct {
    int count;
    carried_value *carried;
    fx_region *head, *body;
    fx_values starts; /* of those that vary */
} loop_state;

static bool same_type(const fx_type *a, const fx_type *b) {
    bool same_items =
        !a->items == !b->items &&
        (!a->items || (a->items->none == b->items->none && fx_shape_same(&a->items->shape, &b->items->shape)));
    return same_items && a->unreachable == b->unreachable && fx_shape_same(&a->shape, &b->shape);
}

/* Keeps in `kept` the sizes that `joined` has. */
static void keep_sizes(fx_shape *kept, const fx_shape *joined) {
    kept->rank = joined->rank;
    for (int axis = 0; axis < joined->rank; axis++)
        if (joined->dims[axis] == FX_DIM_NONE)
            kept->dims[axis] = FX_DIM_NONE;
}

/* Returns whether anything was given up. */
static bool widen(fx_builder *b, carried_value *carried, const fx_value *next, int scope) {
    /* The two are compared under the body's facts, which must not stay in the type. */
    fx_value as_value = {.dtype = carried->type.dtype,
                         .shape = carried->type.shape,
                         .items = carried->type.items,
                         .unreachable = carried->type.unreachable};
    fx_type before = fx_type_of(b, &as_value), after = fx_type_of(b, next),
            joined = fx_join_types(b, &before, &after, scope);
    if (same_type(&before, &joined))
        return false;
    if (before.unreachable)
        carried->type = joined;
    keep_sizes(&carried->type.shape, &joined.shape);
    carried->type.items = joined.items;
    return true;
}

static fx_value **open_head(fx_builder *b, loop_state *loop) {
    fx_value **values = FX_NEW(b->arena, fx_value *, loop->count);
    loop->head = fx_open_region(b);
    loop->starts = (fx_values){0};
    for (int i = 0; i < loop->count; i++) {
        const carried_value *carried = &loop->carried[i];
        values[i] = carried->initial;
        if (carried->varies) {
            const char *name = fx_arena_format(b->arena, "%s/carried_%d", b->origin->name, i);
            values[i] = fx_parameter(b, name, carried->type.dtype, &carried->type.shape);
            values[i]->items = carried->type.items;
            values[i]->unreachable = carried->type.unreachable;
            FX_PUSH(b->arena, loop->starts, carried->initial);
        }
    }
    return values;
}

/* Returns whether the pass gave anything up. */
static bool build_pass(fx_builder *b, loop_state *loop, const fx_loop_parts *parts, int pass) {
    const fx_origin *origin = b->origin;
    int scope = b->region->depth;
    fx_value **values = open_head(b, loop), *condition = parts->condition(b, values, parts->context);
    fx_expect_dtype(b, condition, FX_BOOL);
    FX_PUSH(b->arena, loop->head->results, condition);
    fx_dim formula = fx_shape_count(&condition->shape) == 1 ? fx_element(b, condition, 0) : FX_DIM_NONE;
    bool changed = false;
    loop->body = fx_open_region(b);
    if (b->mode == FX_ASSUMING && pass > 0)
        fx_learn(formula);
    fx_value **next = formula == 0 ? values : parts->body(b, values, parts->context);
    b->origin = origin;
    for (int i = 0; i < loop->count; i++) {
        carried_value *carried = &loop->carried[i];
        bool varied = carried->varies;
        if (varied)
            FX_PUSH(b->arena, loop->body->results, next[i]);
        carried->varies |=
            !fx_same_value(next[i], values[i]) || (pass == HOPEFUL_PASSES && values[i]->dtype != FX_RESOURCE);
        changed |= carried->varies && (widen(b, carried, next[i], scope) || !varied);
    }
    fx_close_region(b);
    fx_close_region(b);
    return changed;
}

fx_value **op_while(fx_builder *b, int count, fx_value *const *initial, const fx_loop_parts *parts) {
    loop_state loop = {count, FX_NEW(b->arena, carried_value, count)};
    for (int i = 0; i < count; i++)
        loop.carried[i] = (carried_value){initial[i], false, fx_type_of(b, initial[i])};
    for (int pass = 0; build_pass(b, &loop, parts, pass);)
        pass++;
    fx_value **outputs = fx_arena_copy(b->arena, initial, (size_t)count * sizeof(fx_value *));
    fx_node *node = fx_add_node(b, &fx_op_while, loop.starts.count, loop.starts.count, loop.starts.items);
    node->inner[0] = loop.head;
    node->inner[1] = loop.body;
    loop.head->owner = loop.body->owner = node;
    for (int i = 0, index = 0; i < count; i++)
        if (loop.carried[i].varies)
            fx_give_type(b, outputs[i] = node->outputs[index++], &loop.carried[i].type);
    return outputs;
}
