/* The driver of products by narrow matrices. A task is a block of rows, by a share of each product's panels. */
#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/narrow_loops.h"

/* A block of rows stays in the L2 cache: all of it as bytes, or DEPTH of its columns as floats. Each block of rows
 * widens the weights anew, so those are tall. */
enum { BYTE_ROWS = 128, BYTE_BLOCK_BYTES = 320 << 10, FLOAT_ROWS = 264, DEPTH = 512 };

/* An epilogue runs on about so many elements at a time, which are still in the cache, and on no shorter rows. */
enum { FINISHED_ELEMENTS = 1 << 16, FINISHED_COLUMNS = 512 };

/* A product of fewer rows is bound by reading b, as if it had this many. */
enum { LEAST_ROWS = 4, PARALLEL_MULTIPLIES = 1 << 19 };

/* A worker's scratch starts with the number of the block of rows that it has quantised. */
enum { HEADER_BYTES = FX_ALIGNMENT };

typedef struct {
    const fx_narrow_products *all;
    const fx_narrow_loops *loops;
    const fx_byte_loops *bytes; /* NULL for widening */
    const fx_multiplier *floats;
    char *scratch;
    int64_t scratch_bytes, k, rows, shares;
} schedule;

/* Some rows and columns of one product's result. */
typedef struct {
    const fx_narrow_product *product;
    int64_t row, rows, begin, end;
    char *scratch;
} block;

static fx_narrow_job job_for(const schedule *plan, const block *part, int64_t column) {
    const fx_narrow_product *product = part->product;
    const fx_narrow_matrix *matrix = product->matrix;
    return (fx_narrow_job){.b = (const char *)product->packed + column / matrix->width * fx_narrow_panel_bytes(matrix),
                           .c = (float *)product->c + part->row * matrix->n + column,
                           .rows = part->rows,
                           .n = fx_min(matrix->width, matrix->n - column),
                           .k = plan->k,
                           .a_stride = plan->k,
                           .c_stride = matrix->n,
                           .scales = product->scales ? product->scales + column : NULL,
                           .offsets = product->offsets ? product->offsets + column : NULL,
                           .biases = product->biases ? product->biases + column : NULL,
                           .format = matrix->format,
                           .rounding = product->rounding,
                           .zero = !matrix->is_signed           ? 0
                                   : matrix->format == FX_BYTES ? 128
                                                                : 8,
                           .dtype = plan->all->dtype,
                           .exact = plan->all->method == FX_EXACT};
}

static bool multiply_bytes(const schedule *plan, const block *part) {
    const fx_narrow_matrix *matrix = part->product->matrix;
    for (int64_t column = part->begin; column < part->end; column += matrix->width) {
        if (fx_must_stop(part->rows * plan->k * matrix->width))
            return false;
        fx_narrow_job job = job_for(plan, part, column);
        job.a = part->scratch;
        job.ahead = column + matrix->width < matrix->n ? job.b + fx_narrow_panel_bytes(matrix) : job.b;
        plan->bytes->multiply(&job);
    }
    return true;
}

/* The job for a panel's rows from `first` up to `end`, or to the end of their group. */
static fx_narrow_job rows_of(const schedule *plan, const block *part, fx_narrow_job job, int64_t first, int64_t end) {
    const fx_narrow_product *product = part->product;
    const int64_t group = first / product->group, factors = group * product->matrix->n;
    job.a = (const float *)plan->all->a + part->row * plan->k + first;
    job.b += first / fx_rows_per_word(job.format) * plan->loops->width * fx_word_bytes(job.format);
    job.k = fx_min(end, (group + 1) * product->group) - first;
    job.scales = job.scales ? job.scales + factors : NULL;
    job.offsets = job.offsets ? job.offsets + factors : NULL;
    job.accumulate = first;
    return job;
}

/* Widens up to DEPTH rows of a panel, and multiplies by those as by float32 weights. */
static void multiply_widened(const schedule *plan, const block *part, const fx_narrow_job *panel, int64_t first,
                             int64_t end, const char *ahead) {
    const int64_t width = plan->loops->width;
    for (int64_t row = first; row < end;) {
        fx_narrow_job job = rows_of(plan, part, *panel, row, end);
        job.c = (float *)part->scratch + (row - first) * width;
        plan->loops->widen(&job);
        row += job.k;
    }
    plan->floats->panel(&(fx_panel_job){.a = (const float *)plan->all->a + part->row * plan->k + first,
                                        .b = part->scratch,
                                        .c = panel->c,
                                        .a_stride = plan->k,
                                        .b_stride = width,
                                        .c_stride = panel->c_stride,
                                        .m = part->rows,
                                        .n = panel->n,
                                        .k = end - first,
                                        .addend_count = first || panel->biases,
                                        .addends = {{first ? panel->c : panel->biases, first ? panel->c_stride : 0}},
                                        .ahead = (uintptr_t)ahead,
                                        .ahead_bytes = (end - first) / fx_rows_per_word(panel->format) * width *
                                                       fx_word_bytes(panel->format)});
}

static bool multiply_many_rows(const schedule *plan, const block *part) {
    const fx_narrow_matrix *matrix = part->product->matrix;
    const int64_t depth = fx_round_up(fx_ceil_div(plan->k, fx_ceil_div(plan->k, DEPTH)), 8);
    for (int64_t first = 0; first < plan->k; first += depth) {
        const int64_t end = fx_min(plan->k, first + depth);
        for (int64_t column = part->begin; column < part->end; column += matrix->width) {
            if (fx_must_stop(part->rows * (end - first) * matrix->width))
                return false;
            const bool is_last = column + matrix->width >= part->end;
            const fx_narrow_job panel = job_for(plan, part, column);
            const fx_narrow_job next = job_for(plan, part, is_last ? part->begin : column + matrix->width);
            multiply_widened(plan, part, &panel, first, end,
                             is_last && end == plan->k ? NULL
                                                       : rows_of(plan, part, next, is_last ? end : first, end).b);
        }
    }
    return true;
}

/* Reads each panel from end to end. */
static bool multiply_few_rows(const schedule *plan, const block *part) {
    const int64_t width = plan->loops->width, whole = part->product->rounding == FX_FLOAT32 ? plan->k / 8 * 8 : 0;
    for (int64_t column = part->begin; column < part->end; column += width) {
        if (fx_must_stop(part->rows * plan->k * width))
            return false;
        const fx_narrow_job panel = job_for(plan, part, column);
        for (int64_t first = 0; first < whole;) {
            const fx_narrow_job job = rows_of(plan, part, panel, first, fx_min(whole, first + DEPTH));
            plan->loops->multiply(&job);
            first += job.k;
        }
        for (int64_t first = whole; first < plan->k; first += DEPTH / 4)
            multiply_widened(plan, part, &panel, first, fx_min(plan->k, first + DEPTH / 4), NULL);
    }
    return true;
}

static void finish(const block *part) {
    const fx_map_job *epilogue = part->product->epilogue;
    const int64_t n = part->product->matrix->n;
    if (epilogue)
        fx_map_block(epilogue, 0, part->row * n + part->begin, part->rows, part->end - part->begin, n);
}

static void quantise_once(const schedule *plan, const block *part) {
    int64_t *held = (int64_t *)(part->scratch - HEADER_BYTES);
    if (*held != part->row)
        plan->bytes->quantise(&(fx_quantise_job){part->scratch, (const float *)plan->all->a + part->row * plan->k,
                                                 part->rows, plan->k, plan->all->dtype, plan->all->method == FX_EXACT});
    *held = part->row;
}

static void run_task(void *context, int64_t index, int worker) {
    const schedule *plan = context;
    const int64_t width = plan->loops->width, share = index % plan->shares;
    block part = {.row = index / plan->shares * plan->rows,
                  .scratch = plan->scratch + worker * plan->scratch_bytes + HEADER_BYTES};
    part.rows = fx_min(plan->rows, plan->all->m - part.row);
    if (plan->bytes)
        quantise_once(plan, &part);
    bool (*const multiply)(const schedule *, const block *) = plan->bytes ? multiply_bytes
                                                              : part.rows <= 4 * plan->loops->tile_rows
                                                                  ? multiply_few_rows
                                                                  : multiply_many_rows;
    const int64_t most = fx_max(FINISHED_COLUMNS, FINISHED_ELEMENTS / part.rows);
    for (int i = 0; i < plan->all->count; i++) {
        part.product = &plan->all->items[i];
        const int64_t n = part.product->matrix->n, panels = fx_ceil_div(n, width);
        const int64_t begin = panels * share / plan->shares * width;
        const int64_t end = fx_min(n, panels * (share + 1) / plan->shares * width);
        if (begin >= end)
            continue;
        const int64_t step = fx_round_up(fx_ceil_div(end - begin, fx_max(1, (end - begin) / most)), width);
        for (part.begin = begin; part.begin < end; part.begin = part.end) {
            part.end = fx_min(end, part.begin + step);
            if (!multiply(plan, &part))
                return;
            finish(&part);
        }
    }
}

/* Sharing out rows has each thread read, and widen, all the weights. Sharing out columns has each read, and quantise,
 * all the rows. Returns the threads that are worth using. */
static int split_work(schedule *plan, int64_t most_rows, int64_t grain, int threads) {
    enum { ENOUGH_ROWS = 48, MOST_SHARES = 8, LEAST_SHARE = 128 };
    const int64_t m = plan->all->m;
    int64_t columns = 0, widest = 0;
    for (int i = 0; i < plan->all->count; i++) {
        columns += plan->all->items[i].matrix->n;
        widest = fx_max(widest, plan->all->items[i].matrix->n);
    }
    if ((double)fx_max(m, LEAST_ROWS) * (double)columns * (double)plan->k < PARALLEL_MULTIPLIES)
        threads = 1;
    const int64_t panels = fx_ceil_div(widest, plan->loops->width);
    int64_t blocks = fx_ceil_div(m, most_rows);
    plan->shares = 1;
    if (blocks >= threads || (plan->bytes && m >= (int64_t)ENOUGH_ROWS * threads) || panels < threads)
        blocks = fx_round_up(blocks, threads);
    else
        plan->shares = threads;
    /* More shares let a faster thread take over. One that stays with its rows does not quantise them again. */
    if (threads > 1)
        plan->shares *= fx_max(1, fx_min(MOST_SHARES, widest / plan->shares / LEAST_SHARE));
    plan->rows = fx_round_up(fx_ceil_div(m, blocks), grain);
    return threads;
}

fx_status fx_narrow_multiply_by(fx_byte_way way, const fx_narrow_products *products, int threads, fx_pool *pool) {
    enum { FLOAT_GRAIN = 6 };
    const fx_kernels *kernels = fx_chosen_kernels();
    schedule plan = {products, kernels->narrow, .k = products->items[0].matrix->k};
    if (!products->m)
        return FX_OK;
    if (products->method == FX_WIDENING) {
        plan.floats = kernels->multiplier(FX_FLOAT32);
        threads = split_work(&plan, FLOAT_ROWS, FLOAT_GRAIN, threads);
        plan.scratch_bytes = (int64_t)sizeof(float) * DEPTH * plan.loops->width;
    } else {
        plan.bytes = &plan.loops->bytes[way];
        const int64_t row_bytes = fx_ceil_div(plan.k, FX_BYTE_BLOCK) * plan.bytes->block_bytes;
        const int64_t most = fx_min(BYTE_ROWS, fx_ceil_div(BYTE_BLOCK_BYTES, row_bytes));
        threads = split_work(&plan, most, plan.bytes->tile_rows, threads);
        plan.scratch_bytes = fx_round_up(plan.rows * row_bytes, FX_ALIGNMENT);
    }
    plan.scratch_bytes += HEADER_BYTES;
    fx_buffer *scratch = fx_buffer_new(pool, (size_t)(threads * plan.scratch_bytes));
    if (!scratch)
        return fx_out_of_memory();
    plan.scratch = scratch->data;
    for (int worker = 0; worker < threads; worker++)
        *(int64_t *)(plan.scratch + worker * plan.scratch_bytes) = -1;
    fx_parallel(threads, fx_ceil_div(products->m, plan.rows) * plan.shares, run_task, &plan);
    fx_buffer_release(scratch, pool);
    return FX_OK;
}

fx_status fx_narrow_multiply(const fx_narrow_products *products, int threads, fx_pool *pool) {
    const bool by_pairs = products->method != FX_EXACT && fx_chosen_kernels()->narrow->bytes[FX_BY_PAIRS].multiply;
    const fx_byte_way way = fx_has_dot_products() ? FX_BY_DOTS : by_pairs ? FX_BY_PAIRS : FX_BY_SHORTS;
    return fx_narrow_multiply_by(way, products, threads, pool);
}
