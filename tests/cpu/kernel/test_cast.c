#include "cpu/kernel/map.h"
#include "support/guarded.h"

/* A long double holds every value of every real dtype, on both architectures. */
typedef long double real;

static const real samples[] = {0,          1,       -1,          0.5,         -0.75,       2.5,      0.1,       127,
                               -128,       255,     256,         2049,        2051,        32767,    65504,     65519,
                               65520,      -32768,  3e-5,        6e-8,        0x1p-25,     0x1p31L,  -0x1p31L,  0x1p40,
                               4294967295, 0x1p63L, -0x1p63L,    3e38,        1e-40,       1e300,    1e-300,    257,
                               -259.5,     1e6,     0x1p24L + 1, 0x1p53L + 1, 0x1p64L - 1, INFINITY, -INFINITY, NAN};

static bool is_short_float(fx_dtype dtype) {
    return dtype == FX_FLOAT16 || dtype == FX_BFLOAT16;
}

static real decode_short(fx_dtype dtype, unsigned bits) {
    const int width = dtype == FX_FLOAT16 ? 10 : 7, top = 0x7fff >> width, exponent = (int)(bits & 0x7fff) >> width;
    const unsigned fraction = bits & ((1U << width) - 1);
    double size = ldexp(fraction + (exponent ? 1U << width : 0), (exponent ? exponent : 1) - top / 2 - width);
    size = exponent < top ? size : fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* The nearest, with halves to even. Infinity stands where the next power of two would. */
static unsigned encode_short(fx_dtype dtype, float value) {
    const unsigned infinity = dtype == FX_FLOAT16 ? 0x7c00 : 0x7f80;
    if (isnan(value))
        return 0x7fff;
    unsigned below = 0;
    for (unsigned bit = 0x4000; bit; bit /= 2)
        if ((below | bit) < infinity && decode_short(dtype, below | bit) <= fabsf(value))
            below |= bit;
    real low = decode_short(dtype, below);
    real gap = below + 1 < infinity ? decode_short(dtype, below + 1) - low : low - decode_short(dtype, below - 1);
    real middle = low + gap / 2;
    return (signbit(value) ? 0x8000 : 0) | (below + (fabsf(value) > middle || (fabsf(value) == middle && below % 2)));
}

static real load(array a, int64_t index) {
    if (is_short_float(a.dtype))
        return decode_short(a.dtype, ((const uint16_t *)a.data)[index]);
    if (a.dtype == FX_UINT64)
        return ((const uint64_t *)a.data)[index];
    return fx_is_float(a.dtype) ? get(a, index) : (real)fx_integer_at(a.data, a.dtype, index);
}

/* Integers wrap. The short floats are reached through float32. */
static void store(array a, int64_t index, real value) {
    if (is_short_float(a.dtype))
        ((uint16_t *)a.data)[index] = (uint16_t)encode_short(a.dtype, (float)value);
    else if (fx_is_float(a.dtype))
        set(a, index, a.dtype == FX_FLOAT32 ? (float)value : (double)value);
    else
        fx_set_integer(a.data, a.dtype, index, a.dtype == FX_BOOL ? value != 0 : (int64_t)(__int128)value);
}

/* C gives no result for a float outside an integer dtype's range. */
static bool has_result(real value, fx_dtype to) {
    real span = ldexp(1, 8 * fx_dtype_sizes[to]), lowest = fx_is_signed(to) ? -span / 2 : 0;
    return !fx_is_integer(to) || (value >= lowest && value < lowest + span);
}

static void check_cast(fx_dtype from, fx_dtype to, int64_t count) {
    array in = parts_of(new_array(from, count)), out = parts_of(new_array(to, count));
    array expected = parts_of(new_array(to, count));
    const int in_parts = fx_is_complex(from) ? 2 : 1, out_parts = fx_is_complex(to) ? 2 : 1;
    for (int64_t i = 0; i < in.count; i++) {
        real sample = samples[random_below(FX_COUNT(samples))];
        store(in, i, has_result(sample, from) && (i % in_parts == 0 || to != FX_BOOL) ? sample : 0);
        if (fx_is_float(in.dtype) && !has_result(load(in, i), to))
            store(in, i, 3);
    }
    assert_true(fx_convert(out.data, to, in.data, from, count));
    for (int64_t i = 0; i < out.count; i++) {
        real value = i % out_parts < in_parts ? load(in, i / out_parts * in_parts + i % out_parts) : 0;
        store(expected, i, value);
        if (load(out, i) != load(expected, i) && !(isnan(load(out, i)) && isnan(value)))
            fail_msg("%Lg became %Lg, not %Lg", value, load(out, i), load(expected, i));
    }
}

static void every_cast_gives_what_scalar_code_does(void **unused) {
    static const int64_t counts[] = {0, 1, 7, 17, 131};
    for (fx_dtype from = FX_BOOL; from <= FX_COMPLEX128; from++)
        for (fx_dtype to = FX_BOOL; to <= FX_COMPLEX128; to++)
            FOR_EACH(count, counts) {
                describe("%s to %s", fx_dtype_name(from), fx_dtype_name(to));
                check_cast(from, to, *count);
                free_arrays();
            }
}

static void every_short_float_widens_exactly_and_comes_back(void **unused) {
    enum { COUNT = 1 << 16 };
    for (fx_dtype dtype = FX_FLOAT16; dtype <= FX_BFLOAT16; dtype++) {
        describe("%s", fx_dtype_name(dtype));
        array all = new_array(dtype, COUNT), wide = new_array(FX_FLOAT32, COUNT), back = new_array(dtype, COUNT);
        for (int bits = 0; bits < COUNT; bits++)
            ((uint16_t *)all.data)[bits] = (uint16_t)bits;
        assert_true(fx_convert(wide.data, FX_FLOAT32, all.data, dtype, COUNT));
        assert_true(fx_convert(back.data, dtype, wide.data, FX_FLOAT32, COUNT));
        for (int bits = 0; bits < COUNT; bits++) {
            assert_element(wide, bits, (double)load(all, bits));
            assert_true(isnan(get(wide, bits)) ? isnan(load(back, bits)) : ((uint16_t *)back.data)[bits] == bits);
        }
        free_arrays();
    }
}

static void floats_out_of_range_become_the_lowest_integer(void **unused) {
    static const double values[] = {NAN, INFINITY, -INFINITY, 0x1p64, -1e30};
    static const fx_dtype targets[] = {FX_INT32, FX_INT64, FX_UINT64};
    for (fx_dtype from = FX_FLOAT32; from <= FX_FLOAT64; from++)
        FOR_EACH(to, targets) {
            describe("%s to %s", fx_dtype_name(from), fx_dtype_name(*to));
            array in = new_array(from, 37), out = new_array(*to, in.count);
            for (int64_t i = 0; i < in.count; i++)
                set(in, i, values[(size_t)i % FX_COUNT(values)]);
            assert_true(fx_convert(out.data, *to, in.data, from, in.count));
            for (int64_t i = 0; i < in.count; i++)
                assert_true(load(out, i) == (*to == FX_INT32 ? -0x1p31 : *to == FX_INT64 ? -0x1p63 : 0x1p63));
            free_arrays();
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(every_cast_gives_what_scalar_code_does),
                                       KERNEL_TEST(floats_out_of_range_become_the_lowest_integer),
                                       KERNEL_TEST(every_short_float_widens_exactly_and_comes_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
