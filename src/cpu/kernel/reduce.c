#include "cpu/kernel/reduce.h"

#include "base/threads.h"
#include "cpu/kernel/carry.h"

/* A long axis is reduced in pieces, and then the pieces are. That bounds the rounding error of a sum, and gives
 * threads something to share. */
enum { ROW_PIECE = 8192, COLUMN_PIECE = FX_CHAIN, COLUMN_BLOCK_BYTES = 16384 };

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
