#include "cpu/kernel/reduce.h"
#include "cpu/kernel/segment.h"
#include "support/guarded.h"

enum { THREADS = 3 };

typedef struct {
    fx_reduction reduction;
    fx_dtype dtype;
    const fx_reducer *loops;
} reducer;

static double complex combine(const reducer *how, double complex x, double complex y) {
    switch (how->reduction) {
    case FX_SUM: return x + y;
    case FX_PRODUCT: return x * y;
    case FX_MIN: return -greater_of(-creal(x), -creal(y));
    default: return greater_of(creal(x), creal(y));
    }
}

/* Values whose result is exact in any order, and depends on few enough of them that a lost one shows. */
static array operands(const reducer *how, int64_t count, int64_t combined) {
    if (how->reduction == FX_SUM || (how->reduction != FX_PRODUCT && how->dtype != FX_BOOL)) {
        array made = whole_numbers(how->dtype, count, -99, how->reduction == FX_SUM ? 99 : 99999);
        perhaps_add_nan(made);
        return made;
    }
    double usual = how->reduction != FX_MAX;
    array made = whole_numbers(how->dtype, count, 0, 0);
    for (int64_t i = 0, parts = fx_is_complex(how->dtype) ? 2 : 1; i < count; i++) {
        bool rare = !random_below(combined + 1);
        set(parts_of(made), i * parts + (rare && parts == 2), !rare ? usual : how->dtype == FX_BOOL ? !usual : 2);
    }
    return made;
}

static void for_each_reducer(void (*check)(const reducer *how)) {
    for (fx_dtype dtype = FX_BOOL; dtype <= FX_COMPLEX128; dtype++)
        for (fx_reduction reduction = 0; reduction < FX_REDUCTION_COUNT; reduction++) {
            reducer how = {reduction, dtype, fx_chosen_kernels()->reducer(reduction, dtype)};
            if (how.loops)
                check(&how);
        }
}

static void check_axis(const reducer *how, int64_t outer, int64_t length, int64_t inner) {
    describe("reduction %d of [%d, %d, %d]", how->reduction, (int)outer, (int)length, (int)inner);
    array in = operands(how, outer * length * inner, length), out = new_array(how->dtype, outer * inner);
    fx_reduce job = {how->loops, fx_dtype_sizes[how->dtype], out.data, in.data, outer, length, inner};
    assert_ok(fx_reduce_run(job, THREADS, NULL));
    for (int64_t i = 0; i < out.count; i++) {
        int64_t first = i / inner * length * inner + i % inner;
        double complex expected = get_complex(in, first);
        for (int64_t step = 1; step < length; step++)
            expected = combine(how, expected, get_complex(in, first + step * inner));
        assert_complex(out, i, expected);
    }
    free_arrays();
}

static void check_axes(const reducer *how) {
    FOR_EACH(size, tail_sizes) {
        check_axis(how, 9, *size, 1);
        check_axis(how, 2, 1 + *size % 7, *size);
    }
    check_axis(how, 2, 20001, 1);
    check_axis(how, 1, 601, 35);
    check_axis(how, 1, 3, 4201);
}

static void an_axis_reduces_as_in_scalar_code(void **unused) {
    for_each_reducer(check_axes);
}

typedef struct {
    int64_t rows, width, segments;
    bool sorted, gathered;
    int heads; /* weights for each row, or 0 */
} segment_case;

/* Unsorted ones include -1, which drops its row. */
static array segment_ids(fx_dtype dtype, segment_case asked) {
    array ids = whole_numbers(dtype, asked.rows, -1, asked.segments - 1);
    for (int64_t row = 0, id = 0; asked.sorted && row < asked.rows; row++) {
        id += random_below(asked.rows) < asked.segments / 2 ? 1 + random_below(2) : 0;
        set(ids, row, (double)fx_min(id, asked.segments - 1));
    }
    return ids;
}

static void check_segments(const reducer *how, segment_case asked) {
    describe("reduction %d of [%d, %d] into %d, sorted %d, gathered %d, heads %d", how->reduction, (int)asked.rows,
             (int)asked.width, (int)asked.segments, asked.sorted, asked.gathered, asked.heads);
    const int64_t width = asked.width, stored = asked.gathered ? 11 : asked.rows;
    array data = operands(how, stored * width, asked.rows), out = new_array(how->dtype, asked.segments * width);
    array ids = segment_ids(random_below(2) ? FX_INT32 : FX_INT64, asked);
    array indices = whole_numbers(random_below(2) ? FX_INT32 : FX_INT64, asked.rows, 0, 10);
    array weights = whole_numbers(how->dtype, asked.rows * asked.heads, -2, 2), initial = new_array(how->dtype, 1);
    array empty = whole_numbers(how->dtype, 1, 0, 1);
    fx_reduction_identity(how->reduction, how->dtype, initial.data);
    fx_segment_work work = {.reducer = how->loops,
                            .job = {.out = out.data,
                                    .data = data.data,
                                    .ids = ids.data,
                                    .indices = asked.gathered ? indices.data : NULL,
                                    .weights = asked.heads ? weights.data : NULL,
                                    .initial = initial.data,
                                    .empty = empty.data,
                                    .id_dtype = ids.dtype,
                                    .index_dtype = indices.dtype,
                                    .width = width,
                                    .segments = asked.segments,
                                    .heads = asked.heads,
                                    .head_width = asked.heads ? width / asked.heads : 0},
                            .size = fx_dtype_sizes[how->dtype],
                            .rows = asked.rows,
                            .sorted = asked.sorted,
                            .threads = THREADS};
    bool in_range = false;
    assert_ok(fx_segment_run(&work, &in_range));
    assert_true(in_range);

    double complex *expected = new_array(FX_COMPLEX128, out.count).data;
    array seen = whole_numbers(FX_INT32, asked.segments, 0, 0);
    for (int64_t row = 0; row < asked.rows; row++) {
        int64_t id = (int64_t)get(ids, row), source = asked.gathered ? (int64_t)get(indices, row) : row;
        for (int64_t j = 0; id >= 0 && j < width; j++) {
            double complex term = get_complex(data, source * width + j), *place = &expected[id * width + j];
            term = asked.heads ? term * get_complex(weights, row * asked.heads + j / (width / asked.heads)) : term;
            *place = get(seen, id) ? combine(how, *place, term) : term;
        }
        if (id >= 0)
            set(seen, id, 1);
    }
    for (int64_t i = 0; i < out.count; i++)
        assert_complex(out, i, get(seen, i / width) ? expected[i] : get_complex(empty, 0));

    if (!asked.sorted && asked.rows) {
        set(ids, asked.rows - 1, (double)asked.segments);
        assert_ok(fx_segment_run(&work, &in_range));
        assert_false(in_range);
    }
    free_arrays();
}

static void check_segment_cases(const reducer *how) {
    for (int sorted = 0; sorted < 2; sorted++) {
        FOR_EACH(width, tail_sizes)
            check_segments(how, (segment_case){13, *width, 6, sorted, random_below(2),
                                               how->reduction == FX_SUM && random_below(2)});
        for (int head_width = 1; how->reduction == FX_SUM && head_width <= 17; head_width++)
            check_segments(how, (segment_case){13, 4 * head_width, 6, sorted, random_below(2), 4});
        check_segments(how, (segment_case){0, 5, 3, sorted});
        check_segments(how, (segment_case){2100, 1, 900, sorted});
        /* Enough work for threads to share the rows, and then the segments. */
        if (how->dtype == FX_FLOAT32) {
            check_segments(how, (segment_case){30000, 2, 50, sorted});
            check_segments(how, (segment_case){3000, 33, 2000, sorted});
            /* Each narrow width has loops of its own. Sums this long are carried. */
            for (int64_t width = 1; width <= 17; width++)
                check_segments(how, (segment_case){611, width, 3, sorted});
            /* Few ids are negative here, and the segments outgrow the L2 cache. */
            check_segments(how, (segment_case){2100, 1, 270000, sorted});
            check_segments(how, (segment_case){2100, 1, 40, sorted});
            for (int heads = 1; heads <= 8 && how->reduction != FX_PRODUCT; heads *= 2)
                check_segments(how, (segment_case){150, 64, 6, sorted, true, heads});
        }
    }
}

static void segments_reduce_as_in_scalar_code(void **unused) {
    for_each_reducer(check_segment_cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(an_axis_reduces_as_in_scalar_code),
                                       KERNEL_TEST(segments_reduce_as_in_scalar_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
