/* The loops of attention, which are built for each instruction set. */
#pragma once

#include "cpu/kernel/kernels.h"

enum { FX_MOST_SCORE_STEPS = 16, FX_MOST_KEY_PARTS = 2, FX_MOST_TILE_QUERIES = 48 };

typedef enum fx_score_function {
    /* With a mask of floats, or else the constant. */
    FX_SCORE_ADD,
    FX_SCORE_SUB,
    FX_SCORE_MUL,
    /* With a mask of booleans. The constant replaces each score that is not kept. */
    FX_SCORE_KEEP_IF,
    FX_SCORE_KEEP_UNLESS,
    /* With neither. The last two round to that dtype. */
    FX_SCORE_TANH,
    FX_SCORE_BFLOAT16,
    FX_SCORE_FLOAT16
} fx_score_function;

typedef struct fx_score_step {
    fx_score_function function;
    int has_mask;
    float constant;
} fx_score_step;

/* What happens to each score on its way to the softmax, and then to its weight. Each step is monotonic. */
typedef struct fx_score_steps {
    int count, before_softmax;
    fx_score_step at[FX_MOST_SCORE_STEPS];
} fx_score_steps;

static inline bool fx_has_boolean_mask(const fx_score_step *step) {
    return step->function == FX_SCORE_KEEP_IF || step->function == FX_SCORE_KEEP_UNLESS;
}

/* Some queries that share their keys and values. No size is 0, and strides count elements. */
typedef struct fx_attention_tile {
    const fx_score_steps *steps;
    float scale;
    int query_count, part_count;
    int64_t depth, width, key_count;
    const float *queries[FX_MOST_TILE_QUERIES];
    float *results[FX_MOST_TILE_QUERIES];
    struct fx_key_part {
        const float *keys, *values;
        int64_t count, key_stride, value_stride;
    } parts[FX_MOST_KEY_PARTS];
    const int64_t *positions; /* of each key in the masks, rising; or NULL for its own number */
    struct fx_tile_mask {
        const void *rows[FX_MOST_TILE_QUERIES];
        int64_t stride;
        bool is_shared; /* all queries have the same row */
    } masks[FX_MOST_SCORE_STEPS];
    float *scratch;
} fx_attention_tile;

/* A key is hidden from a query if its weight is 0 for any scores within this bound, which is such that adding -10,000
 * hides one. */
#define FX_SCORE_BOUND 2500.0F

typedef struct fx_attention_loops {
    int lanes, tile_queries; /* a tile has at most that many queries, and its cost rises with each `lanes` */
    /* How many floats of scratch a tile needs, for at most these sizes. */
    int64_t (*scratch_size)(int64_t queries, int64_t keys, int64_t depth, int64_t width);
    void (*attend)(const fx_attention_tile *tile);
    /* From the first query's masks alone, flags in `seen`, unless that is NULL, each key that is not hidden from it.
     * False if they make its weights NaN. It needs twice the scratch of one query. */
    bool (*look)(const fx_attention_tile *tile, uint8_t *seen);
} fx_attention_loops;
