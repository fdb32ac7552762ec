/* What xla.c finds in xla_registry.c. These functions may be called on any thread, without Python's lock. */
#pragma once

#include "native.h"

#include <stdatomic.h>

typedef struct {
    fx_dtype dtype;
    borrowed_tensor fixed; /* its tensor is NULL if this is the call's next operand */
} xla_input;

/* Its users are the ticket that a lowered computation holds, and each call in a compiled one. JAX may drop the ticket
 * while a run is still queued. Once the last user has gone, xla_collect frees the entry. */
typedef struct xla_entry {
    struct xla_entry *next;
    atomic_size_t users;
    PyObject *arguments; /* of xla_register, which own the key and the executable */
    const char *key;
    fx_executable *executable;
    size_t key_size, input_count, output_count;
    xla_input inputs[];
} xla_entry;

/* NULL if no entry has the key. */
xla_entry *xla_retain(const char *key, size_t size);
void xla_release(void *entry);
