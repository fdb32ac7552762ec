#include "cpu/kernel/panels.h"

#include "base/memory.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"

typedef struct {
    const fx_matrices *b;
    char *packed, *plain;
    int64_t size, lanes, width, grain; /* of an element in bytes; of a vector; of a whole panel; fx_panel_grain */
    bool unpacks;
} packing;

static packing packing_of(const fx_matrices *b, fx_dtype dtype, const void *packed, const void *plain) {
    const fx_multiplier *multiplier = fx_chosen_kernels()->multiplier(dtype);
    return (packing){.b = b,
                     .packed = (char *)packed,
                     .plain = (char *)plain,
                     .size = fx_dtype_sizes[dtype],
                     .lanes = multiplier->lanes,
                     .width = multiplier->panel_width,
                     .grain = fx_panel_grain(b, multiplier, fx_dtype_sizes[dtype])};
}

static size_t panel_bytes(const packing *job) {
    return (size_t)(job->b->count * job->b->k * fx_round_up(job->b->n, job->grain) * job->size);
}

static size_t spare_bytes(const packing *job) {
    return (size_t)((fx_round_up(job->b->n, job->lanes) - fx_round_up(job->b->n, job->grain)) * job->size);
}

size_t fx_packed_bytes(const fx_matrices *b, fx_dtype dtype) {
    const packing job = packing_of(b, dtype, NULL, NULL);
    return panel_bytes(&job) + spare_bytes(&job);
}

/* `plain` is the first of the panel's columns. */
static void move_panel(const packing *job, char *panel, char *plain, int64_t rows, int64_t columns) {
    const int64_t size = job->size, width = fx_round_up(columns, job->grain);
    const int64_t down = job->b->row_stride * size, across = job->b->column_stride * size;
    fx_copy copy = {.size = (size_t)size};
    if (!job->unpacks) {
        if (width > columns)
            memset(panel, 0, (size_t)(rows * width * size));
        fx_copy_add_axis(&copy, rows, width * size, down);
        fx_copy_add_axis(&copy, columns, size, across);
    } else if (across == size) {
        fx_copy_add_axis(&copy, rows, down, width * size);
        fx_copy_add_axis(&copy, columns, across, size);
    } else {
        fx_copy_add_axis(&copy, columns, across, size);
        fx_copy_add_axis(&copy, rows, down, width * size);
    }
    fx_copy_run(&copy, job->unpacks ? plain : panel, job->unpacks ? panel : plain, 1);
}

static void move_panels(void *context, int64_t begin, int64_t end) {
    const packing *job = context;
    const fx_matrices *b = job->b;
    const int64_t panels = fx_ceil_div(b->n, job->width);
    for (int64_t index = begin; index < end; index++) {
        const int64_t matrix = index / panels, column = index % panels * job->width;
        move_panel(job, job->packed + (matrix * fx_round_up(b->n, job->grain) + column) * b->k * job->size,
                   job->plain + (matrix * b->matrix_stride + column * b->column_stride) * job->size, b->k,
                   fx_min(job->width, b->n - column));
    }
}

static void move_matrices(packing *job, int threads) {
    const fx_matrices *b = job->b;
    fx_parallel_ranges(threads, b->count * fx_ceil_div(b->n, job->width),
                       2 * b->k * fx_min(b->n, job->width) * job->size, move_panels, job);
}

void fx_pack_matrices(void *packed, const void *plain, const fx_matrices *b, fx_dtype dtype, int threads) {
    packing job = packing_of(b, dtype, packed, plain);
    move_matrices(&job, threads);
    memset(job.packed + panel_bytes(&job), 0, spare_bytes(&job));
}

void fx_unpack_matrices(void *plain, const void *packed, const fx_matrices *b, fx_dtype dtype, int threads) {
    packing job = packing_of(b, dtype, packed, plain);
    job.unpacks = true;
    move_matrices(&job, threads);
}

void fx_unpack_column(void *out, const void *packed, const fx_matrices *b, fx_dtype dtype, int64_t column) {
    const packing job = packing_of(b, dtype, packed, NULL);
    const int64_t first = column - column % job.width, width = fx_round_up(fx_min(job.width, b->n - first), job.grain);
    fx_copy_line((size_t)job.size, out, job.packed + (first * b->k + column - first) * job.size,
                 (struct fx_copy_axis){.count = b->k, .to = job.size, .from = width * job.size});
}

/* In a matrix that is stored column by column, each panel is one run of memory already. */
static void pack_transposed(const packing *job, char *matrix, char *scratch) {
    const fx_matrices *b = job->b;
    for (int64_t column = 0; column < b->n; column += job->width) {
        const int64_t columns = fx_min(job->width, b->n - column);
        char *panel = matrix + column * b->k * job->size;
        move_panel(job, panel, memcpy(scratch, panel, (size_t)(columns * b->k * job->size)), b->k, columns);
    }
}

/* Transposes a matrix of tiles by following the cycles of the permutation. `scratch` holds a tile and a bit for each.
 */
static void transpose_tiles(char *tiles, size_t rows, size_t columns, size_t bytes, char *scratch) {
    uint8_t *placed = memset(scratch + bytes, 0, rows * columns / 8 + 1);
    for (size_t start = 0; start < rows * columns; start++) {
        if (placed[start / 8] >> start % 8 & 1)
            continue;
        memcpy(scratch, tiles + start * bytes, bytes);
        for (size_t to = start, from = SIZE_MAX; from != start; to = from) {
            from = to % rows * columns + to / rows;
            memcpy(tiles + to * bytes, from == start ? scratch : tiles + from * bytes, bytes);
            placed[to / 8] |= (uint8_t)(1U << to % 8);
        }
    }
}

/* Larger tiles make fewer cache misses, but a band must divide the rows and be a small share of them. */
static int64_t band_height(int64_t k) {
    enum { MOST_ROWS = 16, LEAST_BANDS = 64 };
    int64_t rows = 1;
    while (rows < MOST_ROWS && k % (2 * rows) == 0 && 2 * rows * LEAST_BANDS <= k)
        rows *= 2;
    return rows;
}

/* Each band of rows is first packed where it lies, into a tile for each whole panel, and the tiles are then put in the
 * order of the panels. The columns that are left over wait in `scratch`, which is followed by room for a band. */
static void pack_rows(const packing *job, char *matrix, char *scratch) {
    const int64_t k = job->b->k, n = job->b->n, size = job->size, rows = band_height(k);
    const int64_t panels = n / job->width, rest = n % job->width, tile = rows * job->width * size;
    char *band = scratch + k * rest * size, *next = matrix;
    for (int64_t row = 0; row < k; row += rows) {
        memcpy(band, matrix + row * n * size, (size_t)(rows * n * size));
        for (int64_t panel = 0; panel < panels; panel++, next += tile)
            move_panel(job, next, band + panel * job->width * size, rows, job->width);
        move_panel(job, scratch + row * rest * size, band + (n - rest) * size, rows, rest);
    }
    memcpy(next, scratch, (size_t)(k * rest * size));
    transpose_tiles(matrix, (size_t)(k / rows), (size_t)panels, (size_t)tile, band);
}

bool fx_pack_in_place(void *data, const fx_matrices *b, fx_dtype dtype) {
    const packing job = packing_of(b, dtype, data, data);
    const int64_t k = b->k, n = b->n, size = job.size;
    const bool by_rows = b->column_stride == 1 && b->row_stride == n;
    const bool by_columns = b->row_stride == 1 && b->column_stride == k;
    if (panel_bytes(&job) <= FX_LARGE_MATRIX_BYTES || n % job.grain || !(by_rows || by_columns))
        return false;
    if (!by_rows || n > job.width) { /* else its one panel is in order */
        const int64_t bytes = by_rows ? (k * (n % job.width) + band_height(k) * n) * size + k * (n / job.width) / 8 + 1
                                      : k * fx_min(n, job.width) * size;
        char *scratch = fx_allocate((size_t)bytes);
        if (!scratch)
            return false;
        for (int64_t matrix = 0; matrix < b->count; matrix++)
            (by_rows ? pack_rows : pack_transposed)(&job, job.packed + matrix * k * n * size, scratch);
        fx_free(scratch);
    }
    memset(job.packed + panel_bytes(&job), 0, spare_bytes(&job));
    return true;
}
