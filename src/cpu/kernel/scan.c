#include "cpu/kernel/scan.h"

#include <math.h>

#include "base/memory.h"
#include "base/threads.h"
#include "cpu/kernel/carry.h"

/* `width` neighbouring columns, whose rows are `stride` elements apart. */
typedef void (*scan_loop)(void *out, const void *in, int64_t length, int64_t stride, int64_t width, bool exclusive);

static double log_add_exp(double x, double y) {
    if (x == y) /* which the difference of two infinities would not tell */
        return x + M_LN2;
    return x < y ? y + log1p(exp(x - y)) : x + log1p(exp(y - x));
}

/* The expression combines the total x with the element y. A lone column keeps its total in a register. */
#define SCAN_LOOP(name, Element, identity, expression)                                                                 \
    static void name(void *out, const void *in, int64_t length, int64_t stride, int64_t width, bool exclusive) {       \
        __typeof__(Element) *restrict totals = out;                                                                    \
        const Element *restrict elements = in;                                                                         \
        for (int64_t j = 0; j < width; j++)                                                                            \
            totals[j] = exclusive ? (identity) : elements[j];                                                          \
        Element x = totals[0], y;                                                                                      \
        for (int64_t at = stride, lag = exclusive ? stride : 0; --length; at += stride) {                              \
            if (width == 1) {                                                                                          \
                y = elements[at - lag];                                                                                \
                totals[at] = x = (Element)(expression);                                                                \
                continue;                                                                                              \
            }                                                                                                          \
            for (int64_t j = at; j < at + width; j++) {                                                                \
                x = totals[j - stride];                                                                                \
                y = elements[j - lag];                                                                                 \
                totals[j] = (Element)(expression);                                                                     \
            }                                                                                                          \
        }                                                                                                              \
    }

/* The same for a long scan that would drift: its totals are held in double precision, a block of columns at a time. */
#define PRECISE_SCAN_LOOP(name, Element, Total, identity, expression)                                                  \
    static void name(void *out, const void *in, int64_t length, int64_t stride, int64_t width, bool exclusive) {       \
        __typeof__(Element) *restrict results = out;                                                                   \
        const Element *restrict elements = in;                                                                         \
        Total totals[PRECISE_COLUMNS];                                                                                 \
        for (int64_t j = 0; j < width; j++)                                                                            \
            totals[j] = results[j] = exclusive ? (identity) : elements[j];                                             \
        Total alone = width == 1 ? totals[0] : 0;                                                                      \
        for (int64_t at = stride, lag = exclusive ? stride : 0; --length; at += stride) {                              \
            if (width == 1) {                                                                                          \
                const Total x = alone, y = elements[at - lag];                                                         \
                results[at] = (Element)(alone = (expression));                                                         \
                continue;                                                                                              \
            }                                                                                                          \
            _Pragma("omp simd") for (int64_t j = 0; j < width; j++) {                                                  \
                const Total x = totals[j], y = elements[at - lag + j];                                                 \
                results[at + j] = (Element)(totals[j] = (expression));                                                 \
            }                                                                                                          \
        }                                                                                                              \
    }

enum { PRECISE_COLUMNS = 1024 };

PRECISE_SCAN_LOOP(precise_sum_f32, float, double, 0, x + y)
PRECISE_SCAN_LOOP(precise_sum_c64, float _Complex, double _Complex, 0, x + y)
PRECISE_SCAN_LOOP(precise_log_sum_exp_f32, float, double, -INFINITY, log_add_exp(x, y))

static const scan_loop precise_loops[FX_DTYPE_COUNT][FX_SCAN_KINDS] = {
    [FX_FLOAT32] = {[FX_SCAN_SUM] = precise_sum_f32, [FX_SCAN_LOG_SUM_EXP] = precise_log_sum_exp_f32},
    [FX_COMPLEX64] = {[FX_SCAN_SUM] = precise_sum_c64},
};

/* Unsigned integers serve for signed ones too, since both wrap. */
SCAN_LOOP(sum_u32, uint32_t, 0, x + y)
SCAN_LOOP(sum_u64, uint64_t, 0, x + y)
SCAN_LOOP(sum_f32, float, 0, x + y)
SCAN_LOOP(sum_f64, double, 0, x + y)
SCAN_LOOP(sum_c64, float _Complex, 0, x + y)
SCAN_LOOP(sum_c128, double _Complex, 0, x + y)
SCAN_LOOP(product_u32, uint32_t, 1, (x) * (y))
SCAN_LOOP(product_u64, uint64_t, 1, (x) * (y))
SCAN_LOOP(product_f32, float, 1, (x) * (y))
SCAN_LOOP(product_f64, double, 1, (x) * (y))
SCAN_LOOP(product_c64, float _Complex, 1, (x) * (y))
SCAN_LOOP(product_c128, double _Complex, 1, (x) * (y))
SCAN_LOOP(log_sum_exp_f32, float, -INFINITY, log_add_exp(x, y))
SCAN_LOOP(log_sum_exp_f64, double, -(double)INFINITY, log_add_exp(x, y))

static const scan_loop loops[FX_DTYPE_COUNT][FX_SCAN_KINDS] = {
    [FX_INT32] = {sum_u32, product_u32},
    [FX_INT64] = {sum_u64, product_u64},
    [FX_UINT64] = {sum_u64, product_u64},
    [FX_FLOAT32] = {sum_f32, product_f32, log_sum_exp_f32},
    [FX_FLOAT64] = {sum_f64, product_f64, log_sum_exp_f64},
    [FX_COMPLEX64] = {sum_c64, product_c64},
    [FX_COMPLEX128] = {sum_c128, product_c128},
};

static void scan_columns(void *context, int64_t begin, int64_t end) {
    const fx_scan *scan = context;
    const int64_t inner = scan->inner, size = fx_dtype_sizes[scan->dtype];
    const scan_loop precise = scan->length > FX_CHAIN ? precise_loops[scan->dtype][scan->kind] : NULL;
    const scan_loop loop = precise ? precise : loops[scan->dtype][scan->kind];
    for (int64_t width; begin < end; begin += width) {
        int64_t column = begin % inner;
        int64_t first = (begin - column) * scan->length + column + (scan->reverse ? (scan->length - 1) * inner : 0);
        width = fx_min(fx_min(inner - column, end - begin), precise ? PRECISE_COLUMNS : inner);
        loop((char *)scan->out + first * size, (const char *)scan->in + first * size, scan->length,
             scan->reverse ? -inner : inner, width, scan->exclusive);
    }
}

void fx_scan_run(const fx_scan *scan, int threads) {
    fx_parallel_ranges(threads, scan->outer * scan->inner, 2 * scan->length * fx_dtype_sizes[scan->dtype], scan_columns,
                       (void *)scan);
}
