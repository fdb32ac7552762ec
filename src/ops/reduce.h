/* Reductions along axes, and into segments. */
#pragma once

#include "graph/builder.h"
#include "graph/function.h"

/* Axes that may count from the end, and may repeat. */
typedef struct fx_axes {
    int64_t count; /* or FX_EVERY_AXIS */
    int64_t at[FX_MAX_RANK];
} fx_axes;

#define FX_EVERY_AXIS (-1)

static inline fx_axes fx_one_axis(int64_t axis) {
    return (fx_axes){1, {axis}};
}

/* A bit for each axis. */
fx_status fx_axes_mask(const fx_axes *axes, int rank, uint32_t *mask);

/* With `keep`, reduced axes stay, with size 1. On booleans, min is "all" and max is "any". */
fx_value *op_reduce(fx_builder *b, fx_reduction reduction, fx_value *x, fx_axes axes, bool keep);
fx_value *op_mean(fx_builder *b, fx_value *x, fx_axes axes, bool keep);

typedef enum fx_scaling { FX_UNSCALED, FX_BY_COUNT, FX_BY_ROOT_OF_COUNT } fx_scaling;

typedef struct fx_segments {
    fx_reduction reduction;
    fx_scaling scaling;
    /* Sorted ids are a vector, and none is negative. An empty segment is then 0, or 1 for a product. Unsorted ids have
     * any prefix of the data's shape, and a negative one drops its row. A min or max then starts from the dtype's
     * highest or lowest finite value. */
    bool sorted;
    fx_value *data, *ids;
    fx_value *count;   /* of segments; if NULL, one more than the greatest id */
    fx_value *indices; /* the row of data that goes with each id; or NULL */
    fx_value *weights; /* factors of the data's dtype, shaped as the ids and then any prefix of a row; or NULL */
    fx_value *fill;    /* a scalar of the data's dtype for empty segments; or NULL */
    bool as_sorted;    /* unsorted ids give the results that sorted ones would */
    bool all_rows;     /* a negative unsorted id is an error */
    bool indices_drop; /* for a plain sum: a negative index drops its row, and is no error */
} fx_segments;

fx_value *op_segment_reduce(fx_builder *b, fx_segments segments);

/* One more than the greatest id, and at least 0, as int64. */
fx_value *op_segments_needed(fx_builder *b, fx_value *ids);

/* These take unsorted ids, and no scaling. */

/* For each element of the min or max: the position of the first id whose row holds it, as int64; -1 if none does. */
fx_value *op_segment_position(fx_builder *b, fx_segments segments);
fx_value *op_segment_logsumexp(fx_builder *b, fx_segments segments);

/* One row for each id, which is 0 for a negative one. */
fx_value *op_segment_softmax(fx_builder *b, fx_segments segments);

/* Each id's row of a table of segments, and zeros for a negative id. */
fx_value *op_segment_spread(fx_builder *b, fx_value *table, fx_value *ids);
