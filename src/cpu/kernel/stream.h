/* Gathers rows, maps them and reduces them into segments, a tile at a time. Rows are taken in order of their segments,
 * and within one in their own order, so the outputs are written once and their bits do not depend on the threads. */
#pragma once

#include "cpu/kernel/map.h"
#include "ops/reduce/primitives.h"

typedef struct fx_stream_rows {
    const void *data, *indices; /* without indices, row i goes with id i */
    fx_dtype index_dtype;
    int64_t width; /* the stream's, or 1 */
    bool single;   /* the row that goes with the first id goes with them all */
} fx_stream_rows;

typedef struct fx_stream_segments {
    void *out;
    const fx_reducer *reducer;
    const void *initial, *empty; /* as in fx_segment_job */
} fx_stream_segments;

/* Indices are in range, and no id is past the segments. The outputs are not empty. */
typedef struct fx_stream {
    const fx_map_program *program;
    const void *ids;
    fx_dtype id_dtype;
    int64_t rows, segments, width;
    fx_stream_rows sources[FX_MAP_INPUTS];
    fx_stream_segments sinks[FX_STREAM_OUTPUTS];
    int sink_count;
} fx_stream;

fx_status fx_stream_run(const fx_stream *job, int threads, fx_pool *pool);
