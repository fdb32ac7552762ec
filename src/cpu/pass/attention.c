/* Finds softmax(masked(query x keys)) x values by its structure. The axes of the last product are labelled, and
 * followed back, so that it does not matter how a library arranges batches, heads and groups, or on which side it
 * multiplies.
 *
 * The nodes that are passed keep their checks: those that have any go on to run only their shape rules. */
#include <math.h>

#include "cpu/pass/labels.h"
#include "cpu/pass/layers.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/product/primitives.h"
#include "ops/reduce/primitives.h"

/* The values of a match. The masks follow, in the order in which they are found: from the last step to the first. */
enum { RESULT, SCORES, QUERY, KEYS, VALUES, LATER_KEYS, LATER_VALUES, FIRST_MASK };

/* How far scores are followed. A product that is deeper is faster by itself, since its operands are blocked. */
enum { MOST_NODES = 48, DEEPEST = 512 };

typedef struct {
    fx_labelling all;
    fx_score_steps steps; /* backwards; before_softmax counts those after it, or is -1 until that is found */
    double scale;
} match;

static bool is_narrow_float(fx_dtype dtype) {
    return dtype == FX_BFLOAT16 || dtype == FX_FLOAT16;
}

static bool is_widening(const fx_value *value) {
    return FX_MATCH(value, .function = FX_CAST) && value->dtype == FX_FLOAT32 &&
           is_narrow_float(value->node->inputs[0]->dtype);
}

static bool is_narrowing(const fx_value *value) {
    return FX_MATCH(value, .function = FX_CAST) && is_narrow_float(value->dtype) &&
           value->node->inputs[0]->dtype == FX_FLOAT32;
}

/* Whether all elements of a value are one constant. */
static bool is_uniform(const fx_builder *b, const fx_value *value, float *constant) {
    while (fx_only_rearranges(value) || FX_MATCH(value, .op = &fx_op_broadcast))
        value = value->node->inputs[0];
    return value->constant && value->constant->count == 1 &&
           fx_convert_element(b, constant, FX_FLOAT32, value->constant->data, value->dtype);
}

/* The factor of a product or a quotient of the input `own` and a scalar; else NaN. */
static double factor_of(const fx_builder *b, const fx_node *node, int own) {
    const fx_function function = fx_function_of(node);
    float constant = 0;
    if ((function != FX_MUL && (function != FX_DIV || own)) || node->outputs[0]->dtype != FX_FLOAT32 ||
        !fx_shape_same(&node->inputs[own]->shape, &node->outputs[0]->shape) ||
        !is_uniform(b, node->inputs[!own], &constant))
        return NAN;
    const double factor = function == FX_MUL ? constant : 1 / (double)constant;
    return fabs(factor) > 1e-9 && fabs(factor) < 1e9 ? factor : NAN;
}

/* ---- Operands ---- */

static bool is_join_of_keys(fx_builder *b, fx_labelled *x) {
    const fx_node *join = FX_MATCH(x->value, .op = &fx_op_concat, .region = b->region);
    const fx_join_attributes *how = join ? join->attributes : NULL;
    const fx_factor *factor = how && !how->stacked && join->input_count == 2
                                  ? fx_sole_factor(x, fx_axis(b, how->axis, x->value->shape.rank))
                                  : NULL;
    return factor && factor->label == FX_KEY_AXIS;
}

static bool ends_with(const fx_labelled *x, int label) {
    return x->count && x->factors[x->count - 1].label == label;
}

/* Goes back to before the earliest copy that can be left out. `last` is the label that must stay contiguous. What is
 * made outside a loop is left as it is, since it is made once. */
static void skip_copies(fx_builder *b, match *found, int operand, int last, bool scales) {
    match trial = *found;
    fx_labelled *x = &trial.all.values[operand];
    for (bool gains = false; x->value->node->region == b->region; gains = false) {
        const fx_node *node = x->value->node;
        const int own = node->input_count == 2 && fx_is_known(node->inputs[0]);
        if (fx_only_selects(x->value)) {
            gains = !(node->op->flags & FX_VIEW);
            if (!fx_step_to_input(b, &trial.all, x))
                return;
        } else if (is_widening(x->value)) {
            x->value = node->inputs[0];
        } else if (scales && !fx_is_known(x->value) && x->value->uses <= 1 && !isnan(factor_of(b, node, own))) {
            gains = true;
            trial.scale *= factor_of(b, node, own);
            x->value = node->inputs[own];
        } else {
            return;
        }
        if ((gains || is_join_of_keys(b, x)) && (last < 0 || ends_with(x, last)))
            *found = trial;
    }
}

/* A cache and the new token's row are read where they lie, and never joined. */
static void skip_join(fx_builder *b, match *found) {
    match trial = *found;
    fx_labelled *values = trial.all.values;
    if (!is_join_of_keys(b, &values[KEYS]) || !is_join_of_keys(b, &values[VALUES]))
        return;
    for (int whole = KEYS; whole <= VALUES; whole++) {
        fx_value *const *parts = values[whole].value->node->inputs;
        if (!fx_share_axes(&values[whole], &values[whole + LATER_KEYS - KEYS], parts[1]) ||
            !fx_share_axes(&values[whole], &values[whole], parts[0]))
            return;
    }
    const fx_factor *keys = fx_find_factor(&values[LATER_KEYS], FX_KEY_AXIS);
    const fx_factor *others = fx_find_factor(&values[LATER_VALUES], FX_KEY_AXIS);
    if ((keys ? keys->size : 1) != (others ? others->size : 1))
        return;
    *found = trial;
    for (int operand = KEYS; operand <= LATER_VALUES; operand++)
        skip_copies(b, found, operand, (operand - KEYS) % 2 ? FX_WIDTH_AXIS : FX_DEPTH_AXIS, false);
}

/* ---- The steps between the products ---- */

static bool add_step(match *found, fx_score_function function, float constant, const fx_labelled *mask) {
    if (found->steps.count == FX_MOST_SCORE_STEPS || (mask && found->all.count == (int)FX_COUNT(found->all.values)))
        return false;
    found->steps.at[found->steps.count++] = (fx_score_step){function, mask != NULL, constant};
    if (mask)
        found->all.values[found->all.count++] = *mask;
    return true;
}

/* The last mask is taken apart where it is "a and b", so that neither is broadcast to the other's size. */
static void split_conjunction(fx_builder *b, match *found) {
    enum { SPARE_STEPS = 6 };
    const fx_score_step step = found->steps.at[found->steps.count - 1];
    match *trial = fx_arena_copy(b->arena, found, sizeof *found);
    fx_labelled *mask = &trial->all.values[trial->all.count - 1], other;
    float constant = 0;
    while (mask->value->node->region == b->region && fx_only_selects(mask->value))
        if (!fx_step_to_input(b, &trial->all, mask))
            return;
    if (is_uniform(b, mask->value, &constant) && (constant != 0) == (step.function == FX_SCORE_KEEP_IF)) {
        trial->steps.count--;
        trial->all.count--;
        *found = *trial;
        return;
    }
    const fx_node *both = FX_MATCH(mask->value, .region = b->region,
                                   .function = step.function == FX_SCORE_KEEP_IF ? FX_MINIMUM : FX_MAXIMUM);
    if (!both || trial->steps.count + SPARE_STEPS > FX_MOST_SCORE_STEPS) {
        *found = *trial;
        return;
    }
    /* The second waits among the values, so that it follows what the first does to labels. */
    fx_labelled *waiting = &trial->all.values[trial->all.count - 1];
    if (!fx_share_axes(mask, &other, both->inputs[0]) || !fx_share_axes(mask, waiting, both->inputs[1]) ||
        !add_step(trial, step.function, step.constant, &other))
        return;
    const int index = trial->all.count - 2;
    split_conjunction(b, trial);
    const fx_labelled second = trial->all.values[index];
    memmove(waiting, waiting + 1, (size_t)(trial->all.count - index - 1) * sizeof *waiting);
    trial->all.values[trial->all.count - 1] = second;
    split_conjunction(b, trial);
    *found = *trial;
}

static bool add_mask(fx_builder *b, match *found, fx_score_function function, float constant, fx_value *value) {
    fx_labelled mask;
    if (!fx_share_axes(&found->all.values[SCORES], &mask, value) || !add_step(found, function, constant, &mask))
        return false;
    if (value->dtype == FX_BOOL)
        split_conjunction(b, found);
    else
        skip_copies(b, found, found->all.count - 1, -1, false);
    return true;
}

/* A constant that stands for a whole tensor may still have made the result larger. */
static bool is_scalar_operand(fx_builder *b, const fx_node *node, int own, int other, float *constant) {
    return is_uniform(b, node->inputs[other], constant) &&
           (!node->inputs[other]->shape.rank || fx_shape_same(&node->inputs[own]->shape, &node->outputs[0]->shape));
}

/* Libraries add 1e-9 before a softmax, which changes no weight. */
static bool take_map(fx_builder *b, match *found, const fx_node *node, int own) {
    const fx_value *result = node->outputs[0];
    const fx_function function = fx_function_of(node);
    float constant = 0;
    if (function == FX_CAST)
        return is_widening(result) ||
               (is_narrowing(result) &&
                add_step(found, result->dtype == FX_FLOAT16 ? FX_SCORE_FLOAT16 : FX_SCORE_BFLOAT16, 0, NULL));
    if (function == FX_SELECT)
        return own && is_scalar_operand(b, node, own, 3 - own, &constant) &&
               add_mask(b, found, own == 1 ? FX_SCORE_KEEP_IF : FX_SCORE_KEEP_UNLESS, constant, node->inputs[0]);
    if (result->dtype != FX_FLOAT32 || function == FX_TANH)
        return result->dtype == FX_FLOAT32 && add_step(found, FX_SCORE_TANH, 0, NULL);
    if (!isnan(factor_of(b, node, own)))
        return add_step(found, FX_SCORE_MUL, (float)factor_of(b, node, own), NULL);
    if (function != FX_ADD && function != FX_MUL && (function != FX_SUB || own))
        return false;
    const fx_score_function step = function == FX_ADD ? FX_SCORE_ADD : function == FX_MUL ? FX_SCORE_MUL : FX_SCORE_SUB;
    if (!is_scalar_operand(b, node, own, !own, &constant))
        return add_mask(b, found, step, 0, node->inputs[!own]);
    return (step != FX_SCORE_MUL && found->steps.before_softmax == found->steps.count && fabsf(constant) < 1e-8F) ||
           add_step(found, step, constant, NULL);
}

/* Which input of a value's node leads to an op, through nodes that nothing else reads; -1 if none does. */
static int way_to(const fx_op *op, const fx_value *value, const fx_region *region, int left) {
    const fx_node *node = FX_MATCH(value, .sole_use = true, .region = region);
    if (!node || !left || fx_is_known(value) || value->unreachable || !fx_is_float(value->dtype))
        return -1;
    if (node->op == op)
        return op != &fx_op_matmul || (!fx_is_known(node->inputs[0]) && !fx_is_known(node->inputs[1])) ? 0 : -1;
    const int count = node->op == &fx_op_map ? node->input_count : fx_only_rearranges(value);
    for (int i = 0; i < count; i++)
        if (way_to(op, node->inputs[i], region, left - 1) >= 0)
            return i;
    return -1;
}

static bool follow_scores(fx_builder *b, match *found, const fx_op *goal) {
    for (fx_labelled *scores = &found->all.values[SCORES];;) {
        const fx_node *node = scores->value->node;
        const int own = way_to(goal, scores->value, b->region, MOST_NODES);
        if (own < 0 || node->op == goal)
            return own >= 0;
        if (node->op == &fx_op_map ? !take_map(b, found, node, own) || !fx_share_axes(scores, scores, node->inputs[own])
                                   : !fx_step_to_input(b, &found->all, scores))
            return false;
    }
}

/* ---- The products ---- */

/* Labels an operand of a matmul from its result. What they sum over gets the label `summed`. */
static bool label_operand(const fx_labelled *result, int input, int summed, fx_labelled *operand) {
    const fx_node *product = result->value->node;
    const fx_matmul_attributes *how = product->attributes;
    *operand = (fx_labelled){product->inputs[input]};
    const fx_shape *shape = &operand->value->shape;
    const int rank = result->value->shape.rank, own_rank = shape->rank;
    const int summed_axis = own_rank - 1 - (input ? !how->transpose_y : how->transpose_x);
    bool labelled = own_rank >= 2 && shape->dims[summed_axis] != 1 && shape->dims[summed_axis] != 0;
    for (int axis = 0; labelled && axis < own_rank; axis++) {
        labelled = operand->count < FX_MAX_RANK;
        if (labelled && axis == summed_axis)
            operand->factors[operand->count++] = (fx_factor){(int16_t)summed, (int16_t)axis, shape->dims[axis]};
        else if (labelled)
            labelled =
                fx_share_axis(result, axis < own_rank - 2 ? axis + rank - own_rank : rank - 2 + input, operand, axis);
    }
    return labelled;
}

static bool is_too_deep(const fx_labelled *x, int label) {
    const fx_dim size = fx_find_factor(x, label)->size;
    return fx_dim_is_number(size) && size > DEEPEST;
}

/* `weights` is the input of the last product that comes from the softmax. */
static bool find_attention(fx_builder *b, fx_node *product, int weights, match *found) {
    fx_labelled *values = found->all.values;
    *found = (match){{FX_FIRST_OTHER_AXIS, FIRST_MASK}, .steps.before_softmax = -1, .scale = 1};
    if (!fx_label_axes(&found->all, &values[RESULT], product->outputs[0]))
        return false;
    fx_factor *width = fx_sole_factor(&values[RESULT], product->outputs[0]->shape.rank - 1 - weights);
    if (!width)
        return false;
    width->label = FX_WIDTH_AXIS;
    if (!label_operand(&values[RESULT], weights, FX_KEY_AXIS, &values[SCORES]) ||
        !label_operand(&values[RESULT], !weights, FX_KEY_AXIS, &values[VALUES]) ||
        !follow_scores(b, found, &fx_op_softmax))
        return false;
    const fx_node *softmax = values[SCORES].value->node;
    const fx_factor *key = fx_sole_factor(&values[SCORES], values[SCORES].value->shape.rank - 1);
    if (!key || key->label != FX_KEY_AXIS || ((const fx_softmax_attributes *)softmax->attributes)->logarithm ||
        softmax->outputs[0]->dtype != FX_FLOAT32)
        return false;
    found->steps.before_softmax = found->steps.count;
    values[SCORES].value = softmax->inputs[0];
    if (!follow_scores(b, found, &fx_op_matmul) || !(key = fx_find_factor(&values[SCORES], FX_KEY_AXIS)))
        return false;
    const int keys = key->axis - (values[SCORES].value->shape.rank - 2);
    if (keys < 0 || values[SCORES].value->dtype != FX_FLOAT32 ||
        !label_operand(&values[SCORES], keys, FX_DEPTH_AXIS, &values[KEYS]) ||
        !label_operand(&values[SCORES], !keys, FX_DEPTH_AXIS, &values[QUERY]))
        return false;
    values[SCORES] = (fx_labelled){0};
    return !is_too_deep(&values[QUERY], FX_DEPTH_AXIS) && !is_too_deep(&values[RESULT], FX_WIDTH_AXIS) &&
           fx_repeats_are_known(&found->all, QUERY);
}

/* ---- Emitting ---- */

/* An order of the axes that has one of them last. */
static fx_axes with_last(int rank, int last) {
    fx_axes order = {rank};
    for (int axis = 0; axis < rank; axis++)
        order.at[axis] = axis == rank - 1 ? last : axis + (axis >= last);
    return order;
}

static fx_value *emit_operand(fx_builder *b, const fx_labelled *x, int last, fx_axis_labels *labels) {
    fx_value *value = fx_emit_factors(b, x, labels);
    if (!value || last < 0)
        return value && value->dtype != FX_BOOL ? op_widen(b, value) : value;
    const int rank = value->shape.rank, axis = fx_find_label(labels, rank, last);
    if (axis < rank - 1) {
        value = op_transpose(b, value, with_last(rank, axis));
        memmove(labels->at + axis, labels->at + axis + 1, (size_t)(rank - 1 - axis) * sizeof(int16_t));
        labels->at[rank - 1] = (int16_t)last;
    }
    return op_widen(b, value);
}

/* Scaling that comes first is done to the query. */
static bool emit_steps(fx_builder *b, const match *found, fx_attention_attributes *how, fx_value **inputs) {
    fx_score_steps *steps = &how->masking.steps;
    double scale = found->scale;
    for (int i = found->steps.count, mask = found->all.count; i--;) {
        const fx_score_step *step = &found->steps.at[i];
        const bool is_before = i >= found->steps.before_softmax;
        if (is_before && !steps->count && step->function == FX_SCORE_MUL && !step->has_mask &&
            fabs(scale * step->constant) > 1e-9 && fabs(scale * step->constant) < 1e9) {
            scale *= step->constant;
            continue;
        }
        if (step->has_mask &&
            !(*inputs++ = emit_operand(b, &found->all.values[--mask], -1, &how->masking.labels[steps->count])))
            return false;
        steps->at[steps->count++] = *step;
        steps->before_softmax += is_before;
    }
    how->scale = (float)scale;
    return isnormal(how->scale);
}

/* The labels of x's factors, but with the width last. `place` is where that was. */
static void take_result_labels(const fx_labelled *x, fx_attention_attributes *how, int *place) {
    how->rank = 0;
    how->result = (fx_axis_labels){0};
    for (int i = 0; i < x->count; i++)
        if (x->factors[i].label == FX_WIDTH_AXIS)
            *place = i;
        else
            how->result.at[how->rank++] = x->factors[i].label;
    how->result.at[how->rank++] = FX_WIDTH_AXIS;
}

static fx_value *emit_result(fx_builder *b, fx_attention_attributes *how, int count, fx_value *const *inputs,
                             const fx_labelled *result) {
    int place = 0;
    take_result_labels(result, how, &place);
    fx_value *value = fx_emit(b, &fx_op_attention, how, FX_FLOAT32, count, inputs);
    if (place < how->rank - 1) {
        fx_axes order = {how->rank};
        for (int axis = 0; axis < how->rank; axis++)
            order.at[axis] = axis == place ? how->rank - 1 : axis - (axis > place);
        value = op_transpose(b, value, order);
    }
    return fx_emit_merged(b, op_cast(b, value, result->value->dtype), result);
}

static fx_value *emit_attention(fx_builder *b, const match *found) {
    const fx_labelled *values = found->all.values;
    fx_attention_attributes how;
    memset(&how, 0, sizeof how);
    how.masking.axis_count = found->all.label_count;
    how.part_count = values[LATER_KEYS].value ? 2 : 1;
    fx_value *inputs[FX_COUNT(found->all.values)];
    if (!emit_steps(b, found, &how, inputs))
        return NULL;
    int count = fx_count_masks(&how.masking.steps);
    inputs[count++] = emit_operand(b, &values[QUERY], FX_DEPTH_AXIS, &how.query);
    for (int i = 0; i < how.part_count; i++) {
        inputs[count++] = emit_operand(b, &values[KEYS + 2 * i], FX_DEPTH_AXIS, &how.keys[i]);
        inputs[count++] = emit_operand(b, &values[VALUES + 2 * i], FX_WIDTH_AXIS, &how.values[i]);
    }
    for (int i = 0; i < count; i++)
        if (!inputs[i])
            return NULL;
    return emit_result(b, &how, count, inputs, &values[RESULT]);
}

static fx_value *fuse(fx_builder *b, fx_node *product, int weights) {
    match *found = FX_NEW(b->arena, match, 2), *skipped = found + 1;
    if (!find_attention(b, product, weights, found))
        return NULL;
    *skipped = *found;
    skip_copies(b, skipped, QUERY, FX_DEPTH_AXIS, true);
    skip_copies(b, skipped, KEYS, FX_DEPTH_AXIS, true);
    skip_copies(b, skipped, VALUES, FX_WIDTH_AXIS, false);
    skip_join(b, skipped);
    fx_value *check = product->checks ? fx_emit_like(b, product, product->inputs) : NULL;
    fx_value *result = fx_repeats_are_known(&skipped->all, QUERY) ? emit_attention(b, skipped) : NULL;
    result = result ? result : emit_attention(b, found);
    if (result && check)
        check->node->effect = true;
    return result;
}

/* Attention writes its result in the order that a transposition after it would give. */
static fx_value *absorb_transposition(fx_builder *b, fx_node *transposition) {
    const fx_value *source = transposition->outputs[0];
    while (
        (fx_only_rearranges(source) || (is_narrowing(source) && source->dtype == transposition->outputs[0]->dtype)) &&
        !source->node->checks && source->node->inputs[0]->uses <= 1)
        source = source->node->inputs[0];
    const fx_node *attention = FX_MATCH(source, .op = &fx_op_attention, .region = b->region);
    if (!attention)
        return NULL;
    fx_labelling *all = FX_NEW(b->arena, fx_labelling, 1);
    *all = (fx_labelling){FX_FIRST_OTHER_AXIS, 2};
    fx_labelled *result = &all->values[0], *x = &all->values[1];
    bool followed = fx_label_axes(all, result, transposition->outputs[0]);
    for (*x = *result; followed && x->value != source;)
        if (is_narrowing(x->value))
            x->value = x->value->node->inputs[0];
        else
            followed = fx_step_to_input(b, all, x);
    fx_attention_attributes how;
    memcpy(&how, attention->attributes, sizeof how);
    for (int i = 0; followed && i < result->count; i++) {
        const int axis = fx_find_factor(x, result->factors[i].label)->axis;
        followed = fx_sole_factor(x, axis);
        result->factors[i].label = how.result.at[axis];
    }
    if (!followed || x->count != how.rank || !ends_with(result, FX_WIDTH_AXIS))
        return NULL;
    b->origin = attention->origin;
    fx_retire(source->node);
    return emit_result(b, &how, attention->input_count, attention->inputs, result);
}

fx_value *fx_rule_attention(fx_builder *b, fx_node *node) {
    if (node->op == &fx_op_transpose)
        return absorb_transposition(b, node);
    if (node->op != &fx_op_matmul || node->outputs[0]->dtype != FX_FLOAT32 || !node->outputs[0]->uses)
        return NULL;
    for (int weights = 0; weights < 2; weights++)
        if (!fx_is_known(node->inputs[!weights]) &&
            way_to(&fx_op_softmax, node->inputs[weights], node->region, MOST_NODES) >= 0)
            return fuse(b, node, weights);
    return NULL;
}
