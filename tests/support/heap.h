/* Counts the library's allocations, and fails a chosen one. The linker sends the calls here, so the library holds no
 * hook. An arena's own blocks are few, so each request to an arena counts too. */
#pragma once

#include <malloc.h>
#include <stdatomic.h>

#include "base/arena.h"

/* Declares real_NAME, and starts the definition of what the library calls in place of NAME. */
#define WRAP(type, name, ...)                                                                                          \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                                            \
    type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                                         \
    type wrapped_##name(__VA_ARGS__)

static atomic_long live_bytes;
static atomic_long until_failure = -1; /* the allocation that finds it 0 fails */

static bool fails(void) {
    return until_failure >= 0 && until_failure-- == 0;
}

static void *counted(void *memory) {
    live_bytes += (long)malloc_usable_size(memory);
    return memory;
}

WRAP(void *, malloc, size_t size) {
    return fails() ? NULL : counted(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return fails() ? NULL : counted(real_calloc(count, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
    return fails() || real_posix_memalign(memory, alignment, size) || !counted(*memory);
}

WRAP(void *, realloc, void *memory, size_t size) {
    long before = (long)malloc_usable_size(memory);
    void *moved = fails() ? NULL : counted(real_realloc(memory, size));
    live_bytes -= moved ? before : 0;
    return moved;
}

WRAP(void, free, void *memory) {
    live_bytes -= (long)malloc_usable_size(memory);
    real_free(memory);
}

static fx_arena *unless_failing(fx_arena *arena) {
    if (fails())
        fx_raise(fx_out_of_memory());
    return arena;
}

WRAP(void *, fx_arena_try, fx_arena *arena, size_t bytes) {
    return fails() ? NULL : real_fx_arena_try(arena, bytes);
}

WRAP(void *, fx_arena_array, fx_arena *arena, size_t count, size_t size) {
    return real_fx_arena_array(unless_failing(arena), count, size);
}

WRAP(void *, fx_arena_copy, fx_arena *arena, const void *data, size_t bytes) {
    return real_fx_arena_copy(unless_failing(arena), data, bytes);
}

WRAP(void *, fx_arena_grow, fx_arena *arena, void *items, int *capacity, size_t size) {
    return real_fx_arena_grow(unless_failing(arena), items, capacity, size);
}
