/* Memory that is freed all at once, and failures that unwind.
 *
 * Code that reads files and builds graphs keeps all that it owns in an arena. So it can fail from any depth with
 * fx_raise, which jumps to the thread's innermost fx_guard and leaks nothing. Code that runs ops never raises.
 * An arena starts from {0}, and serves one thread at a time. */
#pragma once

#include "base/text.h"

typedef struct fx_arena {
    struct fx_block *blocks;
    char *next, *end;
    struct fx_cleanup *cleanups;
} fx_arena;

/* Calls the cleanups, last first, and frees all memory. The arena can be used again. */
void fx_arena_clear(fx_arena *arena);

/* Uninitialised memory, or NULL. The one function here that needs no guard. */
void *fx_arena_try(fx_arena *arena, size_t bytes);

/* Runs body, and returns what it raised. */
fx_status fx_guard(void (*body)(void *context), void *context);
_Noreturn void fx_raise(fx_status failure);

static inline void fx_check(fx_status status) {
    if (status)
        fx_raise(status);
}

/* Zeroed memory. */
__attribute__((returns_nonnull)) void *fx_arena_array(fx_arena *arena, size_t count, size_t size);
#define FX_NEW(arena, type, count) ((type *)fx_arena_array(arena, (size_t)(count), sizeof(type)))

void *fx_arena_copy(fx_arena *arena, const void *data, size_t bytes);
char *fx_arena_string(fx_arena *arena, const void *bytes, size_t length);
FX_PRINTF(2) char *fx_arena_format(fx_arena *arena, const char *format, ...);

/* Moves a text into the arena, and frees it. */
char *fx_arena_text(fx_arena *arena, fx_text *text);

/* Makes the arena the owner of something outside it. If this raises, cleanup has been called. */
void fx_arena_own(fx_arena *arena, void (*cleanup)(void *object), void *object);

/* A growing array in an arena. Start from {0}. */
#define FX_VECTOR(type)                                                                                                \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        int count, capacity;                                                                                           \
    }

void *fx_arena_grow(fx_arena *arena, void *items, int *capacity, size_t size);

#define FX_PUSH(arena, vector, ...)                                                                                    \
    do {                                                                                                               \
        __typeof__(*(vector).items) pushed_ = __VA_ARGS__;                                                             \
        if ((vector).count == (vector).capacity)                                                                       \
            (vector).items = fx_arena_grow(arena, (vector).items, &(vector).capacity, sizeof pushed_);                 \
        (vector).items[(vector).count++] = pushed_;                                                                    \
    } while (0)
