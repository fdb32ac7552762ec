#include "cpu/kernel/window.h"

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/carry.h"
#include "cpu/kernel/copy.h"

typedef struct {
    int64_t image, at[FX_WINDOW_AXES];
} output_pixel;

static output_pixel pixel_at(const fx_window *window, int64_t index) {
    output_pixel pixel;
    for (int axis = FX_WINDOW_AXES; axis--; index /= window->axes[axis].output)
        pixel.at[axis] = index % window->axes[axis].output;
    pixel.image = index;
    return pixel;
}

static void next_pixel(const fx_window *window, output_pixel *pixel) {
    for (int axis = FX_WINDOW_AXES; axis--; pixel->at[axis] = 0)
        if (++pixel->at[axis] < window->axes[axis].output)
            return;
    pixel->image++;
}

/* The first pixel of the input line that a tap in depth and height reads, or -1 if that is in the padding. */
static int64_t line_start(const fx_window *window, const output_pixel *pixel, int64_t depth_tap, int64_t height_tap) {
    const fx_window_axis *axes = window->axes;
    int64_t z = fx_tap_position(&axes[0], pixel->at[0], depth_tap),
            y = fx_tap_position(&axes[1], pixel->at[1], height_tap);
    if (z < 0 || z >= axes[0].input || y < 0 || y >= axes[1].input)
        return -1;
    return ((pixel->image * axes[0].input + z) * axes[1].input + y) * axes[2].input;
}

static int64_t output_pixels(const fx_window *window) {
    return window->images * window->axes[0].output * window->axes[1].output * window->axes[2].output;
}

/* Copies elements [from, from + count) of a line of `length`, with zeros for those outside it. */
static void copy_padded(char *out, const char *line, int64_t length, int64_t from, int64_t count, int64_t size) {
    int64_t begin = fx_min(fx_max(-from, 0), count), end = fx_max(begin, fx_min(length - from, count));
    if (end - begin < count)
        memset(out, 0, (size_t)(count * size));
    if (end > begin)
        fx_copy_bytes(out + begin * size, line + (from + begin) * size, (size_t)((end - begin) * size));
}

/* A row of the product's first operand is the patch under one output pixel. It is copied in runs: a line of taps
 * where those are adjacent in memory, else one tap's channels. */
static void pack_patches(const fx_product *product, const void *a, int64_t row, int64_t rows, int64_t first,
                         int64_t count, void *out) {
    const fx_window *window = product->context;
    const fx_window_axis *across = &window->axes[2];
    const int64_t size = fx_dtype_sizes[product->dtype], channels = window->channels, group = channels / product->batch;
    const bool adjacent = across->dilation == 1 && group == channels;
    const int64_t run = adjacent ? across->taps * group : group, runs_in_line = adjacent ? 1 : across->taps;
    const output_pixel start = pixel_at(window, row);
    for (int64_t done = 0, length; done < count; done += length) {
        int64_t index = (first + done) / run, skip = (first + done) % run, tap = index % runs_in_line;
        int64_t height_tap = index / runs_in_line % window->axes[1].taps;
        int64_t depth_tap = index / runs_in_line / window->axes[1].taps;
        length = fx_min(run - skip, count - done);
        output_pixel pixel = start;
        int64_t line = line_start(window, &pixel, depth_tap, height_tap);
        for (int64_t r = 0; r < rows; r++) {
            copy_padded((char *)out + (r * count + done) * size, (const char *)a + fx_max(line, 0) * channels * size,
                        line < 0 ? 0 : across->input * channels,
                        fx_tap_position(across, pixel.at[2], tap) * channels + skip, length, size);
            next_pixel(window, &pixel);
            if (!pixel.at[2])
                line = line_start(window, &pixel, depth_tap, height_tap);
        }
    }
}

static fx_product_place place_group(const fx_product *product, int64_t group) {
    const fx_window *window = product->context;
    return (fx_product_place){group * (window->channels / product->batch), group, group * product->b.n};
}

void fx_convolution_plan(fx_product *product, const fx_window *window) {
    bool pointwise = true;
    for (const fx_window_axis *axis = window->axes; axis < window->axes + FX_WINDOW_AXES; axis++)
        pointwise &= axis->taps == 1 && axis->stride == 1 && axis->input == axis->output;
    product->context = window;
    product->batch = product->b.count;
    product->place = place_group;
    product->m = output_pixels(window);
    product->a_stride = window->channels;
    product->pack_rows = pointwise ? NULL : pack_patches;
    product->c_stride = product->b.count * product->b.n;
    product->c_count = product->m * product->c_stride;
}

static int64_t patch_length(const fx_window *window) {
    return window->axes[0].taps * window->axes[1].taps * window->axes[2].taps * window->channels;
}

/* Outputs are made, and finished, in pieces that stay in the L1 cache. */
enum { PIECE_BYTES = 16 * 1024 };

static void extract_range(void *context, int64_t begin, int64_t end) {
    const fx_window_job *job = context;
    const fx_product product = {.dtype = job->dtype, .batch = 1, .context = job->window};
    const int64_t length = patch_length(job->window), bytes = length * fx_dtype_sizes[job->dtype];
    for (int64_t rows = fx_ceil_div(PIECE_BYTES, bytes); begin < end; begin += rows)
        pack_patches(&product, job->in, begin, fx_min(rows, end - begin), 0, length, (char *)job->out + begin * bytes);
}

void fx_extract_patches(const fx_window_job *job, int threads) {
    fx_parallel_ranges(threads, output_pixels(job->window), 2 * patch_length(job->window) * fx_dtype_sizes[job->dtype],
                       extract_range, (void *)job);
}

/* The output whose window has this tap at this position of the input, or -1. */
static int64_t output_with_tap(const fx_window_axis *axis, int64_t position, int64_t tap) {
    int64_t start = position + axis->before - tap * axis->dilation;
    return start < 0 || start % axis->stride || start / axis->stride >= axis->output ? -1 : start / axis->stride;
}

/* Adds one line of taps, from each of a line of patches, to a line of the image. */
static void add_taps(const fx_window_job *job, fx_loop add, char *line, const char *patches) {
    const fx_window_axis *across = &job->window->axes[2];
    const int64_t channels = job->window->channels, size = fx_dtype_sizes[job->dtype];
    for (int64_t x = 0; x < across->output; x++, patches += patch_length(job->window) * size) {
        fx_tap_span taps = fx_taps_inside(across, x);
        int64_t run = across->dilation == 1 ? taps.count : 1;
        for (int64_t tap = taps.first; tap < taps.first + taps.count; tap += run) {
            char *place = line + fx_tap_position(across, x, tap) * channels * size;
            add(place, place, patches + tap * channels * size, NULL, run * channels);
        }
    }
}

static void add_to_lines(void *context, int64_t begin, int64_t end) {
    const fx_window_job *job = context;
    const fx_window_axis *axes = job->window->axes;
    const int64_t size = fx_dtype_sizes[job->dtype], pixel_bytes = job->window->channels * size;
    const fx_loop add = fx_chosen_kernels()->loop(FX_ADD, job->dtype);
    for (int64_t index = begin; index < end && !fx_must_stop(axes[0].taps * axes[1].taps); index++) {
        int64_t y = index % axes[1].input, z = index / axes[1].input % axes[0].input;
        int64_t image = index / axes[1].input / axes[0].input;
        char *line = (char *)job->out + index * axes[2].input * pixel_bytes;
        memset(line, 0, (size_t)(axes[2].input * pixel_bytes));
        for (int64_t tap = 0; tap < axes[0].taps * axes[1].taps; tap++) {
            int64_t plane = output_with_tap(&axes[0], z, tap / axes[1].taps);
            int64_t row = output_with_tap(&axes[1], y, tap % axes[1].taps);
            if (plane < 0 || row < 0)
                continue;
            int64_t patch = ((image * axes[0].output + plane) * axes[1].output + row) * axes[2].output;
            add_taps(job, add, line,
                     (const char *)job->in + patch * patch_length(job->window) * size +
                         tap * axes[2].taps * pixel_bytes);
        }
    }
}

void fx_add_patches(const fx_window_job *job, int threads) {
    const fx_window *window = job->window;
    int64_t lines = window->images * window->axes[0].input * window->axes[1].input;
    int64_t elements = window->axes[2].input * window->channels + output_pixels(window) * patch_length(window) / lines;
    fx_parallel_ranges(threads, lines, elements * fx_dtype_sizes[job->dtype], add_to_lines, (void *)job);
}

typedef struct {
    const fx_window_job *job;
    fx_line_loop loop;
    int64_t piece_pixels, pieces_in_line, cost;
} line_schedule;

/* Returns the number of pixels in the piece. */
static int64_t run_piece(const line_schedule *plan, const output_pixel *first, int64_t index) {
    const fx_window_job *job = plan->job;
    const fx_window_axis *axes = job->window->axes;
    const int64_t channels = job->window->channels, size = fx_dtype_sizes[job->dtype];
    const int64_t in_line = axes[2].input * channels, weight_line = axes[2].taps * channels;
    fx_tap_span planes = fx_taps_inside(&axes[0], first->at[0]), lines = fx_taps_inside(&axes[1], first->at[1]);
    fx_line_job line = {
        (char *)job->out + index * channels * size, job->in, job->weights, job->initial, channels, axes[2]};
    line.across.before -= first->at[2] * axes[2].stride;
    line.across.output = fx_min(plan->piece_pixels, axes[2].output - first->at[2]);
    if (planes.count && lines.count) {
        line.in = (const char *)job->in + line_start(job->window, first, planes.first, lines.first) * channels * size;
        if (job->weights)
            line.weights =
                (const char *)job->weights + (planes.first * axes[1].taps + lines.first) * weight_line * size;
        /* A dilation past the input's size is never stepped by. */
        line.planes = (fx_tap_lines){planes.count, fx_min(axes[0].dilation, axes[0].input) * axes[1].input * in_line,
                                     job->weights ? axes[1].taps * weight_line : 0};
        line.lines = (fx_tap_lines){lines.count, fx_min(axes[1].dilation, axes[1].input) * in_line, weight_line};
    }
    plan->loop(&line);
    return line.across.output;
}

static void run_pieces(void *context, int64_t begin, int64_t end) {
    const line_schedule *plan = context;
    const fx_window *window = plan->job->window;
    int64_t index =
        begin / plan->pieces_in_line * window->axes[2].output + begin % plan->pieces_in_line * plan->piece_pixels;
    output_pixel pixel = pixel_at(window, index);
    for (int64_t piece = begin, finished = index; piece < end && !fx_must_stop(plan->cost); piece++) {
        int64_t count = run_piece(plan, &pixel, index);
        index += count;
        pixel.at[2] += count - 1;
        next_pixel(window, &pixel);
        if (plan->job->epilogue && (index - finished >= plan->piece_pixels || piece == end - 1)) {
            fx_map_range(plan->job->epilogue, finished * window->channels, index * window->channels);
            finished = index;
        }
    }
}

void fx_window_run(const fx_window_job *job, fx_window_operation operation, int threads) {
    enum { LEAST_PIECE_PIXELS = 16, TAPS_A_TRANSFER = 4, PIECE_TAPS = 1 << 22 };
    const fx_window *window = job->window;
    const int64_t pixel_bytes = window->channels * fx_dtype_sizes[job->dtype], width = window->axes[2].output;
    line_schedule plan = {job, fx_chosen_kernels()->images->window(operation, job->dtype),
                          fx_round_up(fx_ceil_div(PIECE_BYTES, pixel_bytes), LEAST_PIECE_PIXELS)};
    int64_t taps = 1;
    for (int axis = 0; axis < FX_WINDOW_AXES; axis++)
        taps *= fx_min(window->axes[axis].taps, window->axes[axis].input);
    if (operation == FX_WINDOW_MEAN && job->dtype == FX_FLOAT32 && taps > FX_CHAIN)
        plan.loop = fx_chosen_kernels()->images->long_mean;
    /* A piece cannot be stopped, so large windows take short ones. */
    if (taps > PIECE_TAPS / plan.piece_pixels)
        plan.piece_pixels = fx_round_up(fx_ceil_div(PIECE_TAPS, taps), LEAST_PIECE_PIXELS);
    plan.pieces_in_line = fx_ceil_div(width, plan.piece_pixels);
    plan.cost = fx_min(width, plan.piece_pixels) * fx_max(pixel_bytes, FX_ALIGNMENT) * (2 + taps / TAPS_A_TRANSFER);
    fx_parallel_ranges(threads, output_pixels(window) / width * plan.pieces_in_line, plan.cost, run_pieces, &plan);
}
