#include "cpu/kernel/convolution.h"

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"

/* A block of pixels meets every panel of weights in turn. Its sizes are multiples of both tile heights. */
enum { SMALL_BLOCK = 30, MIDDLE_BLOCK = 60, LARGE_BLOCK = 120 };
enum {
    L1_WEIGHTS = 4096,
    SHALLOW = 256,
    PARALLEL_MULTIPLIES = 1 << 19,
    RANGES_A_THREAD = 8,
};

static int64_t depth_of(const fx_filter *filter) {
    return filter->lines * filter->columns * filter->channels;
}

static int64_t run_of(const fx_filter *filter) {
    return filter->dilated ? filter->channels : filter->columns * filter->channels;
}

static bool takes_dots(const fx_filter *filter) {
    int lanes = fx_chosen_kernels()->convolutions->lanes;
    return 2 * filter->outputs <= lanes && run_of(filter) >= lanes * filter->outputs;
}

int64_t fx_packed_filter_size(const fx_filter *filter) {
    return depth_of(filter) *
           fx_round_up(filter->outputs, takes_dots(filter) ? 1 : fx_chosen_kernels()->convolutions->lanes);
}

/* Copies each weight to the places where `multiply` or `dot` reads it, or back from them. */
static void move_weights(float *packed, float *plain, const fx_filter *filter, bool unpacks) {
    const fx_convolution_loops *loops = fx_chosen_kernels()->convolutions;
    const bool dots = takes_dots(filter);
    const int64_t depth = depth_of(filter), outputs = filter->outputs;
    const int64_t lanes = dots ? 1 : loops->lanes, panel = dots ? 1 : loops->panel_width;
    const size_t bytes = (size_t)fx_min(lanes, outputs) * sizeof(float);
    if (!unpacks && outputs < lanes)
        memset(packed, 0, (size_t)(depth * lanes) * sizeof(float));
    for (int64_t first = 0; first < outputs; first += panel)
        for (int64_t k = 0; k < depth; k++)
            for (int64_t vector = first; vector < fx_min(first + panel, outputs); vector += lanes, packed += lanes) {
                float *own = plain + k * outputs + fx_vector_start(vector, outputs, lanes);
                fx_copy_bytes(unpacks ? own : packed, unpacks ? packed : own, bytes);
            }
}

void fx_pack_filter(float *packed, const float *plain, const fx_filter *filter) {
    move_weights(packed, (float *)plain, filter, false);
}

void fx_unpack_filter(float *plain, const float *packed, const fx_filter *filter) {
    move_weights((float *)packed, plain, filter, true);
}

typedef struct {
    fx_worker_range task;
    const void *context;
    int64_t count, ranges;
} sharing;

static void take_range(void *context, int64_t index, int worker) {
    const sharing *job = context;
    job->task(job->context, job->count * index / job->ranges, job->count * (index + 1) / job->ranges, worker);
}

void fx_share_ranges(int threads, int64_t count, fx_worker_range task, const void *context) {
    sharing job = {task, context, count, threads == 1 ? 1 : fx_min(count, (int64_t)threads * RANGES_A_THREAD)};
    fx_parallel(threads, job.ranges, take_range, &job);
}

typedef struct {
    const fx_convolution *job;
    const float *in; /* the input with its padding, which is `height` by `width` */
    int64_t height, width;
    const int64_t *offsets;
    float *prepared; /* for each worker, a block of the input after `before` */
    int64_t pixels, block, blocks, part_width, parts;
} schedule;

/* The size of an axis with the padding that windows reach. */
static int64_t padded_size(const fx_window_axis *axis) {
    return fx_max(axis->input, fx_tap_position(axis, axis->output - 1, axis->taps - 1) + 1) + axis->before;
}

static void pad_lines(void *context, int64_t begin, int64_t end) {
    const schedule *plan = context;
    const fx_window *window = plan->job->window;
    const fx_window_axis *down = &window->axes[1], *across = &window->axes[2];
    const size_t pixel = (size_t)window->channels * sizeof(float), whole = (size_t)plan->width * pixel;
    const size_t left = (size_t)across->before * pixel, inside = (size_t)across->input * pixel;
    for (int64_t line = begin; line < end; line++) {
        char *to = (char *)plan->in + (size_t)line * whole;
        int64_t y = line % plan->height - down->before;
        if (y < 0 || y >= down->input || !inside) {
            memset(to, 0, whole);
            continue;
        }
        memset(to, 0, left);
        memcpy(to + left, (const char *)plan->job->in + (size_t)(line / plan->height * down->input + y) * inside,
               inside);
        memset(to + left + inside, 0, whole - left - inside);
    }
}

static void list_offsets(const schedule *plan, int64_t *offsets) {
    const fx_window *window = plan->job->window;
    const fx_window_axis *down = &window->axes[1], *across = &window->axes[2];
    for (int64_t y = 0; y < down->taps; y++)
        for (int64_t x = 0; x < across->taps; x++)
            for (int64_t c = 0; c < window->channels; c++)
                *offsets++ = (y * down->dilation * plan->width + x * across->dilation) * window->channels + c;
}

/* Where the windows of some output pixels start. */
static void list_pixels(const schedule *plan, int64_t first, int64_t count, const float **pixels) {
    const fx_window *window = plan->job->window;
    const fx_window_axis *down = &window->axes[1], *across = &window->axes[2];
    int64_t x = first % across->output, y = first / across->output % down->output;
    for (int64_t image = first / across->output / down->output, run; count; count -= run, x = 0) {
        const float *line = plan->in + (image * plan->height + y * down->stride) * plan->width * window->channels;
        run = fx_min(count, across->output - x);
        for (int64_t i = x; i < x + run; i++)
            *pixels++ = line + i * across->stride * window->channels;
        if (++y == down->output) {
            y = 0;
            image++;
        }
    }
}

static const float *from_channel(const float *values, int64_t channel) {
    return values ? values + channel : NULL;
}

/* The same for a job with a `before`, whose pixels are first written out. */
static void prepare_pixels(const fx_convolution *job, int64_t first, int64_t count, float *prepared,
                           const float **pixels) {
    const fx_finish *whole = job->before;
    const int64_t channels = job->filter.channels;
    const fx_input_part *part = job->parts;
    for (int64_t done = 0; done < channels; done += part++->channels) {
        fx_finish finish = {from_channel(whole->scales, done),
                            from_channel(whole->biases, done),
                            from_channel(whole->slopes, done),
                            whole->low,
                            whole->high,
                            whole->clamps};
        fx_chosen_kernels()->convolutions->finish(prepared + done, channels, part->data + first * part->channels, count,
                                                  part->channels, &finish);
    }
    for (int64_t p = 0; p < count; p++)
        pixels[p] = prepared + p * channels;
}

static void convolve_blocks(const void *context, int64_t begin, int64_t end, int worker) {
    const schedule *plan = context;
    const fx_convolution *job = plan->job;
    const fx_convolution_loops *loops = fx_chosen_kernels()->convolutions;
    const int64_t outputs = job->filter.outputs, depth = depth_of(&job->filter);
    const float *pixels[LARGE_BLOCK];
    fx_pixels_job block = {pixels,
                           plan->offsets,
                           job->weights,
                           .depth = depth,
                           .outputs = outputs,
                           .run = run_of(&job->filter),
                           job->after,
                           depth * outputs <= L1_WEIGHTS};
    for (int64_t index = begin; index < end && !fx_must_stop(plan->block * depth * plan->part_width); index++) {
        int64_t first = index / plan->parts * plan->block;
        block.count = fx_min(plan->block, plan->pixels - first);
        block.begin = index % plan->parts * plan->part_width;
        block.end = fx_min(outputs, block.begin + plan->part_width);
        block.out = job->out + first * outputs;
        if (job->before) {
            prepare_pixels(job, first, block.count, plan->prepared + worker * plan->block * depth, pixels);
        } else {
            list_pixels(plan, first, block.count, pixels);
        }
        (takes_dots(&job->filter) ? loops->dot : loops->multiply)(&block);
        if (job->epilogue && plan->parts == 1)
            fx_map_range(job->epilogue, first * outputs, (first + block.count) * outputs);
    }
}

/* Returns the threads that are worth using. */
static int split_work(schedule *plan, int threads) {
    const fx_convolution_loops *loops = fx_chosen_kernels()->convolutions;
    const int64_t depth = depth_of(&plan->job->filter), outputs = plan->job->filter.outputs;
    if ((double)plan->pixels * (double)depth * (double)fx_max(outputs, loops->lanes) < PARALLEL_MULTIPLIES)
        threads = 1;
    bool several_panels = outputs > loops->panel_width;
    int64_t most = several_panels && depth * outputs <= L1_WEIGHTS ? SMALL_BLOCK
                   : several_panels && depth > SHALLOW             ? MIDDLE_BLOCK
                                                                   : LARGE_BLOCK;
    int64_t blocks = fx_ceil_div(plan->pixels, most);
    plan->part_width = outputs;
    /* An overlapping last vector stays with the thread that writes the one before it. */
    if (blocks < threads && plan->pixels < outputs && outputs % loops->lanes == 0)
        plan->part_width = fx_round_up(fx_ceil_div(outputs, threads), loops->panel_width);
    else
        blocks = fx_round_up(blocks, threads);
    plan->block = blocks > SMALL_BLOCK + threads ? most : fx_ceil_div(plan->pixels, blocks);
    plan->blocks = fx_ceil_div(plan->pixels, plan->block);
    plan->parts = fx_ceil_div(outputs, plan->part_width);
    return threads;
}

static fx_status convolve_directly(const fx_convolution *job, int threads, fx_pool *pool) {
    const fx_window *window = job->window;
    const fx_window_axis *down = &window->axes[1], *across = &window->axes[2];
    schedule plan = {job, job->in, padded_size(down), padded_size(across),
                     .pixels = window->images * down->output * across->output};
    threads = split_work(&plan, threads);
    const int64_t depth = depth_of(&job->filter), table = fx_round_up(depth * (int64_t)sizeof(int64_t), FX_ALIGNMENT);
    const bool padded = plan.height > down->input || plan.width > across->input;
    double elements = padded
                          ? (double)window->images * (double)plan.height * (double)plan.width * (double)window->channels
                      : job->before ? (double)(threads * plan.block * depth)
                                    : 0;
    fx_buffer *scratch =
        elements < 0x1p48 ? fx_buffer_new(pool, (size_t)table + (size_t)elements * sizeof(float)) : NULL;
    if (!scratch)
        return fx_out_of_memory();
    plan.offsets = (int64_t *)scratch->data;
    plan.prepared = (float *)(scratch->data + table);
    list_offsets(&plan, (int64_t *)scratch->data);
    if (padded) {
        plan.in = plan.prepared;
        fx_parallel_ranges(threads, window->images * plan.height,
                           2 * plan.width * window->channels * (int64_t)sizeof(float), pad_lines, &plan);
    }
    fx_share_ranges(threads, plan.blocks * plan.parts, convolve_blocks, &plan);
    if (job->epilogue && plan.parts > 1)
        fx_map_run(job->epilogue, plan.pixels * job->filter.outputs, threads);
    fx_buffer_release(scratch, pool);
    return FX_OK;
}

fx_status fx_convolve(const fx_convolution *job, int threads, fx_pool *pool) {
    const fx_window *window = job->window;
    const int64_t height = window->axes[1].output, width = window->axes[2].output;
    if (job->points && fx_winograd_pays(&job->filter, window->images, height, width)) {
        bool finite = false;
        FX_TRY(fx_convolve_by_points(job, threads, pool, &finite));
        if (finite && job->epilogue)
            fx_map_run(job->epilogue, window->images * height * width * job->filter.outputs, threads);
        if (finite)
            return FX_OK;
    }
    return (job->filter.depthwise ? fx_convolve_depthwise : convolve_directly)(job, threads, pool);
}
