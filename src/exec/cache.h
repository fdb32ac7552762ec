/* The programs of one owner, such as a model, by keys of bytes. It remembers refusals too. Past the limits in
 * base/limits.h the least recently used goes. Any thread may use a cache, and a hit takes no lock.
 *
 * A program that is leased lives until the lease ends. So its graph may be freed by any thread that calls on the
 * owner, with or without the owner's lock. */
#pragma once

#include "exec/program.h"

enum { FX_PROGRAM_BUCKETS = 512 };

/* Start from the first four fields. */
typedef struct fx_program_cache {
    /* Runs a body that builds under a guard, and under the owner's lock if it has one. It may run the body again. */
    fx_status (*guard)(void *owner, void (*body)(void *context), void *context);
    void *owner;
    const _Atomic int *version; /* which outdates all entries when it rises; or NULL */
    pthread_mutex_t mutex;      /* held while entries are listed and unlisted, but not while they are built or freed */
    struct fx_cache_entry *entries;
    _Atomic uint64_t clock; /* counts additions, so that a hit only reads it */
    _Atomic(struct fx_cache_entry *) buckets[FX_PROGRAM_BUCKETS];
} fx_program_cache;

/* Fills an empty graph. Returns its program, or whatever else is to be kept in its arena. May raise. */
typedef void *fx_graph_filler(fx_graph *graph, void *context);

typedef struct fx_lease {
    struct fx_cache_entry *entry;
    void *result; /* of the filler */
    bool alone;   /* there was no other lease when it began, so no other is alone until it ends */
} fx_lease;

/* Leases what is kept under a key, or else what `fill` makes, which is then kept unless the key is empty. A failure is
 * kept too, unless it is fatal, and gives no lease. */
fx_status fx_lease_begin(fx_program_cache *cache, const void *key, size_t key_size, fx_graph_filler *fill,
                         void *context, fx_lease *lease);
void fx_lease_end(const fx_lease *lease);

/* Each frees at once what is not leased. They may be called under the owner's lock, and from within a filler. */
void fx_drop_programs(void *cache);
void fx_drop_outdated_programs(fx_program_cache *cache);

/* Frees everything, once no other thread uses the cache. */
void fx_program_cache_clear(fx_program_cache *cache);

/* Has `fill` fill a new graph, which the caller frees, and another for as long as that raises the version, since it may
 * then have folded a variable that changes. `version` may be NULL. A failure gives no graph. */
fx_status fx_fill_graph(const _Atomic int *version, fx_graph_filler *fill, void *context, fx_graph **graph,
                        void **result);
