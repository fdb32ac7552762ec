#include "base/arena.h"

#include <limits.h>
#include <setjmp.h>
#include <string.h>

#include "base/memory.h"
#include "base/poison.h"

enum { FIRST_BLOCK = 2048, LARGEST_BLOCK = 64 * 1024, GRAIN = 16 };

struct fx_block {
    struct fx_block *next;
    size_t size;
    _Alignas(FX_ALIGNMENT) char data[];
};

struct fx_cleanup {
    struct fx_cleanup *next;
    void (*function)(void *);
    void *object;
};

typedef struct {
    jmp_buf target;
    volatile fx_status failure;
} guard;

static _Thread_local guard *innermost;

void fx_arena_clear(fx_arena *arena) {
    for (struct fx_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->function(cleanup->object);
    for (struct fx_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        fx_free(block);
    }
    *arena = (fx_arena){0};
}

static char *add_block(fx_arena *arena, size_t size) {
    struct fx_block *block = fx_allocate_aligned(sizeof *block + size);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    block->size = size;
    arena->blocks = block;
    fx_poison(block->data, size);
    return block->data;
}

static char *take(fx_arena *arena, size_t bytes) {
    if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
        size_t size = arena->blocks ? (size_t)fx_min(LARGEST_BLOCK, 2 * (int64_t)arena->blocks->size) : FIRST_BLOCK;
        if (bytes > size / 4)
            return add_block(arena, bytes);
        char *data = add_block(arena, size);
        if (!data)
            return NULL;
        arena->next = data;
        arena->end = data + size;
    }
    arena->next += bytes;
    return arena->next - bytes;
}

void *fx_arena_try(fx_arena *arena, size_t bytes) {
    if (bytes > SIZE_MAX / 2)
        return NULL;
    char *memory = take(arena, bytes ? (bytes + FX_RED_ZONE + GRAIN - 1) / GRAIN * GRAIN : GRAIN);
    if (memory)
        fx_unpoison(memory, bytes);
    return memory;
}

fx_status fx_guard(void (*body)(void *), void *context) {
    guard frame, *outer = innermost;
    frame.failure = FX_OK;
    innermost = &frame;
    if (!_setjmp(frame.target))
        body(context);
    innermost = outer;
    return frame.failure;
}

void fx_raise(fx_status failure) {
    innermost->failure = failure;
    _longjmp(innermost->target, 1);
}

void *fx_arena_array(fx_arena *arena, size_t count, size_t size) {
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : fx_arena_try(arena, bytes);
    if (!memory)
        fx_raise(fx_out_of_memory());
    return memset(memory, 0, bytes);
}

void *fx_arena_copy(fx_arena *arena, const void *data, size_t bytes) {
    void *copy = fx_arena_array(arena, bytes, 1);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *fx_arena_string(fx_arena *arena, const void *bytes, size_t length) {
    char *copy = FX_NEW(arena, char, length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

char *fx_arena_text(fx_arena *arena, fx_text *text) {
    char *copy = text->failed ? NULL : fx_arena_try(arena, text->length + 1);
    if (copy)
        memcpy(copy, fx_text_string(text), text->length + 1);
    fx_text_free(text);
    if (!copy)
        fx_raise(fx_out_of_memory());
    return copy;
}

char *fx_arena_format(fx_arena *arena, const char *format, ...) {
    fx_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    fx_text_add_list(&text, format, arguments);
    va_end(arguments);
    return fx_arena_text(arena, &text);
}

void fx_arena_own(fx_arena *arena, void (*cleanup)(void *), void *object) {
    struct fx_cleanup *entry = fx_arena_try(arena, sizeof *entry);
    if (!entry) {
        cleanup(object);
        fx_raise(fx_out_of_memory());
    }
    *entry = (struct fx_cleanup){arena->cleanups, cleanup, object};
    arena->cleanups = entry;
}

void *fx_arena_grow(fx_arena *arena, void *items, int *capacity, size_t size) {
    if (*capacity > INT_MAX / 2)
        fx_raise(fx_out_of_memory());
    int larger = *capacity ? 2 * *capacity : 4;
    void *moved = fx_arena_array(arena, (size_t)larger, size);
    if (*capacity)
        memcpy(moved, items, (size_t)*capacity * size);
    *capacity = larger;
    return moved;
}
