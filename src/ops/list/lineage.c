/* Where a list's items came from, and what joining them needs. */
#include "graph/infer.h"
#include "ops/list/primitives.h"

fx_lineage fx_lineage_of(fx_arena *arena, fx_value *value) {
    fx_lineage lineage = {0};
    fx_table seen = {0};
    fx_values pending = {0};
    const bool of_pieces = value->dtype == FX_STRING;
    FX_PUSH(arena, pending, value);
    while (pending.count) {
        value = pending.items[--pending.count];
        const fx_node *node = value->node;
        if (!(value->dtype == FX_LIST || (of_pieces && value->dtype == FX_STRING)) ||
            fx_table_get(&seen, &value->id, sizeof value->id))
            continue;
        fx_table_put(arena, &seen, &value->id, sizeof value->id, value);
        lineage.open |= node->op == &fx_op_parameter && !node->region->owner;
        if (node->op->shape)
            FX_PUSH(arena, lineage.nodes, node);
        const fx_values sources = fx_sources_of(arena, value);
        for (int i = 0; i < sources.count; i++)
            FX_PUSH(arena, pending, sources.items[i]);
    }
    return lineage;
}

/* The nodes that set the items, if nothing else gave the list any or took any away. */
static fx_lineage setters_of(fx_call *call) {
    fx_lineage lineage = fx_lineage_of(call->builder->arena, call->node->inputs[0]);
    int kept = 0;
    for (int i = 0; i < lineage.nodes.count; i++) {
        const fx_node *node = lineage.nodes.items[i];
        if (node->op == &fx_op_list_set)
            lineage.nodes.items[kept++] = node;
        else
            lineage.open |= node->op != &fx_op_list_new && node->op != &fx_op_list_declare;
    }
    lineage.nodes.count = lineage.open ? 0 : kept;
    return lineage;
}

static fx_dim size_set_by(const fx_node *setter, int axis) {
    const fx_shape *shape = &setter->inputs[2]->shape;
    return axis < shape->rank ? fx_dim_resolve(shape->dims[axis]) : FX_DIM_NONE;
}

/* Items that are set one after the other, each in a place of its own. */
static fx_dim agree_in_sequence(fx_builder *b, const fx_lineage *setters, int axis) {
    fx_dim agree = 1;
    for (int i = 0; i < setters->nodes.count; i++) {
        const fx_node *setter = setters->nodes.items[i];
        if (!setter->region->open)
            return FX_DIM_NONE;
        if (!i)
            continue;
        const fx_node *later = setters->nodes.items[i - 1];
        if (fx_dim_is_at_least(fx_element(b, setter->inputs[1], 0), fx_element(b, later->inputs[1], 0)) != FX_NO)
            return FX_DIM_NONE;
        agree = fx_dim_mul(agree, fx_dim_equal(size_set_by(setter, axis), size_set_by(later, axis)));
    }
    return agree;
}

/* The loop whose body the node is directly in, if that loop is in a region that is still being built; or NULL. */
static const fx_node *loop_around(const fx_node *node) {
    const fx_node *loop = node->region->owner;
    return loop && loop->op == &fx_op_while && loop->region->open && node->region == loop->inner[1] ? loop : NULL;
}

/* A loop that sets one item in each iteration, whose size grows or shrinks steadily. */
static fx_dim agree_in_loop(fx_builder *b, const fx_node *setter, int axis) {
    const fx_node *loop = loop_around(setter);
    if (!loop)
        return FX_DIM_NONE;
    const fx_atom *turn = loop->inner[0]->iteration;
    const fx_dim size = size_set_by(setter, axis), place = fx_element(b, setter->inputs[1], 0),
                 turns = fx_dim_resolve(loop->inner[0]->turns);
    if (!fx_is_linear_in(size, turn) || !fx_is_linear_in(place, turn) ||
        fx_dim_is_equal(fx_dim_with(place, turn, 0), fx_dim_with(place, turn, 1)) != FX_NO)
        return FX_DIM_NONE;
    return fx_dim_either(fx_dim_equal(fx_dim_with(size, turn, 0), fx_dim_with(size, turn, 1)),
                         fx_dim_at_least(1, turns));
}

static fx_dim first_size_in_loop(fx_builder *b, const fx_node *setter, int axis) {
    const fx_region *head = setter->region->parent;
    return fx_assume(b, fx_dim_at_least(head->turns, 1)) ? fx_dim_with(size_set_by(setter, axis), head->iteration, 0)
                                                         : FX_DIM_NONE;
}

void fx_require_alike_items(fx_call *call, fx_shape *items, int first_axis) {
    fx_builder *b = call->builder;
    const fx_items *known = call->node->inputs[0]->items;
    if (!b->reports || !known || known->none || fx_dim_is_at_least(1, fx_input_count(call, 0)) == FX_YES)
        return;
    for (int axis = first_axis; axis < known->shape.rank && axis < items->rank; axis++) {
        if (known->shape.dims[axis] != FX_DIM_NONE)
            continue;
        const fx_lineage setters = setters_of(call);
        const fx_node *only = setters.nodes.count == 1 ? setters.nodes.items[0] : NULL;
        const fx_dim agree = fx_dim_resolve(only                  ? agree_in_loop(b, only, axis)
                                            : setters.nodes.count ? agree_in_sequence(b, &setters, axis)
                                                                  : FX_DIM_NONE);
        const char *text = only && only->region->owner && only->region->owner->op == &fx_op_while
                               ? fx_arena_format(b->arena, "%s is the same in every iteration of '%s'",
                                                 FX_DIM(size_set_by(only, axis)), only->region->owner->origin->name)
                               : fx_arena_format(b->arena, "axis %d is the same in all the list's items", axis);
        if (setters.nodes.count && agree != 0 && agree != FX_DIM_NONE && items->dims[axis] == FX_DIM_NONE)
            items->dims[axis] = only ? first_size_in_loop(b, only, axis) : size_set_by(setters.nodes.items[0], axis);
        if (fx_dim_is_formula(agree))
            fx_note_requirement(b, call->node, agree)->of_kernel = true;
        else if (agree != 1)
            fx_add_note(b, call->node, agree ? FX_REQUIREMENT : FX_PROBLEM, FX_DIM_NONE,
                        agree ? text : fx_arena_format(b->arena, "it needs that %s, which is never so", text))
                ->of_kernel = true;
    }
}

/* False if the hint is no constant, and so may say more in a run. */
static bool add_hint(const fx_value *hint, fx_shape *shape) {
    const fx_tensor *sizes = hint->constant;
    if (!sizes || sizes->shape.rank != 1 || sizes->count > FX_MAX_RANK)
        return sizes;
    fx_shape own = fx_shape_of_rank((int)sizes->count);
    for (int axis = 0; axis < own.rank; axis++)
        own.dims[axis] = fx_tensor_integer(sizes, axis) < 0 ? FX_DIM_NONE : fx_dim_of(fx_tensor_integer(sizes, axis));
    return fx_complete_shape(shape, &own);
}

/* Whether a node of a lineage may have given the list an item. 0 only where it surely has not. */
static fx_dim gives_item(const fx_node *node) {
    const fx_node *loop = node->region->open ? NULL : loop_around(node);
    if (node->op == &fx_op_list_new || node->op == &fx_op_list_declare)
        return 0;
    return loop ? fx_dim_resolve(fx_dim_at_least(loop->inner[0]->turns, 1)) : 1;
}

static bool is_fixed_from(fx_shape shape, int first_axis) {
    for (int axis = 0; axis < first_axis && axis < shape.rank; axis++)
        shape.dims[axis] = 0;
    return fx_shape_is_fixed(&shape);
}

void fx_require_shape_or_item(fx_call *call, int hint_input, int first_axis) {
    fx_builder *b = call->builder;
    if (!b->reports || call->node->inputs[0]->node->op == &fx_op_list_set)
        return;
    fx_shape declared = {FX_UNKNOWN_RANK};
    const fx_lineage lineage = fx_lineage_of(b->arena, call->node->inputs[0]);
    bool certain = add_hint(call->node->inputs[hint_input], &declared) && !lineage.open;
    fx_dim given = lineage.open || !lineage.nodes.count;
    for (int i = 0; i < lineage.nodes.count; i++) {
        const fx_node *node = lineage.nodes.items[i];
        if (node->op == &fx_op_list_new || node->op == &fx_op_list_declare || node->op == &fx_op_list_unstack)
            certain &= add_hint(node->inputs[node->op == &fx_op_list_new ? 0 : 1], &declared);
        else
            certain &= node->op == &fx_op_list_set;
        given = fx_dim_either(given, gives_item(node));
    }
    if (is_fixed_from(declared, first_axis))
        return;
    const fx_dim needs[] = {fx_dim_resolve(fx_dim_at_least(fx_input_count(call, 0), 1)), given};
    for (int i = 0; i < 2; i++) {
        if (needs[i] == 1 || needs[i] == FX_DIM_NONE || fx_dim_kind(needs[i]) == FX_ATOM_OPAQUE)
            continue;
        if (!certain) {
            fx_assume(b, needs[i]);
        } else if (needs[i]) {
            fx_note_requirement(b, call->node, needs[i])->of_kernel = true;
        } else {
            fx_add_note(b, call->node, FX_PROBLEM, FX_DIM_NONE, "no item of the list is set, and their shape is open")
                ->of_kernel = true;
            return;
        }
    }
}
