/* Composites of segment reductions. All take unsorted ids, and values of known rank. Indices and weights must have been
 * checked to fit the ids and the data. */
#pragma once

#include "ops/reduce.h"

/* The segment of each of `rows` rows, as int32. Fails unless the splits rise from 0 to `rows`. */
fx_value *op_ids_of_splits(fx_builder *b, fx_value *splits, fx_value *rows);

/* How many rows each segment has, as int64, in the shape that their sum has. With no data, as a vector. */
fx_value *op_segment_count(fx_builder *b, fx_segments segments);

/* Of floats or complex numbers, with a real result. NaN where a segment has rows, but no more than `ddof`. */
fx_value *op_segment_variance(fx_builder *b, fx_segments segments, int64_t ddof, bool root);

/* Each segment's first row for FX_MIN, and its last for FX_MAX. The data may have any dtype. */
fx_value *op_segment_end(fx_builder *b, fx_segments segments);

/* ---- Leaving out NaNs ---- */

/* The same problem with a segment for each element of the result, and an id for each element of the rows, which is
 * negative for a NaN. So any segment op leaves them out, and gives a flat result. */
typedef struct fx_element_segments {
    fx_segments segments;
    fx_value *shape; /* that the result should have */
    fx_value *width; /* how many elements a row has */
} fx_element_segments;

fx_element_segments op_segments_without_nans(fx_builder *b, fx_segments segments);

/* With 0 for each NaN, which costs less and is enough for a sum with no fill. */
fx_segments op_segments_with_zeros_for_nans(fx_builder *b, fx_segments segments);
