/* The models by name, and the state of each version. One thread changes them, under the lock, and any may ask. */
#pragma once

#include <sys/queue.h>

#include "configs.h"
#include "metrics.h"
#include "servable.h"

typedef struct version_entry {
    LIST_ENTRY(version_entry) link;
    int64_t number;
    Wire__State state;
    workspace failure; /* of its last load */
    servable *loaded;  /* while it is available */

    /* Only the watcher reads these. */
    uint64_t files; /* a hash of their sizes and times, as they were last tried */
    int64_t tries;
    double tried_at;
    bool wanted;
} version_entry;

/* It is never freed. One that leaves the configuration just has no available version. */
typedef struct model_entry {
    struct model_entry *next;
    const char *name;
    LIST_HEAD(, version_entry) versions; /* from the highest down */
    version_label *labels;
    size_t label_count;
    model_metrics metrics;

    char *complaint; /* the watcher's last, which it does not repeat */
} model_entry;

extern struct catalogue {
    pthread_mutex_t mutex;
    _Atomic(model_entry *) models;
    atomic_bool complete; /* every model has had a version available */
} catalogue;

/* What a request asks for. */
typedef struct {
    const char *name, *label; /* the label may be NULL */
    bool has_version;
    int64_t version;
} model_spec;

/* Or NULL. */
model_entry *find_model(const char *name);

/* The caller releases it. `model` is the spec's, or NULL. */
servable *acquire_version(workspace *space, model_entry *model, const model_spec *spec);

Wire__StatusReply *model_status(workspace *space, model_entry *model, const model_spec *spec);

static inline bool is_healthy(void) {
    return catalogue.complete && !stopping;
}
