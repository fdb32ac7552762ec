#include "cpu/kernel/narrow_loops.h"
#include "support/guarded.h"

typedef struct {
    fx_narrow_matrix matrix;
    array plain, packed;
    array values; /* float64 [k, n]: the elements, or the codes */
} weights;

static int64_t stored_at(const fx_narrow_matrix *matrix, int64_t row, int64_t column) {
    if (matrix->transposed)
        return column * matrix->k + row;
    if (matrix->format == FX_NIBBLES && !matrix->pairs_columns)
        return (row / 2 * matrix->n + column) * 2 + row % 2;
    return row * matrix->n + column;
}

static void store_element(const weights *made, int64_t at, float value) {
    const fx_narrow_matrix *matrix = &made->matrix;
    uint8_t *bytes = made->plain.data;
    if (matrix->format == FX_NIBBLES)
        bytes[at / 2] = (uint8_t)((bytes[at / 2] & (at % 2 ? 0x0f : 0xf0)) | ((int)value & 15) << at % 2 * 4);
    else
        assert_true(fx_convert(bytes + at * fx_dtype_sizes[matrix->stored], matrix->stored, &value, FX_FLOAT32, 1));
}

/* Whole numbers over the format's range, in a random layout. Where floats become bytes, each column's scale is 1. */
static weights new_weights(fx_narrow_format format, fx_dtype stored, int64_t k, int64_t n) {
    weights made = {{k, n, format, stored, (int)random_below(2), .is_signed = stored != FX_UINT8, fx_narrow_width()}};
    fx_narrow_matrix *matrix = &made.matrix;
    matrix->pairs_columns = format == FX_NIBBLES && !matrix->transposed && n % 2 == 0 && random_below(2);
    const int64_t count = format == FX_NIBBLES ? 16 : fx_is_float(stored) ? 255 : 256;
    const int64_t low = matrix->is_signed ? -count / 2 : 0;
    made.values = whole_numbers(FX_FLOAT64, k * n, low, low + count - 1);
    for (int64_t column = 0; fx_is_float(stored) && column < n; column++)
        set(made.values, random_below(k) * n + column, column % 2 ? 127 : -127);
    made.plain = new_array(stored, format == FX_NIBBLES ? k * n / 2 : k * n);
    for (int64_t i = 0; i < k * n; i++)
        store_element(&made, stored_at(matrix, i / n, i % n), (float)get(made.values, i));
    made.packed = new_array(FX_UINT8, (int64_t)fx_narrow_bytes(matrix));
    fx_narrow_pack(made.packed.data, made.plain.data, matrix, false);
    return made;
}

static const struct kind {
    fx_narrow_format format;
    fx_dtype stored;
} kinds[] = {{FX_BFLOATS, FX_BFLOAT16}, {FX_BFLOATS, FX_FLOAT32}, {FX_HALVES, FX_FLOAT16},
             {FX_BYTES, FX_INT8},       {FX_BYTES, FX_UINT8},     {FX_BYTES, FX_FLOAT32},
             {FX_BYTES, FX_BFLOAT16},   {FX_NIBBLES, FX_INT8},    {FX_NIBBLES, FX_UINT8}};

static void unpacking_undoes_packing(void **unused) {
    static const int64_t sizes[][2] = {{2, 1}, {6, 3}, {18, 66}, {40, 131}, {2102, 4}, {4, 2102}, {7, 65}, {1, 2}};
    FOR_EACH(kind, kinds)
        for (size_t i = 0; i < 4 * FX_COUNT(sizes); i++) {
            const int64_t k = sizes[i / 4][0] << (kind->format == FX_NIBBLES), n = sizes[i / 4][1];
            describe("format %d of %s, [%d, %d]", kind->format, fx_dtype_name(kind->stored), (int)k, (int)n);
            weights made = new_weights(kind->format, kind->stored, k, n);
            if (i % 2) {
                made.matrix.width = 1;
                made.packed = new_array(FX_UINT8, (int64_t)fx_narrow_bytes(&made.matrix));
                fx_narrow_pack(made.packed.data, made.plain.data, &made.matrix, false);
            }
            array again = new_array(kind->stored, made.plain.count);
            fx_narrow_unpack(again.data, made.packed.data, &made.matrix);
            assert_memory_equal(again.data, made.plain.data, (size_t)again.count * fx_dtype_sizes[again.dtype]);
            free_arrays();
        }
}

static void packing_may_consume_its_input(void **unused) {
    weights made = new_weights(FX_BYTES, FX_FLOAT32, 700, 801);
    array again = new_array(FX_UINT8, made.packed.count);
    fx_narrow_pack(again.data, made.plain.data, &made.matrix, true);
    assert_memory_equal(again.data, made.packed.data, (size_t)again.count);
    assert_element(made.plain, made.plain.count / 4, 0);
    free_arrays();
}

static double rounded_to(fx_dtype dtype, double value) {
    double narrow;
    assert_true(fx_convert(&narrow, dtype, &value, FX_FLOAT64, 1) && fx_convert(&value, FX_FLOAT64, &narrow, dtype, 1));
    return value;
}

/* All numbers are whole and all sums are within float32's integers, so the result is exact. */
static void check_widening(const struct kind *kind, int64_t m, int64_t k, int64_t n) {
    k += kind->format == FX_NIBBLES && k % 2;
    describe("format %d of %s, [%d, %d] by [%d, %d]", kind->format, fx_dtype_name(kind->stored), (int)m, (int)k, (int)k,
             (int)n);
    const weights made = new_weights(kind->format, kind->stored, k, n);
    const bool has_codes = !fx_is_float(kind->stored), has_scales = has_codes && random_below(4);
    const int64_t group = has_codes && random_below(2) ? 8 << random_below(7) : k, groups = fx_ceil_div(k, group);
    array a = whole_numbers(FX_FLOAT32, m * k, -2, 2), c = new_array(FX_FLOAT32, m * n);
    array scales = whole_numbers(FX_FLOAT32, groups * n, -19, 19), biases = whole_numbers(FX_FLOAT32, n, -9, 9);
    array offsets = whole_numbers(FX_FLOAT32, groups * n, -999, 999);
    perhaps_add_nan(a);
    const fx_narrow_product product = {
        .matrix = &made.matrix,
        .packed = made.packed.data,
        .scales = has_scales ? scales.data : fx_narrow_scales(&made.matrix, made.packed.data),
        .offsets = has_codes && random_below(2) ? offsets.data : NULL,
        .group = group,
        .rounding = (fx_dtype[]){FX_FLOAT32, FX_FLOAT32, FX_BFLOAT16, FX_FLOAT16}[has_codes ? random_below(4) : 0],
        .biases = random_below(2) ? biases.data : NULL,
        .c = c.data};
    assert_ok(fx_narrow_multiply(&(fx_narrow_products){FX_WIDENING, FX_FLOAT32, a.data, m, &product, 1},
                                 1 + (int)random_below(3), NULL));
    for (int64_t i = 0; i < k * n; i++) {
        const int64_t at = i / n / group * n + i % n;
        const double scaled = get(made.values, i) * (has_scales ? get(scales, at) : 1);
        set(made.values, i, rounded_to(product.rounding, scaled + (product.offsets ? get(offsets, at) : 0)));
    }
    for (int64_t i = 0; i < c.count; i++) {
        double expected = product.biases ? get(biases, i % n) : 0;
        for (int64_t j = 0; j < k; j++)
            expected += get(a, i / n * k + j) * get(made.values, j * n + i % n);
        assert_element(c, i, expected);
    }
    free_arrays();
}

static void widening_is_exact(void **unused) {
    FOR_EACH(kind, kinds) {
        FOR_EACH(n, tail_sizes)
            for (int64_t m = 0; m <= 19; m += 1 + random_below(3))
                check_widening(kind, m, 1 + random_below(40), *n);
        check_widening(kind, 3, 1100, 140);
        check_widening(kind, 29, 533, 70);
        check_widening(kind, 281, 17, 66);
        check_widening(kind, 70, 9, 1100);
    }
}

static bool has_way(fx_byte_way way) {
    return way == FX_BY_DOTS ? fx_has_dot_products() : fx_chosen_kernels()->narrow->bytes[way].multiply != NULL;
}

static void multiply_by(fx_byte_way way, fx_narrow_method method, array a, const weights *made, array c) {
    const fx_narrow_product product = {.matrix = &made->matrix,
                                       .packed = made->packed.data,
                                       .scales = fx_narrow_scales(&made->matrix, made->packed.data),
                                       .c = c.data};
    assert_ok(fx_narrow_multiply_by(
        way, &(fx_narrow_products){method, a.dtype, a.data, c.count / made->matrix.n, &product, 1},
        1 + (int)random_below(3), NULL));
}

/* Rounding moves each element of a by half a step at most, and a step is set by the largest in its block. */
static void check_bytes(fx_byte_way way, fx_narrow_method method, int64_t m, int64_t k, int64_t n) {
    describe("way %d, method %d, [%d, %d] by [%d, %d]", way, method, (int)m, (int)k, (int)k, (int)n);
    const bool exact = method == FX_EXACT;
    const weights made = new_weights(FX_BYTES, exact ? FX_INT8 : FX_FLOAT32, k, n);
    const int64_t low = random_below(4) ? -128 : 126; /* the second makes the largest sums of pairs */
    array a = whole_numbers(exact && random_below(2) ? FX_INT32 : FX_FLOAT32, m * k, low, 127);
    array c = new_array(a.dtype, m * n), largest = whole_numbers(FX_FLOAT64, m * k, 0, 0);
    for (int64_t i = 0; !exact && i < m * k; i++) {
        const int64_t block = i - i % k % FX_BYTE_BLOCK;
        set(a, i, ldexp(get(a, i) / 3, (int)(block % 7) * 3));
        set(largest, block, fmax(get(largest, block), fabs(get(a, i))));
    }
    multiply_by(way, method, a, &made, c);
    for (int64_t i = 0; i < c.count; i++) {
        double expected = 0, bound = 0;
        for (int64_t j = 0; j < k; j++) {
            const double weight = get(made.values, j * n + i % n);
            expected += get(a, i / n * k + j) * weight;
            bound += fabs(weight) * get(largest, i / n * k + j - j % FX_BYTE_BLOCK) / (way == FX_BY_PAIRS ? 126 : 253);
        }
        assert_near(c, i, expected, bound);
    }
    free_arrays();
}

static void products_of_bytes_are_right(void **unused) {
    for (fx_byte_way way = 0; way < FX_BYTE_WAYS; way++)
        for (fx_narrow_method method = FX_QUANTISING; has_way(way) && method <= FX_EXACT; method++) {
            if (way == FX_BY_PAIRS && method == FX_EXACT)
                continue;
            FOR_EACH(n, tail_sizes)
                for (int64_t m = 0; m <= 13; m++)
                    check_bytes(way, method, m, 1 + random_below(random_below(4) ? 9 : 300), *n);
            check_bytes(way, method, 3, 1001, 200);
            check_bytes(way, method, 300, 130, 40);
            check_bytes(way, method, 70, 9, 1100);
        }
}

static void a_row_is_the_same_among_any_others(void **unused) {
    enum { M = 23, K = 300, N = 70 };
    static const double odd[] = {NAN, INFINITY, -INFINITY, 0x1p127, 0x1p-140};
    for (fx_byte_way way = 0; way < FX_BYTE_WAYS; way++) {
        if (!has_way(way))
            continue;
        describe("way %d", way);
        const weights made = new_weights(FX_BYTES, FX_FLOAT32, K, N);
        array a = whole_numbers(FX_FLOAT32, (int64_t)M * K, -999, 999), c = new_array(FX_FLOAT32, (int64_t)M * N);
        array alone = new_array(FX_FLOAT32, N);
        for (int64_t row = 0; row < (int64_t)FX_COUNT(odd); row++)
            set(a, row * K + random_below(K), odd[row]);
        memset((float *)a.data + (ptrdiff_t)(M - 1) * K, 0, K * sizeof(float));
        multiply_by(way, FX_QUANTISING, a, &made, c);
        for (int64_t row = 0; row < M; row++) {
            multiply_by(way, FX_QUANTISING, (array){FX_FLOAT32, K, (float *)a.data + row * K}, &made, alone);
            for (int64_t i = 0; i < N; i++) {
                assert_element(c, row * N + i, row < 3 ? NAN : row == M - 1 ? 0 : get(alone, i));
                assert_true(row < 4 || isfinite(get(alone, i)));
            }
        }
        free_arrays();
    }
}

static void a_weight_that_is_not_finite_spoils_only_its_column(void **unused) {
    enum { K = 20, N = 5 };
    const weights made = new_weights(FX_BYTES, FX_FLOAT32, K, N);
    store_element(&made, stored_at(&made.matrix, 7, 1), NAN);
    store_element(&made, stored_at(&made.matrix, 19, 3), -INFINITY);
    fx_narrow_pack(made.packed.data, made.plain.data, &made.matrix, false);
    array c = new_array(FX_FLOAT32, N);
    multiply_by(FX_BY_SHORTS, FX_QUANTISING, whole_numbers(FX_FLOAT32, K, 1, 9), &made, c);
    for (int i = 0; i < N; i++)
        assert_int_equal(isnan(get(c, i)) != 0, i % 2);
    free_arrays();
}

static void every_float16_widens_exactly(void **unused) {
    const fx_narrow_matrix matrix = {1, 1 << 16, FX_HALVES, FX_FLOAT16, .width = fx_narrow_width()};
    array plain = new_array(FX_UINT16, matrix.n), packed = new_array(FX_UINT8, (int64_t)fx_narrow_bytes(&matrix));
    array c = new_array(FX_FLOAT32, matrix.n), expected = new_array(FX_FLOAT32, matrix.n);
    for (int64_t i = 0; i < matrix.n; i++)
        set(plain, i, (double)i);
    fx_narrow_pack(packed.data, plain.data, &matrix, false);
    const fx_narrow_product product = {&matrix, packed.data, .group = 1, .rounding = FX_FLOAT32, .c = c.data};
    assert_ok(fx_narrow_multiply(&(fx_narrow_products){FX_WIDENING, FX_FLOAT32, &(float){1}, 1, &product, 1}, 1, NULL));
    assert_true(fx_convert(expected.data, FX_FLOAT32, plain.data, FX_FLOAT16, matrix.n));
    for (int64_t i = 0; i < matrix.n; i++)
        assert_element(c, i, get(expected, i));
    free_arrays();
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(unpacking_undoes_packing),
                                       KERNEL_TEST(packing_may_consume_its_input),
                                       KERNEL_TEST(widening_is_exact),
                                       KERNEL_TEST(products_of_bytes_are_right),
                                       KERNEL_TEST(a_row_is_the_same_among_any_others),
                                       KERNEL_TEST(a_weight_that_is_not_finite_spoils_only_its_column),
                                       KERNEL_TEST(every_float16_widens_exactly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
