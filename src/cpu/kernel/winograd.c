/* Winograd's method takes a quarter of the multiplications. Tiles of the input and the filter are both evaluated at 36
 * points, multiplied there as matrices over the channels, and the products interpolated to tiles of the output.
 *
 * A wider filter is a row of pieces of three columns. Each piece reads the tile that starts three pixels further on,
 * so a tile is then evaluated at every pixel of a line, and its neighbours share those. */
#include <stdatomic.h>
#include <string.h>

#include "base/stop.h"
#include "cpu/kernel/convolution.h"

enum { MOST_TILES = 60, PARALLEL_TILES = 9, MOST_WEIGHTS = 4 << 20, OUTPUT_STRIP = 64 };

static int64_t pieces_of(const fx_filter *filter) {
    return fx_ceil_div(filter->columns, FX_TILE_TAPS);
}

/* The elements of the weights at one point. */
static int64_t matrix_size(const fx_filter *filter) {
    return pieces_of(filter) * filter->channels *
           fx_round_up(filter->outputs, fx_chosen_kernels()->convolutions->lanes);
}

int64_t fx_filter_points_size(const fx_filter *filter) {
    return FX_TILE_POINTS * matrix_size(filter);
}

/* Costs are counted in multiplications of vectors. */
bool fx_winograd_pays(const fx_filter *filter, int64_t images, int64_t height, int64_t width) {
    enum { TO_POINTS = 260, FROM_POINTS = 400, WEIGHT_FROM_MEMORY = 8 };
    const int64_t lanes = fx_chosen_kernels()->convolutions->lanes;
    if (!filter->dense || filter->depthwise || filter->lines != FX_TILE_TAPS || filter->columns < FX_TILE_TAPS ||
        2 * filter->outputs < lanes || fx_filter_points_size(filter) > MOST_WEIGHTS)
        return false;
    int64_t vectors = fx_ceil_div(filter->outputs, lanes), at_points = fx_filter_points_size(filter) / lanes;
    int64_t transforms = (pieces_of(filter) > 1 ? FX_TILE_OUTPUTS : 1) * fx_ceil_div(filter->channels, lanes);
    double tiles =
        (double)images * (double)fx_ceil_div(height, FX_TILE_OUTPUTS) * (double)fx_ceil_div(width, FX_TILE_OUTPUTS);
    double direct = (double)(filter->lines * filter->columns * filter->channels * vectors) *
                    ((double)images * (double)height * (double)width + WEIGHT_FROM_MEMORY);
    return tiles * (double)(at_points + transforms * TO_POINTS + vectors * FROM_POINTS) +
               (double)(at_points * WEIGHT_FROM_MEMORY) <
           0.8 * direct;
}

/* What each tap adds to each point: its power of the point, over the product of the distances to the other points. */
static void list_factors(double factors[FX_TILE_SIDE][FX_TILE_TAPS]) {
    static const double points[] = {0, FX_NEAR_POINT, -FX_NEAR_POINT, FX_FAR_POINT, -FX_FAR_POINT};
    for (int i = 0; i < FX_TILE_SIDE - 1; i++) {
        double factor = 1;
        for (int other = 0; other < FX_TILE_SIDE - 1; other++)
            factor /= other == i ? 1 : points[i] - points[other];
        for (int tap = 0; tap < FX_TILE_TAPS; tap++, factor *= points[i])
            factors[i][tap] = factor;
    }
    for (int tap = 0; tap < FX_TILE_TAPS; tap++)
        factors[FX_TILE_SIDE - 1][tap] = tap == FX_TILE_TAPS - 1;
}

/* The weights of the output that `plain` starts at, from one channel of one piece, at all the points. */
static void taps_to_points(const double factors[FX_TILE_SIDE][FX_TILE_TAPS], const fx_filter *filter, int64_t k,
                           const float *plain, float *to, int64_t stride) {
    const int64_t first = k / filter->channels * FX_TILE_TAPS, channel = k % filter->channels;
    double taps[FX_TILE_TAPS][FX_TILE_TAPS] = {0};
    for (int y = 0; y < FX_TILE_TAPS; y++)
        for (int64_t x = first; x < fx_min(first + FX_TILE_TAPS, filter->columns); x++)
            taps[y][x - first] = plain[((y * filter->columns + x) * filter->channels + channel) * filter->outputs];
    for (int column = 0; column < FX_TILE_SIDE; column++) {
        double halfway[FX_TILE_TAPS];
        for (int y = 0; y < FX_TILE_TAPS; y++)
            halfway[y] =
                taps[y][0] * factors[column][0] + taps[y][1] * factors[column][1] + taps[y][2] * factors[column][2];
        for (int line = 0; line < FX_TILE_SIDE; line++, to += stride)
            *to =
                (float)(halfway[0] * factors[line][0] + halfway[1] * factors[line][1] + halfway[2] * factors[line][2]);
    }
}

void fx_filter_to_points(float *points, const float *plain, const fx_filter *filter) {
    const fx_convolution_loops *loops = fx_chosen_kernels()->convolutions;
    const int64_t depth = pieces_of(filter) * filter->channels, outputs = filter->outputs, lanes = loops->lanes;
    const int64_t matrix = matrix_size(filter);
    double factors[FX_TILE_SIDE][FX_TILE_TAPS];
    float strip[FX_TILE_POINTS][OUTPUT_STRIP] = {0};
    list_factors(factors);
    for (int64_t first = 0; first < outputs; first += loops->panel_width) {
        int64_t width = fx_min(loops->panel_width, fx_round_up(outputs, lanes) - first);
        for (int64_t k = 0; k < depth; k++) {
            for (int64_t vector = 0; vector < width; vector += lanes)
                for (int64_t i = 0, output = fx_vector_start(first + vector, outputs, lanes);
                     i < fx_min(lanes, outputs); i++)
                    taps_to_points(factors, filter, k, plain + output + i, &strip[0][vector + i], OUTPUT_STRIP);
            for (int point = 0; point < FX_TILE_POINTS; point++)
                memcpy(points + point * matrix + first * depth + k * width, strip[point],
                       (size_t)width * sizeof(float));
        }
    }
}

typedef struct {
    const fx_convolution *job;
    int64_t down, across, tiles, block; /* tiles: along each axis of an image, in all, and taken at once */
    int64_t span, step;                 /* the evaluated tiles that one reads, and those its neighbour does not */
    int64_t in_stride, out_stride;      /* between the points of a block, before and after multiplying */
    const int64_t *offsets;
    const float *zeros;
    float *blocks; /* one for each worker */
    atomic_bool *spoilt;
    const fx_convolution_loops *loops;
    const float *first_tile[FX_TILE_POINTS]; /* the pixels at the start of the input */
} schedule;

/* The first output pixel of a tile. */
typedef struct {
    int64_t image, y, x;
} corner;

static void next_tile(const schedule *plan, corner *at) {
    if ((at->x += FX_TILE_OUTPUTS) < plan->across * FX_TILE_OUTPUTS)
        return;
    at->x = 0;
    if ((at->y += FX_TILE_OUTPUTS) < plan->down * FX_TILE_OUTPUTS)
        return;
    at->y = 0;
    at->image++;
}

static void list_pixels(const schedule *plan, int64_t image, int64_t top, int64_t left, const float **pixels) {
    const fx_window *window = plan->job->window;
    const int64_t height = window->axes[1].input, width = window->axes[2].input, channels = window->channels;
    for (int64_t y = top; y < top + FX_TILE_SIDE; y++) {
        const int64_t inside = y >= 0 && y < height ? width : 0, line = (image * height + y) * width;
        for (int64_t x = left; x < left + FX_TILE_SIDE; x++)
            *pixels++ = x >= 0 && x < inside ? plan->job->in + (line + x) * channels : plan->zeros;
    }
}

static void evaluate_tile(const schedule *plan, corner at, float *points) {
    const fx_window *window = plan->job->window;
    const int64_t height = window->axes[1].input, width = window->axes[2].input, channels = window->channels;
    const int64_t top = at.y - window->axes[1].before, left = at.x - window->axes[2].before;
    const float *pixels[FX_TILE_POINTS];
    if (top >= 0 && left >= 0 && top + FX_TILE_SIDE <= height && left + FX_TILE_SIDE <= width) {
        plan->loops->to_points(points, plan->in_stride, plan->first_tile,
                               ((at.image * height + top) * width + left) * channels, channels);
        return;
    }
    list_pixels(plan, at.image, top, left, pixels);
    plan->loops->to_points(points, plan->in_stride, pixels, 0, channels);
}

/* Also lists where each tile's values at the first point start. */
static void evaluate_block(const schedule *plan, corner at, int64_t count, float *points, const float **tiles) {
    const int64_t channels = plan->job->window->channels;
    for (int64_t tile = 0; tile < count; tile++, next_tile(plan, &at)) {
        for (int64_t shift = tile && at.x ? plan->span - plan->step : 0; shift < plan->span;
             shift++, points += channels)
            evaluate_tile(plan, (corner){at.image, at.y, at.x + shift}, points);
        tiles[tile] = points - plan->span * channels;
    }
}

static void interpolate_block(const schedule *plan, corner at, int64_t count, const float *products) {
    const fx_convolution *job = plan->job;
    const int64_t height = job->window->axes[1].output, width = job->window->axes[2].output;
    const int64_t outputs = job->filter.outputs;
    for (int64_t tile = 0; tile < count; tile++, next_tile(plan, &at)) {
        fx_tile_job part = {products + tile * outputs,
                            job->out + ((at.image * height + at.y) * width + at.x) * outputs,
                            plan->out_stride,
                            outputs,
                            width * outputs,
                            fx_min(FX_TILE_OUTPUTS, height - at.y),
                            fx_min(FX_TILE_OUTPUTS, width - at.x),
                            job->after};
        if (!plan->loops->from_points(&part))
            *plan->spoilt = true;
    }
}

static void convolve_blocks(const void *context, int64_t begin, int64_t end, int worker) {
    static const fx_finish nothing = {0};
    const schedule *plan = context;
    const fx_filter *filter = &plan->job->filter;
    const int64_t matrix = matrix_size(filter), depth = pieces_of(filter) * filter->channels;
    float *points = plan->blocks + worker * (plan->in_stride + plan->out_stride) * FX_TILE_POINTS;
    float *products = points + plan->in_stride * FX_TILE_POINTS;
    const float *tiles[MOST_TILES];
    for (int64_t first = begin * plan->block; first < end * plan->block && !*plan->spoilt; first += plan->block) {
        const int64_t count = fx_min(plan->block, plan->tiles - first), line = first / plan->across;
        const corner at = {line / plan->down, line % plan->down * FX_TILE_OUTPUTS,
                           first % plan->across * FX_TILE_OUTPUTS};
        if (fx_must_stop(count * matrix * FX_TILE_POINTS))
            return;
        evaluate_block(plan, at, count, points, tiles);
        for (int point = 0; point < FX_TILE_POINTS; point++) {
            plan->loops->multiply(&(fx_pixels_job){tiles, plan->offsets, plan->job->points + point * matrix,
                                                   products + point * plan->out_stride, count, depth, filter->outputs,
                                                   .end = filter->outputs, .finish = &nothing});
            for (int64_t tile = 0; tile < count; tile++)
                tiles[tile] += plan->in_stride;
        }
        interpolate_block(plan, at, count, products);
    }
}

/* An odd number of cache lines, so that the points of a tile fall in different sets. */
static int64_t staggered(int64_t elements) {
    const int64_t line = FX_ALIGNMENT / sizeof(float);
    return (fx_ceil_div(elements, line) | 1) * line;
}

fx_status fx_convolve_by_points(const fx_convolution *job, int threads, fx_pool *pool, bool *finite) {
    const fx_filter *filter = &job->filter;
    const int64_t channels = filter->channels, depth = pieces_of(filter) * channels;
    atomic_bool spoilt = false;
    schedule plan = {job,
                     fx_ceil_div(job->window->axes[1].output, FX_TILE_OUTPUTS),
                     fx_ceil_div(job->window->axes[2].output, FX_TILE_OUTPUTS),
                     .span = (pieces_of(filter) - 1) * FX_TILE_TAPS + 1,
                     .spoilt = &spoilt,
                     fx_chosen_kernels()->convolutions};
    plan.step = fx_min(plan.span, FX_TILE_OUTPUTS);
    plan.tiles = job->window->images * plan.down * plan.across;
    int64_t most = plan.span > 1 ? MOST_TILES : MOST_TILES / 2; /* longer blocks share more */
    if (plan.tiles < PARALLEL_TILES)
        threads = 1;
    plan.block = fx_ceil_div(plan.tiles, fx_round_up(fx_ceil_div(plan.tiles, most), threads));
    int64_t lines = fx_ceil_div(plan.block, plan.across) + 1;
    plan.in_stride = staggered((plan.block * plan.step + lines * (plan.span - plan.step)) * channels);
    plan.out_stride = staggered(plan.block * filter->outputs);

    const int64_t table = staggered(2 * depth), zeros = staggered(channels);
    const int64_t elements = table + zeros + threads * (plan.in_stride + plan.out_stride) * FX_TILE_POINTS;
    fx_buffer *scratch = fx_buffer_new(pool, (size_t)elements * sizeof(float));
    if (!scratch)
        return fx_out_of_memory();
    int64_t *offsets = (int64_t *)scratch->data;
    for (int64_t k = 0; k < depth; k++)
        offsets[k] = k / channels * FX_TILE_TAPS * channels + k % channels;
    plan.offsets = offsets;
    plan.zeros = memset((float *)scratch->data + table, 0, (size_t)zeros * sizeof(float));
    plan.blocks = (float *)scratch->data + table + zeros;
    list_pixels(&plan, 0, 0, 0, plan.first_tile);
    fx_share_ranges(threads, fx_ceil_div(plan.tiles, plan.block), convolve_blocks, &plan);
    fx_buffer_release(scratch, pool);
    *finite = !spoilt;
    return FX_OK;
}
