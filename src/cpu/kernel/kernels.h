/* The innermost loops. The files in isa/ are built once for each instruction set, and one build is chosen at start.
 * They run on one thread, over sizes that are not 0, and only on compute dtypes. */
#pragma once

#include "graph/function.h"

/* out may be an operand of the same element size. Returns false on an integer operation that has no result. */
typedef bool (*fx_loop)(void *out, const void *a, const void *b, const void *c, int64_t count);

/* Combines rows into segments. Every index is in range. */
typedef struct fx_segment_job {
    void *out;
    const void *data, *ids;
    const void *indices;         /* which row of data each id goes with, or NULL for its own */
    const void *weights;         /* `heads` factors for each id, or NULL */
    const void *initial, *empty; /* one element each: where a segment starts, and what one with no rows is */
    const void *partners;        /* a row for each segment, which its rows are compared or multiplied with; or NULL */
    const void *keys; /* for a float32 scatter of sums, or NULL: an element counts only if its key equals its partner */
    fx_dtype id_dtype, index_dtype;
    int64_t width, segments;
    int64_t heads, head_width; /* with weights: a row is that many parts, each with its own factor */
    int64_t row_begin, row_end;
    int64_t segment_begin, segment_end; /* rows with other ids are skipped */
    struct fx_carry *carry;             /* of `out`, for a scatter whose sums could drift; else NULL */
    double *totals;                     /* room for a row in double precision, for runs whose sums could drift */
} fx_segment_job;

typedef struct fx_reducer {
    /* out[r] combines the `length` elements of row r. */
    void (*rows)(void *out, const void *in, int64_t rows, int64_t length);
    /* out[j] combines in[r * stride + j] over the rows. */
    void (*columns)(void *out, const void *in, int64_t rows, int64_t width, int64_t stride);
    /* Into what the output holds. False if an id is `segments` or more. */
    bool (*scatter)(const fx_segment_job *job);
    /* For rows whose ids are sorted and all belong to the job. Writes each of its segments, empty ones too. */
    void (*runs)(const fx_segment_job *job);
    /* Only a float32 sum has it: scatters rows of one element, with no indices or weights, into all of float64 `out`.
     */
    bool (*scatter_precisely)(const fx_segment_job *job);
    fx_dtype drifting; /* its dtype, if it is a sum that drifts; see carry.h */
} fx_reducer;

/* A matrix that is added to a product. One with a stride of 0 has the same row throughout, as a bias does. */
typedef struct fx_addend {
    const void *data;
    int64_t stride;
} fx_addend;

enum { FX_MOST_ADDENDS = 3 };

/* c = a * b plus each addend in turn, for one panel of columns. An addend may be c. Strides count elements. Each row of
 * b can be read up to a whole number of vectors. */
typedef struct fx_panel_job {
    const void *a, *b;
    void *c;
    int64_t a_stride, b_stride, c_stride;
    int64_t m, n, k;
    int addend_count;
    fx_addend addends[FX_MOST_ADDENDS];
    uintptr_t ahead; /* the part of b that comes next, to be fetched meanwhile. It need not exist. */
    int64_t ahead_bytes;
} fx_panel_job;

/* The most rows that meet b at once. */
enum { FX_TILE_ROWS = 6 };

typedef struct fx_multiplier {
    int lanes, panel_width;
    void (*panel)(const fx_panel_job *job);

    /* Only float32 has the rest, which are for few rows and whole packed panels. */

    /* For a b that comes from memory. It fetches as many bytes as it reads, into the L1 cache. */
    void (*stream)(const fx_panel_job *job);
    /* For one or two rows, and a b that is in the cache. It takes several panels at once, which are panel_stride apart,
     * since one has too few sums to keep the multipliers busy. Returns how many of the n columns it has done. */
    int64_t (*panels)(const fx_panel_job *job, int64_t panel_stride);
} fx_multiplier;

typedef void (*fx_softmax_rows)(void *out, const void *in, int64_t rows, int64_t length, bool logarithm);

/* Each lookup returns NULL for what it does not have. */
typedef struct fx_kernels {
    const char *name;
    fx_loop (*loop)(fx_function function, fx_dtype dtype);
    fx_loop (*cast)(fx_dtype from, fx_dtype to); /* between compute dtypes, or a dtype and its compute dtype */
    const fx_reducer *(*reducer)(fx_reduction reduction, fx_dtype dtype);
    /* On float32. Where int64 `out` is -1, it becomes the first row whose element equals its partner or is NaN. */
    void (*mark_partners)(const fx_segment_job *job);
    /* On float32. `out` gets, for each id and head, the dot product of the row at its index and its partner; 0 if the
     * id or the index is negative. It has no use for the range of segments. */
    void (*dot_partners)(const fx_segment_job *job);
    const fx_multiplier *(*multiplier)(fx_dtype dtype);
    fx_softmax_rows (*softmax)(fx_dtype dtype);
    const struct fx_order_loops *const *order; /* by dtype */
    const struct fx_image_loops *images;
    const struct fx_convolution_loops *convolutions;
    const struct fx_attention_loops *attention;
    const struct fx_norm_loops *norms;
    const struct fx_narrow_loops *narrow;
} fx_kernels;

/* The best that the processor has, or the one that FLEXOR_ISA names if the processor has that. */
const fx_kernels *fx_chosen_kernels(void);
