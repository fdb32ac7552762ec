#include "tensor/buffer.h"

#include <pthread.h>
#include <string.h>

#include "base/limits.h"

#define SMALLEST ((size_t)FX_ALIGNMENT)
#define LARGEST_SMALL (SMALLEST << (FX_SIZE_CLASSES - 1))
#define POOL_BYTES ((size_t)32 << 20)

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
/* Recycling must not hide an overrun or a use after release. */
static void expose(fx_buffer *buffer, size_t bytes) {
    ASAN_POISON_MEMORY_REGION(buffer->data, buffer->capacity);
    ASAN_UNPOISON_MEMORY_REGION(buffer->data, bytes);
}
#else
static void expose(fx_buffer *buffer, size_t bytes) {}
#endif

/* Oldest first. */
static struct {
    pthread_mutex_t mutex;
    fx_buffer *entries[FX_CACHE_ENTRIES];
    int count;
    size_t bytes;
} cache = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void lock_cache(void) {
    pthread_mutex_lock(&cache.mutex);
}

static void unlock_cache(void) {
    pthread_mutex_unlock(&cache.mutex);
}

static fx_buffer *remove_entry(int index) {
    fx_buffer *buffer = cache.entries[index];
    memmove(&cache.entries[index], &cache.entries[index + 1], (size_t)(--cache.count - index) * sizeof(fx_buffer *));
    cache.bytes -= buffer->capacity;
    return buffer;
}

__attribute__((constructor)) static void guard_cache_across_fork(void) {
    pthread_atfork(lock_cache, unlock_cache, unlock_cache);
}

__attribute__((destructor)) static void empty_cache(void) {
    lock_cache();
    while (cache.count)
        fx_free(remove_entry(cache.count - 1));
    unlock_cache();
}

/* The best fit. When there is none, the nearest smaller buffer goes, so that buffers grow and do not pile up. */
static fx_buffer *take_cached(size_t bytes) {
    int fit = -1, smaller = -1;
    lock_cache();
    for (int i = 0; i < cache.count; i++) {
        size_t capacity = cache.entries[i]->capacity;
        if (capacity >= bytes && capacity / 4 <= bytes && (fit < 0 || capacity <= cache.entries[fit]->capacity))
            fit = i;
        if (capacity < bytes && capacity > bytes / 2 && (smaller < 0 || capacity > cache.entries[smaller]->capacity))
            smaller = i;
    }
    fx_buffer *found = fit >= 0 ? remove_entry(fit) : NULL;
    fx_buffer *outgrown = fit < 0 && smaller >= 0 ? remove_entry(smaller) : NULL;
    unlock_cache();
    fx_free(outgrown);
    return found;
}

static void keep_cached(fx_buffer *buffer) {
    if (buffer->capacity > FX_CACHE_BYTES / 2) {
        fx_free(buffer);
        return;
    }
    lock_cache();
    while (cache.count == FX_CACHE_ENTRIES || cache.bytes + buffer->capacity > FX_CACHE_BYTES)
        fx_free(remove_entry(0));
    cache.entries[cache.count++] = buffer;
    cache.bytes += buffer->capacity;
    unlock_cache();
}

static int size_class(size_t bytes) {
    return bytes <= SMALLEST ? 0 : 64 - __builtin_clzll((bytes - 1) / SMALLEST);
}

fx_buffer *fx_buffer_new(fx_pool *pool, size_t bytes) {
    fx_buffer *buffer = NULL;
    size_t capacity = bytes;
    if (bytes > SIZE_MAX / 4)
        return NULL;
    if (bytes > LARGEST_SMALL) {
        buffer = take_cached(bytes);
    } else if (pool) {
        int index = size_class(bytes);
        capacity = SMALLEST << index;
        if ((buffer = pool->spare[index])) {
            pool->spare[index] = buffer->next;
            pool->bytes -= capacity;
        }
    }
    if (!buffer) {
        if (!(buffer = fx_allocate_aligned(sizeof *buffer + capacity)))
            return NULL;
        buffer->capacity = capacity;
    }
    atomic_init(&buffer->references, 1);
    buffer->finalize = NULL;
    expose(buffer, bytes);
    return buffer;
}

void fx_buffer_recycle(fx_buffer *buffer, fx_pool *pool) {
    if (buffer->finalize)
        buffer->finalize(buffer, pool);
    expose(buffer, 0);
    int index = size_class(buffer->capacity);
    if (buffer->capacity > LARGEST_SMALL) {
        keep_cached(buffer);
    } else if (pool && buffer->capacity == SMALLEST << index && pool->bytes < POOL_BYTES) {
        buffer->next = pool->spare[index];
        pool->spare[index] = buffer;
        pool->bytes += buffer->capacity;
    } else {
        fx_free(buffer);
    }
}

void fx_pool_clear(fx_pool *pool) {
    for (int index = 0; index < FX_SIZE_CLASSES; index++)
        for (fx_buffer *buffer = pool->spare[index], *next; buffer; buffer = next) {
            next = buffer->next;
            fx_free(buffer);
        }
    *pool = (fx_pool){0};
}
