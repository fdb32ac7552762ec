/* What is found of attention, from which its primitive is built. */
#pragma once

#include "cpu/pass/labels.h"
#include "pass/match.h"

/* The values of a match. The masks follow, in the order in which they are found: from the last step to the first. */
enum { RESULT, SCORES, QUERY, KEYS, VALUES, LATER_KEYS, LATER_VALUES, FIRST_MASK };

typedef struct fx_attention_match {
    fx_labelling all;
    fx_score_steps steps; /* backwards; before_softmax counts those after it, or is -1 until that is found */
    double scale;
} fx_attention_match;

/* The input of a matmul that comes from a softmax, for it alone; or -1. */
int fx_find_attention_weights(const fx_node *product);

/* Its operands are those of the two products. */
bool fx_match_attention(fx_builder *b, fx_node *product, int weights, fx_attention_match *found);

/* Moves those back to before the copies that rearrange them. False if some size would then be lost. */
bool fx_skip_operand_copies(fx_builder *b, fx_attention_match *found);

static inline bool is_narrow_float(fx_dtype dtype) {
    return dtype == FX_BFLOAT16 || dtype == FX_FLOAT16;
}

static inline bool is_widening(const fx_value *value) {
    return FX_MATCH(value, .function = FX_CAST) && value->dtype == FX_FLOAT32 &&
           is_narrow_float(value->node->inputs[0]->dtype);
}

static inline bool is_narrowing(const fx_value *value) {
    return FX_MATCH(value, .function = FX_CAST) && is_narrow_float(value->dtype) &&
           value->node->inputs[0]->dtype == FX_FLOAT32;
}

static inline bool ends_with(const fx_labelled *x, int label) {
    return x->count && x->factors[x->count - 1].label == label;
}
