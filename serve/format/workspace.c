#include "workspace.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under ASan each allocation is a block of its own, so that its ends are guarded. */
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 4000 };
#endif

struct block {
    struct block *next;
    size_t taken, size;
    _Alignas(max_align_t) char bytes[];
};

struct cleanup {
    struct cleanup *next;
    void (*release)(void *thing);
    void *thing;
};

struct shared_limit {
    size_t bytes;
    atomic_size_t used;
};

shared_limit *new_shared_limit(size_t bytes) {
    shared_limit *limit = malloc(sizeof *limit);
    if (limit)
        *limit = (shared_limit){bytes};
    return limit;
}

bool attempt(workspace *space, void (*body)(void *context), void *context) {
    jmp_buf landing, *const outer = space->landing;
    if (setjmp(landing)) {
        space->landing = outer;
        return false;
    }
    space->landing = &landing;
    body(context);
    space->landing = outer;
    return true;
}

static void record(workspace *space, status_code code, const char *format, va_list arguments) {
    char text[MOST_MESSAGE_BYTES + 1];
    if (vsnprintf(text, sizeof text, format, arguments) > MOST_MESSAGE_BYTES)
        memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
    free(space->message);
    space->message = strdup(text);
    space->code = code;
}

void set_failure(workspace *space, status_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(space, code, format, arguments);
    va_end(arguments);
}

void refuse(workspace *space, status_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(space, code, format, arguments);
    va_end(arguments);
    longjmp(*space->landing, 1);
}

void refuse_again(workspace *space) {
    longjmp(*space->landing, 1);
}

void check(workspace *space, fx_status status) {
    if (!status)
        return;
    status_code code = CODE_INTERNAL;
    switch (fx_status_code(status)) {
    case FX_INVALID_ARGUMENT: code = CODE_INVALID_ARGUMENT; break;
    case FX_INVALID_MODEL: code = CODE_DATA_LOSS; break;
    case FX_UNSUPPORTED: code = CODE_UNIMPLEMENTED; break;
    case FX_NOT_FOUND: code = CODE_NOT_FOUND; break;
    case FX_OUT_OF_MEMORY: code = CODE_RESOURCE_EXHAUSTED; break;
    case FX_CANCELLED: code = CODE_DEADLINE_EXCEEDED; break;
    default: break;
    }
    set_failure(space, code, "%s", fx_status_message(status));
    fx_status_free(status);
    longjmp(*space->landing, 1);
}

const char *failure_message(const workspace *space) {
    return space->message ? space->message : space->code ? "out of memory" : "";
}

void release_memory(workspace *space) {
    for (; space->cleanups; space->cleanups = space->cleanups->next)
        space->cleanups->release(space->cleanups->thing);
    while (space->blocks) {
        struct block *block = space->blocks;
        space->blocks = block->next;
        free(block);
    }
    if (space->shared_used)
        space->shared->used -= space->shared_used;
    space->used = space->shared_used = 0;
}

void clear_workspace(workspace *space) {
    release_memory(space);
    free(space->message);
    space->message = NULL;
    space->code = CODE_OK;
}

static bool take_shared(workspace *space, size_t size) {
    const size_t free_bytes = 1 << 20;
    if (!space->shared || space->used + size <= free_bytes)
        return true;
    if (atomic_fetch_add(&space->shared->used, size) + size > space->shared->bytes) {
        space->shared->used -= size;
        return false;
    }
    space->shared_used += size;
    return true;
}

/* realloc, for memory that grows by `size` to `whole`. NULL with the failure recorded. */
static void *take_memory(workspace *space, void *memory, size_t size, size_t whole) {
    if (space->is_called_off && space->is_called_off(space)) {
        set_failure(space, CODE_CANCELLED, "nobody waits for the reply");
    } else if (space->limit && size > space->limit - space->used) {
        set_failure(space, CODE_RESOURCE_EXHAUSTED,
                    "the request or its reply takes more than the limit of %zu bytes in memory", space->limit);
    } else if (!take_shared(space, size)) {
        set_failure(space, CODE_UNAVAILABLE, "other requests hold too much memory. Try again later");
    } else if (size > SIZE_MAX / 4 || !(memory = realloc(memory, whole))) {
        set_failure(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
    } else {
        space->used += size;
        return memory;
    }
    return NULL;
}

void *try_allot(workspace *space, size_t size) {
    struct block *last = space->blocks;
    const size_t start = last ? (last->taken + _Alignof(max_align_t) - 1) & -_Alignof(max_align_t) : 0;
    if (last && start <= last->size && size <= last->size - start) {
        last->taken = start + size;
        return last->bytes + start;
    }
    const bool alone = !BLOCK_BYTES || size > BLOCK_BYTES / 4;
    const size_t room = alone ? size : BLOCK_BYTES;
    struct block *block = take_memory(space, NULL, room, sizeof *block + room);
    if (!block)
        return NULL;
    struct block **place = alone && last ? &last->next : &space->blocks;
    *block = (struct block){*place, size, room};
    *place = block;
    return block->bytes;
}

void *allot(workspace *space, size_t count, size_t size) {
    const size_t total = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    void *memory = try_allot(space, total);
    if (!memory)
        refuse_again(space);
    return memory;
}

void *allot_zeroed(workspace *space, size_t count, size_t size) {
    return memset(allot(space, count, size), 0, count * size);
}

char *text_in_space(workspace *space, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "out of memory");
    defer(space, free, text);
    return text;
}

void defer(workspace *space, void (*release)(void *thing), void *thing) {
    struct cleanup *cleanup = try_allot(space, sizeof *cleanup);
    if (!cleanup) {
        release(thing);
        refuse_again(space);
    }
    *cleanup = (struct cleanup){space->cleanups, release, thing};
    space->cleanups = cleanup;
}

static void free_tensor(void *tensor) {
    fx_tensor_free(tensor);
}

fx_tensor *keep_tensor(workspace *space, fx_tensor *tensor) {
    defer(space, free_tensor, tensor);
    return tensor;
}

fx_tensor *wrap_tensor(workspace *space, fx_dtype dtype, int rank, const int64_t *shape, const void *data) {
    fx_tensor *tensor;
    check(space, fx_tensor_wrap(dtype, rank, shape, data, &tensor));
    return keep_tensor(space, tensor);
}

static void free_buffer(void *buffer) {
    free(((byte_buffer *)buffer)->data);
}

byte_buffer *new_buffer(workspace *space) {
    byte_buffer *buffer = NEW(space, byte_buffer, 1);
    defer(space, free_buffer, buffer);
    return buffer;
}

char *grow_buffer(workspace *space, byte_buffer *out, size_t more) {
    enum { LEAST_GROWTH = 256 };
    const size_t usual = out->capacity / 2 + LEAST_GROWTH, growth = more >= usual ? more + (more < SIZE_MAX) : usual;
    char *larger = take_memory(space, out->data, growth, out->capacity + growth);
    if (!larger)
        refuse_again(space);
    *out = (byte_buffer){larger, out->size, out->capacity + growth};
    return larger + out->size;
}

void put_bytes(workspace *space, byte_buffer *out, const void *bytes, size_t size) {
    if (size)
        memcpy(reserve(space, out, size), bytes, size);
    out->size += size;
}

void put_text(workspace *space, byte_buffer *out, const char *text) {
    put_bytes(space, out, text, strlen(text));
}

void put_format(workspace *space, byte_buffer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = reserve(space, out, size + 1);
    va_start(arguments, format);
    out->size += (size_t)vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
}
