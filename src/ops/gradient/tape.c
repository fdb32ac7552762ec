#include "ops/gradient/tape.h"

#include "graph/infer.h"
#include "ops/escape.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/map.h"
#include "ops/shape.h"

enum { WHOLE_SHAPE = INT32_MIN };

/* A loop's head counts as part of its body. */
static fx_region *place_of(fx_region *region) {
    return !region->open && region->owner->op == &fx_op_while ? region->owner->inner[1] : region;
}

static fx_region *open_around(fx_region *region) {
    while (!region->open)
        region = region->parent;
    return region;
}

static fx_shape shape_outside(const fx_value *value, const fx_shape *shape) {
    return fx_shape_join(shape, shape, open_around(value->node->region)->depth);
}

static const fx_items *items_outside(fx_builder *b, const fx_value *value, fx_dtype dtype, const fx_shape *shape) {
    return fx_arena_copy(b->arena, &(fx_items){dtype, false, shape_outside(value, shape)}, sizeof(fx_items));
}

static void remember(fx_builder *b, fx_table *table, const void *key, size_t size, void *value) {
    fx_table_put(b->arena, table, fx_arena_copy(b->arena, key, size), size, value);
}

static void move_last_node(fx_region *region, int to) {
    fx_node **nodes = region->nodes.items, *last = nodes[region->nodes.count - 1];
    memmove((void *)(nodes + to + 1), (void *)(nodes + to), (size_t)(region->nodes.count - 1 - to) * sizeof(fx_node *));
    nodes[to] = last;
}

static fx_value **with_one_more(fx_builder *b, fx_value **values, int count, fx_value *added) {
    fx_value **longer = FX_NEW(b->arena, fx_value *, count + 1);
    for (int i = 0; i <= count; i++)
        longer[i] = i < count ? values[i] : added;
    return longer;
}

/* A counter or a list, on its way to a place and out again. */
typedef struct {
    fx_region *place;
    fx_value *item, *index; /* that a list gets there */
    fx_value *start;
    fx_visits at_place;
} thread;

static fx_value *typed_as(fx_builder *b, fx_value *value, const fx_value *start) {
    fx_shape shape = fx_shape_of_rank(start->shape.rank);
    value->dtype = start->dtype;
    value->items = start->items;
    fx_give_shape(b, value, &shape);
    return value;
}

/* Takes it through the outermost branch or loop in `outer` that holds its place, and returns what comes out. */
static fx_value *carry(fx_builder *b, thread *carried, const fx_region *outer, fx_value *before) {
    fx_region *region = carried->place, *current = b->region;
    while (place_of(region->owner->region) != outer)
        region = place_of(region->owner->region);
    fx_node *node = region->owner;
    fx_value *during = before, *result;
    if (node->op == &fx_op_while) {
        b->region = node->inner[0];
        during = typed_as(b, fx_parameter(b, NULL, before->dtype, &(fx_shape){FX_UNKNOWN_RANK}), carried->start);
        move_last_node(b->region, 0);
        node->inputs = with_one_more(b, node->inputs, node->input_count++, before);
    } else {
        FX_PUSH(b->arena, node->inner[node->inner[0] == region]->results, before);
    }
    b->region = region;
    if (region != carried->place)
        result = carry(b, carried, region, during);
    else if (carried->item)
        result = op_list_set(b, during, carried->index, carried->item, true);
    else
        result = op_add(b, during, fx_integer(b, 1));
    FX_PUSH(b->arena, region->results, result);
    b->region = current;

    fx_value *after = FX_NEW(b->arena, fx_value, 1);
    *after = (fx_value){node, b->graph->values.count};
    FX_PUSH(b->arena, b->graph->values, after);
    fx_add_output(b, node, after);
    if (region == carried->place)
        carried->at_place = (fx_visits){before, during, after};
    return typed_as(b, after, carried->start);
}

fx_visits *fx_tape_visits(fx_tape *tape, fx_region *region) {
    fx_builder *b = tape->builder;
    thread counter = {place_of(region), .start = fx_integer(b, 0)};
    fx_visits *visits = fx_table_get(&tape->visits, (const void *)&counter.place, sizeof(fx_region *));
    if (visits)
        return visits;
    carry(b, &counter, open_around(region), counter.start);
    visits = fx_arena_copy(b->arena, &counter.at_place, sizeof *visits);
    remember(b, &tape->visits, (const void *)&counter.place, sizeof(fx_region *), visits);
    return visits;
}

static fx_value *list_of(fx_tape *tape, fx_value *value) {
    fx_builder *b = tape->builder;
    fx_value *list = fx_table_get(&tape->lists, &value->id, sizeof value->id);
    if (list)
        return list;
    fx_region *current = b->region, *outer = b->region = open_around(value->node->region);
    thread saved = {place_of(value->node->region), value};
    saved.start = op_list_new(b, value->dtype, fx_integer(b, -1), fx_integer(b, 0));
    saved.start->items = items_outside(b, value, value->dtype, &value->shape);
    move_last_node(outer, 0);
    b->region = current;
    saved.index = fx_tape_visits(tape, saved.place)->during;
    list = carry(b, &saved, outer, saved.start);
    remember(b, &tape->lists, &value->id, sizeof value->id, list);
    return list;
}

fx_value *fx_tape_recall(fx_tape *tape, fx_value *value) {
    fx_region *region = value->node->region;
    if (fx_is_known(value) || region->open)
        return value;
    const fx_visits *visits = fx_tape_visits(tape, region);
    fx_value *position = region->owner->op == &fx_op_if ? fx_tape_recall(tape, visits->before) : visits->position;
    return op_list_get(tape->builder, list_of(tape, value), value->dtype, position, fx_integer(tape->builder, -1));
}

/* In a closed region it is measured as soon as it is made, so that later ops can still change it in place. */
static fx_value *measured(fx_tape *tape, fx_value *value, int axis) {
    fx_builder *b = tape->builder;
    fx_region *current = b->region, *region = value->node->region;
    const int key[] = {value->id, axis};
    fx_value *size = region->open ? NULL : fx_table_get(&tape->sizes, key, sizeof key);
    if (size)
        return size;
    b->region = region->open ? current : region;
    size = axis == WHOLE_SHAPE ? op_shape(b, value, FX_INT64) : op_size(b, value, axis);
    b->region = current;
    if (region->open)
        return size;
    int after = 1;
    while (region->nodes.items[after - 1] != value->node)
        after++;
    move_last_node(region, after);
    remember(b, &tape->sizes, key, sizeof key, size);
    return size;
}

fx_value *fx_tape_size(fx_tape *tape, fx_value *value, int axis) {
    if (value->shape.rank < 0)
        return fx_tape_recall(tape, measured(tape, value, axis));
    axis = fx_axis(tape->builder, axis, value->shape.rank);
    fx_dim size = value->shape.dims[axis];
    if (fx_dim_is_number(size))
        return fx_integer(tape->builder, size);
    /* The value that first had this size may lie outside the loop, and using it leaves this one free to be fused. */
    const fx_atom *atom = fx_dim_atom(size);
    const fx_leaf *first = atom ? atom->source : NULL;
    bool known = first && first->aspect == FX_ASPECT_AXIS;
    return fx_tape_recall(tape, known ? measured(tape, first->value, first->index) : measured(tape, value, axis));
}

fx_value *fx_tape_shape(fx_tape *tape, fx_value *value) {
    fx_value *sizes[FX_MAX_RANK];
    if (value->shape.rank < 0)
        return fx_tape_recall(tape, measured(tape, value, WHOLE_SHAPE));
    if (fx_shape_is_fixed(&value->shape))
        return fx_integers(tape->builder, value->shape.rank, value->shape.dims);
    for (int axis = 0; axis < value->shape.rank; axis++)
        sizes[axis] = fx_tape_size(tape, value, axis);
    return op_stack(tape->builder, 0, value->shape.rank, sizes);
}

fx_value *fx_tape_zeros(fx_tape *tape, fx_value *value) {
    fx_builder *b = tape->builder;
    fx_value *zeros = value->dtype == FX_LIST
                          ? op_list_new(b, value->items->dtype, fx_integer(b, -1), fx_tape_size(tape, value, 0))
                          : op_broadcast(b, op_like(b, value, 0), fx_tape_shape(tape, value));
    fx_match_formulas(b, zeros, value);
    return zeros;
}

void fx_match_formulas(fx_builder *b, fx_value *gradient, const fx_value *value) {
    if (fx_is_known(gradient) || gradient->node->region != b->region || gradient->node->op == &fx_op_parameter)
        return;
    if (value->dtype == FX_LIST) {
        gradient->items = items_outside(b, value, value->items->dtype, &value->items->shape);
        return;
    }
    fx_shape known = shape_outside(value, &value->shape);
    for (int axis = 0; known.rank == gradient->shape.rank && axis < known.rank; axis++)
        if (known.dims[axis] != FX_DIM_NONE && !fx_dim_is_number(gradient->shape.dims[axis]))
            gradient->shape.dims[axis] = known.dims[axis];
}
