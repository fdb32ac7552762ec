/* What is known of the contents of integer and boolean values: their elements if they are few, and their measures. */
#include "graph/guards.h"
#include "graph/infer.h"

/* How far back a measure is followed. */
enum { MEASURE_DEPTH = 24 };

static bool is_countable(fx_dtype dtype) {
    return fx_is_integer(dtype) || dtype == FX_BOOL;
}

static fx_range dtype_range(fx_dtype dtype) {
    int64_t low, high;
    fx_dtype_extreme(dtype, false, &low);
    fx_dtype_extreme(dtype, true, &high);
    return (fx_range){fx_dim_of(fx_integer_at(&low, dtype, 0)), fx_dim_of(fx_integer_at(&high, dtype, 0))};
}

bool fx_is_small(const fx_value *value) {
    fx_dim count = fx_shape_is_fixed(&value->shape) ? fx_shape_count(&value->shape) : FX_DIM_NONE;
    return count >= 0 && count <= FX_MAX_ELEMENTS;
}

bool fx_can_have_elements(const fx_value *value) {
    return is_countable(value->dtype) && fx_is_small(value);
}

static void look_for_data(const fx_atom *atom, void *found) {
    const fx_leaf *leaf = atom->source;
    *(bool *)found |= !leaf || leaf->aspect != FX_ASPECT_AXIS;
}

bool fx_mentions_data(fx_dim dim) {
    bool found = false;
    fx_dim_each_leaf(dim, look_for_data, &found);
    return found;
}

fx_dim fx_unless_wrapped(fx_builder *b, fx_dim dim, fx_dtype dtype) {
    if (dim == FX_DIM_NONE || (fx_is_index(dtype) && fx_dim_is_formula(dim) &&
                               (b->mode == FX_ASSUMING || (b->graph->is_one_batch && !fx_mentions_data(dim)))))
        return dim;
    fx_range range = fx_dim_range(dim), room = dtype_range(dtype);
    bool bounded = fx_dim_atom(dim) || (range.low > -FX_DIM_LIMIT && range.high < FX_DIM_LIMIT);
    const bool fits = bounded && range.low >= room.low && range.high <= room.high;
    return fits || (fx_is_index(dtype) && fx_guard_range(b, dim, room)) ? dim : FX_DIM_NONE;
}

static fx_dim element_leaf(fx_builder *b, fx_value *value, int index) {
    const char *name = fx_value_label(b, value);
    if (value->shape.rank)
        name = fx_arena_format(b->arena, "%s%s", name, FX_POSITION(&value->shape, index));
    fx_range range = dtype_range(value->dtype);
    return fx_new_leaf(b, value, FX_ASPECT_ELEMENT, index, FX_ATOM_MEASURE, name, range.low, range.high);
}

void fx_give_elements(fx_builder *b, fx_value *value, const fx_dim *elements) {
    int64_t count = fx_shape_count(&value->shape);
    fx_dim *kept = FX_NEW(b->arena, fx_dim, count);
    bool numbers = true;
    for (int i = 0; i < count; i++) {
        kept[i] = !elements || elements[i] == FX_DIM_NONE ? element_leaf(b, value, i) : fx_dim_resolve(elements[i]);
        numbers &= kept[i] > -FX_DIM_LIMIT && kept[i] < FX_DIM_LIMIT;
    }
    value->elements = kept;
    if (!numbers)
        return;
    fx_tensor tensor = {
        .data = FX_NEW(b->arena, int64_t, count), .count = count, .dtype = value->dtype, .shape = value->shape};
    for (int i = 0; i < count; i++)
        fx_set_integer(tensor.data, tensor.dtype, i, kept[i]);
    fx_give_constant(b, value, tensor);
}

fx_dim fx_element(fx_builder *b, fx_value *value, int64_t index) {
    if (value->constant && is_countable(value->dtype))
        return fx_dim_of(fx_tensor_integer(value->constant, index));
    if (!value->elements && fx_can_have_elements(value))
        fx_give_elements(b, value, NULL);
    return value->elements ? fx_dim_resolve(value->elements[index]) : FX_DIM_NONE;
}

/* Of a value whose shape is open. Rules read only those few that give sizes. */
static fx_dim loose_element(fx_builder *b, fx_value *value, int index) {
    for (const fx_leaf *leaf = value->leaves; leaf; leaf = leaf->next)
        if (leaf->aspect == FX_ASPECT_ELEMENT && leaf->index == index)
            return fx_dim_resolve(leaf->atom->dim);
    fx_range range = dtype_range(value->dtype);
    return fx_new_leaf(b, value, FX_ASPECT_ELEMENT, index, FX_ATOM_MEASURE,
                       fx_arena_format(b->arena, "%s[%d]", fx_value_label(b, value), index), range.low, range.high);
}

fx_dim fx_infer_element(fx_call *call, int input, int64_t index) {
    fx_value *value = call->node->inputs[input];
    /* Facts may have fixed the shape since the value was made. */
    if (!value->constant && !fx_shape_is_fixed(&value->shape))
        return call->builder->mode == FX_ASSUMING && is_countable(value->dtype) && index < FX_MAX_ELEMENTS
                   ? loose_element(call->builder, value, (int)index)
                   : FX_DIM_NONE;
    return fx_element(call->builder, value, index);
}

static fx_dim measure_elements(fx_builder *b, fx_value *value, fx_aspect measure) {
    fx_range room = dtype_range(value->dtype);
    int64_t count = fx_shape_count(&value->shape);
    fx_dim result = measure == FX_ASPECT_MIN ? room.high : measure == FX_ASPECT_MAX ? room.low : 0;
    for (int64_t i = 0; i < count; i++) {
        fx_dim element = fx_element(b, value, i);
        if (measure == FX_ASPECT_SUM || measure == FX_ASPECT_COUNT)
            result = fx_dim_add(result, measure == FX_ASPECT_SUM ? element : fx_dim_not(fx_dim_equal(element, 0)));
        else
            result = !i                         ? element
                     : measure == FX_ASPECT_MIN ? fx_dim_min(result, element)
                                                : fx_dim_max(result, element);
    }
    return result;
}

fx_leaf *fx_find_measure(const fx_value *value, fx_aspect measure, int column) {
    fx_leaf *leaf = value->leaves;
    while (leaf && (leaf->aspect != measure || leaf->index != column + 1))
        leaf = leaf->next;
    return leaf;
}

fx_dim fx_measure_atom(fx_builder *b, fx_value *value, fx_aspect measure, int column) {
    static const char *const names[] = {"min", "max", "sum", "count"};
    const fx_leaf *known = fx_find_measure(value, measure, column);
    if (known)
        return fx_dim_resolve(known->atom->dim);
    fx_range range = measure == FX_ASPECT_SUM ? (fx_range){-FX_DIM_LIMIT, FX_DIM_LIMIT} : dtype_range(value->dtype);
    fx_dim least = measure == FX_ASPECT_COUNT ? 0 : range.low;
    fx_dim greatest = measure == FX_ASPECT_COUNT ? fx_shape_count(&value->shape) : range.high;
    const char *name = fx_arena_format(b->arena, "%s(%s%s)", names[measure], fx_value_label(b, value),
                                       column < 0 ? "" : fx_arena_format(b->arena, "[..., %d]", column));
    const fx_dim atom = fx_new_leaf(b, value, measure, column + 1, FX_ATOM_MEASURE, name, least, greatest);
    value->leaves->provisional = true;
    return atom;
}

fx_dim fx_measure(fx_builder *b, fx_value *value, fx_aspect measure) {
    if (!is_countable(value->dtype))
        return FX_DIM_NONE;
    if (value->constant)
        return measure_elements(b, value, measure);
    if (value->dtype == FX_BOOL && measure == FX_ASPECT_SUM)
        measure = FX_ASPECT_COUNT;
    /* Elements that are only named, such as x[0] and x[1], say less than max(x) does. */
    bool informed = value->elements;
    for (const fx_leaf *leaf = value->leaves; leaf; leaf = leaf->next)
        informed &= leaf->aspect != FX_ASPECT_ELEMENT;
    const fx_leaf *known = fx_find_measure(value, measure, -1);
    if (known && !known->provisional)
        return fx_dim_resolve(known->atom->dim);
    fx_dim found = FX_DIM_NONE;
    if (value->node->op->measure && !value->unreachable && b->measure_depth < MEASURE_DEPTH) {
        /* A node with several inputs asks each, so going through it uses up more of the depth. */
        b->measure_depth += value->node->input_count;
        found = value->node->op->measure(b, value, measure);
        b->measure_depth -= value->node->input_count;
    }
    if (found == FX_DIM_NONE && (informed || (value->shape.rank == 0 && !value->name)))
        found = measure_elements(b, value, measure);
    if (found == FX_DIM_NONE) {
        found = fx_measure_atom(b, value, measure, -1);
        fx_find_measure(value, measure, -1)->provisional = false;
    }
    return found;
}

fx_dim fx_infer_measure(fx_call *call, int input, fx_aspect measure) {
    return fx_measure(call->builder, call->node->inputs[input], measure);
}

fx_dim fx_infer_size(fx_call *call, int input) {
    fx_builder *b = call->builder;
    fx_value *value = call->node->inputs[input];
    for (const fx_leaf *leaf = value->leaves; leaf; leaf = leaf->next)
        if (leaf->aspect == FX_ASPECT_SIZE)
            return fx_dim_resolve(leaf->atom->dim);
    return fx_new_leaf(b, value, FX_ASPECT_SIZE, 0, FX_ATOM_MEASURE,
                       fx_arena_format(b->arena, "size(%s)", fx_value_label(b, value)), 0, FX_DIM_LIMIT);
}
