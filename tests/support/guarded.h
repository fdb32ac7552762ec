/* Arrays for the kernel tests. Each ends at a page that cannot be touched, and has guard bytes in front. */
#pragma once

#include <complex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/check.h"
#include "tensor/dtype.h"

#define FOR_EACH(item, list) for (__typeof__(&(list)[0]) item = (list); item < (list) + FX_COUNT(list); item++)

enum { GUARD_BYTES = 256, GUARD = 0xa5, MOST_ARRAYS = 16 };

/* Around one, two and four vectors of every width. */
static const int64_t tail_sizes[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 131};
static const fx_dtype arithmetic_dtypes[] = {FX_INT32, FX_INT64, FX_UINT64, FX_FLOAT32, FX_FLOAT64};

typedef struct {
    fx_dtype dtype;
    int64_t count;
    void *data;
} array;

static struct mapping {
    uint8_t *start, *data;
    size_t bytes;
} mappings[MOST_ARRAYS];
static int mapping_count;

/* It is filled with guard bytes, and lives until free_arrays. */
static inline array new_array(fx_dtype dtype, int64_t count) {
    int64_t page = sysconf(_SC_PAGESIZE), bytes = count * fx_dtype_sizes[dtype];
    size_t usable = (size_t)fx_round_up(bytes + GUARD_BYTES, page), all = usable + (size_t)page;
    uint8_t *start = mmap(NULL, all, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED && mapping_count < MOST_ARRAYS);
    assert_int_equal(mprotect(start + usable, (size_t)page, PROT_NONE), 0);
    memset(start, GUARD, usable);
    mappings[mapping_count++] = (struct mapping){start, start + usable - bytes, all};
    return (array){dtype, count, start + usable - bytes};
}

static inline void free_arrays(void) {
    while (mapping_count) {
        const struct mapping *last = &mappings[--mapping_count];
        for (int i = 1; i <= GUARD_BYTES; i++)
            if (last->data[-i] != GUARD)
                fail_msg("byte %d before array %d was written", i, mapping_count);
        munmap(last->start, last->bytes);
    }
}

/* Names the case in hand, which is printed if the test ends before it does. */
static char description[200];
#define describe(...) snprintf(description, sizeof description, __VA_ARGS__)

static inline int report_unfinished_case(void **unused) {
    if (mapping_count)
        print_error("in the case of %s\n", description);
    mapping_count = 0;
    return 0;
}

#define KERNEL_TEST(name) cmocka_unit_test_teardown(name, report_unfinished_case)

/* The same memory, with each complex number as its two parts. */
static inline array parts_of(array a) {
    return (array){fx_part_dtype(a.dtype), a.count * (fx_is_complex(a.dtype) ? 2 : 1), a.data};
}

/* For integers, booleans, float32 and float64. */
static inline double get(array a, int64_t index) {
    switch (a.dtype) {
    case FX_FLOAT32: return ((const float *)a.data)[index];
    case FX_FLOAT64: return ((const double *)a.data)[index];
    default: return (double)fx_integer_at(a.data, a.dtype, index);
    }
}

static inline void set(array a, int64_t index, double value) {
    switch (a.dtype) {
    case FX_FLOAT32: ((float *)a.data)[index] = (float)value; break;
    case FX_FLOAT64: ((double *)a.data)[index] = value; break;
    default: fx_set_integer(a.data, a.dtype, index, (int64_t)value);
    }
}

static inline double complex get_complex(array a, int64_t index) {
    return fx_is_complex(a.dtype) ? get(parts_of(a), 2 * index) + get(parts_of(a), 2 * index + 1) * I : get(a, index);
}

static inline int64_t random_below(int64_t bound) {
    static uint64_t state;
    return next_random(&state) % bound;
}

/* From low to high, or as near as an unsigned dtype comes. Sums of small ones are exact in any order. */
static inline array whole_numbers(fx_dtype dtype, int64_t count, int64_t low, int64_t high) {
    array made = new_array(dtype, count), parts = parts_of(made);
    low = dtype == FX_UINT64 || dtype == FX_BOOL ? fx_max(low, 0) : low;
    high = dtype == FX_BOOL ? 1 : high;
    for (int64_t i = 0; i < parts.count; i++)
        set(parts, i, (double)(low + random_below(high - low + 1)));
    return made;
}

/* Puts NaN somewhere in one array of floats out of two. */
static inline void perhaps_add_nan(array a) {
    if (fx_is_float(a.dtype) && a.count && random_below(2))
        set(a, random_below(a.count), NAN);
}

static inline void assert_near(array a, int64_t index, double expected, double tolerance) {
    double got = get(a, index);
    if (got != expected && !(isnan(got) && isnan(expected)) && !(fabs(got - expected) <= tolerance))
        fail_msg("%s element %lld of %lld is %.17g, not %.17g", fx_dtype_name(a.dtype), (long long)index,
                 (long long)a.count, got, expected);
}

static inline void assert_element(array a, int64_t index, double expected) {
    assert_near(a, index, expected, 0);
}

static inline void assert_complex(array a, int64_t index, double complex expected) {
    assert_element(parts_of(a), fx_is_complex(a.dtype) ? 2 * index : index, creal(expected));
    if (fx_is_complex(a.dtype))
        assert_element(parts_of(a), 2 * index + 1, cimag(expected));
}

/* The greater, or NaN if either is. */
static inline double greater_of(double x, double y) {
    return isnan(x) || x > y ? x : y;
}
