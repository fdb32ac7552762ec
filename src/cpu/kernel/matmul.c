#include "cpu/kernel/matmul.h"

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"

/* A block of a and a panel of b share the L2 cache. Rows come in multiples of both tile heights. */
enum { BLOCK_ROWS = 120, ROW_GRAIN = 6, BLOCK_DEPTH = 512, PARALLEL_MULTIPLIES = 1 << 18 };

/* A shallower product takes time only by the size of its result. */
enum { POLLED_DEPTH = 32 };

/* A product of fewer rows is bound by reading b, as if it had this many. */
enum { LEAST_ROWS = 4 };

/* A larger b does not stay in the L2 cache, so each of its panels is fetched while the one before is used. */
enum { CACHED_BYTES = 1 << 20 };

/* So that a long float32 product does not drift, the sums of this many blocks are carried out to float64. */
enum { CARRIED_BLOCKS = 32 };

void fx_pack_transposed_rows(const fx_product *product, const void *a, int64_t row, int64_t rows, int64_t first,
                             int64_t count, void *out) {
    int64_t size = fx_dtype_sizes[product->dtype];
    fx_copy copy = {.size = (size_t)size};
    fx_copy_add_axis(&copy, rows, count * size, size);
    fx_copy_add_axis(&copy, count, size, product->a_stride * size);
    fx_copy_run(&copy, out, (const char *)a + (first * product->a_stride + row) * size, 1);
}

typedef struct {
    const fx_product *product;
    const fx_multiplier *multiplier;
    const char *packed; /* NULL if b is read where it lies */
    char *scratch;      /* for each worker, a block of packed rows */
    double *totals;     /* for each worker, a block of the result; or NULL */
    fx_buffer *memory;  /* that holds those; or NULL */
    int64_t size, grain, rows, columns, depth, row_blocks, column_blocks;
} schedule;

static void finish_block(const fx_product *product, int64_t offset, int64_t rows, int64_t columns) {
    if (columns == product->c_stride)
        fx_map_range(product->epilogue, offset, offset + rows * columns);
    else
        for (int64_t row = 0; row < rows; row++, offset += product->c_stride)
            fx_map_range(product->epilogue, offset, offset + columns);
}

/* Does a panel or more of the columns that are left, and returns how many. */
static inline int64_t multiply_columns(const schedule *plan, fx_panel_job job, int64_t left) {
    if (job.m <= 2 && plan->packed && left > job.n) {
        fx_panel_job all = job;
        all.n = left;
        int64_t done = plan->multiplier->panels(&all, job.n * plan->product->b.k);
        if (done)
            return done;
    }
    plan->multiplier->panel(&job);
    return job.n;
}

/* Where a panel of a packed matrix has its row `first`. */
static inline const char *packed_panel(const schedule *plan, int64_t matrix, int64_t column, int64_t first,
                                       int64_t width) {
    const fx_matrices *b = &plan->product->b;
    return plan->packed + ((matrix * fx_round_up(b->n, plan->grain) + column) * b->k + first * width) * plan->size;
}

static void look_ahead(const schedule *plan, fx_panel_job *job, int64_t matrix, int64_t column, int64_t first) {
    const fx_matrices *b = &plan->product->b;
    int64_t width = fx_round_up(fx_min(plan->multiplier->panel_width, b->n - column), plan->grain);
    job->ahead = packed_panel(plan, matrix, column, first, width);
    job->ahead_bytes = fx_min(plan->depth, b->k - first) * width * plan->size;
}

/* Adds a block of c to its totals, and leaves their sum in both. */
static void carry_block(const schedule *plan, double *totals, float *c, int64_t rows, int64_t columns, bool first) {
    for (int64_t row = 0; row < rows; row++, c += plan->product->c_stride, totals += columns)
        for (int64_t i = 0; i < columns; i++)
            c[i] = (float)(totals[i] = first ? c[i] : totals[i] + c[i]);
}

static void multiply_block(const schedule *plan, int64_t index, int worker) {
    const fx_product *product = plan->product;
    const fx_matrices *b = &product->b;
    int64_t size = plan->size, row = 0, begin = 0, matrix = 0;
    if (index) {
        begin = index % plan->column_blocks * plan->columns;
        row = index / plan->column_blocks % plan->row_blocks * plan->rows;
        matrix = index / plan->column_blocks / plan->row_blocks;
    }
    int64_t end = fx_min(b->n, begin + plan->columns);
    if (begin >= end)
        return;
    fx_product_place place = product->place ? product->place(product, matrix) : (fx_product_place){0};
    const char *a = (const char *)product->a + place.a_offset * size;
    int64_t c_offset = place.c_offset + row * product->c_stride;

    fx_panel_job job = {.m = fx_min(plan->rows, product->m - row), .c_stride = product->c_stride};
    bool fetching = job.m >= ROW_GRAIN && b->k * b->n * size > CACHED_BYTES;
    for (int64_t first = 0; first < b->k; first += plan->depth) {
        job.k = fx_min(plan->depth, b->k - first);
        if (product->pack_rows) {
            char *block = plan->scratch + worker * plan->rows * plan->depth * size;
            product->pack_rows(product, a, row, job.m, first, job.k, block);
            job.a = block;
            job.a_stride = job.k;
        } else {
            job.a = a + (row * product->a_stride + first) * size;
            job.a_stride = product->a_stride;
        }
        if (job.k >= POLLED_DEPTH && fx_must_stop(job.m * job.k * (end - begin)))
            return;
        for (int64_t column = begin; column < end; column += job.n) {
            job.n = fx_min(plan->multiplier->panel_width, end - column);
            job.c = (char *)product->c + (c_offset + column) * size;
            if (plan->packed) {
                job.b_stride = fx_round_up(job.n, plan->grain);
                job.b = packed_panel(plan, place.b_index, column, first, job.b_stride);
                if (fetching && column + job.n < end)
                    look_ahead(plan, &job, place.b_index, column + job.n, first);
                else if (fetching)
                    look_ahead(plan, &job, place.b_index, begin, first + job.k < b->k ? first + job.k : 0);
            } else {
                job.b_stride = b->row_stride;
                job.b = (const char *)product->b_data +
                        (place.b_index * b->matrix_stride + first * b->row_stride + column) * size;
            }
            job.n = multiply_columns(plan, job, end - column);
        }
        const int64_t carried = CARRIED_BLOCKS * plan->depth, done = first + job.k;
        job.accumulate = !plan->totals || (done % carried && done < b->k);
        if (!job.accumulate)
            carry_block(plan, plan->totals + worker * plan->rows * plan->columns,
                        (float *)product->c + c_offset + begin, job.m, end - begin, done == carried);
    }
    if (product->epilogue)
        finish_block(product, c_offset + begin, job.m, end - begin);
}

typedef struct {
    schedule plans[FX_MOST_PRODUCTS];
    int count;
} schedules;

static void multiply_blocks(void *context, int64_t index, int worker) {
    const schedules *all = context;
    for (int i = 0; i < all->count; i++)
        multiply_block(&all->plans[i], index, worker);
}

/* Every element is summed in the same order however the work is split. `n` is that of all the products together.
 * Returns the threads that are worth using. */
static int split_work(schedule *plan, int64_t n, int threads) {
    const fx_product *product = plan->product;
    int64_t m = product->m, k = product->b.k, width = plan->multiplier->panel_width;
    if ((double)product->batch * (double)fx_max(m, LEAST_ROWS) * (double)n * (double)k < PARALLEL_MULTIPLIES)
        threads = 1;
    plan->depth = k <= BLOCK_DEPTH ? k : fx_ceil_div(k, fx_ceil_div(k, BLOCK_DEPTH));
    plan->rows = m;
    plan->columns = product->b.n;
    plan->row_blocks = plan->column_blocks = 1;
    if (threads == 1 && m <= BLOCK_ROWS)
        return threads;
    int64_t parts = fx_ceil_div(m, BLOCK_ROWS), wanted = fx_ceil_div(threads, product->batch);
    if (parts < wanted && fx_ceil_div(n, width) >= wanted && m < n) {
        plan->columns = fx_ceil_div(fx_ceil_div(product->b.n, width), wanted) * width;
        plan->column_blocks = wanted;
    } else {
        parts = fx_round_up(parts, wanted);
    }
    plan->rows = fx_round_up(fx_ceil_div(m, parts), ROW_GRAIN);
    plan->row_blocks = fx_ceil_div(m, plan->rows);
    return threads;
}

/* Gives the plan the memory that it needs, if any, and packs b where that pays. False if memory runs out. */
static bool equip(schedule *plan, int threads, fx_pool *pool) {
    const fx_product *product = plan->product;
    const fx_matrices *b = &product->b;
    /* Packing pays when b is read many times, and is needed when its rows are not whole vectors. */
    const bool usable =
        plan->packed || (b->column_stride == 1 && b->n % plan->multiplier->lanes == 0 &&
                         (product->m <= 2 * ROW_GRAIN || b->row_stride <= plan->multiplier->panel_width));
    size_t weight_bytes = usable ? 0 : (size_t)fx_round_up((int64_t)fx_packed_bytes(b, product->dtype), FX_ALIGNMENT);
    size_t row_bytes = product->pack_rows ? (size_t)(threads * plan->rows * plan->depth * plan->size) : 0;
    const bool drifts = b->k > CARRIED_BLOCKS * plan->depth && product->dtype == FX_FLOAT32;
    size_t total_bytes = drifts ? (size_t)(threads * plan->rows * plan->columns) * sizeof(double) : 0;
    if (!(weight_bytes + total_bytes + row_bytes))
        return true;
    if (!(plan->memory = fx_buffer_new(pool, weight_bytes + total_bytes + row_bytes)))
        return false;
    char *memory = plan->memory->data;
    plan->totals = drifts ? (double *)(memory + weight_bytes) : NULL;
    plan->scratch = memory + weight_bytes + total_bytes;
    if (weight_bytes) {
        fx_pack_matrices(memory, product->b_data, b, product->dtype, threads);
        plan->packed = memory;
    }
    return true;
}

static void sum_nothing(const fx_product *product, int threads) {
    memset(product->c, 0, (size_t)product->c_count * fx_dtype_sizes[product->dtype]);
    if (product->epilogue)
        fx_map_run(product->epilogue, product->c_count, threads);
}

fx_status fx_products_run(const fx_product *products, int count, int threads, fx_pool *pool) {
    if (!products->c_count)
        return FX_OK;
    if (!products->b.k) {
        for (int i = 0; i < count; i++)
            sum_nothing(&products[i], threads);
        return FX_OK;
    }
    int64_t n = 0;
    for (int i = 0; i < count; i++)
        n += products[i].b.n;
    schedules all;
    bool equipped = true;
    for (all.count = 0; equipped && all.count < count; all.count++) {
        const fx_product *product = &products[all.count];
        schedule *plan = &all.plans[all.count];
        *plan = (schedule){product, fx_chosen_kernels()->multiplier(product->dtype),
                           product->packed ? product->b_data : NULL, .size = fx_dtype_sizes[product->dtype]};
        plan->grain = fx_panel_grain(&product->b, plan->multiplier, plan->size);
        threads = split_work(plan, n, threads);
        equipped = equip(plan, threads, pool);
    }
    if (equipped)
        fx_parallel(threads, products->batch * all.plans->row_blocks * all.plans->column_blocks, multiply_blocks, &all);
    for (int i = 0; i < all.count; i++)
        fx_buffer_release(all.plans[i].memory, pool);
    return equipped ? FX_OK : fx_out_of_memory();
}
