/* The primitives that reduce, for kernels, passes and save rules. */
#pragma once

#include "ops/reduce.h"

/* Its plan is a uint32_t with a bit for each reduced axis. */
extern const fx_op fx_op_reduce;

typedef struct fx_reduce_attributes {
    fx_axes axes;
    fx_reduction reduction;
    int keep;
} fx_reduce_attributes;

extern const fx_op fx_op_softmax;

typedef struct fx_softmax_attributes {
    bool logarithm;
} fx_softmax_attributes;

static inline bool fx_softmax_takes(fx_dtype dtype) {
    return dtype == FX_FLOAT32 || dtype == FX_FLOAT64;
}

/* The fill is the scalar that empty segments get. The inputs that the attributes name follow these. After passes, the
 * data may have any dtype whose compute dtype is the output's. */
extern const fx_op fx_op_segment_reduce;
enum { FX_SEGMENT_DATA, FX_SEGMENT_IDS, FX_SEGMENT_FILL, FX_SEGMENT_MOST_INPUTS = 6 };

typedef struct fx_segment_attributes {
    double initial[2]; /* one element */
    fx_reduction reduction;
    fx_scaling scaling;
    int sorted, all_rows;
    int count_input, indices_input, weights_input; /* 0 if absent */
    int indices_drop;                              /* a negative index drops its row, as a negative id does */
} fx_segment_attributes;

fx_value *fx_segment_gradient(fx_builder *b, fx_backward *back, int input);

/* The extremes are what segment_reduce made of the other two, which has checked how they fit together. */
extern const fx_op fx_op_segment_position;
enum { FX_POSITION_DATA, FX_POSITION_IDS, FX_POSITION_EXTREMES };

/* Takes a table and ids: see op_segment_spread. */
extern const fx_op fx_op_segment_spread;

/* Takes float32 or float64 data, ids, and the number of segments. */
extern const fx_op fx_op_segment_softmax;
enum { FX_SOFTMAX_COUNT = FX_SEGMENT_IDS + 1 };

/* ---- Those that only gradients make, on float32 ----
 *
 * Each id and its index name a pair of rows of one shape, partners[id] and data[index]. If either is negative they name
 * none. */
enum { FX_PAIR_PARTNERS, FX_PAIR_IDS, FX_PAIR_DATA, FX_PAIR_INDICES, FX_PAIR_KEYS };

/* For each id, the sum of its pair's products over all but a row's first head_axes axes; 0 for no pair. That number is
 * its attribute, an int. */
extern const fx_op fx_op_pair_dots;
fx_value *op_pair_dots(fx_builder *b, fx_value *partners, fx_value *ids, fx_value *data, fx_value *indices,
                       int head_axes);

/* The segment sum of data[index], of which an element counts only where keys[index] equals partners[id]. */
extern const fx_op fx_op_pair_matches;
fx_value *op_pair_matches(fx_builder *b, fx_value *partners, fx_value *ids, fx_value *data, fx_value *indices,
                          fx_value *keys);

/* ---- Those that only passes make ---- */

/* Takes rows and indices, and gives two outputs that gather to the same rows: the two themselves, or if there are fewer
 * indices than rows, the gathered rows and their positions. Work on the first is then done on as few rows as can be. */
extern const fx_op fx_op_fewest_rows;

/* Segment reductions, by the same ids, of a map of rows that are gathered on the way. The inputs that the attributes
 * name follow the ids and the number of segments. */
extern const fx_op fx_op_stream;
enum { FX_STREAM_IDS, FX_STREAM_COUNT };
enum { FX_STREAM_OUTPUTS = 4 };

typedef struct fx_stream_attributes {
    const fx_expression *expression;
    int64_t width;
    struct fx_stream_source {
        int rows;               /* a matrix of that width or of width 1; or a scalar or vector for every row */
        int indices;            /* 0 if the matrix has a row for each id */
        const fx_origin *blame; /* for an index that is out of range */
    } sources[FX_MAP_INPUTS];
    struct fx_stream_sink {
        const fx_segment_attributes *reduction;
        int fill;
    } sinks[FX_STREAM_OUTPUTS];
} fx_stream_attributes;

/* How many rows a source gives, of which one is broadcast. */
fx_dim fx_stream_source_rows(const fx_call *call, const struct fx_stream_source *source);
