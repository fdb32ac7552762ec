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

/* Each is over FX_LARGE_MATRIX_BYTES, with a depth that leaves a remainder and a last panel that is not whole. */
static void large_weights_are_right_for_any_number_of_rows(void **unused) {
    static const int64_t rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 14, 17, 19, 64, 65};
    FOR_EACH(m, rows)
        check_product((product_case){FX_FLOAT32, 1, *m, 517 + random_below(4), 128 + random_below(20), .packed = true});
    check_product((product_case){FX_FLOAT32, 1, 1, 3, 22001, .packed = true});
    check_product((product_case){FX_FLOAT32, 1, 4, 81, 833, .transposed_b = true, .packed = true});
    check_product((product_case){FX_FLOAT32, 1, 125, 81, 833, .packed = true});
}

/* The inputs of an epilogue, and its terms. */
enum { SUM, BIAS, RESIDUAL, COLUMN, SCALAR, INPUTS, FIRST = FX_MAP_INPUTS, SECOND, THIRD };

typedef struct {
    int addends; /* how many terms the tiles can do, in a matrix of several rows and columns */
    struct {
        fx_function function;
        uint8_t x, y;
    } terms[4];
} epilogue_case;

static const epilogue_case epilogue_cases[] = {
    {1, {{FX_ADD, SUM, BIAS}}},
    {1, {{FX_ADD, RESIDUAL, SUM}}},
    {2, {{FX_ADD, BIAS, SUM}, {FX_ADD, FIRST, RESIDUAL}}},
    {2, {{FX_ADD, SUM, RESIDUAL}, {FX_ADD, BIAS, FIRST}, {FX_ADD, SECOND, BIAS}, {FX_RELU, THIRD}}},
    {1, {{FX_ADD, SUM, BIAS}, {FX_MUL, FIRST, SCALAR}, {FX_MAXIMUM, SECOND, FIRST}}},
    {1, {{FX_ADD, SUM, BIAS}, {FX_ADD, FIRST, RESIDUAL}, {FX_MINIMUM, SECOND, FIRST}}},
    {1, {{FX_ADD, SUM, BIAS}, {FX_ADD, FIRST, COLUMN}, {FX_MUL, SECOND, BIAS}}},
    {1, {{FX_ADD, SUM, BIAS}, {FX_ADD, FIRST, FIRST}}},
    {0, {{FX_ADD, SUM, BIAS}, {FX_MAXIMUM, FIRST, SUM}}},
    {0, {{FX_ADD, RESIDUAL, BIAS}, {FX_SUB, FIRST, SUM}}},
    {0, {{FX_ADD, SUM, SUM}}},
    {0, {{FX_ADD, SUM, SCALAR}}},
};

typedef struct {
    fx_instruction code[4];
    fx_map_program program;
    fx_map_layout layout;
    fx_map_job job;
} bound_epilogue;

/* `values` has enough elements for any input. */
static void bind_epilogue(bound_epilogue *bound, const epilogue_case *asked, int64_t m, int64_t n, array c,
                          array values) {
    fx_term terms[4];
    fx_expression expression = {terms, 0, INPUTS, {FX_FLOAT32, FX_FLOAT32, FX_FLOAT32, FX_FLOAT32, FX_FLOAT32}};
    for (int i = 0; i < 4 && asked->terms[i].function; i++)
        terms[expression.length++] =
            (fx_term){asked->terms[i].function, FX_FLOAT32, {asked->terms[i].x, asked->terms[i].y}};
    const fx_shape matrix = {2, {m, n}}, row = {1, {n}}, column = {2, {m, 1}}, scalar = {0};
    const float *end = (const float *)values.data + values.count;
    *bound = (bound_epilogue){
        .job = {&bound->program, &bound->layout, {c.data, end - n, end - m * n, end - m, end - 1}, c.data}};
    fx_map_bind(&bound->program, bound->code, &expression);
    fx_map_plan(&bound->layout, &matrix, INPUTS, (const fx_shape *[]){&matrix, &row, &matrix, &column, &scalar});
}

static fx_product packed_product(array a, int64_t m, int64_t k, int64_t n, array c) {
    const fx_matrices weights = {1, k, n, k * n, n, 1};
    array packed = new_array(FX_UINT8, (int64_t)fx_packed_bytes(&weights, FX_FLOAT32));
    fx_pack_matrices(packed.data, whole_numbers(FX_FLOAT32, k * n, -3, 3).data, &weights, FX_FLOAT32, 1);
    return (fx_product){.dtype = FX_FLOAT32,
                        .batch = 1,
                        .m = m,
                        .a = a.data,
                        .a_stride = k,
                        .b = weights,
                        .b_data = packed.data,
                        .packed = true,
                        .c = c.data,
                        .c_stride = n,
                        .c_count = m * n};
}

/* The product with no epilogue, and then that as a map of its own. */
static void assert_as_separate_steps(fx_product product, array fused) {
    array expected = new_array(FX_FLOAT32, fused.count);
    const fx_map_job *epilogue = product.epilogue;
    product.c = expected.data;
    product.epilogue = NULL;
    assert_ok(fx_product_run(&product, 1, NULL));
    if (epilogue) {
        fx_map_job job = *epilogue;
        job.inputs[SUM] = job.out = expected.data;
        assert_true(fx_map_run(&job, expected.count, 1));
    }
    for (int64_t i = 0; i < fused.count; i++)
        assert_element(fused, i, get(expected, i));
}

static const int64_t fused_sizes[][3] = {{1, 5, 3},   {2, 9, 257},   {7, 0, 20},     {13, 520, 130}, {5, 70, 1100},
                                         {131, 3, 1}, {131, 4, 801}, {66, 513, 270}, {2, 16500, 17}};

static void an_epilogue_gives_what_a_map_would(void **unused) {
    FOR_EACH(size, fused_sizes) {
        FOR_EACH(asked, epilogue_cases) {
            const int64_t m = (*size)[0], k = (*size)[1], n = (*size)[2];
            describe("epilogue %d of [%d, %d] by [%d, %d]", (int)(asked - epilogue_cases), (int)m, (int)k, (int)k,
                     (int)n);
            array c = new_array(FX_FLOAT32, m * n);
            fx_product product = packed_product(whole_numbers(FX_FLOAT32, m * k, -3, 3), m, k, n, c);
            bound_epilogue bound;
            bind_epilogue(&bound, asked, m, n, c, whole_numbers(FX_FLOAT32, m * n, -9, 9));
            fx_addend addends[2];
            if (m > 1 && n > 1)
                assert_int_equal(fx_map_addends(&bound.job, n, 2, addends), asked->addends);
            product.epilogue = &bound.job;
            assert_ok(fx_product_run(&product, 1 + (int)random_below(3), NULL));
            assert_as_separate_steps(product, c);
            free_arrays();
        }
    }
}

static void a_product_may_read_an_earlier_one_of_the_same_run(void **unused) {
    FOR_EACH(size, fused_sizes) {
        for (int threads = 1; threads <= 3; threads++) {
            const int64_t m = (*size)[0], k = (*size)[1], widths[] = {(*size)[2], 5, (*size)[2]};
            describe("three of [%d, %d] by [%d, %d] or narrower", (int)m, (int)k, (int)k, (int)*widths);
            array a = whole_numbers(FX_FLOAT32, m * k, -3, 3), results[3];
            fx_product products[3];
            for (int i = 0; i < 3; i++)
                products[i] = packed_product(a, m, k, widths[i], results[i] = new_array(FX_FLOAT32, m * widths[i]));
            const epilogue_case gate = {.terms = {{threads == 2 ? FX_MAXIMUM : FX_ADD, SUM, RESIDUAL}}};
            bound_epilogue bound;
            bind_epilogue(&bound, &gate, m, widths[2], results[2], results[0]);
            products[2].epilogue = &bound.job;
            assert_ok(fx_products_run(products, 3, threads, NULL));
            for (int i = 0; i < 3; i++)
                assert_as_separate_steps(products[i], results[i]);
            free_arrays();
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(every_edge_of_a_tile_is_right),
                                       KERNEL_TEST(every_layout_is_right_also_when_empty),
                                       KERNEL_TEST(products_of_many_blocks_are_right),
                                       KERNEL_TEST(large_weights_are_right_for_any_number_of_rows),
                                       KERNEL_TEST(an_epilogue_gives_what_a_map_would),
                                       KERNEL_TEST(a_product_may_read_an_earlier_one_of_the_same_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
