/* Builds the primitive for the attention that is found. The nodes that it stands for keep their checks: those that have
 * any go on to run only their shape rules. */
#include <math.h>

#include "cpu/pass/attention_match.h"
#include "cpu/pass/layers.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/product/primitives.h"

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
static bool emit_steps(fx_builder *b, const fx_attention_match *found, fx_attention_attributes *how,
                       fx_value **inputs) {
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

static fx_value *emit_attention(fx_builder *b, const fx_attention_match *found) {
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
    fx_attention_match *found = FX_NEW(b->arena, fx_attention_match, 2), *skipped = found + 1;
    if (!fx_match_attention(b, product, weights, found))
        return NULL;
    *skipped = *found;
    fx_value *check = product->checks ? fx_emit_like(b, product, product->inputs) : NULL;
    fx_value *result = fx_skip_operand_copies(b, skipped) ? emit_attention(b, skipped) : NULL;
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
    const int weights = fx_find_attention_weights(node);
    return weights < 0 ? NULL : fuse(b, node, weights);
}
