#include "cpu/kernel/kernels.h"
#include "cpu/kernel/order_loops.h"
#include "support/guarded.h"

static const int64_t long_sizes[] = {300, 1029, 5003};

static void for_each_size(void (*check)(const fx_order_loops *loops, fx_dtype dtype, int64_t size)) {
    FOR_EACH(dtype, arithmetic_dtypes)
        for (size_t i = 0; i < FX_COUNT(tail_sizes) + FX_COUNT(long_sizes); i++) {
            int64_t size = i < FX_COUNT(tail_sizes) ? tail_sizes[i] : long_sizes[i - FX_COUNT(tail_sizes)];
            describe("%d of %s", (int)size, fx_dtype_name(*dtype));
            check(fx_chosen_kernels()->order[*dtype], *dtype, size);
            free_arrays();
        }
}

/* With enough ties to show which one is chosen. */
static array with_ties(fx_dtype dtype, int64_t count, int64_t compared) {
    array made = whole_numbers(dtype, count, -compared / 4 - 1, compared / 4 + 1);
    perhaps_add_nan(made);
    return made;
}

static double first_extreme(array in, int64_t first, int64_t step, int64_t count, bool largest) {
    double best = -INFINITY, position = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = get(in, first + i * step) * (largest ? 1 : -1);
        if (value > best) {
            best = value;
            position = (double)i;
        }
    }
    return position;
}

static void check_extremes(const fx_order_loops *loops, fx_dtype dtype, int64_t size) {
    enum { ROWS = 5 };
    array in = with_ties(dtype, ROWS * size, size);
    array of_rows = new_array(FX_INT64, ROWS), of_columns = new_array(FX_INT64, size);
    for (int largest = 0; largest < 2; largest++) {
        loops->extreme_rows(of_rows.data, in.data, ROWS, size, largest);
        loops->extreme_columns(of_columns.data, in.data, ROWS, size, size, largest);
        for (int row = 0; row < ROWS; row++)
            assert_element(of_rows, row, first_extreme(in, row * size, 1, size, largest));
        for (int64_t column = 0; column < size; column++)
            assert_element(of_columns, column, first_extreme(in, column, size, ROWS, largest));
    }
}

static void the_first_extreme_is_found(void **unused) {
    for_each_size(check_extremes);
}

static int descending(const void *a, const void *b, void *row) {
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    double x = get(*(array *)row, i), y = get(*(array *)row, j);
    return isnan(x) || x > y ? -1 : isnan(y) || y > x ? 1 : (i > j) - (i < j);
}

static int64_t *largest_first(array row) {
    int64_t *order = new_array(FX_INT64, row.count).data;
    for (int64_t i = 0; i < row.count; i++)
        order[i] = i;
    qsort_r(order, (size_t)row.count, sizeof *order, descending, &row);
    return order;
}

static void check_top(const fx_order_loops *loops, fx_dtype dtype, int64_t size) {
    array row = with_ties(dtype, size, size);
    const int64_t *order = largest_first(row), counts[] = {1, fx_min(5, size), size / 3 + 1, size};
    FOR_EACH(k, counts) {
        array values = new_array(dtype, *k), positions = new_array(FX_INT64, *k);
        array scratch = new_array(FX_UINT8, (int64_t)fx_top_scratch_bytes(size, *k, fx_dtype_sizes[dtype]));
        loops->top(values.data, positions.data, row.data, size, *k, scratch.data);
        for (int64_t i = 0; i < *k; i++) {
            assert_element(positions, i, (double)order[i]);
            assert_element(values, i, get(row, order[i]));
        }
    }
}

static void the_largest_come_first_and_ties_keep_their_order(void **unused) {
    for_each_size(check_top);
}

static void check_search(const fx_order_loops *loops, fx_dtype dtype, int64_t size) {
    enum { COUNT = 21 };
    array sorted = new_array(dtype, size), values = whole_numbers(dtype, COUNT, -1, size + 1);
    array out = new_array(FX_INT64, COUNT);
    for (int64_t i = 0, value = 0; i < size; i++, value += random_below(3))
        set(sorted, i, (double)value);
    for (int right = 0; right < 2; right++) {
        loops->search(out.data, sorted.data, size, values.data, COUNT, right);
        for (int i = 0; i < COUNT; i++) {
            int64_t before = 0;
            while (before < size && get(sorted, before) < get(values, i) + right)
                before++;
            assert_element(out, i, (double)before);
        }
    }
}

static void a_search_counts_the_elements_before(void **unused) {
    for_each_size(check_search);
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(the_first_extreme_is_found),
                                       KERNEL_TEST(the_largest_come_first_and_ties_keep_their_order),
                                       KERNEL_TEST(a_search_counts_the_elements_before)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
