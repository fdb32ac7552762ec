#include "cpu/kernel/matmul.h"

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"

/* A block of a, a part of c and two panels of b share the L2 cache. */
enum { BLOCK_ROWS = 120, BLOCK_DEPTH = 512, PART_COLUMNS = 384 };

/* Threads share out rows if each gets this many, and so keep theirs from step to step. Else they share out columns. */
enum { SHARED_ROWS = 48, PARALLEL_MULTIPLIES = 1 << 18 };

/* Where many rows meet a large and deep b, narrower parts cost nothing, and let a faster thread take over more. */
enum { NARROW_PART_COLUMNS = 128, NARROW_PART_DEPTH = 256 };

/* A large b is streamed past few rows, or past more if they fit the L2 cache. It is fetched this far ahead of its use,
 * into the L1 cache, which must then hold two blocks of it where the rows take several tiles. */
enum { FEW_ROWS = 18, STREAMED_ROWS = 64, STREAMED_ROW_BYTES = 384 << 10 };
enum { STREAM_DISTANCE = 3 << 10, STREAM_BLOCK_BYTES = 16 << 10 };

/* A shallower product takes time only by the size of its result. */
enum { POLLED_DEPTH = 32 };

/* A product of fewer rows is bound by reading b, as if it had this many. */
enum { LEAST_ROWS = 4 };

/* For so few rows, packing b would cost more than it saves. */
enum { UNPACKED_ROWS = 2 * FX_TILE_ROWS };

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

/* A task is a block of rows and a part of the columns, of one product of the batch. */
typedef struct {
    int64_t rows, row_blocks, parts;
} split;

typedef struct {
    const fx_product *product;
    const fx_multiplier *multiplier;
    const char *packed; /* NULL if b is read where it lies */
    char *scratch;      /* for each worker, a block of packed rows */
    double *totals;     /* for each worker, a block of the result; or NULL */
    fx_buffer *memory;  /* that holds those; or NULL */
    int64_t size, grain, depth, panels;
    bool fetches, streams;
    int addend_count; /* the first instructions of the epilogue, which the tiles do */
    fx_addend addends[FX_MOST_ADDENDS - 1];
} schedule;

typedef struct {
    split work;
    int count;
    schedule plans[FX_MOST_PRODUCTS];
} schedules;

/* What a task does of one product. */
typedef struct {
    const char *a;
    int64_t matrix;
    int64_t c_offset, c_column; /* where its first row of the product starts in c, and in that row of c */
    int64_t row, rows, begin, end;
    uintptr_t next; /* the start of the weights that its thread is likely to need after it */
} block;

/* Where a panel of a packed matrix has its row `first`. */
static inline const char *packed_panel(const schedule *plan, int64_t matrix, int64_t column, int64_t first,
                                       int64_t width) {
    const fx_matrices *b = &plan->product->b;
    const int64_t before = matrix ? matrix * fx_round_up(b->n, plan->grain) + column : column;
    return plan->packed + (before * b->k + first * width) * plan->size;
}

/* Points the job at the columns of c from `column` on, and at what is added to them after the terms from `first` on. */
static inline void aim(const schedule *plan, const block *own, fx_panel_job *job, int64_t column, int64_t first,
                       bool accumulates) {
    const fx_product *product = plan->product;
    job->c = (char *)product->c + (own->c_offset + column) * plan->size;
    job->addends[0] = (fx_addend){job->c, product->c_stride};
    job->addend_count = accumulates;
    for (int i = 0; first + job->k == product->b.k && i < plan->addend_count; i++) {
        const fx_addend *whole = &plan->addends[i];
        const int64_t offset = (whole->stride ? own->c_offset : own->c_column) + column;
        job->addends[job->addend_count++] = (fx_addend){(const float *)whole->data + offset, whole->stride};
    }
}

/* Adds a block of c to its totals, and leaves their sum in both. */
static void carry_block(const schedule *plan, double *totals, float *c, int64_t rows, int64_t columns, bool first) {
    for (int64_t row = 0; row < rows; row++, c += plan->product->c_stride, totals += columns)
        for (int64_t i = 0; i < columns; i++)
            c[i] = (float)(totals[i] = first ? c[i] : totals[i] + c[i]);
}

/* Few rows take the panels one by one, each to its end, so that b is read as one run of memory. */
static bool stream_block(const schedule *plan, const block *own) {
    const fx_product *product = plan->product;
    const int64_t k = product->b.k, width = plan->multiplier->panel_width;
    fx_panel_job job = {.m = own->rows, .a_stride = product->a_stride, .c_stride = product->c_stride};
    /* Rows that take several tiles need a whole block of b during the first. */
    const int64_t distance = STREAM_DISTANCE + (job.m > FX_TILE_ROWS ? plan->depth * width * plan->size : 0);
    for (int64_t column = own->begin; column < own->end; column += width) {
        job.n = job.b_stride = fx_min(width, own->end - column);
        for (int64_t first = 0; first < k; first += plan->depth) {
            job.k = fx_min(plan->depth, k - first);
            job.a = own->a + (own->row * product->a_stride + first) * plan->size;
            job.b = packed_panel(plan, 0, column, first, job.n);
            job.ahead = (uintptr_t)job.b + (uintptr_t)distance;
            aim(plan, own, &job, column, first, first);
            (job.n == width ? plan->multiplier->stream : plan->multiplier->panel)(&job);
        }
    }
    return !fx_must_stop(job.m * k * (own->end - own->begin));
}

/* Does a panel or more of the columns that are left, and returns how many. */
static inline int64_t multiply_columns(const schedule *plan, fx_panel_job *job, int64_t left) {
    const int64_t width = job->n;
    if (job->m <= 2 && plan->packed && left > width && plan->multiplier->panels) {
        job->n = left;
        const int64_t done = plan->multiplier->panels(job, width * plan->product->b.k);
        if (done)
            return done;
        job->n = width;
    }
    plan->multiplier->panel(job);
    return width;
}

static void look_ahead(const schedule *plan, const block *own, fx_panel_job *job, int64_t column, int64_t first) {
    const fx_matrices *b = &plan->product->b;
    const int64_t width = plan->multiplier->panel_width;
    job->ahead_bytes = plan->depth * width * plan->size;
    if (column + width < own->end)
        job->ahead = (uintptr_t)packed_panel(plan, 0, column + width, first, fx_min(width, b->n - column - width));
    else if (first + job->k < b->k)
        job->ahead = (uintptr_t)packed_panel(plan, 0, own->begin, first + job->k, job->n);
    else
        job->ahead = own->next;
}

/* False if it is stopped, like the one for few rows. */
static bool multiply_block(const schedule *plan, const split *work, const block *own, int worker) {
    const fx_product *product = plan->product;
    const fx_matrices *b = &product->b;
    const int64_t size = plan->size, width = plan->multiplier->panel_width, columns = own->end - own->begin;
    fx_panel_job job;
    job.m = own->rows;
    job.c_stride = product->c_stride;
    job.ahead_bytes = 0;
    bool accumulates = false;
    for (int64_t first = 0; first < b->k; first += plan->depth) {
        job.k = fx_min(plan->depth, b->k - first);
        if (product->pack_rows) {
            char *rows = plan->scratch + worker * work->rows * plan->depth * size;
            product->pack_rows(product, own->a, own->row, job.m, first, job.k, rows);
            job.a = rows;
            job.a_stride = job.k;
        } else {
            job.a = own->a + (own->row * product->a_stride + first) * size;
            job.a_stride = product->a_stride;
        }
        if (job.k >= POLLED_DEPTH && fx_must_stop(job.m * job.k * columns))
            return false;
        for (int64_t column = own->begin; column < own->end;) {
            job.n = fx_min(width, own->end - column);
            aim(plan, own, &job, column, first, accumulates);
            if (plan->packed) {
                job.b_stride = job.n == width ? width : fx_round_up(job.n, plan->grain);
                job.b = packed_panel(plan, own->matrix, column, first, job.b_stride);
            } else {
                job.b_stride = b->row_stride;
                job.b = (const char *)product->b_data +
                        (own->matrix * b->matrix_stride + first * b->row_stride + column) * size;
            }
            if (plan->fetches)
                look_ahead(plan, own, &job, column, first);
            column += multiply_columns(plan, &job, own->end - column);
        }
        const int64_t carried = CARRIED_BLOCKS * plan->depth, done = first + job.k;
        accumulates = !plan->totals || (done % carried && done < b->k);
        if (!accumulates)
            carry_block(plan, plan->totals + worker * work->rows * fx_ceil_div(plan->panels, work->parts) * width,
                        (float *)product->c + own->c_offset + own->begin, job.m, columns, done == carried);
    }
    return true;
}

static inline int64_t part_start(const schedule *plan, const split *work, int64_t part) {
    if (!part || part == work->parts)
        return part ? plan->product->b.n : 0;
    return plan->panels * part / work->parts * plan->multiplier->panel_width;
}

static void run_task(void *context, int64_t index, int worker) {
    const schedules *all = context;
    const split *work = &all->work;
    int64_t part = 0, row = 0, matrix = 0;
    if (index) {
        part = index % work->parts;
        row = index / work->parts % work->row_blocks * work->rows;
        matrix = index / work->parts / work->row_blocks;
    }
    for (const schedule *plan = all->plans, *last = plan + all->count - 1; plan <= last; plan++) {
        const fx_product *product = plan->product;
        const fx_product_place place = product->place ? product->place(product, matrix) : (fx_product_place){0};
        block own = {.a = (const char *)product->a + place.a_offset * plan->size,
                     .matrix = place.b_index,
                     .c_offset = place.c_offset + row * product->c_stride,
                     .c_column = plan->addend_count && place.c_offset ? place.c_offset % product->c_stride : 0,
                     .row = row,
                     .rows = fx_min(work->rows, product->m - row),
                     .begin = part_start(plan, work, part),
                     .end = part_start(plan, work, part + 1)};
        if (own.begin == own.end)
            continue;
        if (plan->fetches) {
            const schedule *next = plan < last ? plan + 1 : all->plans;
            own.next =
                (uintptr_t)packed_panel(next, 0, part_start(next, work, (part + (plan == last)) % work->parts), 0, 0);
        }
        if (!(plan->streams ? stream_block(plan, &own) : multiply_block(plan, work, &own, worker)))
            return;
        if (product->epilogue && plan->addend_count < product->epilogue->program->length)
            fx_map_block(product->epilogue, plan->addend_count, own.c_offset + own.begin, own.rows, own.end - own.begin,
                         product->c_stride);
    }
}

static bool drifts(const fx_product *product) {
    return product->b.k > (int64_t)CARRIED_BLOCKS * BLOCK_DEPTH && product->dtype == FX_FLOAT32;
}

static bool is_worth_streaming(const schedule *plan) {
    const fx_product *product = plan->product;
    const int64_t m = product->m;
    return product->packed && !product->pack_rows && plan->multiplier->stream && plan->panels > 1 && !drifts(product) &&
           (m <= FEW_ROWS || (m <= STREAMED_ROWS && m * product->b.k * plan->size <= STREAMED_ROW_BYTES));
}

static void plan_product(schedule *plan, const fx_product *product) {
    const fx_matrices *b = &product->b;
    plan->product = product;
    plan->multiplier = fx_chosen_kernels()->multiplier(product->dtype);
    plan->packed = product->packed ? product->b_data : NULL;
    plan->totals = NULL;
    plan->memory = NULL;
    plan->size = fx_dtype_sizes[product->dtype];
    plan->grain = fx_panel_grain(b, plan->multiplier, plan->size);
    plan->panels = fx_ceil_div(b->n, plan->multiplier->panel_width);
    /* A large matrix is seldom in the L2 cache when its product starts. */
    plan->fetches = b->count == 1 && b->k * b->n * plan->size > FX_LARGE_MATRIX_BYTES;
    plan->streams = plan->fetches && is_worth_streaming(plan);
    const int64_t most = plan->streams && product->m > FX_TILE_ROWS
                             ? STREAM_BLOCK_BYTES / (plan->multiplier->panel_width * plan->size)
                             : BLOCK_DEPTH;
    plan->depth = b->k <= most ? b->k : fx_ceil_div(b->k, fx_ceil_div(b->k, most));
    plan->addend_count =
        product->epilogue && product->dtype == FX_FLOAT32 && !drifts(product)
            ? fx_map_addends(product->epilogue, product->c_stride, FX_COUNT(plan->addends), plan->addends)
            : 0;
}

/* Returns the threads that are worth using. */
static int split_work(schedules *all, int threads) {
    const fx_product *product = all->plans->product;
    const int64_t m = product->m, k = product->b.k;
    int64_t n = 0, panels = 0;
    bool streams = false;
    for (const schedule *plan = all->plans; plan < all->plans + all->count; plan++) {
        n += plan->product->b.n;
        panels = fx_max(panels, plan->panels);
        streams |= plan->streams;
    }
    all->work = (split){m, 1, 1};
    if ((double)product->batch * (double)fx_max(m, LEAST_ROWS) * (double)n * (double)k < PARALLEL_MULTIPLIES)
        threads = 1;
    if (threads == 1 && m <= BLOCK_ROWS && n <= PART_COLUMNS)
        return threads;
    const int64_t wanted = fx_ceil_div(threads, product->batch);
    int64_t blocks = fx_ceil_div(m, BLOCK_ROWS);
    /* Each part would pack the rows again, or read shorter runs of a b that is not packed. */
    const bool whole = product->pack_rows || (!product->packed && m <= UNPACKED_ROWS);
    const bool narrow = threads > 1 && all->plans->fetches && !streams && k >= NARROW_PART_DEPTH;
    int64_t parts = whole ? 1 : fx_ceil_div(n, narrow ? NARROW_PART_COLUMNS : PART_COLUMNS);
    if (streams || (m < SHARED_ROWS * wanted && panels >= wanted && m < n))
        parts = fx_round_up(parts, fx_ceil_div(wanted, blocks));
    else
        blocks = fx_round_up(blocks, wanted);
    all->work.parts = fx_min(parts, panels >= wanted ? panels - panels % wanted : panels);
    all->work.rows = fx_ceil_div(m, blocks);
    all->work.row_blocks = fx_ceil_div(m, all->work.rows);
    return threads;
}

/* Gives the plan the memory that it needs, if any, and packs b where that pays. False if memory runs out. */
static bool equip(schedule *plan, const split *work, int threads, fx_pool *pool) {
    const fx_product *product = plan->product;
    const fx_matrices *b = &product->b;
    /* Packing pays when b is read many times, and is needed when its rows are not whole vectors. */
    const bool usable =
        plan->packed || (b->column_stride == 1 && b->n % plan->multiplier->lanes == 0 &&
                         (product->m <= UNPACKED_ROWS || b->row_stride <= plan->multiplier->panel_width));
    plan->fetches &= plan->packed || !usable;
    size_t weight_bytes = usable ? 0 : (size_t)fx_round_up((int64_t)fx_packed_bytes(b, product->dtype), FX_ALIGNMENT);
    size_t row_bytes = product->pack_rows ? (size_t)(threads * work->rows * plan->depth * plan->size) : 0;
    size_t total_bytes =
        drifts(product)
            ? (size_t)(threads * work->rows * fx_ceil_div(plan->panels, work->parts) * plan->multiplier->panel_width) *
                  sizeof(double)
            : 0;
    if (!(weight_bytes + total_bytes + row_bytes))
        return true;
    if (!(plan->memory = fx_buffer_new(pool, weight_bytes + total_bytes + row_bytes)))
        return false;
    char *memory = plan->memory->data;
    plan->totals = total_bytes ? (double *)(memory + weight_bytes) : NULL;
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
    schedules all;
    plan_product(all.plans, products);
    for (all.count = 1; all.count < count; all.count++)
        plan_product(&all.plans[all.count], &products[all.count]);
    threads = split_work(&all, threads);
    bool equipped = true;
    for (int i = 0; equipped && i < count; i++)
        equipped = equip(&all.plans[i], &all.work, threads, pool);
    if (equipped)
        fx_parallel(threads, products->batch * all.work.row_blocks * all.work.parts, run_task, &all);
    for (int i = 0; i < all.count; i++)
        fx_buffer_release(all.plans[i].memory, pool);
    return equipped ? FX_OK : fx_out_of_memory();
}
