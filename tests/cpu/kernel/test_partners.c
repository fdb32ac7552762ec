/* The loops that set each row of float32 beside its segment's partner. */
#include "cpu/kernel/segment.h"
#include "support/guarded.h"

enum { ROWS = 300, STORED = 11, SEGMENTS = 2 };

typedef struct {
    array data, partners, ids, indices;
    fx_segment_job job;
} pairing;

static pairing pairing_of(int64_t width, int64_t stored, int64_t least_index) {
    describe("width %d", (int)width);
    pairing made = {whole_numbers(FX_FLOAT32, stored * width, -2, 2),
                    whole_numbers(FX_FLOAT32, SEGMENTS * width, -3, 3),
                    whole_numbers(random_below(2) ? FX_INT32 : FX_INT64, ROWS, -1, SEGMENTS - 1),
                    whole_numbers(random_below(2) ? FX_INT32 : FX_INT64, ROWS, least_index, stored - 1)};
    made.job = (fx_segment_job){.data = made.data.data,
                                .ids = made.ids.data,
                                .indices = made.indices.data,
                                .partners = made.partners.data,
                                .id_dtype = made.ids.dtype,
                                .index_dtype = made.indices.dtype,
                                .width = width,
                                .segments = SEGMENTS,
                                .row_end = ROWS,
                                .segment_end = SEGMENTS};
    return made;
}

static void check_dots(int64_t heads, int64_t head_width) {
    pairing given = pairing_of(heads * head_width, STORED, -1);
    array out = new_array(FX_FLOAT32, ROWS * heads);
    given.job.out = out.data;
    given.job.heads = heads;
    given.job.head_width = head_width;
    fx_chosen_kernels()->dot_partners(&given.job);
    for (int64_t i = 0; i < out.count; i++) {
        const int64_t id = (int64_t)get(given.ids, i / heads), index = (int64_t)get(given.indices, i / heads);
        double expected = 0;
        for (int64_t j = 0; id >= 0 && index >= 0 && j < head_width; j++)
            expected += get(given.partners, (id * heads + i % heads) * head_width + j) *
                        get(given.data, (index * heads + i % heads) * head_width + j);
        assert_element(out, i, expected);
    }
    free_arrays();
}

static void each_head_has_its_dot_product(void **unused) {
    FOR_EACH(width, tail_sizes)
        check_dots(1 + random_below(3), *width);
    check_dots(2, 601);
    for (int heads = 1; heads <= 8; heads *= 2)
        check_dots(heads, 64 / heads);
}

static void only_matching_elements_are_summed(void **unused) {
    FOR_EACH(width, tail_sizes) {
        pairing given = pairing_of(*width, STORED, 0);
        array keys = whole_numbers(FX_FLOAT32, given.data.count, -1, 1), out = new_array(FX_FLOAT32, SEGMENTS * *width);
        perhaps_add_nan(keys);
        given.job.out = out.data;
        given.job.keys = keys.data;
        given.job.initial = given.job.empty = &(float){0};
        const fx_segment_work work = {fx_chosen_kernels()->reducer(FX_SUM, FX_FLOAT32), given.job, sizeof(float), ROWS,
                                      .threads = 3};
        assert_ok(fx_segment_run(&work, &(bool){true}));
        for (int64_t i = 0; i < out.count; i++) {
            double expected = 0;
            for (int64_t row = 0; row < ROWS; row++) {
                const int64_t at = (int64_t)get(given.indices, row) * *width + i % *width;
                if ((int64_t)get(given.ids, row) == i / *width && get(keys, at) == get(given.partners, i))
                    expected += get(given.data, at);
            }
            assert_element(out, i, expected);
        }
        free_arrays();
    }
}

static void the_first_equal_or_nan_is_marked(void **unused) {
    FOR_EACH(width, tail_sizes) {
        pairing given = pairing_of(*width, ROWS, 0);
        array out = whole_numbers(FX_INT64, SEGMENTS * *width, -1, -1);
        perhaps_add_nan(given.data);
        given.job.out = out.data;
        given.job.indices = NULL;
        fx_chosen_kernels()->mark_partners(&given.job);
        for (int64_t i = 0; i < out.count; i++) {
            int64_t expected = -1;
            for (int64_t row = ROWS; row--;) {
                const double x = get(given.data, row * *width + i % *width);
                if ((int64_t)get(given.ids, row) == i / *width && (isnan(x) || x == get(given.partners, i)))
                    expected = row;
            }
            assert_element(out, i, (double)expected);
        }
        free_arrays();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(each_head_has_its_dot_product),
                                       KERNEL_TEST(only_matching_elements_are_summed),
                                       KERNEL_TEST(the_first_equal_or_nan_is_marked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
