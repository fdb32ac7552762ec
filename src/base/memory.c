#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *fx_allocate(size_t bytes) {
    return malloc(bytes ? bytes : 1);
}

void *fx_allocate_zeroed(size_t count, size_t size) {
    return calloc(count ? count : 1, size ? size : 1);
}

void *fx_allocate_aligned(size_t bytes) {
    /* Huge pages cut the cost of first touching a large buffer, and of scattered access to it. */
    size_t alignment = bytes >= 2 * HUGE_PAGE ? HUGE_PAGE : FX_ALIGNMENT;
    void *memory;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1))
        return NULL;
    if (alignment == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void *fx_reallocate(void *memory, size_t bytes) {
    return realloc(memory, bytes ? bytes : 1);
}

void fx_free(void *memory) {
    free(memory);
}
