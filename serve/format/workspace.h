/* The memory of one request, and its failure. Code that is given a workspace fails by `refuse`, which jumps to the
 * innermost `attempt` on it. One thread at a time may use a workspace. */
#pragma once

#include <flexor/flexor.h>
#include <setjmp.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* gRPC's codes, which are also TensorFlow's. */
typedef enum {
    CODE_OK = 0,
    CODE_CANCELLED = 1,
    CODE_INVALID_ARGUMENT = 3,
    CODE_DEADLINE_EXCEEDED = 4,
    CODE_NOT_FOUND = 5,
    CODE_PERMISSION_DENIED = 7,
    CODE_RESOURCE_EXHAUSTED = 8, /* the request is too large */
    CODE_FAILED_PRECONDITION = 9,
    CODE_UNIMPLEMENTED = 12,
    CODE_INTERNAL = 13,
    CODE_UNAVAILABLE = 14,
    CODE_DATA_LOSS = 15,
    CODE_COUNT
} status_code;

enum { MOST_MESSAGE_BYTES = 2000 }; /* gRPC's clients refuse trailers of over 8 KB, and an escape takes three bytes */

/* A limit on what several workspaces hold together. The first mebibyte of each is outside it. */
typedef struct shared_limit shared_limit;

shared_limit *new_shared_limit(size_t bytes);

/* All zeros is an empty workspace with no limit. */
typedef struct workspace {
    size_t limit, used;   /* in bytes, with the growth of buffers */
    shared_limit *shared; /* or NULL */
    size_t shared_used;
    bool (*is_called_off)(const struct workspace *self); /* or NULL. Asked before it takes memory */
    struct block *blocks;
    struct cleanup *cleanups;
    jmp_buf *landing;
    status_code code; /* of the last failure */
    char *message;
} workspace;

/* Calls body, and returns false if it was refused. */
bool attempt(workspace *space, void (*body)(void *context), void *context);

/* Records a failure without a jump. The arguments may include the last message, to which this adds context. */
PRINTF(3) void set_failure(workspace *space, status_code code, const char *format, ...);
__attribute__((noreturn)) PRINTF(3) void refuse(workspace *space, status_code code, const char *format, ...);

/* Jumps with the failure that is recorded already, such as one that an `attempt` has caught. */
__attribute__((noreturn)) void refuse_again(workspace *space);

/* Frees a status that is a failure, and refuses with its message. */
void check(workspace *space, fx_status status);

/* Never NULL. */
const char *failure_message(const workspace *space);

/* Frees all that it holds but its failure, which `clear_workspace` frees too. It may then be used again. */
void release_memory(workspace *space);
void clear_workspace(workspace *space);

/* Memory that is aligned for any element. It is not cleared, and NULL past a limit, with the failure recorded. */
void *try_allot(workspace *space, size_t size);

/* These refuse instead. Only NEW clears. */
__attribute__((returns_nonnull)) void *allot(workspace *space, size_t count, size_t size);
__attribute__((returns_nonnull)) void *allot_zeroed(workspace *space, size_t count, size_t size);
#define NEW(space, type, count) ((type *)allot_zeroed(space, count, sizeof(type)))
PRINTF(2) char *text_in_space(workspace *space, const char *format, ...);

/* Has `release(thing)` called when the memory is released, or at once if this is refused. */
void defer(workspace *space, void (*release)(void *thing), void *thing);
fx_tensor *keep_tensor(workspace *space, fx_tensor *tensor);

/* A tensor that the workspace keeps. */
fx_tensor *wrap_tensor(workspace *space, fx_dtype dtype, int rank, const int64_t *shape, const void *data);

/* Bytes that grow. They may outlive the workspace, and their owner frees `data`. */
typedef struct {
    char *data;
    size_t size, capacity;
} byte_buffer;

/* One that is freed with the workspace's memory. */
byte_buffer *new_buffer(workspace *space);

/* Room for `more` bytes past the size, which the caller then raises. */
char *grow_buffer(workspace *space, byte_buffer *out, size_t more);

static inline char *reserve(workspace *space, byte_buffer *out, size_t more) {
    return more < out->capacity - out->size ? out->data + out->size : grow_buffer(space, out, more);
}

void put_bytes(workspace *space, byte_buffer *out, const void *bytes, size_t size);
void put_text(workspace *space, byte_buffer *out, const char *text);
PRINTF(3) void put_format(workspace *space, byte_buffer *out, const char *format, ...);
