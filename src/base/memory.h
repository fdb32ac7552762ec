/* The library's only way to the heap. Each function returns NULL when memory runs out, or the thread's budget does
 * (base/budget.h). Its blocks and malloc's are never freed by each other's functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FX_ALIGNMENT 64
#define FX_COUNT(array) (sizeof(array) / sizeof *(array))

void *fx_allocate(size_t bytes);
void *fx_allocate_zeroed(size_t count, size_t size);
void *fx_allocate_aligned(size_t bytes);
void *fx_reallocate(void *memory, size_t bytes);
void fx_free(void *memory);

static inline int64_t fx_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t fx_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t fx_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}
static inline int64_t fx_round_up(int64_t a, int64_t b) {
    return fx_ceil_div(a, b) * b;
}
