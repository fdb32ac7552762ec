#include "ops/shape/sequence.h"

#include "graph/infer.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/order/primitives.h"

/* How many nodes one question may visit. */
enum { VISITS = 256 };

typedef struct {
    fx_builder *b;
    int visits;
} walk;

static fx_dim length_of(const fx_value *vector) {
    return fx_dim_resolve(vector->shape.dims[0]);
}

static bool is_single(const fx_value *value) {
    return fx_can_have_elements(value) && fx_shape_count(&value->shape) == 1;
}

static bool visit(walk *w, const fx_value *vector) {
    return w->b->mode == FX_ASSUMING && vector->shape.rank == 1 && fx_is_index(vector->dtype) && !vector->unreachable &&
           ++w->visits <= VISITS;
}

/* Element i of a vector is scale * source[i + shift] + offset. */
typedef struct {
    fx_value *source;
    fx_dim shift, scale, offset;
} derivation;

/* Of a slice with a step of 1. */
static fx_dim slice_shift(fx_builder *b, const fx_value *vector) {
    const fx_slice_masks *masks = vector->node->attributes;
    fx_value *const *inputs = vector->node->inputs;
    if (inputs[0]->shape.rank != 1 || !is_single(inputs[3]) || fx_element(b, inputs[3], 0) != 1 ||
        ((masks->ellipsis | masks->new_axis) & 1))
        return FX_DIM_NONE;
    if (masks->whole_begin & 1)
        return 0;
    if (masks->whole_end & 1)
        return fx_dim_sub(length_of(inputs[0]), length_of(vector));
    fx_dim begin = is_single(inputs[1]) ? fx_element(b, inputs[1], 0) : FX_DIM_NONE;
    return fx_dim_is_at_least(begin, 0) == FX_YES ? begin : FX_DIM_NONE;
}

/* The source is NULL if the vector is not such a function of another. */
static derivation derive(fx_builder *b, const fx_value *vector) {
    const fx_node *node = vector->node;
    const fx_function function = fx_function_of(node);
    if (node->op == &fx_op_strided_slice) {
        fx_dim shift = slice_shift(b, vector);
        return (derivation){shift == FX_DIM_NONE ? NULL : node->inputs[0], shift, 1, 0};
    }
    if (function == FX_CAST || function == FX_NEG || (node->op->flags & FX_VIEW))
        return (derivation){node->inputs[0], 0, function == FX_NEG ? -1 : 1, 0};
    if (function != FX_ADD && function != FX_SUB && function != FX_MUL)
        return (derivation){0};
    const int varying = is_single(node->inputs[1]) ? 0 : 1;
    if (!is_single(node->inputs[1 - varying]))
        return (derivation){0};
    fx_dim other = fx_element(b, node->inputs[1 - varying], 0);
    if (function == FX_MUL)
        return (derivation){node->inputs[varying], 0, other, 0};
    return (derivation){node->inputs[varying], 0, function == FX_SUB && varying ? -1 : 1,
                        function == FX_SUB && !varying ? fx_dim_sub(0, other) : other};
}

/* The attributes of a running sum from the start; else NULL. */
static const fx_scan_attributes *running_sum(const fx_node *node) {
    const fx_scan_attributes *scan = node->op == &fx_op_scan ? node->attributes : NULL;
    return scan && scan->kind == FX_SCAN_SUM && !scan->reverse ? scan : NULL;
}

static fx_dim element_at(walk *w, fx_value *vector, fx_dim position);

static fx_dim concat_at(walk *w, const fx_node *node, fx_dim position) {
    for (int i = 0; i < node->input_count && node->inputs[i]->shape.rank == 1; i++) {
        fx_dim beyond = fx_dim_sub(position, length_of(node->inputs[i])), past = fx_dim_at_least(beyond, 0);
        if (i == node->input_count - 1 || past == 0 ||
            (fx_needs_empty_input(past) && fx_assume(w->b, fx_dim_not(past))))
            return element_at(w, node->inputs[i], position);
        if (past != 1 && !(fx_needs_empty_input(fx_dim_not(past)) && fx_assume(w->b, past)))
            break;
        position = beyond;
    }
    return FX_DIM_NONE;
}

static fx_dim element_at(walk *w, fx_value *vector, fx_dim position) {
    if (position == FX_DIM_NONE || !visit(w, vector))
        return FX_DIM_NONE;
    const fx_node *node = vector->node;
    position = fx_dim_resolve(position);
    if (fx_dim_is_number(position) && (vector->constant || fx_can_have_elements(vector)))
        return position >= 0 && position < vector->shape.dims[0] ? fx_element(w->b, vector, position) : FX_DIM_NONE;
    if (node->op == &fx_op_range)
        return fx_dim_add(fx_element(w->b, node->inputs[0], 0),
                          fx_dim_mul(fx_element(w->b, node->inputs[2], 0), position));
    if (node->op == &fx_op_concat)
        return concat_at(w, node, position);
    if (running_sum(node)) {
        fx_dim summed = fx_dim_add(position, !running_sum(node)->exclusive);
        return summed == 0                   ? 0
               : summed == length_of(vector) ? fx_measure(w->b, node->inputs[0], FX_ASPECT_SUM)
                                             : FX_DIM_NONE;
    }
    derivation from = derive(w->b, vector);
    if (!from.source)
        return FX_DIM_NONE;
    return fx_dim_add(fx_dim_mul(from.scale, element_at(w, from.source, fx_dim_add(position, from.shift))),
                      from.offset);
}

fx_dim fx_sequence_at(fx_builder *b, fx_value *vector, fx_dim position) {
    return element_at(&(walk){b}, vector, position);
}

static fx_dim last_of(walk *w, fx_value *vector) {
    return element_at(w, vector, fx_dim_sub(length_of(vector), 1));
}

/* The least and greatest step; `none` if there is no step at all. */
typedef struct {
    fx_dim least, greatest;
    bool none;
} steps;

static const steps unknown_steps = {FX_DIM_NONE, FX_DIM_NONE}, no_steps = {FX_DIM_NONE, FX_DIM_NONE, true};

static steps both(steps a, steps other) {
    if (a.none || other.none)
        return a.none ? other : a;
    return (steps){fx_dim_min(a.least, other.least), fx_dim_max(a.greatest, other.greatest)};
}

static steps one_step(fx_dim from, fx_dim to) {
    fx_dim step = fx_dim_sub(to, from);
    return (steps){step, step};
}

static steps steps_of(walk *w, fx_value *vector);

static steps concat_steps(walk *w, const fx_node *node) {
    steps found = no_steps;
    for (int i = 0; i < node->input_count; i++) {
        fx_value *part = node->inputs[i];
        if (!visit(w, part) || !fx_assume_not_empty(w->b, part))
            return unknown_steps;
        fx_dim before = i ? last_of(w, node->inputs[i - 1]) : FX_DIM_NONE;
        if (before == 0 && running_sum(part->node) && !running_sum(part->node)->exclusive) {
            fx_value *terms = part->node->inputs[0];
            found =
                both(found, (steps){fx_measure(w->b, terms, FX_ASPECT_MIN), fx_measure(w->b, terms, FX_ASPECT_MAX)});
            continue;
        }
        if (i)
            found = both(found, one_step(before, element_at(w, part, 0)));
        found = both(found, steps_of(w, part));
    }
    return found;
}

/* Steps that are all alike are given even for a vector that may be too short to have any. */
static steps steps_of(walk *w, fx_value *vector) {
    if (!visit(w, vector))
        return unknown_steps;
    const fx_node *node = vector->node;
    if (vector->constant || vector->elements || is_single(vector)) {
        steps found = no_steps;
        for (int64_t i = 1; i < vector->shape.dims[0]; i++)
            found = both(found, one_step(fx_element(w->b, vector, i - 1), fx_element(w->b, vector, i)));
        return found;
    }
    if (node->op == &fx_op_range)
        return one_step(0, fx_element(w->b, node->inputs[2], 0));
    if (node->op == &fx_op_concat)
        return concat_steps(w, node);
    derivation from = derive(w->b, vector);
    steps inner = from.source ? steps_of(w, from.source) : unknown_steps;
    if (inner.none || !from.source)
        return inner;
    fx_dim low = fx_dim_mul(inner.least, from.scale), high = fx_dim_mul(inner.greatest, from.scale);
    if (low != high && length_of(vector) != length_of(from.source))
        return unknown_steps;
    return (steps){fx_dim_min(low, high), fx_dim_max(low, high)};
}

bool fx_sequence_counts_up(fx_builder *b, fx_value *vector) {
    walk w = {b};
    steps found = steps_of(&w, vector);
    return found.least == 1 && found.greatest == 1 && element_at(&w, vector, 0) == 0;
}

/* The min, max or sum of vector[1:] - vector[:-1]. */
static fx_dim measure_steps(fx_builder *b, fx_value *vector, fx_aspect measure) {
    walk w = {b};
    if (!visit(&w, vector) || measure == FX_ASPECT_COUNT)
        return FX_DIM_NONE;
    if (measure == FX_ASPECT_SUM) {
        fx_dim total = fx_dim_sub(last_of(&w, vector), element_at(&w, vector, 0));
        return total != FX_DIM_NONE && fx_assume_not_empty(b, vector) ? total : FX_DIM_NONE;
    }
    steps found = steps_of(&w, vector);
    fx_dim extreme = measure == FX_ASPECT_MIN ? found.least : found.greatest;
    return extreme != FX_DIM_NONE && fx_assume(b, fx_dim_at_least(length_of(vector), 2)) ? extreme : FX_DIM_NONE;
}

fx_dim fx_sequence_extreme(fx_builder *b, fx_value *vector, fx_aspect measure) {
    walk w = {b};
    if (!visit(&w, vector) || !fx_is_extreme(measure))
        return FX_DIM_NONE;
    const fx_node *node = vector->node;
    steps found =
        running_sum(node) ? (steps){fx_measure(b, node->inputs[0], FX_ASPECT_MIN), FX_DIM_NONE} : steps_of(&w, vector);
    bool rises = fx_dim_is_at_least(found.least, 0) == FX_YES;
    if (!rises && fx_dim_is_at_least(0, found.greatest) != FX_YES)
        return FX_DIM_NONE;
    fx_dim end = rises == (measure == FX_ASPECT_MAX) ? last_of(&w, vector) : element_at(&w, vector, 0);
    return end != FX_DIM_NONE && fx_assume_not_empty(b, vector) ? end : FX_DIM_NONE;
}

/* Of x[1:] - x[:-1]. */
static fx_dim measure_differences(fx_builder *b, fx_value *later, fx_value *earlier, fx_aspect measure) {
    if (later->node->op != &fx_op_strided_slice || earlier->node->op != &fx_op_strided_slice ||
        later->shape.rank != 1 || earlier->shape.rank != 1)
        return FX_DIM_NONE;
    fx_value *x = later->node->inputs[0];
    if (x != earlier->node->inputs[0] || slice_shift(b, later) != 1 || slice_shift(b, earlier) != 0)
        return FX_DIM_NONE;
    fx_dim count = fx_dim_sub(length_of(x), 1);
    return length_of(later) == count && length_of(earlier) == count ? measure_steps(b, x, measure) : FX_DIM_NONE;
}

/* Of range(n) < lengths, where each length goes with the whole range. Negative lengths are taken as degenerate. */
static fx_dim count_within_lengths(fx_builder *b, fx_value *positions, fx_value *lengths) {
    const int rank = lengths->shape.rank;
    if (rank < 0 || (rank && lengths->shape.dims[rank - 1] != 1) || !fx_sequence_counts_up(b, positions))
        return FX_DIM_NONE;
    fx_dim fits = fx_dim_at_least(length_of(positions), fx_measure(b, lengths, FX_ASPECT_MAX));
    if (!(fits == 1 || (lengths->constant && b->has_samples && fx_assume(b, fits))) ||
        !fx_assume(b, fx_dim_at_least(fx_measure(b, lengths, FX_ASPECT_MIN), 0)))
        return FX_DIM_NONE;
    return fx_measure(b, lengths, FX_ASPECT_SUM);
}

fx_dim fx_sequence_map_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *const *inputs = output->node->inputs;
    switch (fx_function_of(output->node)) {
    case FX_SUB: return measure_differences(b, inputs[0], inputs[1], measure);
    case FX_LESS: return measure == FX_ASPECT_COUNT ? count_within_lengths(b, inputs[0], inputs[1]) : FX_DIM_NONE;
    default: return FX_DIM_NONE;
    }
}
