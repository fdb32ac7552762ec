/* Attention in float32, a tile of queries at a time. Every operand is read where it lies, through its strides. */
#pragma once

#include "cpu/kernel/attention_loops.h"
#include "tensor/buffer.h"

/* Operands name their axes as in an einsum. A score is a sum over the depth, and a result one over the keys. Any other
 * axis is one of batches and heads if keys or values have it, and else one of queries. */
enum { FX_KEY_AXIS, FX_DEPTH_AXIS, FX_WIDTH_AXIS, FX_FIRST_OTHER_AXIS, FX_ATTENTION_AXES = 12 };

/* Strides count elements, and are 0 where an operand is broadcast. The depth and the width are contiguous. */
typedef struct fx_attention_operand {
    void *data;
    int64_t strides[FX_ATTENTION_AXES];
} fx_attention_operand;

typedef struct fx_attention_job {
    const fx_score_steps *steps;
    float scale;
    int axis_count, part_count;
    int64_t sizes[FX_ATTENTION_AXES], part_sizes[FX_MOST_KEY_PARTS];
    fx_attention_operand query, out, keys[FX_MOST_KEY_PARTS], values[FX_MOST_KEY_PARTS];
    fx_attention_operand masks[FX_MOST_SCORE_STEPS]; /* of each step that has one */

    /* Optional flags, [batch, time] and [batch, keys]. The query and the result, or the keys and the values, then have
     * just the rows that are flagged, one after another along their axis of time or keys. Masks are never packed. */
    const uint8_t *query_rows, *key_rows;
    int batch_axis, time_axis;
} fx_attention_job;

fx_status fx_attend(const fx_attention_job *job, int threads, fx_pool *pool);

/* Flags in `seen`, [batch, keys], the keys that are not hidden from all flagged queries. With `closes`, keys are
 * queries too: `seen` then includes the flagged queries, and all that its own rows see. Only the steps, sizes, masks
 * and query_rows are read. *has_nan is whether the masks alone make NaN of some query's weights, flagged or not. */
fx_status fx_find_seen_keys(const fx_attention_job *job, bool closes, uint8_t *seen, bool *has_nan, fx_pool *pool);
