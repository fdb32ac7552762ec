/* The least and the greatest index are traced back through the ops that made them, to sizes, constants and inputs. This
 * assumes nothing on the way, as a measure would, since most indices turn out to be in range by construction. */
#include "ops/index/ranges.h"

#include "graph/infer.h"
#include "ops/image/primitives.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/order/primitives.h"
#include "ops/ragged/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape/primitives.h"

enum { VISITS = 96, ALL_COLUMNS = -1 };

/* No element of a value that has any lies beyond it. */
typedef struct {
    fx_dim dim;   /* or FX_DIM_NONE */
    bool reached; /* some element equals it */
    bool vacuous; /* for an empty value it lies beyond any range, on the side that passes */
} bound;

typedef struct {
    fx_builder *b;
    int visits;
} tracing;

static const bound no_bound = {FX_DIM_NONE};

static fx_dim size_of(const fx_value *value, int64_t axis) {
    axis += axis < 0 ? value->shape.rank : 0;
    return axis >= 0 && axis < value->shape.rank ? fx_dim_resolve(value->shape.dims[axis]) : FX_DIM_NONE;
}

static bool is_single(const fx_value *value) {
    return fx_shape_count(&value->shape) == 1;
}

static bound loosely(fx_dim dim) {
    return (bound){dim};
}

static bound position_among(fx_dim count, bool upper) {
    return loosely(upper ? fx_dim_sub(count, 1) : 0);
}

static bound outer_of(bound a, bound b, bool upper) {
    return (bound){fx_formula_extreme(a.dim, b.dim, upper), a.reached && b.reached};
}

static bound bound_of(tracing *work, fx_value *value, bool upper, int column);

static bound bound_of_elements(tracing *work, fx_value *value, bool upper, int column) {
    const int64_t count = fx_shape_count(&value->shape), step = column < 0 ? 1 : size_of(value, -1);
    fx_dim extreme = FX_DIM_NONE;
    for (int64_t first = fx_max(column, 0), i = first; i < count; i += step) {
        const fx_dim element = fx_element(work->b, value, i);
        extreme = i == first ? element : upper ? fx_dim_max(extreme, element) : fx_dim_min(extreme, element);
    }
    return (bound){extreme, true};
}

/* Whether every element of one operand meets every element of the other. */
static bool are_crossed(const fx_value *x, const fx_value *y) {
    bool crossed = x->shape.rank >= 0 && y->shape.rank >= 0;
    for (int back = 1; crossed && back <= x->shape.rank && back <= y->shape.rank; back++)
        crossed = size_of(x, -back) == 1 || size_of(y, -back) == 1;
    return crossed;
}

static bound bound_of_pair(tracing *work, const fx_node *node, bool upper) {
    const fx_function function = fx_function_of(node);
    const bool swaps = function == FX_MUL && is_single(node->inputs[0]);
    fx_value *x = node->inputs[swaps], *y = node->inputs[!swaps];
    const bool compares = function == FX_LESS || function == FX_LESS_EQUAL;
    const bound second = bound_of(work, y, upper != (function == FX_SUB), ALL_COLUMNS);
    if (function == FX_FLOOR_MOD)
        return fx_dim_is_at_least(bound_of(work, y, false, ALL_COLUMNS).dim, 0) == FX_YES
                   ? position_among(second.dim, upper)
                   : no_bound;
    const bool falls = compares || (function == FX_MUL && is_single(y) && fx_dim_is_at_least(0, second.dim) == FX_YES);
    const bound first = bound_of(work, x, upper != falls, ALL_COLUMNS);
    const bool both = first.reached && second.reached;
    bound result = {FX_DIM_NONE, both && are_crossed(x, y),
                    (first.vacuous && is_single(y)) || (second.vacuous && is_single(x))};
    const bool scales = is_single(y) && second.reached && fx_dim_is_at_least(second.dim, 0) == FX_YES;
    switch (function) {
    case FX_ADD: result.dim = fx_dim_add(first.dim, second.dim); break;
    case FX_SUB: result.dim = fx_dim_sub(first.dim, second.dim); break;
    case FX_LESS: result.dim = fx_dim_at_least(fx_dim_sub(second.dim, 1), first.dim); break;
    case FX_LESS_EQUAL: result.dim = fx_dim_at_least(second.dim, first.dim); break;
    case FX_FLOOR_DIV: return (bound){scales ? fx_dim_div(first.dim, second.dim) : FX_DIM_NONE, result.reached};
    case FX_MUL: return (bound){scales || falls ? fx_dim_mul(first.dim, second.dim) : FX_DIM_NONE, result.reached};
    case FX_MINIMUM:
    case FX_MAXIMUM:
        if ((function == FX_MAXIMUM) == upper)
            return x->dtype == FX_BOOL && !upper
                       ? (bound){fx_dim_mul(first.dim, second.dim), both, first.vacuous && second.vacuous}
                       : outer_of(first, second, upper);
        if (first.dim == FX_DIM_NONE || second.dim == FX_DIM_NONE)
            return loosely(first.dim == FX_DIM_NONE ? second.dim : first.dim);
        result.dim = fx_formula_extreme(first.dim, second.dim, !upper);
        break;
    default: break;
    }
    return result;
}

static bound bound_of_map(tracing *work, const fx_node *node, bool upper, int column) {
    fx_value *x = node->inputs[0];
    switch (fx_function_of(node)) {
    case FX_CAST:
        return fx_is_integer(x->dtype) && fx_is_index(node->outputs[0]->dtype) ? bound_of(work, x, upper, column)
               : x->dtype == FX_BOOL                                           ? loosely(upper)
                                                                               : no_bound;
    case FX_NEG: {
        const bound other = bound_of(work, x, !upper, column);
        return (bound){fx_dim_sub(0, other.dim), other.reached, other.vacuous};
    }
    case FX_ABS: {
        const bound least = bound_of(work, x, false, column);
        return upper ? outer_of(bound_of(work, x, true, column), (bound){fx_dim_sub(0, least.dim), least.reached}, true)
                     : loosely(0);
    }
    case FX_SELECT:
        return loosely(outer_of(bound_of(work, node->inputs[1], upper, ALL_COLUMNS),
                                bound_of(work, node->inputs[2], upper, ALL_COLUMNS), upper)
                           .dim);
    default: break;
    }
    const bound whole = node->input_count == 2 ? bound_of_pair(work, node, upper) : no_bound;
    return column < 0 ? whole : loosely(whole.dim);
}

static bound bound_of_range(tracing *work, const fx_value *range, bool upper) {
    fx_value *const *inputs = range->node->inputs;
    const fx_dim first = fx_element(work->b, inputs[0], 0), delta = fx_element(work->b, inputs[2], 0);
    if (!fx_dim_is_number(delta))
        return no_bound;
    return (bound){
        upper == (delta > 0) ? fx_dim_add(first, fx_dim_mul(fx_dim_sub(size_of(range, 0), 1), delta)) : first, true};
}

/* Coordinates are usually stacked, or joined along the last axis. */
static bound bound_of_parts(tracing *work, const fx_value *joined, bool upper, int column) {
    const fx_node *node = joined->node;
    const fx_join_attributes *how = node->attributes;
    const bool along_last = how->axis == -1 || how->axis == joined->shape.rank - 1;
    bound all = no_bound;
    for (int i = 0; i < node->input_count; i++) {
        fx_value *part = node->inputs[i];
        const fx_dim width = how->stacked ? 1 : size_of(part, how->axis);
        if (column < 0 || !along_last) {
            bound own = bound_of(work, part, upper, column);
            own.reached &= fx_dim_is_at_least(width, 1) == FX_YES;
            all = i ? outer_of(all, own, upper) : (bound){own.dim, own.reached};
        } else if (!fx_dim_is_number(width) || column < width) {
            return fx_dim_is_number(width) ? bound_of(work, part, upper, width == 1 ? ALL_COLUMNS : column) : no_bound;
        } else {
            column -= (int)width;
        }
    }
    return all;
}

/* Of the ops that give positions in one of their inputs. */
static fx_dim positions_among(const fx_value *value, int column) {
    const fx_node *node = value->node;
    const fx_op *op = node->op;
    if (op == &fx_op_nonzero)
        return column >= 0 || node->inputs[0]->shape.rank == 1 ? size_of(node->inputs[0], fx_max(column, 0))
                                                               : FX_DIM_NONE;
    if (op == &fx_op_extreme_position)
        return size_of(node->inputs[0], ((const fx_extreme_attributes *)node->attributes)->axis);
    if (op == &fx_op_top && value->index == 1)
        return size_of(node->inputs[0], -1);
    if (op == &fx_op_search)
        return fx_dim_add(size_of(node->inputs[0], -1), 1);
    if (op == &fx_op_unique && value->index == 1)
        return size_of(node->outputs[0], 0);
    if (op == &fx_op_suppress && value->index == 0)
        return size_of(node->inputs[FX_NMS_BOXES], 0);
    return op == &fx_op_group ? fx_dim_resolve(fx_shape_count(&node->inputs[0]->shape)) : FX_DIM_NONE;
}

/* Such as x[:, None] or x[::-1]. */
static bool is_whole_slice(const fx_value *value) {
    const fx_dim count = fx_dim_resolve(fx_shape_count(&value->shape));
    return value->node->op == &fx_op_strided_slice && count != FX_DIM_NONE &&
           count == fx_dim_resolve(fx_shape_count(&value->node->inputs[0]->shape));
}

/* Of x[:, k], where x is a matrix: k. */
static int column_taken(tracing *work, const fx_value *value) {
    const fx_node *node = value->node;
    if (node->inputs[0]->shape.rank != 2)
        return ALL_COLUMNS;
    const fx_slice_masks *masks = node->attributes;
    const bool picks = node->op == &fx_op_strided_slice && masks->shrink == 2 && !masks->new_axis &&
                       node->inputs[FX_SLICE_BEGIN]->constant && fx_shape_count(&node->inputs[1]->shape) == 2;
    const fx_dim column = picks ? fx_element(work->b, node->inputs[FX_SLICE_BEGIN], 1) : ALL_COLUMNS;
    return column >= 0 && column < FX_MAX_RANK ? (int)column : ALL_COLUMNS;
}

static bound bound_by_op(tracing *work, fx_value *value, bool upper, int column) {
    const fx_node *node = value->node;
    const fx_op *op = node->op;
    const fx_dim among = positions_among(value, column);
    if (among != FX_DIM_NONE)
        return position_among(among, upper);
    if (op == &fx_op_map)
        return bound_of_map(work, node, upper, column);
    if (op == &fx_op_range)
        return column < 0 ? bound_of_range(work, value, upper) : no_bound;
    if (op == &fx_op_concat)
        return bound_of_parts(work, value, upper, column);
    const bool rearranges =
                   (op->flags & FX_VIEW) || op == &fx_op_checked || op == &fx_op_transpose || is_whole_slice(value),
               repeats = op == &fx_op_broadcast || op == &fx_op_tile;
    if (!rearranges && !repeats && op->moves != FX_INPUT(0) && !(op == &fx_op_unique && !value->index))
        return no_bound;
    fx_value *input = node->inputs[0];
    const bool keeps_columns =
        column >= 0 && op != &fx_op_transpose && op != &fx_op_strided_slice &&
        size_of(input, -1) == size_of(value, -1) &&
        (rearranges || repeats ||
         (op == &fx_op_gather && input->shape.rank == 2 && !((const fx_gather_attributes *)node->attributes)->axis));
    const bound own = bound_of(work, input, upper, keeps_columns ? column : column_taken(work, value));
    if (!(rearranges || repeats) || (column >= 0 && !keeps_columns))
        return loosely(own.dim);
    return (bound){own.dim, own.reached, own.vacuous && rearranges};
}

static bound measured(fx_builder *b, fx_value *value, bool upper, int column) {
    return (bound){fx_measure_atom(b, value, upper ? FX_ASPECT_MAX : FX_ASPECT_MIN, column), true, true};
}

static bool has_measure(const fx_value *value, bool upper) {
    const fx_leaf *leaf = fx_find_measure(value, upper ? FX_ASPECT_MAX : FX_ASPECT_MIN, ALL_COLUMNS);
    return leaf && !leaf->provisional;
}

static bound bound_of(tracing *work, fx_value *value, bool upper, int column) {
    if (++work->visits > VISITS || value->unreachable || !(fx_is_integer(value->dtype) || value->dtype == FX_BOOL))
        return no_bound;
    column = size_of(value, -1) == 1 ? ALL_COLUMNS : column;
    const bool is_input = value->node->op == &fx_op_parameter && !value->node->region->parent;
    const bool few = value->constant || (is_input ? is_single(value) : value->elements != NULL);
    bound found = few ? bound_of_elements(work, value, upper, column) : no_bound;
    if (found.dim == FX_DIM_NONE && (is_input || (column < 0 && has_measure(value, upper))))
        return measured(work->b, value, upper, column);
    if (found.dim == FX_DIM_NONE && value->node->op->shape && value->node->input_count)
        found = bound_by_op(work, value, upper, column);
    if (found.dim == FX_DIM_NONE && is_single(value))
        found = bound_of_elements(work, value, upper, column);
    return found.dim == FX_DIM_NONE ? no_bound : found;
}

/* ---- Requirements ---- */

/* The condition, but for where there is no work. An empty input is left to an assumption. */
static fx_dim unless_empty(fx_call *call, fx_dim holds, const fx_shape *work, const fx_value *vacuous_with) {
    for (int axis = 0; holds != 1 && axis < work->rank; axis++) {
        const fx_dim size = fx_dim_resolve(work->dims[axis]), empty = fx_dim_equal(size, 0);
        bool passes = fx_implies(empty, holds);
        for (int k = 0; vacuous_with && k < vacuous_with->shape.rank; k++)
            passes |= size_of(vacuous_with, k) == size;
        if (!passes && !(fx_needs_empty_input(empty) && fx_assume_at_least(call, size, 1)))
            holds = fx_dim_either(holds, empty);
    }
    return fx_dim_resolve(holds);
}

static fx_dim is_within(fx_dim extreme, fx_dim limit, bool upper) {
    return fx_dim_resolve(upper ? fx_dim_at_least(fx_dim_sub(limit, 1), extreme) : fx_dim_at_least(extreme, limit));
}

/* As the model's author knows them. */
static fx_value *without_conversions(fx_value *indices, bool any_shape) {
    for (;;) {
        const fx_node *node = indices->node;
        if (!(fx_function_of(node) == FX_CAST && fx_is_integer(node->inputs[0]->dtype)) &&
            !(any_shape && (node->op->flags & FX_VIEW)))
            return indices;
        indices = node->inputs[0];
    }
}

static bool is_just(fx_builder *b, fx_value *value, fx_dim wanted) {
    return is_single(value) && fx_element(b, value, 0) == wanted;
}

/* Keras counts from the end as NumPy does, by where(i < 0, i + size, i). Returns that i, or NULL. */
static fx_value *before_wrapping(fx_builder *b, fx_value *indices, fx_dim size) {
    const fx_node *choice = without_conversions(indices, false)->node;
    if (fx_function_of(choice) != FX_SELECT)
        return NULL;
    fx_value *plain = choice->inputs[2];
    const fx_node *test = choice->inputs[0]->node, *sum = choice->inputs[1]->node;
    return fx_function_of(test) == FX_LESS && test->inputs[0] == plain && is_just(b, test->inputs[1], 0) &&
                   fx_function_of(sum) == FX_ADD && sum->inputs[0] == plain && is_just(b, sum->inputs[1], size)
               ? plain
               : NULL;
}

static void require_end(fx_call *call, fx_value *indices, int column, fx_dim limit, bool upper, const fx_shape *work) {
    fx_builder *b = call->builder;
    if (fx_dim_kind(limit) == FX_ATOM_OPAQUE || fx_shape_count(work) == 0 || work->rank > FX_MAX_RANK)
        return;
    bound found = bound_of(&(tracing){b}, indices, upper, column);
    fx_dim holds = is_within(found.dim, limit, upper);
    if (holds == 1 || fx_holds_in_every_case(holds))
        return;
    if (!found.reached) {
        column = size_of(indices, -1) == 1 ? ALL_COLUMNS : column;
        fx_value *source = without_conversions(indices, column < 0);
        if (source->node->origin == call->node->origin || fx_is_known(source)) /* a composite's own */
            return;
        found = measured(b, source, upper, column);
        holds = is_within(found.dim, limit, upper);
    }
    holds = unless_empty(call, holds, work, found.vacuous ? indices : NULL);
    if (holds == 1 || fx_dim_kind(holds) == FX_ATOM_OPAQUE)
        return;
    fx_note *note = holds
                        ? fx_note_requirement(b, call->node, holds)
                        : fx_add_note(b, call->node, FX_PROBLEM, FX_DIM_NONE,
                                      fx_arena_format(b->arena, "an index is %s, and must be %s %s", FX_DIM(found.dim),
                                                      upper ? "less than" : "at least", FX_DIM(limit)));
    note->of_kernel = true;
    const fx_atom *measure = fx_dim_atom(found.dim);
    note->exclusive = upper && measure && measure->kind == FX_ATOM_MEASURE && measure->source && fx_dim_atom(holds);
}

static void require_range(fx_call *call, int input, int column, fx_index_range range) {
    if (!call->builder->reports)
        return;
    const fx_shape *work = range.work ? range.work : fx_input_shape(call, input);
    fx_value *indices = call->node->inputs[input];
    fx_value *plain =
        range.first == 0 && range.end != FX_DIM_NONE ? before_wrapping(call->builder, indices, range.end) : NULL;
    require_end(call, plain ? plain : indices, column, plain ? fx_dim_sub(0, range.end) : range.first, false, work);
    require_end(call, plain ? plain : indices, column, range.end, true, work);
}

void fx_require_indices(fx_call *call, int input, fx_index_range range) {
    require_range(call, input, ALL_COLUMNS, range);
}

void fx_require_positions(fx_call *call, const fx_shape *work) {
    const fx_dim depth = size_of(call->node->inputs[1], -1);
    for (int column = 0; fx_dim_is_number(depth) && column < depth; column++)
        require_range(call, 1, column, (fx_index_range){0, fx_input_shape(call, 0)->dims[column], work});
}

void fx_require_all(fx_call *call, int input) {
    fx_value *flags = call->node->inputs[input];
    const bound least =
        call->builder->reports ? bound_of(&(tracing){call->builder}, flags, false, ALL_COLUMNS) : no_bound;
    const fx_dim holds = least.reached ? unless_empty(call, least.dim, &flags->shape, least.vacuous ? flags : NULL) : 1;
    if (holds == 0)
        fx_add_note(call->builder, call->node, FX_PROBLEM, FX_DIM_NONE, *(const char *const *)call->attributes);
    else if (fx_dim_kind(holds) != FX_ATOM_OPAQUE)
        fx_infer_require(call, holds);
}
