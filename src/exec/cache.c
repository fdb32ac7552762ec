/* An entry's memory lasts as long as its cache, and is reused. So a reader may follow the links with no lock: it pins
 * an entry first, and only then sees whether that is listed and what it holds. A reader that a reused entry leads into
 * another bucket misses, and looks again before it builds. */
#include "exec/cache.h"

#include "base/watch.h"

/* An entry's state is the sum of these, with a PIN for each reader. */
enum {
    OCCUPIED = 1, /* it has contents, or they are being freed */
    LISTED = 2,   /* it is in its bucket */
    RETIRED = 4,  /* whoever takes the last pin out frees its contents */
    PIN = 8
};

typedef struct {
    void *key;
    size_t key_size;
    int version;
    fx_graph *graph;
    void *result;
    fx_status refusal;
} contents;

typedef struct fx_cache_entry {
    atomic_uint state;
    _Atomic uint64_t hash, last_used;
    _Atomic(struct fx_cache_entry *) next_in_bucket;
    contents held;
    struct fx_cache_entry *next, *next_retired;
} entry;

static int version_of(const _Atomic int *version) {
    return version ? *version : 0;
}

static void free_contents(const contents *held) {
    fx_free(held->key);
    fx_graph_free(held->graph);
    fx_status_free(held->refusal);
}

/* A reader on its way past may pin and unpin it at any time, so two threads can both find their pin the last. */
static void unpin(entry *pinned) {
    unsigned unused = OCCUPIED + RETIRED;
    if (atomic_fetch_sub_explicit(&pinned->state, PIN, memory_order_acq_rel) != unused + PIN ||
        !atomic_compare_exchange_strong(&pinned->state, &unused, OCCUPIED))
        return;
    free_contents(&pinned->held);
    pinned->state -= OCCUPIED;
}

static inline bool find(fx_program_cache *cache, const void *key, size_t key_size, uint64_t hash, fx_lease *lease) {
    for (entry *found = cache->buckets[hash % FX_PROGRAM_BUCKETS]; found; found = found->next_in_bucket) {
        if (atomic_load_explicit(&found->hash, memory_order_relaxed) != hash)
            continue;
        const unsigned state = atomic_fetch_add_explicit(&found->state, PIN, memory_order_acquire);
        const contents *held = &found->held;
        if ((state & LISTED) && held->version == version_of(cache->version) && held->key_size == key_size &&
            !memcmp(held->key, key, key_size)) {
            atomic_store_explicit(&found->last_used, atomic_load_explicit(&cache->clock, memory_order_relaxed),
                                  memory_order_relaxed);
            *lease = (fx_lease){.entry = found, .result = held->result, .alone = state < PIN};
            return true;
        }
        unpin(found);
    }
    return false;
}

/* Needs the mutex. The entry is pinned and put on a list, for unpin_retired once the mutex is let go. */
static void retire(fx_program_cache *cache, entry *listed, entry **retired) {
    _Atomic(entry *) *link = &cache->buckets[listed->hash % FX_PROGRAM_BUCKETS];
    while (*link != listed)
        link = &(*link)->next_in_bucket;
    *link = listed->next_in_bucket;
    listed->state += PIN + RETIRED - LISTED;
    listed->next_retired = *retired;
    *retired = listed;
}

static void unpin_retired(entry *retired) {
    for (entry *next; retired; retired = next) {
        next = retired->next_retired;
        unpin(retired);
    }
}

static void drop(fx_program_cache *cache, bool only_outdated) {
    entry *retired = NULL;
    fx_lock(&cache->mutex);
    for (entry *at = cache->entries; at; at = at->next)
        if ((at->state & LISTED) && (!only_outdated || at->held.version != version_of(cache->version)))
            retire(cache, at, &retired);
    fx_unlock(&cache->mutex);
    unpin_retired(retired);
}

void fx_drop_programs(void *cache) {
    drop(cache, false);
}

void fx_drop_outdated_programs(fx_program_cache *cache) {
    if (version_of(cache->version))
        drop(cache, true);
}

void fx_program_cache_clear(fx_program_cache *cache) {
    fx_drop_programs(cache);
    for (entry *at; (at = cache->entries); fx_free(at))
        cache->entries = at->next;
}

/* Needs the mutex. Refusals have a limit of their own, so that no number of them evicts a program. */
static void make_room(fx_program_cache *cache, bool for_refusal, entry **retired) {
    entry *oldest = NULL;
    int count = 0;
    for (entry *at = cache->entries; at; at = at->next)
        if ((at->state & LISTED) && (at->held.refusal != FX_OK) == for_refusal) {
            oldest = oldest && oldest->last_used < at->last_used ? oldest : at;
            count++;
        }
    if (oldest && count >= (for_refusal ? FX_MAX_CACHED_REFUSALS : FX_MAX_CACHED_PROGRAMS))
        retire(cache, oldest, retired);
}

/* Needs the mutex. NULL if memory runs out. */
static entry *vacant_entry(fx_program_cache *cache) {
    entry *vacant = cache->entries;
    while (vacant && (vacant->state & OCCUPIED))
        vacant = vacant->next;
    if (!vacant && (vacant = fx_allocate_aligned(sizeof *vacant))) {
        *vacant = (entry){.next = cache->entries};
        cache->entries = vacant;
    }
    return vacant;
}

/* Takes over the contents, and returns their entry pinned, or NULL if memory runs out. Threads that build for one key
 * at once each add an entry. The newest is found, and the others are evicted in time. */
static entry *insert(fx_program_cache *cache, const contents *fresh, uint64_t hash) {
    entry *retired = NULL;
    fx_lock(&cache->mutex);
    entry *added = vacant_entry(cache);
    if (added && fresh->key_size)
        make_room(cache, fresh->refusal != FX_OK, &retired);
    if (added) {
        added->held = *fresh;
        added->hash = hash;
        added->last_used = cache->clock++;
        added->state += PIN + OCCUPIED + (fresh->key_size ? LISTED : RETIRED);
    }
    if (added && fresh->key_size) {
        added->next_in_bucket = cache->buckets[hash % FX_PROGRAM_BUCKETS];
        cache->buckets[hash % FX_PROGRAM_BUCKETS] = added;
    }
    fx_unlock(&cache->mutex);
    unpin_retired(retired);
    if (!added)
        free_contents(fresh);
    return added;
}

typedef struct {
    fx_graph_filler *fill;
    void *context, *result;
    fx_graph *graph;
} filling;

static void run_filler(void *context) {
    filling *work = context;
    work->result = work->fill(work->graph, work->context);
}

fx_status fx_fill_graph(const _Atomic int *version, fx_graph_filler *fill, void *context, fx_graph **graph,
                        void **result) {
    for (;;) {
        const int before = version_of(version);
        filling work = {.fill = fill, .context = context, .graph = fx_graph_new()};
        fx_status status = work.graph ? fx_guard(run_filler, &work) : fx_out_of_memory();
        const bool again = version_of(version) != before && !fx_is_fatal(status);
        if (!status && !again) {
            *graph = work.graph;
            *result = work.result;
            return FX_OK;
        }
        fx_graph_free(work.graph);
        if (!again)
            return status;
        fx_status_free(status);
    }
}

typedef struct {
    fx_program_cache *cache;
    const void *key;
    size_t key_size;
    uint64_t hash;
    fx_graph_filler *fill;
    void *context;
    fx_lease *lease;
} miss;

static void find_or_add(void *context) {
    const miss *work = context;
    fx_program_cache *cache = work->cache;
    if (work->lease->entry || find(cache, work->key, work->key_size, work->hash, work->lease))
        return;
    contents fresh = {.key_size = work->key_size};
    fresh.refusal = fx_fill_graph(cache->version, work->fill, work->context, &fresh.graph, &fresh.result);
    fresh.version = version_of(cache->version);
    fx_drop_outdated_programs(cache);
    if (fx_is_fatal(fresh.refusal))
        fx_raise(fresh.refusal);
    if (!(fresh.key = fx_allocate(work->key_size))) {
        free_contents(&fresh);
        fx_raise(fx_out_of_memory());
    }
    memcpy(fresh.key, work->key, work->key_size);
    *work->lease = (fx_lease){.entry = insert(cache, &fresh, work->hash), .result = fresh.result, .alone = true};
    if (!work->lease->entry)
        fx_raise(fx_out_of_memory());
}

fx_status fx_lease_begin(fx_program_cache *cache, const void *key, size_t key_size, fx_graph_filler *fill,
                         void *context, fx_lease *lease) {
    const uint64_t hash = fx_hash(key, key_size);
    fx_status status = FX_OK;
    if (__builtin_expect(!find(cache, key, key_size, hash, lease), 0)) {
        lease->entry = NULL;
        status = cache->guard(cache->owner, find_or_add, &(miss){cache, key, key_size, hash, fill, context, lease});
    }
    if (!status && lease->entry && lease->entry->held.refusal)
        status = fx_status_copy(lease->entry->held.refusal);
    if (status && lease->entry)
        unpin(lease->entry);
    return status;
}

void fx_lease_end(const fx_lease *lease) {
    unpin(lease->entry);
}
