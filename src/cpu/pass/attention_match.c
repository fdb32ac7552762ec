/* Finds softmax(masked(query x keys)) x values by its structure. The axes of the last product are labelled, and
 * followed back, so that it does not matter how a library arranges batches, heads and groups, or on which side it
 * multiplies.
 */
#include "cpu/pass/attention_match.h"

#include <math.h>

#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/product/primitives.h"
#include "ops/reduce/primitives.h"

/* How far scores are followed. A product that is deeper is faster by itself, since its operands are blocked. */
enum { MOST_NODES = 48, DEEPEST = 512 };

typedef fx_attention_match match;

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

bool fx_match_attention(fx_builder *b, fx_node *product, int weights, match *found) {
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

int fx_find_attention_weights(const fx_node *product) {
    for (int i = 0; i < 2; i++)
        if (!fx_is_known(product->inputs[!i]) &&
            way_to(&fx_op_softmax, product->inputs[i], product->region, MOST_NODES) >= 0)
            return i;
    return -1;
}

bool fx_skip_operand_copies(fx_builder *b, match *found) {
    skip_copies(b, found, QUERY, FX_DEPTH_AXIS, true);
    skip_copies(b, found, KEYS, FX_DEPTH_AXIS, true);
    skip_copies(b, found, VALUES, FX_WIDTH_AXIS, false);
    skip_join(b, found);
    return fx_repeats_are_known(&found->all, QUERY);
}
