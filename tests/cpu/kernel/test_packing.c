#include "cpu/kernel/convolution.h"
#include "support/guarded.h"

/* No two elements are equal, and as floats many are NaN or denormal. */
static array distinct_bits(fx_dtype dtype, int64_t count) {
    array made = new_array(dtype, count);
    for (int64_t i = 0; i < count; i++)
        fx_set_integer(made.data, dtype, i, (i + 1) * 2654435761);
    return made;
}

/* Returns whether it could be done in place. */
static bool check_matrices(fx_dtype dtype, int64_t count, int64_t k, int64_t n, bool transposed) {
    describe("%d of [%d, %d], transposed %d", (int)count, (int)k, (int)n, transposed);
    const fx_matrices b = {count, k, n, k * n, transposed ? 1 : n, transposed ? k : 1};
    const size_t size = fx_dtype_sizes[dtype], bytes = (size_t)(count * k * n) * size;
    const array plain = distinct_bits(dtype, count * k * n), back = new_array(dtype, plain.count);
    const array packed = new_array(FX_UINT8, (int64_t)fx_packed_bytes(&b, dtype));
    fx_pack_matrices(packed.data, plain.data, &b, dtype, 2);
    fx_unpack_matrices(back.data, packed.data, &b, dtype, 2);
    assert_int_equal(memcmp(back.data, plain.data, bytes), 0);

    const array column = new_array(dtype, k);
    for (int64_t i = 0; transposed && i < n; i++) {
        fx_unpack_column(column.data, packed.data, &b, dtype, i);
        assert_int_equal(memcmp(column.data, (char *)plain.data + (size_t)(i * k) * size, (size_t)k * size), 0);
    }

    const array own = new_array(FX_UINT8, packed.count);
    const bool in_place = fx_pack_in_place(memcpy(own.data, plain.data, bytes), &b, dtype);
    assert_int_equal(memcmp(own.data, in_place ? packed.data : plain.data, in_place ? (size_t)own.count : bytes), 0);
    assert_true(!in_place || (size_t)own.count < bytes + FX_BUFFER_SLACK);
    free_arrays();
    return in_place;
}

static void small_matrices_unpack_to_the_same_bits(void **unused) {
    FOR_EACH(dtype, arithmetic_dtypes)
        FOR_EACH(n, tail_sizes)
            for (int transposed = 0; transposed < 2; transposed++)
                check_matrices(*dtype, 1 + random_below(3), 1 + random_below(40), *n, transposed);
}

static void large_matrices_are_packed_in_place(void **unused) {
    static const int64_t sizes[][3] = {{1, 263, 257}, {1, 256, 512}, {1, 1024, 131}, {1, 1030, 65}, {1, 7001, 10},
                                       {1, 70001, 1}, {1, 1, 70001}, {1, 3, 30011},  {3, 130, 208}};
    static const fx_dtype dtypes[] = {FX_FLOAT32, FX_INT64};
    FOR_EACH(dtype, dtypes)
        FOR_EACH(size, sizes)
            for (int transposed = 0; transposed < 2; transposed++)
                assert_true(check_matrices(*dtype, (*size)[0], (*size)[1], (*size)[2], transposed));
    assert_false(check_matrices(FX_FLOAT32, 3, 130, 209, false));
}

static void filters_unpack_to_the_same_bits(void **unused) {
    static const int64_t channels[] = {1, 5, 67};
    FOR_EACH(outputs, tail_sizes)
        FOR_EACH(inputs, channels) {
            describe("%d to %d channels", (int)*inputs, (int)*outputs);
            const fx_filter filter = {2, 3, *inputs, *outputs, .dilated = random_below(2)};
            const array plain = distinct_bits(FX_FLOAT32, 6 * *inputs * *outputs),
                        back = new_array(FX_FLOAT32, plain.count);
            const array packed = new_array(FX_FLOAT32, fx_packed_filter_size(&filter));
            fx_pack_filter(packed.data, plain.data, &filter);
            fx_unpack_filter(back.data, packed.data, &filter);
            assert_int_equal(memcmp(back.data, plain.data, (size_t)plain.count * sizeof(float)), 0);
            free_arrays();
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(small_matrices_unpack_to_the_same_bits),
                                       KERNEL_TEST(large_matrices_are_packed_in_place),
                                       KERNEL_TEST(filters_unpack_to_the_same_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
