#include "kernel/window.h"

#include "base/threads.h"
#include "kernel/copy.h"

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

static int64_t input_position(const struct fx_window_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->before;
}

/* The first pixel of the input line that a tap in depth and height reads, or -1 if that is in the padding. */
static int64_t line_start(const fx_window *window, const output_pixel *pixel, int64_t depth_tap, int64_t height_tap) {
    const struct fx_window_axis *axes = window->axes;
    int64_t z = input_position(&axes[0], pixel->at[0], depth_tap),
            y = input_position(&axes[1], pixel->at[1], height_tap);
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
    const struct fx_window_axis *across = &window->axes[2];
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
                        input_position(across, pixel.at[2], tap) * channels + skip, length, size);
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
    for (const struct fx_window_axis *axis = window->axes; axis < window->axes + FX_WINDOW_AXES; axis++)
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

typedef struct {
    const fx_window *window;
    fx_loop combine;
    size_t size;
    const void *initial;
    char *out;
    const char *in;
} pooling;

/* The taps of a window at this output that fall inside the input. Pooling has no dilation. */
static fx_range taps_inside(const struct fx_window_axis *axis, int64_t output) {
    int64_t start = input_position(axis, output, 0);
    return (fx_range){fx_max(0, -start), fx_min(axis->taps, axis->input - start) - 1};
}

static void pool_pixels(void *context, int64_t begin, int64_t end) {
    const pooling *job = context;
    const fx_window *window = job->window;
    const int64_t bytes = window->channels * (int64_t)job->size;
    output_pixel pixel = pixel_at(window, begin);
    fx_fill(job->out + begin * bytes, job->initial, job->size, (end - begin) * window->channels);
    for (char *out = job->out + begin * bytes; begin < end; begin++, out += bytes, next_pixel(window, &pixel)) {
        fx_range taps[FX_WINDOW_AXES];
        for (int axis = 0; axis < FX_WINDOW_AXES; axis++)
            taps[axis] = taps_inside(&window->axes[axis], pixel.at[axis]);
        for (int64_t z = taps[0].low; z <= taps[0].high; z++)
            for (int64_t y = taps[1].low; y <= taps[1].high; y++) {
                int64_t first = line_start(window, &pixel, z, y) + input_position(&window->axes[2], pixel.at[2], 0);
                for (int64_t x = taps[2].low; x <= taps[2].high; x++)
                    job->combine(out, out, job->in + (first + x) * bytes, NULL, window->channels);
            }
    }
}

void fx_pool_run(const fx_window *window, fx_loop combine, size_t size, const void *initial, void *out, const void *in,
                 int threads) {
    int64_t cost = window->channels * (int64_t)size + 64;
    for (int axis = 0; axis < FX_WINDOW_AXES; axis++)
        cost *= fx_min(window->axes[axis].taps, window->axes[axis].input);
    if (window->channels)
        fx_parallel_ranges(threads, output_pixels(window), cost, pool_pixels,
                           &(pooling){window, combine, size, initial, out, in});
}
