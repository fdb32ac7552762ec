/* Distributions, as arithmetic on random bits. */
#include <math.h>

#include "ops/check.h"
#include "ops/control.h"
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/order.h"
#include "ops/random.h"
#include "ops/shape.h"

static fx_value *plus(fx_builder *b, fx_value *x, double term) {
    return op_add(b, x, op_like(b, x, term));
}

static fx_value *times(fx_builder *b, fx_value *x, double factor) {
    return op_mul(b, x, op_like(b, x, factor));
}

static fx_value *is_below(fx_builder *b, fx_value *x, double bound) {
    return op_less(b, x, op_like(b, x, bound));
}

static fx_value *over_all(fx_builder *b, fx_reduction reduction, fx_value *x) {
    return op_reduce(b, reduction, x, (fx_axes){FX_EVERY_AXIS}, false);
}

static fx_value *low_bits(fx_builder *b, fx_value *x, int count) {
    return op_binary(b, FX_BIT_AND, x, op_like(b, x, ldexp(1, count) - 1));
}

fx_value *op_uniform(fx_builder *b, fx_random source, fx_value *shape, fx_dtype dtype) {
    if (!fx_is_float(dtype))
        fx_refuse_dtype(b, dtype);
    fx_value *bits = op_random_bits(b, source, shape, dtype == FX_FLOAT64 ? FX_UINT64 : FX_INT32);
    if (dtype == FX_FLOAT64) { /* the earlier word is the more significant */
        fx_value *word = op_like(b, bits, 32);
        bits = op_add(b, op_binary(b, FX_SHIFT_LEFT, bits, word), op_binary(b, FX_SHIFT_RIGHT, bits, word));
    }
    fx_value *steps = op_cast(b, low_bits(b, bits, fx_fraction_bits(dtype)), fx_compute_dtype(dtype));
    return op_cast(b, times(b, steps, ldexp(1, -fx_fraction_bits(dtype))), dtype);
}

fx_value *op_uniform_integers(fx_builder *b, fx_random source, fx_value *shape, fx_value *low, fx_value *high) {
    fx_expect_index(b, low);
    fx_expect_dtype(b, high, low->dtype);
    low = op_ensure_rank(b, low, 0);
    high = op_ensure_rank(b, high, 0);
    fx_value *bits = op_random_bits(b, source, shape, low->dtype == FX_INT32 ? FX_UINT32 : FX_UINT64);
    fx_value *empty = is_below(b, op_count(b, bits, (fx_axes){FX_EVERY_AXIS}, FX_INT64), 1);
    high = op_checked(b, high, op_maximum(b, op_less(b, low, high), empty), "it needs a lower bound below the upper",
                      op_stack(b, 0, FX_VALUES(low, high)));
    fx_value *start = op_cast(b, low, FX_UINT64), *width = op_sub(b, op_cast(b, high, FX_UINT64), start);
    return op_cast(b, op_add(b, start, op_binary(b, FX_MOD, op_cast(b, bits, FX_UINT64), width)), low->dtype);
}

/* Box and Muller's transform makes two normal values from each two uniform ones. */
fx_value *op_normal(fx_builder *b, fx_random source, fx_value *shape, fx_dtype dtype) {
    shape = op_ensure_rank(b, op_int64(b, shape), 1);
    shape = op_checked(b, shape, op_less(b, fx_integer(b, -1), shape), "it needs sizes that are not negative", shape);
    fx_value *count = over_all(b, FX_PRODUCT, shape), *two = fx_integer(b, 2);
    fx_value *pairs = op_stack(b, 0, FX_VALUES(op_binary(b, FX_FLOOR_DIV, plus(b, count, 1), two), two));
    fx_value **uniform = op_unstack(b, op_uniform(b, source, pairs, fx_compute_dtype(dtype)), 1, 2);
    fx_value *share = op_maximum(b, uniform[0], op_like(b, uniform[0], 1e-7));
    fx_value *radius = op_unary(b, FX_SQRT, times(b, op_unary(b, FX_LOG, share), -2));
    fx_value *angle = times(b, uniform[1], 2 * M_PI);
    fx_value *points = op_stack(
        b, 1, FX_VALUES(op_mul(b, radius, op_unary(b, FX_SIN, angle)), op_mul(b, radius, op_unary(b, FX_COS, angle))));
    return op_cast(b, op_reshape(b, op_slice_axis(b, op_flatten(b, points), 0, NULL, count), FX_VALUES(shape)), dtype);
}

/* In (0, 1), so that its logarithm and its quantiles are finite. */
static fx_value *open_uniform(fx_builder *b, fx_random source, fx_value *shape) {
    return plus(b, op_uniform(b, source, shape, FX_FLOAT64), 0x1p-53);
}

static fx_value *normal_share_below(fx_builder *b, fx_value *x) {
    return times(b, op_unary(b, FX_ERFC, times(b, x, -M_SQRT1_2)), 0.5);
}

/* By the quantile function, on the side of 0 where shares are small and so precise. Further out than shares can be
 * held, the density is taken as exponential. */
fx_value *op_truncated_normal(fx_builder *b, fx_random source, fx_value *shape, fx_value *low, fx_value *high) {
    fx_value *mirrored = op_less(b, times(b, low, -1), high), *uniform = open_uniform(b, source, shape);
    fx_value *far = op_select(b, mirrored, times(b, high, -1), low),
             *near = op_select(b, mirrored, times(b, low, -1), high);
    fx_value *least = normal_share_below(b, far), *span = op_sub(b, normal_share_below(b, near), least);
    fx_value *x = op_unary(b, FX_NORMAL_QUANTILE, op_add(b, least, op_mul(b, uniform, span)));
    fx_value *drop = op_unary(b, FX_EXPM1, op_mul(b, near, op_sub(b, near, far)));
    fx_value *outlying = op_sub(b, near, op_div(b, op_unary(b, FX_LOG1P, op_mul(b, uniform, drop)), near));
    x = op_select(b, is_below(b, near, -35), outlying, x);
    return op_select(b, mirrored, times(b, x, -1), x);
}

/* Another sequence, for more samples than were set aside. */
static fx_random branch_off(fx_builder *b, fx_random source) {
    return (fx_random){op_random_bits(b, source, fx_integers(b, 1, (int64_t[]){1}), FX_UINT64), source.counter};
}

/* The loop carries a key, and the samples. One that is still to be drawn is -1. */
typedef struct {
    fx_value *counter, *shape, *scale;
} gamma_loop;

static fx_value *any_undrawn(fx_builder *b, fx_value **carried, void *context) {
    return over_all(b, FX_MAX, is_below(b, carried[1], 0));
}

/* Marsaglia and Tsang's method, which accepts at least 95 proposals in 100. */
static fx_value **propose_gamma(fx_builder *b, fx_value **carried, void *context) {
    const gamma_loop *loop = context;
    fx_random first = branch_off(b, (fx_random){carried[0], loop->counter}), second = branch_off(b, first);
    fx_value *normal = op_normal(b, first, loop->shape, FX_FLOAT64);
    fx_value *root =
        op_unary(b, FX_RELU, plus(b, op_mul(b, normal, op_unary(b, FX_RSQRT, times(b, loop->scale, 9))), 1));
    fx_value *cube = op_mul(b, op_mul(b, root, root), root);
    fx_value *bound = op_add(b, times(b, op_mul(b, normal, normal), 0.5),
                             op_mul(b, loop->scale, op_sub(b, op_unary(b, FX_LOG, cube), plus(b, cube, -1))));
    fx_value *rejected = op_less(b, bound, op_unary(b, FX_LOG, open_uniform(b, second, loop->shape)));
    fx_value *proposal = op_select(b, rejected, carried[1], op_mul(b, loop->scale, cube));
    fx_value *next[] = {second.key, op_select(b, is_below(b, carried[1], 0), proposal, carried[1])};
    return fx_arena_copy(b->arena, next, sizeof next);
}

/* An alpha below 1 is drawn as alpha + 1, and then shrunk. */
fx_value *op_gamma(fx_builder *b, fx_random source, fx_value *shape, fx_value *alpha) {
    alpha = op_select(b, is_below(b, alpha, 0), op_like(b, alpha, NAN), alpha);
    alpha = op_flatten(b, op_broadcast(b, alpha, shape));
    fx_value *small = is_below(b, alpha, 1), *one = op_like(b, alpha, 1);
    gamma_loop loop = {source.counter, op_shape(b, alpha, FX_INT64),
                       plus(b, op_add(b, alpha, op_cast(b, small, FX_FLOAT64)), -1.0 / 3)};
    fx_random shrinking = branch_off(b, source);
    fx_value *samples = op_while(b, FX_VALUES(shrinking.key, op_filled_like(b, alpha, -1)),
                                 &(fx_loop_parts){any_undrawn, propose_gamma, &loop})[1];
    fx_value *factor = op_binary(b, FX_POW, open_uniform(b, source, loop.shape), op_div(b, one, alpha));
    return op_reshape(b, op_mul(b, samples, op_select(b, small, factor, one)), FX_VALUES(shape));
}

/* A binomial distribution, or with no trials the Poisson distribution that is its limit. */
typedef struct {
    fx_value *mean, *trials, *probability;
} counting;

static fx_value *share_above(fx_builder *b, const counting *law, fx_value *count) {
    if (!law->trials)
        return op_binary(b, FX_LOWER_GAMMA, plus(b, count, 1), law->mean);
    return op_map(b, FX_INCOMPLETE_BETA, FX_VALUES(plus(b, count, 1), op_sub(b, law->trials, count), law->probability));
}

/* By the quantile function. Cornish and Fisher's estimate is within 2 + z^2 / 2 of a quantile, which bisection then
 * finds. Where the variance is large, the estimate is right to a small part of one count. */
static fx_value *draw_counts(fx_builder *b, fx_random source, fx_value *shape, counting law) {
    enum { HALVINGS = 7, LARGE_VARIANCE = 100000 };
    fx_value *share = open_uniform(b, source, shape), *z = times(b, op_unary(b, FX_NORMAL_QUANTILE, share), -1);
    fx_value *variance = op_sub(b, law.mean, op_mul(b, law.mean, law.probability)), *square = op_mul(b, z, z);
    fx_value *skew = op_mul(b, plus(b, times(b, law.probability, -1.0 / 3), 1.0 / 6), plus(b, square, -1));
    fx_value *estimate = op_add(b, op_add(b, law.mean, op_mul(b, op_unary(b, FX_SQRT, variance), z)), skew);
    fx_value *margin =
        op_mul(b, plus(b, times(b, square, 0.5), 2.5), op_cast(b, is_below(b, variance, LARGE_VARIANCE), FX_FLOAT64));
    fx_value *low = op_unary(b, FX_RELU, op_unary(b, FX_ROUND, op_sub(b, estimate, margin)));
    fx_value *high = op_unary(b, FX_ROUND, op_add(b, estimate, margin));
    if (law.trials)
        high = op_minimum(b, high, law.trials);
    for (int step = 0; step < HALVINGS; step++) {
        fx_value *middle = op_unary(b, FX_FLOOR, times(b, op_add(b, low, high), 0.5));
        /* A count that is settled asks about NaN, which is answered at once. */
        fx_value *asked = op_select(b, op_less(b, low, high), middle, op_like(b, middle, NAN));
        fx_value *enough = op_less(b, share_above(b, &law, asked), share);
        high = op_select(b, enough, middle, high);
        low = op_select(b, enough, low, plus(b, middle, 1));
    }
    return high;
}

fx_value *op_poisson(fx_builder *b, fx_random source, fx_value *shape, fx_value *rate) {
    return draw_counts(b, source, shape, (counting){op_broadcast(b, rate, shape), NULL, op_like(b, rate, 0)});
}

fx_value *op_binomial(fx_builder *b, fx_random source, fx_value *shape, fx_value *trials, fx_value *probability) {
    trials = op_unary(b, FX_FLOOR, trials);
    fx_value *mean = op_broadcast(b, op_mul(b, trials, probability), shape);
    return draw_counts(b, source, shape, (counting){mean, trials, probability});
}

fx_value *op_categorical(fx_builder *b, fx_random source, fx_value *shape, fx_value *logits) {
    fx_value *finite = is_below(b, op_unary(b, FX_ABS, logits), INFINITY), *nothing = op_like(b, logits, -INFINITY);
    fx_value *largest = op_reduce(b, FX_MAX, op_select(b, finite, logits, nothing), fx_one_axis(1), true);
    fx_value *weights = op_unary(b, FX_EXP, op_select(b, finite, op_sub(b, logits, largest), nothing));
    fx_value *sums = op_scan(b, FX_SCAN_SUM, weights, 1, false, false);
    fx_value *totals = op_expand_dims(b, op_take(b, sums, 1, fx_integer(b, -1)), 1);
    return op_search(b, sums, op_mul(b, op_uniform(b, source, shape, FX_FLOAT64), totals), true);
}

fx_value *op_shuffle(fx_builder *b, fx_random source, fx_value *x) {
    if (fx_rank(b, x) == 0)
        return x;
    fx_value *count = op_size(b, x, 0), *keys = op_random_bits(b, source, op_flatten(b, count), FX_INT64);
    return op_gather(b, x, op_top(b, keys, count)[1], 0, 0);
}
