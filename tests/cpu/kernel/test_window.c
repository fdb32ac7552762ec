#include "cpu/kernel/window.h"
#include "support/guarded.h"

/* Every window has a tap inside the input. */
static const fx_window_axis flat = {1, 1, 1, 1, 1, 0};
static const fx_window_axis slides[] = {
    {.input = 11, .output = 11, .taps = 3, .stride = 1, .dilation = 1, .before = 1},
    {.input = 14, .output = 7, .taps = 3, .stride = 2, .dilation = 1},
    {.input = 9, .output = 9, .taps = 3, .stride = 1, .dilation = 2, .before = 2},
    {.input = 2, .output = 2, .taps = 5, .stride = 1, .dilation = 1, .before = 2},
    {.input = 6, .output = 6, .taps = 1, .stride = 1, .dilation = 1},
    {.input = 5, .output = 2, .taps = 2, .stride = 3, .dilation = 1},
};

typedef struct {
    int64_t inputs, outputs, taps;
} window_counts;

static window_counts count_pixels(const fx_window *window) {
    window_counts counts = {window->images, window->images, 1};
    FOR_EACH(axis, window->axes)
        counts = (window_counts){counts.inputs * axis->input, counts.outputs * axis->output, counts.taps * axis->taps};
    return counts;
}

/* The input pixel under one tap of one output pixel, or -1 in the padding. */
static int64_t pixel_under(const fx_window *window, int64_t output, int64_t tap) {
    int64_t pixel = 0, step = 1;
    for (int i = FX_WINDOW_AXES; i--;) {
        const fx_window_axis *axis = &window->axes[i];
        int64_t at = output % axis->output * axis->stride + tap % axis->taps * axis->dilation - axis->before;
        if (at < 0 || at >= axis->input)
            return -1;
        pixel += at * step;
        step *= axis->input;
        output /= axis->output;
        tap /= axis->taps;
    }
    return pixel + output * step;
}

/* Lines for every number of channels, and a few images and volumes. */
static void for_each_window(void (*check)(const fx_window *window, fx_dtype dtype)) {
    FOR_EACH(dtype, arithmetic_dtypes)
        FOR_EACH(slide, slides) {
            describe("slide %d", (int)(slide - slides));
            FOR_EACH(channels, tail_sizes)
                check(&(fx_window){1, *channels, {flat, flat, *slide}}, *dtype);
            check(&(fx_window){2, 9, {flat, slides[1], *slide}}, *dtype);
            check(&(fx_window){1, 3, {slides[5], *slide, slides[3]}}, *dtype);
        }
}

static void check_operation(const fx_window *window, fx_dtype dtype, fx_window_operation operation) {
    const window_counts counts = count_pixels(window);
    const int64_t channels = window->channels;
    const bool weighted = fx_takes_weights(operation);
    const bool sums = operation == FX_WINDOW_WEIGHTED_SUM || operation == FX_WINDOW_MEAN;
    array in = whole_numbers(dtype, counts.inputs * channels, -99, 99),
          out = new_array(dtype, counts.outputs * channels);
    array weights = whole_numbers(dtype, counts.taps * channels, -9, 9);
    array initial = whole_numbers(dtype, 1, sums ? 0 : -50, 0);
    perhaps_add_nan(in);
    fx_window_run(&(fx_window_job){.window = window,
                                   .dtype = dtype,
                                   .out = out.data,
                                   .in = in.data,
                                   .weights = weighted ? weights.data : NULL,
                                   .initial = initial.data},
                  operation, 2);
    for (int64_t i = 0; i < out.count; i++) {
        double expected = get(initial, 0), inside = 0;
        for (int64_t tap = 0; tap < counts.taps; tap++) {
            int64_t pixel = pixel_under(window, i / channels, tap);
            if (pixel < 0)
                continue;
            double x = get(in, pixel * channels + i % channels);
            double weight = weighted ? get(weights, tap * channels + i % channels) : sums;
            expected = sums ? expected + x * weight : greater_of(expected, x + weight);
            inside++;
        }
        assert_near(out, i, operation == FX_WINDOW_MEAN ? expected / inside : expected, 1e-5);
    }
    free_arrays();
}

static void check_operations(const fx_window *window, fx_dtype dtype) {
    for (fx_window_operation operation = 0; operation < FX_WINDOW_OPERATION_COUNT; operation++)
        if (operation != FX_WINDOW_MEAN || fx_is_float(dtype))
            check_operation(window, dtype, operation);
}

static void pooling_and_depthwise_windows_are_as_in_scalar_code(void **unused) {
    for_each_window(check_operations);
}

static void check_convolution(const fx_window *window, fx_dtype dtype) {
    const window_counts counts = count_pixels(window);
    const int64_t groups = window->channels % 3 ? 1 : 3, group = window->channels / groups;
    const int64_t k = counts.taps * group, n = 1 + random_below(19);
    array in = whole_numbers(dtype, counts.inputs * window->channels, -9, 9);
    array weights = whole_numbers(dtype, groups * k * n, -9, 9), out = new_array(dtype, counts.outputs * groups * n);
    fx_product product = {
        .dtype = dtype, .a = in.data, .b = {groups, k, n, k * n, n, 1}, .b_data = weights.data, .c = out.data};
    fx_convolution_plan(&product, window);
    assert_ok(fx_product_run(&product, 2, NULL));
    for (int64_t i = 0; i < out.count; i++) {
        const int64_t own = i / n % groups;
        double expected = 0;
        for (int64_t tap = 0; tap < counts.taps; tap++) {
            int64_t pixel = pixel_under(window, i / n / groups, tap);
            for (int64_t c = 0; pixel >= 0 && c < group; c++)
                expected += get(in, pixel * window->channels + own * group + c) *
                            get(weights, (own * k + tap * group + c) * n + i % n);
        }
        assert_element(out, i, expected);
    }
    free_arrays();
}

static void convolution_is_as_in_scalar_code(void **unused) {
    for_each_window(check_convolution);
}

static void resampling_is_as_in_scalar_code(void **unused) {
    enum { PIXELS = 4, COUNT = 3 };
    static const fx_between points[COUNT] = {{0, 1, 0.25F}, {3, 3, 0.5F}, {2, 3, 0}};
    static const fx_weighted_pixel terms[] = {{0, 0.5F}, {3, -2}, {1, 0.25F}, {3, 1}};
    static const int64_t bounds[COUNT + 1] = {0, 3, 3, 4};
    FOR_EACH(channels, tail_sizes) {
        describe("%d channels", (int)*channels);
        array in = whole_numbers(FX_FLOAT32, PIXELS * *channels, -99, 99);
        array between = new_array(FX_FLOAT32, COUNT * *channels), weighed = new_array(FX_FLOAT32, between.count);
        fx_chosen_kernels()->images->interpolate(between.data, in.data, points, COUNT, *channels);
        fx_chosen_kernels()->images->weigh(weighed.data, in.data, terms, bounds, COUNT, *channels);
        for (int64_t i = 0; i < between.count; i++) {
            const int64_t pixel = i / *channels, c = i % *channels;
            const fx_between *point = &points[pixel];
            assert_element(between, i,
                           get(in, point->low * *channels + c) * (1 - point->share) +
                               get(in, point->high * *channels + c) * point->share);
            double sum = 0;
            for (int64_t term = bounds[pixel]; term < bounds[pixel + 1]; term++)
                sum += get(in, terms[term].index * *channels + c) * terms[term].weight;
            assert_element(weighed, i, sum);
        }
        free_arrays();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(pooling_and_depthwise_windows_are_as_in_scalar_code),
                                       KERNEL_TEST(convolution_is_as_in_scalar_code),
                                       KERNEL_TEST(resampling_is_as_in_scalar_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
