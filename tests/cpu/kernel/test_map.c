#include <float.h>

#include "cpu/kernel/kernels.h"
#include "support/guarded.h"

typedef __int128 wide;

static const double special_floats[] = {0,    -0.0, 1,   -1,    0.5,    -0.5,  1.5,   2.5,      -2.5,      3,  0.1,
                                        1e-6, 9.25, -20, 88.25, -86.75, 1e-30, -1e30, INFINITY, -INFINITY, NAN};
static const int64_t special_integers[] = {1, -1, 2, -3, 7, 31, 32, 63, 64, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};

static double in_dtype(fx_dtype dtype, double x) {
    return dtype == FX_FLOAT32 ? (float)x : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}
static double rsqrt_of(double x) {
    return 1 / sqrt(x);
}

static double gelu(double x) {
    return x * erfc(-x * M_SQRT1_2) / 2;
}
static double gelu_by_tanh(double x) {
    return x * sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}
static double times_sigmoid(double x, double y) {
    return x * sigmoid(y);
}

/* Functions that may be a few units in the last place away. */
static double (*const close_unary[FX_FUNCTION_COUNT])(double) = {[FX_RSQRT] = rsqrt_of,
                                                                 [FX_EXP] = exp,
                                                                 [FX_EXPM1] = expm1,
                                                                 [FX_LOG] = log,
                                                                 [FX_LOG1P] = log1p,
                                                                 [FX_SIN] = sin,
                                                                 [FX_COS] = cos,
                                                                 [FX_TAN] = tan,
                                                                 [FX_ASIN] = asin,
                                                                 [FX_ACOS] = acos,
                                                                 [FX_ATAN] = atan,
                                                                 [FX_TANH] = tanh,
                                                                 [FX_ERF] = erf,
                                                                 [FX_ERFC] = erfc,
                                                                 [FX_SIGMOID] = sigmoid,
                                                                 [FX_GELU] = gelu,
                                                                 [FX_GELU_BY_TANH] = gelu_by_tanh};
static double (*const close_binary[FX_FUNCTION_COUNT])(double, double) = {
    [FX_POW] = pow, [FX_ATAN2] = atan2, [FX_HYPOT] = hypot, [FX_TIMES_SIGMOID] = times_sigmoid};

static double float_result(fx_function function, fx_dtype dtype, double x, double y) {
    switch (function) {
    case FX_NEG: return -x;
    case FX_ABS: return fabs(x);
    case FX_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case FX_FLOOR: return floor(x);
    case FX_CEIL: return ceil(x);
    case FX_ROUND: return nearbyint(x);
    case FX_SQRT: return sqrt(x);
    case FX_RELU: return greater_of(x, 0);
    case FX_ADD: return x + y;
    case FX_SUB: return x - y;
    case FX_MUL: return x * y;
    case FX_DIV: return x / y;
    case FX_MOD: return fmod(x, y);
    case FX_FLOOR_DIV: return floor(in_dtype(dtype, x / y));
    case FX_FLOOR_MOD: return fmod(x, y) + (fmod(x, y) != 0 && (x < 0) != (y < 0) ? y : 0);
    case FX_MINIMUM: return -greater_of(-x, -y);
    case FX_MAXIMUM: return greater_of(x, y);
    case FX_EQUAL: return x == y;
    case FX_NOT_EQUAL: return x != y;
    case FX_LESS: return x < y;
    case FX_LESS_EQUAL: return x <= y;
    case FX_NOT: return !x;
    default: break;
    }
    if (close_unary[function])
        return close_unary[function](x);
    if (close_binary[function])
        return close_binary[function](x, y);
    fail_msg("function %d has no scalar code here", function);
    return NAN;
}

static array some_floats(fx_dtype dtype, int64_t count) {
    array made = whole_numbers(dtype, count, -(1 << 20), 1 << 20);
    for (int64_t i = 0; i < count && dtype != FX_BOOL; i++)
        set(made, i,
            random_below(3) ? ldexp(get(made, i), -15 - (int)random_below(12))
                            : special_floats[random_below(FX_COUNT(special_floats))]);
    return made;
}

/* As the driver calls a loop: with a lone operand twice, and at times writing over the first. */
static array run_loop(fx_function function, array x, array y) {
    array out = new_array(fx_result_dtype(function, x.dtype), x.count);
    const void *first = x.data;
    if (out.dtype == x.dtype && x.count % 2)
        first = memcpy(out.data, x.data, (size_t)x.count * fx_dtype_sizes[x.dtype]);
    const void *second = fx_function_arity(function) == 1 ? first : y.data;
    assert_true(fx_chosen_kernels()->loop(function, x.dtype)(out.data, first, second, first, x.count));
    return out;
}

/* These multiply x by a share, whose error grows along its negative tail until it is no normal number. */
static double error_of_share(fx_function function, double x, double y, double expected) {
    if (function != FX_GELU && function != FX_GELU_BY_TANH && function != FX_TIMES_SIGMOID)
        return 0;
    const double growth = function == FX_TIMES_SIGMOID ? -fmin(y, 0) : x < 0 ? x * x : 0;
    return (expected != 0 ? growth * FLT_EPSILON * fabs(expected) : 0) + fabs(x) * FLT_MIN;
}

static void check_floats(fx_function function, fx_dtype dtype, int64_t count) {
    array x = some_floats(dtype, count), y = some_floats(dtype, count), out = run_loop(function, x, y);
    double epsilon = dtype == FX_FLOAT32 ? FLT_EPSILON : DBL_EPSILON, tiny = dtype == FX_FLOAT32 ? FLT_MIN : DBL_MIN;
    for (int64_t i = 0; i < count; i++) {
        double expected = in_dtype(dtype, float_result(function, dtype, get(x, i), get(y, i)));
        bool close = (close_unary[function] || close_binary[function]) && isfinite(expected);
        assert_near(
            out, i, expected,
            close ? 6 * epsilon * fabs(expected) + tiny + error_of_share(function, get(x, i), get(y, i), expected) : 0);
    }
}

static wide integer_at(array a, int64_t index) {
    return a.dtype == FX_UINT64 ? (wide)((const uint64_t *)a.data)[index] : fx_integer_at(a.data, a.dtype, index);
}

static uint64_t wrapped_power(uint64_t base, wide exponent) {
    return exponent ? wrapped_power(base * base, exponent / 2) * (exponent % 2 ? base : 1) : 1;
}

/* Only its low bits count. */
static wide integer_result(fx_function function, int bits, wide x, wide y) {
    switch (function) {
    case FX_NEG: return -x;
    case FX_ABS: return x < 0 ? -x : x;
    case FX_SIGN: return (x > 0) - (x < 0);
    case FX_RELU: return x < 0 ? 0 : x;
    case FX_ADD: return x + y;
    case FX_SUB: return x - y;
    case FX_MUL: return (uint64_t)x * (uint64_t)y;
    case FX_DIV: return x / y;
    case FX_MOD: return x % y;
    case FX_FLOOR_DIV: return (x - (x % y + y) % y) / y;
    case FX_FLOOR_MOD: return (x % y + y) % y;
    case FX_POW: return wrapped_power((uint64_t)x, y);
    case FX_MINIMUM: return x < y ? x : y;
    case FX_MAXIMUM: return x > y ? x : y;
    case FX_BIT_AND: return x & y;
    case FX_BIT_OR: return x | y;
    case FX_BIT_XOR: return x ^ y;
    case FX_SHIFT_LEFT: return (uint64_t)x << (y & (bits - 1));
    case FX_SHIFT_RIGHT: return x >> (y & (bits - 1));
    case FX_EQUAL: return x == y;
    case FX_NOT_EQUAL: return x != y;
    case FX_LESS: return x < y;
    default: assert_int_equal(function, FX_LESS_EQUAL); return x <= y;
    }
}

static void check_integers(fx_function function, fx_dtype dtype, int64_t count) {
    array x = whole_numbers(dtype, count, -9, 9), y = whole_numbers(dtype, count, -9, 9);
    for (int64_t i = 0; i < count; i++) {
        if (random_below(2))
            fx_set_integer(x.data, dtype, i, special_integers[random_below(FX_COUNT(special_integers))]);
        if (random_below(2))
            fx_set_integer(y.data, dtype, i, special_integers[random_below(FX_COUNT(special_integers))]);
        if (function == FX_POW ? integer_at(y, i) < 0 : function >= FX_DIV && function < FX_POW && !integer_at(y, i))
            set(y, i, 5);
    }
    array out = run_loop(function, x, y), expected = new_array(out.dtype, count);
    for (int64_t i = 0; i < count; i++)
        fx_set_integer(
            expected.data, out.dtype, i,
            (int64_t)integer_result(function, 8 * fx_dtype_sizes[dtype], integer_at(x, i), integer_at(y, i)));
    assert_memory_equal(out.data, expected.data, (size_t)count * fx_dtype_sizes[out.dtype]);
}

static double complex complex_result(fx_function function, double complex x, double complex y) {
    switch (function) {
    case FX_NEG: return -x;
    case FX_ADD: return x + y;
    case FX_SUB: return x - y;
    case FX_MUL: return x * y;
    case FX_IMAGINARY: return cimag(x);
    case FX_COMPLEX: return x + y * I;
    case FX_EQUAL: return x == y;
    default: assert_int_equal(function, FX_NOT_EQUAL); return x != y;
    }
}

static void check_complex(fx_function function, fx_dtype dtype, int64_t count) {
    array x = whole_numbers(dtype, count, -1, 2), y = whole_numbers(dtype, count, -1, 2);
    array out = run_loop(function, x, y);
    for (int64_t i = 0; i < count; i++)
        assert_complex(out, i, complex_result(function, get_complex(x, i), get_complex(y, i)));
}

static void check_select(fx_function function, fx_dtype dtype, int64_t count) {
    const int64_t size = fx_dtype_sizes[dtype];
    array chosen = whole_numbers(FX_BOOL, count, 0, 1), out = new_array(FX_UINT8, count * size);
    array sides[] = {whole_numbers(FX_UINT8, out.count, 0, 255), whole_numbers(FX_UINT8, out.count, 0, 255)};
    assert_true(fx_chosen_kernels()->loop(function, dtype)(out.data, chosen.data, sides[1].data, sides[0].data, count));
    for (int64_t i = 0; i < out.count; i++) {
        double byte = get(sides[(int)get(chosen, i / size)], i);
        assert_element(out, i, dtype == FX_BOOL ? byte != 0 : byte);
    }
}

static void every_loop_gives_what_scalar_code_does(void **unused) {
    for (fx_dtype dtype = FX_BOOL; dtype <= FX_COMPLEX128; dtype++)
        for (fx_function function = 0; function < FX_FUNCTION_COUNT; function++) {
            if (!fx_chosen_kernels()->loop(function, dtype))
                continue;
            void (*check)(fx_function, fx_dtype, int64_t) = fx_is_integer(dtype) ? check_integers : check_floats;
            if (fx_is_complex(dtype) || function == FX_COMPLEX)
                check = check_complex;
            FOR_EACH(count, tail_sizes) {
                describe("function %d", function);
                (function == FX_SELECT ? check_select : check)(function, dtype, *count);
                free_arrays();
            }
        }
}

static void an_integer_operation_with_no_result_fails_in_any_lane(void **unused) {
    static const fx_function functions[] = {FX_DIV, FX_MOD, FX_FLOOR_DIV, FX_FLOOR_MOD, FX_POW};
    enum { COUNT = 19 };
    for (fx_dtype dtype = FX_INT32; dtype <= FX_INT64; dtype++)
        FOR_EACH(function, functions)
            for (int lane = 0; lane < COUNT; lane++) {
                array x = whole_numbers(dtype, COUNT, 1, 9), out = new_array(dtype, COUNT);
                set(x, lane, *function == FX_POW ? -1 : 0);
                assert_false(fx_chosen_kernels()->loop(*function, dtype)(out.data, x.data, x.data, x.data, COUNT));
                free_arrays();
            }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(every_loop_gives_what_scalar_code_does),
                                       KERNEL_TEST(an_integer_operation_with_no_result_fails_in_any_lane)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
