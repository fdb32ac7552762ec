#include "kernel/reduce.h"

#include <math.h>

#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/map.h"

/* A long axis is reduced in pieces, and then the pieces are. That bounds the rounding error of a sum, and gives
 * threads something to share. */
enum { ROW_PIECE = 8192, COLUMN_PIECE = 256, COLUMN_BLOCK_BYTES = 16384 };

void fx_reduction_identity(fx_reduction reduction, fx_dtype dtype, void *element) {
    static const double values[] = {[FX_SUM] = 0, [FX_PRODUCT] = 1, [FX_MIN] = INFINITY, [FX_MAX] = -INFINITY};
    if (reduction >= FX_MIN && !fx_is_float(dtype))
        fx_dtype_extreme(dtype, reduction == FX_MIN, element);
    else
        fx_convert(element, dtype, &values[reduction], FX_FLOAT64, 1);
}

typedef struct {
    fx_reduce job;
    int64_t piece, pieces, block, blocks;
} reduce_pass;

static void reduce_rows(void *context, int64_t begin, int64_t end) {
    const fx_reduce *job = context;
    job->reducer->rows((char *)job->out + (size_t)begin * job->size,
                       (const char *)job->in + (size_t)(begin * job->length) * job->size, end - begin, job->length);
}

static void reduce_pieces(void *context, int64_t begin, int64_t end) {
    const reduce_pass *pass = context;
    const fx_reduce *job = &pass->job;
    for (int64_t index = begin; index < end; index++) {
        int64_t column = index % pass->blocks * pass->block, piece = index / pass->blocks;
        int64_t first = piece % pass->pieces * pass->piece, rows = fx_min(pass->piece, job->length - first);
        int64_t source = (piece / pass->pieces * job->length + first) * job->inner + column;
        char *out = (char *)job->out + (size_t)(piece * job->inner + column) * job->size;
        const char *in = (const char *)job->in + (size_t)source * job->size;
        if (job->inner == 1)
            job->reducer->rows(out, in, 1, rows);
        else
            job->reducer->columns(out, in, rows, fx_min(pass->block, job->inner - column), job->inner);
    }
}

fx_status fx_reduce_run(fx_reduce job, int threads, fx_pool *pool) {
    if (job.inner == 1 && job.length <= ROW_PIECE) {
        fx_parallel_ranges(threads, job.outer, job.length * (int64_t)job.size + 16, reduce_rows, &job);
        return FX_OK;
    }
    reduce_pass pass = {job, .piece = fx_min(job.length, job.inner == 1 ? ROW_PIECE : COLUMN_PIECE),
                        .block = fx_min(job.inner, COLUMN_BLOCK_BYTES / (int64_t)job.size)};
    pass.pieces = fx_ceil_div(job.length, pass.piece);
    pass.blocks = fx_ceil_div(job.inner, pass.block);
    fx_buffer *partial = NULL;
    if (pass.pieces > 1) {
        if (!(partial = fx_buffer_new(pool, (size_t)(job.outer * pass.pieces * job.inner) * job.size)))
            return fx_out_of_memory();
        pass.job.out = partial->data;
    }
    fx_parallel_ranges(threads, job.outer * pass.pieces * pass.blocks, pass.piece * pass.block * (int64_t)job.size,
                       reduce_pieces, &pass);
    if (!partial)
        return FX_OK;
    job.in = partial->data;
    job.length = pass.pieces;
    fx_status status = fx_reduce_run(job, threads, pool);
    fx_buffer_release(partial, pool);
    return status;
}

typedef struct {
    const fx_reducer *reducer;
    fx_segment_job job;
    size_t size;
    const void *initial;
    int64_t rows, segments, parts;
    bool sorted;
} segment_work;

/* The first row whose sorted id is at least `segment`. */
static int64_t first_row_of(const segment_work *work, int64_t segment) {
    int64_t low = 0, high = work->rows;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (fx_integer_at(work->job.ids, work->job.id_dtype, middle) < segment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Sorted ids are split into equal numbers of rows, and others into equal numbers of segments. */
static int64_t first_segment_of(const segment_work *work, int64_t part) {
    if (!work->sorted || part == 0 || part == work->parts)
        return work->segments * part / work->parts;
    return fx_max(0, fx_integer_at(work->job.ids, work->job.id_dtype, work->rows * part / work->parts));
}

/* Each part owns a range of the segments, so no two write the same row. */
static void segment_part(void *context, int64_t part, int worker) {
    const segment_work *work = context;
    fx_segment_job job = work->job;
    job.segment_begin = first_segment_of(work, part);
    job.segment_end = first_segment_of(work, part + 1);
    job.row_begin = work->sorted ? first_row_of(work, job.segment_begin) : 0;
    job.row_end = work->sorted ? first_row_of(work, job.segment_end) : work->rows;
    fx_fill((char *)job.out + (size_t)(job.segment_begin * job.width) * work->size, work->initial, work->size,
            (job.segment_end - job.segment_begin) * job.width);
    work->reducer->segments(&job);
}

void fx_segment_run(const fx_reducer *reducer, fx_segment_job job, size_t size, const void *initial, int64_t rows,
                    int64_t segments, bool sorted, int threads) {
    /* With unsorted ids every part reads them all, which pays only when the rows are wider than the ids. */
    int64_t row_bytes = job.width * (int64_t)size;
    bool shared = rows && rows * row_bytes >= 2 * FX_TASK_COST && (sorted || row_bytes >= 32);
    segment_work work = {reducer, job, size, initial, rows, segments, shared ? threads : 1, sorted};
    if (job.width && segments)
        fx_parallel(threads, work.parts, segment_part, &work);
}
