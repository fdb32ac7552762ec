#include "cpu/kernel/matmul.h"
#include "support/guarded.h"

typedef struct {
    fx_dtype dtype;
    int64_t batch, m, k, n;
    bool transposed_a, transposed_b, packed;
} product_case;

static fx_product_place one_after_another(const fx_product *product, int64_t index) {
    return (fx_product_place){index * product->m * product->b.k, index, index * product->m * product->b.n};
}

static void check_product(product_case asked) {
    const int64_t batch = asked.batch, m = asked.m, k = asked.k, n = asked.n;
    describe("%d of [%d, %d] by [%d, %d], transposed %d and %d, packed %d", (int)batch, (int)m, (int)k, (int)k, (int)n,
             asked.transposed_a, asked.transposed_b, asked.packed);
    array a = whole_numbers(asked.dtype, batch * m * k, -9, 9), b = whole_numbers(asked.dtype, batch * k * n, -9, 9);
    array c = new_array(asked.dtype, batch * m * n);
    perhaps_add_nan(a);
    const fx_matrices weights = {batch, k, n, k * n, asked.transposed_b ? 1 : n, asked.transposed_b ? k : 1};
    fx_product product = {.dtype = asked.dtype,
                          .batch = batch,
                          .m = m,
                          .place = batch > 1 ? one_after_another : NULL,
                          .a = a.data,
                          .a_stride = asked.transposed_a ? m : k,
                          .pack_rows = asked.transposed_a ? fx_pack_transposed_rows : NULL,
                          .b = weights,
                          .b_data = b.data,
                          .c = c.data,
                          .c_stride = n,
                          .c_count = c.count};
    if (asked.packed && b.count) {
        array packed = new_array(FX_UINT8, (int64_t)fx_packed_bytes(&weights, asked.dtype));
        fx_pack_matrices(packed.data, b.data, &weights, asked.dtype, 1);
        product.b_data = packed.data;
        product.packed = true;
    }
    assert_ok(fx_product_run(&product, 1 + (int)random_below(3), NULL));
    for (int64_t i = 0; i < c.count; i++) {
        int64_t matrix = i / n / m, row = i / n % m, column = i % n;
        double expected = 0;
        for (int64_t j = 0; j < k; j++)
            expected += get(a, matrix * m * k + (asked.transposed_a ? j * m + row : row * k + j)) *
                        get(b, matrix * k * n + j * weights.row_stride + column * weights.column_stride);
        assert_element(c, i, expected);
    }
    free_arrays();
}

static void check_some_layout(fx_dtype dtype, int64_t batch, int64_t m, int64_t k, int64_t n) {
    check_product((product_case){dtype, batch, m, k, n, !random_below(4), !random_below(4), random_below(2)});
}

static void every_edge_of_a_tile_is_right(void **unused) {
    FOR_EACH(dtype, arithmetic_dtypes)
        FOR_EACH(n, tail_sizes)
            for (int64_t m = 1; m <= 17; m++)
                check_some_layout(*dtype, 1, m, 1 + random_below(9), *n);
}

static void every_layout_is_right_also_when_empty(void **unused) {
    static const int64_t sizes[][4] = {{3, 5, 7, 9},  {1, 1, 37, 32}, {2, 13, 33, 1},
                                       {1, 0, 3, 16}, {1, 3, 0, 5},   {1, 3, 5, 0}};
    FOR_EACH(dtype, arithmetic_dtypes)
        FOR_EACH(size, sizes)
            for (int bits = 0; bits < 8; bits++)
                check_product((product_case){*dtype, (*size)[0], (*size)[1], (*size)[2], (*size)[3], bits & 1, bits & 2,
                                             bits & 4});
}

static void products_of_many_blocks_are_right(void **unused) {
    FOR_EACH(dtype, arithmetic_dtypes) {
        check_some_layout(*dtype, 1, 7, 2500, 19);
        check_some_layout(*dtype, 1, 701, 17, 35);
        check_some_layout(*dtype, 1, 3, 70, 1301);
    }
    check_some_layout(FX_FLOAT32, 2, 101, 130, 99);
    /* Large enough that the last panel has no padding. */
    check_product((product_case){FX_FLOAT32, 1, 13, 530, 131, .packed = true});
    check_product((product_case){FX_FLOAT32, 1, 1, 7001, 10, .transposed_b = true});
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(every_edge_of_a_tile_is_right),
                                       KERNEL_TEST(every_layout_is_right_also_when_empty),
                                       KERNEL_TEST(products_of_many_blocks_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
