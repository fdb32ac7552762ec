/* Serving's files of models, of batching and of monitoring. A field that is not known is refused by name. */
#pragma once

#include "text_fields.h"

typedef struct {
    const char *name;
    int64_t version;
} version_label;

typedef struct model_config {
    const struct model_config *next;
    const char *name, *base_path;
    int64_t latest;          /* how many of the highest versions to serve */
    const int64_t *specific; /* the only versions to serve, or NULL */
    const version_label *labels;
    size_t specific_count, label_count;
    bool logs_requests;
} model_config;

/* Has `read` interpret the file. A failure names the file. */
void read_config(workspace *space, const char *path, void (*read)(workspace *, const text_field *file, void *result),
                 void *result);

/* Stores a `const model_config *`. */
void read_models(workspace *space, const text_field *file, void *first);

/* These change a `server_settings`. */
void read_batching(workspace *space, const text_field *file, void *changed);
void read_monitoring(workspace *space, const text_field *file, void *changed);
