#include "cpu/pass/labels.h"

#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/shape/primitives.h"
#include "pass/rewrite.h"

static bool append(fx_labelled *x, fx_factor factor, int axis) {
    if (x->count == FX_MAX_RANK)
        return false;
    factor.axis = (int16_t)axis;
    x->factors[x->count++] = factor;
    return true;
}

bool fx_label_axes(fx_labelling *all, fx_labelled *x, fx_value *value) {
    *x = (fx_labelled){value};
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->shape.dims[axis] != 1)
            append(x, (fx_factor){(int16_t)all->label_count++, .size = value->shape.dims[axis]}, axis);
    return value->shape.rank >= 0 && all->label_count <= FX_ATTENTION_AXES;
}

const fx_factor *fx_find_factor(const fx_labelled *x, int label) {
    for (int i = 0; i < x->count; i++)
        if (x->factors[i].label == label)
            return &x->factors[i];
    return NULL;
}

static int count_factors(const fx_labelled *x, int axis) {
    int count = 0;
    for (int i = 0; i < x->count; i++)
        count += x->factors[i].axis == axis;
    return count;
}

fx_factor *fx_sole_factor(fx_labelled *x, int axis) {
    for (int i = 0; i < x->count; i++)
        if (x->factors[i].axis == axis)
            return count_factors(x, axis) == 1 ? &x->factors[i] : NULL;
    return NULL;
}

static bool copy_axis(const fx_labelled *x, int axis, fx_labelled *other, int other_axis) {
    bool fits = true;
    for (int i = 0; fits && i < x->count; i++)
        fits = x->factors[i].axis != axis || append(other, x->factors[i], other_axis);
    return fits;
}

bool fx_share_axis(const fx_labelled *x, int axis, fx_labelled *other, int other_axis) {
    const fx_dim size = other->value->shape.dims[other_axis];
    if (size == 1 || size == x->value->shape.dims[axis])
        return size == 1 || copy_axis(x, axis, other, other_axis);
    if (count_factors(x, axis) != 1 || !copy_axis(x, axis, other, other_axis))
        return false;
    other->factors[other->count - 1].size = size;
    return other->factors[other->count - 1].label >= 0;
}

bool fx_share_axes(const fx_labelled *x, fx_labelled *other, fx_value *operand) {
    const fx_labelled whole = *x;
    const int extra = whole.value->shape.rank - operand->shape.rank;
    bool shared = operand->shape.rank >= 0 && extra >= 0;
    *other = (fx_labelled){operand};
    for (int axis = 0; shared && axis < operand->shape.rank; axis++)
        shared = fx_share_axis(&whole, axis + extra, other, axis);
    return shared;
}

/* FX_DIM_NONE unless it is exact. */
static fx_dim quotient(fx_dim whole, fx_dim part) {
    const fx_dim result = fx_dim_div(whole, part);
    return whole && fx_dim_mul(result, part) == whole ? result : FX_DIM_NONE;
}

static bool cut_factor(fx_labelled *x, fx_factor whole, fx_dim outer, int16_t inner_label) {
    fx_factor *factor = (fx_factor *)fx_find_factor(x, whole.label);
    if (!factor || factor->size != whole.size || x->count == FX_MAX_RANK)
        return !factor;
    memmove(factor + 1, factor, (size_t)(x->factors + x->count++ - factor) * sizeof *factor);
    factor[0].size = outer;
    factor[1] = (fx_factor){inner_label, factor->axis, quotient(whole.size, outer)};
    return true;
}

static bool cut_label(fx_labelling *all, fx_factor whole, fx_dim outer) {
    const fx_dim inner = quotient(whole.size, outer);
    if (whole.label < FX_FIRST_OTHER_AXIS || inner == FX_DIM_NONE || all->label_count == FX_ATTENTION_AXES)
        return false;
    const int16_t label = (int16_t)all->label_count++;
    bool cut = !all->repeats[whole.label] || all->repeats[whole.label] == whole.size;
    if (all->repeats[whole.label]) {
        all->repeats[whole.label] = outer;
        all->repeats[label] = inner;
    }
    for (int i = 0; cut && i < all->count; i++)
        cut = cut_factor(&all->values[i], whole, outer, label);
    return cut;
}

/* Deals the factors out to the axes of another shape. */
static bool regroup(fx_labelling *all, fx_labelled *x, int rank, const fx_dim *sizes) {
    int next = 0;
    for (int axis = 0; axis < rank; axis++)
        for (fx_dim left = sizes[axis]; left != 1; next++) {
            if (next == x->count)
                return false;
            if (quotient(left, x->factors[next].size) == FX_DIM_NONE && !cut_label(all, x->factors[next], left))
                return false;
            left = quotient(left, x->factors[next].size);
            x->factors[next].axis = (int16_t)axis;
        }
    return next == x->count;
}

static bool is_check(const fx_node *node) {
    return node->op == &fx_op_ensure_size || node->op == &fx_op_ensure_shape;
}

bool fx_only_rearranges(const fx_value *value) {
    const fx_node *node = value->node;
    return !fx_is_known(value) && !value->unreachable && value->shape.rank >= 0 &&
           (fx_is_reshaped(value) || is_check(node) || (node->op == &fx_op_transpose && node->inputs[1]->constant)) &&
           node->inputs[0]->shape.rank >= 0;
}

bool fx_only_selects(const fx_value *value) {
    const fx_op *op = value->node->op;
    return fx_only_rearranges(value) || (!fx_is_known(value) && !value->unreachable && value->shape.rank >= 0 &&
                                         (op == &fx_op_broadcast || op == &fx_op_tile || op == &fx_op_split ||
                                          op == &fx_op_strided_slice || op == &fx_op_box) &&
                                         value->node->inputs[0]->shape.rank >= 0);
}

static bool undo_transposition(fx_builder *b, const fx_labelled *x, fx_labelled *before) {
    const fx_tensor *order = x->value->node->inputs[1]->constant;
    const int rank = x->value->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        for (int after = 0; after < rank; after++)
            if (fx_axis(b, fx_tensor_integer(order, after), rank) == axis)
                copy_axis(x, after, before, axis);
    return true;
}

static bool undo_broadcast(fx_labelling *all, const fx_labelled *x, fx_labelled *before) {
    const fx_shape *small = &before->value->shape;
    const int extra = x->value->shape.rank - small->rank;
    for (int i = 0; i < x->count; i++) {
        const fx_factor *factor = &x->factors[i];
        const int axis = factor->axis - extra;
        if (axis >= 0 && small->dims[axis] == x->value->shape.dims[factor->axis])
            append(before, *factor, axis);
        else if ((axis >= 0 && small->dims[axis] != 1) ||
                 (factor->label >= 0 && all->repeats[factor->label] && all->repeats[factor->label] != factor->size))
            return false;
        else if (factor->label >= 0)
            all->repeats[factor->label] = factor->size;
    }
    return true;
}

/* Where each axis of a split's or a slice's input starts, and how much of it is taken. */
static bool find_part(fx_builder *b, const fx_value *value, fx_slice_plan *part) {
    fx_node *node = value->node;
    if (node->op != &fx_op_split) {
        const fx_slice_plan *plan = fx_plan_of_slice(b, node);
        *part = plan ? *plan : *part;
        return plan;
    }
    const fx_shape *whole = &node->inputs[0]->shape;
    const fx_join_attributes *how = node->attributes;
    for (int axis = 0; axis < whole->rank; axis++) {
        part->count[axis] = whole->dims[axis];
        part->step[axis] = 1;
    }
    const int axis = fx_axis(b, how->axis, whole->rank);
    for (int i = 0; i <= value->index; i++) {
        part->count[axis] = how->stacked ? 1 : node->outputs[i]->shape.dims[axis];
        part->begin[axis] = i < value->index ? fx_dim_add(part->begin[axis], part->count[axis]) : part->begin[axis];
    }
    return true;
}

static bool undo_slice(fx_builder *b, fx_labelling *all, fx_labelled *x, fx_labelled *before) {
    const fx_shape *whole = &before->value->shape;
    fx_slice_plan part = {0};
    bool undone = find_part(b, x->value, &part) && regroup(all, x, whole->rank, part.count);
    for (int axis = 0; undone && axis < whole->rank; axis++) {
        const fx_dim parts = quotient(whole->dims[axis], part.count[axis]);
        const fx_dim position = part.begin[axis] ? quotient(part.begin[axis], part.count[axis]) : 0;
        undone = part.step[axis] == 1 && fx_dims_are_numbers(parts, position) && position >= 0 && position < parts &&
                 parts < INT16_MAX &&
                 (parts == 1 || append(before, (fx_factor){FX_FIXED(position), .size = parts}, axis)) &&
                 copy_axis(x, axis, before, axis);
    }
    return undone;
}

bool fx_step_to_input(fx_builder *b, fx_labelling *all, fx_labelled *x) {
    const fx_node *node = x->value->node;
    fx_labelled before = {node->inputs[0]};
    const fx_shape *shape = &before.value->shape;
    if (fx_is_reshaped(x->value)) {
        x->value = before.value;
        return regroup(all, x, shape->rank, shape->dims);
    }
    const bool stepped = is_check(node)                 ? fx_share_axes(x, &before, before.value)
                         : node->op == &fx_op_transpose ? undo_transposition(b, x, &before)
                         : node->op == &fx_op_broadcast || node->op == &fx_op_tile ? undo_broadcast(all, x, &before)
                                                                                   : undo_slice(b, all, x, &before);
    *x = before;
    return stepped;
}

bool fx_repeats_are_known(const fx_labelling *all, int first) {
    for (int label = 0; label < all->label_count; label++) {
        bool known = !all->repeats[label];
        for (int i = first; !known && i < all->count; i++) {
            const fx_factor *factor = fx_find_factor(&all->values[i], label);
            known = factor && factor->size == all->repeats[label];
        }
        if (!known)
            return false;
    }
    return true;
}

/* A reshape to these sizes; NULL if data decides one of them, unless `from` says which axes of x make it. */
static fx_value *emit_reshape(fx_builder *b, fx_value *x, const fx_shape *shape, const fx_axes *from) {
    if (fx_shape_same(&x->shape, shape))
        return x;
    fx_value *sizes[FX_MAX_RANK] = {fx_emit_sizes(b, shape)};
    if (sizes[0])
        return op_reshape(b, x, 1, sizes);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!fx_dim_is_number(shape->dims[axis]) && !from[axis].count)
            return NULL;
        sizes[axis] = fx_dim_is_number(shape->dims[axis]) ? fx_integer(b, shape->dims[axis])
                                                          : op_count(b, x, from[axis], FX_INT64);
    }
    return op_reshape(b, x, shape->rank, sizes);
}

/* Axes of size 1 stay, so that a value which has no merged axes is taken as it is. */
fx_value *fx_emit_factors(fx_builder *b, const fx_labelled *x, fx_axis_labels *labels) {
    fx_shape shape = {0};
    fx_axes from[FX_MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->value->shape.rank; axis++) {
        const int count = count_factors(x, axis);
        if (shape.rank + fx_max(count, 1) > FX_MAX_RANK)
            return NULL;
        for (int i = 0; i < fx_max(count, 1); i++) {
            const fx_factor factor = count ? x->factors[next++] : (fx_factor){FX_FIXED(0), .size = 1};
            from[shape.rank] = count == 1 ? fx_one_axis(axis) : (fx_axes){0};
            labels->at[shape.rank] = factor.label;
            fx_shape_append(&shape, factor.size);
        }
    }
    return emit_reshape(b, x->value, &shape, from);
}

fx_value *fx_emit_merged(fx_builder *b, fx_value *value, const fx_labelled *x) {
    fx_axes from[FX_MAX_RANK] = {0};
    for (int i = 0; i < x->count; i++)
        from[x->factors[i].axis].at[from[x->factors[i].axis].count++] = i;
    return emit_reshape(b, value, &x->value->shape, from);
}
