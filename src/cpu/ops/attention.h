/* The CPU's own primitives for attention. Only passes make them. */
#pragma once

#include "cpu/kernel/attention.h"
#include "graph/backend.h"

/* What each axis of an operand is: one of attention's axes, or FX_FIXED(i) where only position i is read. */
typedef struct fx_axis_labels {
    int16_t at[FX_MAX_RANK];
} fx_axis_labels;

#define FX_FIXED(position) ((int16_t)(-1 - (position)))

/* What happens to the scores. Each step that has a mask takes it from the next input. */
typedef struct fx_masking {
    fx_score_steps steps;
    fx_axis_labels labels[FX_MOST_SCORE_STEPS];
    int axis_count;
    int batch_axis, time_axis; /* for packed rows */
} fx_masking;

/* Its inputs are the masks, the query, the keys and the values of each part, and the flags of the packed queries and
 * keys. An axis of size 1 is broadcast, except the depth and the values' axis of keys. */
extern const fx_op fx_op_attention;

typedef struct fx_attention_attributes {
    fx_masking masking;
    float scale;
    int part_count, packs_queries, packs_keys;
    int rank; /* of the result */
    fx_axis_labels result, query, keys[FX_MOST_KEY_PARTS], values[FX_MOST_KEY_PARTS];
} fx_attention_attributes;

/* fx_find_seen_keys. Its inputs are the masks before the softmax, of which one has the keys' axis, and the flags of the
 * queries. Its outputs are the flags of the keys, and whether a weight is NaN. */
extern const fx_op fx_op_seen_keys;

typedef struct fx_seen_keys_attributes {
    fx_masking masking;
    int closes;
} fx_seen_keys_attributes;

static inline int fx_count_masks(const fx_score_steps *steps) {
    int count = 0;
    for (int i = 0; i < steps->count; i++)
        count += steps->at[i].has_mask;
    return count;
}

/* The axis of an operand of this rank that has a label, or -1. */
static inline int fx_find_label(const fx_axis_labels *labels, int rank, int label) {
    while (rank-- && labels->at[rank] != label)
        continue;
    return rank;
}
