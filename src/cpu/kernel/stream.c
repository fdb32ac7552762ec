#include "cpu/kernel/stream.h"

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/carry.h"
#include "cpu/kernel/copy.h"

enum { TILE_BYTES = 4096, MOST_TILE_ROWS = 256, PARTS_PER_THREAD = 4, LINE = 64, PREFETCHED_BYTES = 512 };

typedef struct {
    const fx_stream *job;
    int64_t *order;  /* the rows, by segment */
    int64_t *starts; /* where each segment's begin in that, and then where the last ends */
    int64_t parts, tile_rows;
    size_t tile_bytes; /* room for a tile of any input, or of the result */
    char *tiles;       /* for each worker, one for each input and one for the result */
    fx_carry *carries[FX_STREAM_OUTPUTS];
} schedule;

/* Returns the most rows that a segment has. */
static int64_t sort_rows(const schedule *plan) {
    const fx_stream *job = plan->job;
    int64_t *next = plan->starts + 1;
    memset(plan->starts, 0, (size_t)(job->segments + 2) * sizeof(int64_t));
    for (int64_t row = 0, id; row < job->rows; row++)
        if ((id = fx_integer_at(job->ids, job->id_dtype, row)) >= 0)
            next[id + 1]++;
    int64_t most = 0;
    for (int64_t segment = 0; segment < job->segments; segment++) {
        most = fx_max(most, next[segment + 1]);
        next[segment + 1] += next[segment];
    }
    for (int64_t row = 0, id; row < job->rows; row++)
        if ((id = fx_integer_at(job->ids, job->id_dtype, row)) >= 0)
            plan->order[next[id]++] = row;
    return most;
}

/* So that each part gets about as many rows and segments together. */
static int64_t first_segment_of(const schedule *plan, int64_t part) {
    int64_t low = 0, high = plan->job->segments;
    const double wanted = (double)(plan->starts[high] + high) * (double)part / (double)plan->parts;
    while (low < high && part < plan->parts) {
        int64_t middle = low + (high - low) / 2;
        if ((double)(plan->starts[middle] + middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return high;
}

static inline const char *row_of(const fx_stream_rows *source, size_t bytes, int64_t row) {
    row = source->single ? 0 : row;
    return (const char *)source->data +
           (size_t)(source->indices ? fx_integer_at(source->indices, source->index_dtype, row) : row) * bytes;
}

/* Also asks for the rows of the next tile, of which there are `ahead`. */
static void load_tile(char *tile, const fx_stream_rows *source, size_t size, int64_t width, const int64_t *rows,
                      int64_t count, int64_t ahead) {
    const size_t bytes = (size_t)source->width * size, wanted = bytes < PREFETCHED_BYTES ? bytes : PREFETCHED_BYTES;
    for (int64_t i = 0; i < count; i++, tile += (size_t)width * size) {
        const char *later = i < ahead ? row_of(source, bytes, rows[count + i]) : NULL;
        for (size_t at = 0; later && at < wanted; at += LINE)
            __builtin_prefetch(later + at);
        if (source->width == width)
            memcpy(tile, row_of(source, bytes, rows[i]), bytes);
        else
            fx_fill(tile, row_of(source, bytes, rows[i]), size, width);
    }
}

static void begin_segments(const schedule *plan, int64_t begin, int64_t end) {
    const fx_stream *job = plan->job;
    const size_t size = job->program->result_size, row_bytes = (size_t)job->width * size;
    for (const fx_stream_segments *sink = job->sinks; sink < job->sinks + job->sink_count && begin < end; sink++) {
        fx_fill((char *)sink->out + (size_t)begin * row_bytes, sink->initial, size, (end - begin) * job->width);
        for (int64_t segment = begin; segment < end; segment++)
            if (plan->starts[segment] == plan->starts[segment + 1])
                fx_fill((char *)sink->out + (size_t)segment * row_bytes, sink->empty, size, job->width);
    }
}

static void run_part(void *context, int64_t part, int worker) {
    static const fx_map_layout plain = {0};
    const schedule *plan = context;
    const fx_stream *job = plan->job;
    const int inputs = job->program->input_count;
    char *tiles = plan->tiles + (size_t)worker * (size_t)(inputs + 1) * plan->tile_bytes;
    fx_map_job map = {job->program, &plain, .out = tiles + (size_t)inputs * plan->tile_bytes};
    int64_t segment = first_segment_of(plan, part), begun = segment, ids[MOST_TILE_ROWS];
    const int64_t last_segment = first_segment_of(plan, part + 1), first = plan->starts[segment],
                  end = plan->starts[last_segment];
    for (int64_t at = first; at < end && !fx_must_stop((int64_t)plan->tile_bytes); at += plan->tile_rows) {
        const int64_t count = fx_min(plan->tile_rows, end - at);
        for (int i = 0; i < inputs; i++) {
            map.inputs[i] = tiles + (size_t)i * plan->tile_bytes;
            if (at == first || !job->sources[i].single)
                load_tile((char *)map.inputs[i], &job->sources[i], job->program->input_sizes[i], job->width,
                          plan->order + at, count, end - at - count);
        }
        fx_map_range(&map, 0, count * job->width);
        for (int64_t i = 0; i < count; ids[i++] = segment)
            while (plan->starts[segment + 1] <= at + i)
                segment++;
        begin_segments(plan, begun, segment + 1);
        begun = segment + 1;
        for (const fx_stream_segments *sink = job->sinks; sink < job->sinks + job->sink_count; sink++)
            sink->reducer->scatter(&(fx_segment_job){.out = sink->out,
                                                     .data = map.out,
                                                     .ids = ids,
                                                     .id_dtype = FX_INT64,
                                                     .width = job->width,
                                                     .segments = job->segments,
                                                     .row_end = count,
                                                     .segment_begin = ids[0],
                                                     .segment_end = begun,
                                                     .carry = plan->carries[sink - job->sinks]});
    }
    begin_segments(plan, begun, last_segment);
}

fx_status fx_stream_run(const fx_stream *job, int threads, fx_pool *pool) {
    const int64_t row_bytes = job->width * job->program->widest;
    const double worth =
        (double)job->rows * (double)row_bytes * (job->program->length + job->sink_count) / (double)FX_TASK_COST / 2;
    threads = worth < threads ? (int)fx_max((int64_t)worth, 1) : threads;
    schedule plan = {job, .parts = threads > 1 ? threads * PARTS_PER_THREAD : 1,
                     .tile_rows = fx_max(fx_min(TILE_BYTES / row_bytes, MOST_TILE_ROWS), 1)};
    plan.tile_bytes = (size_t)fx_round_up(plan.tile_rows * row_bytes, FX_ALIGNMENT) +
                      FX_ALIGNMENT; /* staggered across the cache's sets */
    const size_t tiles = (size_t)threads * (size_t)(job->program->input_count + 1) * plan.tile_bytes;
    fx_buffer *scratch = fx_buffer_new(pool, tiles + (size_t)(job->rows + job->segments + 2) * sizeof(int64_t));
    if (!scratch)
        return fx_out_of_memory();
    plan.tiles = scratch->data;
    plan.order = (int64_t *)(scratch->data + tiles);
    plan.starts = plan.order + job->rows;
    const bool long_chains = sort_rows(&plan) > FX_CHAIN;
    fx_status status = FX_OK;
    for (int i = 0; long_chains && !status && i < job->sink_count; i++)
        status = fx_carry_begin(&plan.carries[i],
                                &(fx_sums){job->sinks[i].out, job->sinks[i].reducer->drifting, job->segments,
                                           job->width, job->ids, job->id_dtype, job->rows},
                                pool);
    if (!status)
        fx_parallel(threads, plan.parts, run_part, &plan);
    for (int i = 0; i < job->sink_count; i++)
        fx_carry_end(plan.carries[i], pool);
    fx_buffer_release(scratch, pool);
    return status;
}
