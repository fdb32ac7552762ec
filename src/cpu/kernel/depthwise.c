/* Depthwise convolution goes line by line, with a table of the pixels under the line. Padding points at zeros. */
#include <string.h>

#include "base/stop.h"
#include "cpu/kernel/convolution.h"

enum { PIECE_PIXELS = 16 * FX_DEPTHWISE_PIXELS, PARALLEL_MULTIPLIES = 1 << 17 };

typedef struct {
    const fx_convolution *job;
    const float *zeros, *weights;
    fx_depthwise_loop loop;
    /* Without a loop for the filter's line, each tap of that has a line of the table to itself. */
    int64_t phases, step;
    int64_t pieces, width; /* in a line of output; of the table */
    const float **tables;
} schedule;

static void list_line(const schedule *plan, const float *line, int64_t start, const float **pixels) {
    const int64_t channels = plan->job->window->channels, input = line ? plan->job->window->axes[2].input : 0;
    const int64_t step = plan->step, width = plan->width;
    const int64_t begin = fx_min(width, fx_ceil_div(fx_max(-start, 0), step));
    const int64_t end = fx_min(width, fx_ceil_div(fx_max(input - start, 0), step));
    int64_t i = 0;
    for (; i < begin; i++)
        pixels[i] = plan->zeros;
    for (; i < end; i++)
        pixels[i] = line + (start + i * step) * channels;
    for (; i < width; i++)
        pixels[i] = plan->zeros;
}

static void convolve_pieces(const void *context, int64_t begin, int64_t end, int worker) {
    const schedule *plan = context;
    const fx_convolution *job = plan->job;
    const fx_window_axis *down = &job->window->axes[1], *across = &job->window->axes[2];
    const int64_t channels = job->window->channels, lines = down->taps * plan->phases;
    const float **table = plan->tables + worker * fx_round_up(lines * plan->width, FX_ALIGNMENT);
    for (int64_t piece = begin; piece < end && !fx_must_stop(PIECE_PIXELS * down->taps * across->taps * channels);
         piece++) {
        int64_t line = piece / plan->pieces, x = piece % plan->pieces * PIECE_PIXELS, image = line / down->output;
        for (int64_t tap = 0; tap < down->taps; tap++) {
            int64_t y = fx_tap_position(down, line % down->output, tap);
            const float *in =
                y < 0 || y >= down->input ? NULL : job->in + (image * down->input + y) * across->input * channels;
            for (int64_t phase = 0; phase < plan->phases; phase++)
                list_line(plan, in, fx_tap_position(across, x, phase),
                          table + (tap * plan->phases + phase) * plan->width);
        }
        int64_t first = (line * across->output + x) * channels, count = fx_min(PIECE_PIXELS, across->output - x);
        plan->loop(&(fx_depthwise_job){table, plan->weights, job->out + first, count, channels, lines, plan->width,
                                       job->after});
        if (job->epilogue)
            fx_map_range(job->epilogue, first, first + count * channels);
    }
}

fx_status fx_convolve_depthwise(const fx_convolution *job, int threads, fx_pool *pool) {
    const fx_convolution_loops *loops = fx_chosen_kernels()->convolutions;
    const fx_window *window = job->window;
    const fx_window_axis *down = &window->axes[1], *across = &window->axes[2];
    const int64_t pixels = fx_round_up(fx_min(across->output, PIECE_PIXELS), FX_DEPTHWISE_PIXELS);
    schedule plan = {job,
                     .loop = across->dilation == 1 ? loops->depthwise(across->taps, across->stride) : NULL,
                     .phases = 1,
                     .step = 1,
                     .pieces = fx_ceil_div(across->output, PIECE_PIXELS),
                     .width = (pixels - 1) * across->stride + across->taps};
    if (!plan.loop) {
        plan.loop = loops->depthwise(1, 1);
        plan.phases = across->taps;
        plan.step = across->stride;
        plan.width = pixels;
    }
    const int64_t lines = window->images * down->output;
    if ((double)(lines * across->output * window->channels) * (double)(down->taps * across->taps) < PARALLEL_MULTIPLIES)
        threads = 1;
    size_t zero_bytes = (size_t)fx_round_up(window->channels * (int64_t)sizeof(float), FX_ALIGNMENT);
    size_t entries = (size_t)(threads * fx_round_up(down->taps * plan.phases * plan.width, FX_ALIGNMENT));
    const int64_t scaled_count = job->after->scales ? down->taps * across->taps * window->channels : 0;
    fx_buffer *scratch =
        fx_buffer_new(pool, zero_bytes + entries * sizeof(float *) + (size_t)scaled_count * sizeof(float));
    if (!scratch)
        return fx_out_of_memory();
    plan.zeros = memset(scratch->data, 0, zero_bytes);
    plan.tables = (const float **)(scratch->data + zero_bytes);
    /* The loops have no register to spare for scales. A pass folds those of a small known filter ahead of the run. */
    float *scaled = (float *)(plan.tables + entries);
    for (int64_t i = 0; i < scaled_count; i++)
        scaled[i] = job->weights[i] * job->after->scales[i % window->channels];
    plan.weights = scaled_count ? scaled : job->weights;
    fx_share_ranges(threads, lines * plan.pieces, convolve_pieces, &plan);
    fx_buffer_release(scratch, pool);
    return FX_OK;
}
