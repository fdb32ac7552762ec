/* A model's versions as they lie on the disk. */
#pragma once

#include "format/workspace.h"

typedef struct {
    int64_t number;
    const char *path;
} stored_version;

/* From the highest down. A path that is itself a model is the only version: 1, unless its name is a number. */
size_t list_versions(workspace *space, const char *base_path, stored_version **versions);

/* A name for the model at a path: that of its folder, or of its file without the ending. */
const char *name_from_path(workspace *space, const char *path);

typedef struct {
    uint64_t hash; /* which changes with any file that loading reads */
    double age;    /* seconds since the last change */
} file_state;

file_state state_of_files(workspace *space, const char *path);
