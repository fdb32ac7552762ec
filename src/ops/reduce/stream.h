/* Ops that passes make of gathers. */
#pragma once

#include "cpu/kernel/stream.h"
#include "ops/map.h"
#include "ops/reduce.h"

/* Two outputs that gather to the same rows as these do: the two themselves, or if there are fewer indices than rows,
 * the gathered rows and their positions. Work on the first is then done on as few rows as can be. */
fx_value **op_fewest_rows(fx_builder *b, fx_value *rows, fx_value *indices);

/* The attributes of fx_op_stream: segment reductions, by the same ids, of a map of rows that are gathered on the way.
 * Its inputs are the ids, the number of segments, and those named here. */
typedef struct fx_stream_attributes {
    const fx_map_program *program;
    int64_t width;
    struct fx_stream_source {
        int rows;               /* a matrix of that width or of width 1; or a scalar or vector for every row */
        int indices;            /* 0 if the matrix has a row for each id */
        const fx_origin *blame; /* for an index that is out of range */
    } sources[FX_MAP_INPUTS];
    struct fx_stream_sink {
        const fx_segment_attributes *reduction;
        const void *empty;
    } sinks[FX_STREAM_OUTPUTS];
} fx_stream_attributes;

extern const fx_op fx_op_stream;
