/* Reading files. Every failure names the file. */
#pragma once

#include "base/arena.h"

typedef struct fx_file {
    int descriptor;
    size_t size;
    const char *path;
} fx_file;

/* True also where that cannot be told, so that reading the path gives the reason. */
bool fx_exists(const char *path);
bool fx_is_folder(const char *path);
bool fx_is_file(const char *path);

fx_status fx_file_read(const fx_file *file, size_t offset, size_t size, void *destination);

/* The whole of a file, followed by a NUL. The caller frees *data. */
fx_status fx_read_file(const char *path, char **data, size_t *size);

/* Refuses a path that leads out of a folder, which is absolute, or NULL to allow nothing. It goes by the path's text,
 * so the folder may hold links to files elsewhere. */
fx_status fx_confine_path(const char *folder, const char *path);

/* What follows the last slash. */
const char *fx_base_name(const char *path);

/* ---- Each of these may raise, and what it returns belongs to the arena. ---- */

/* Opens a regular file, and refuses a Git LFS pointer. path must outlive it. */
fx_file *fx_arena_open(fx_arena *arena, const char *path);

const char *fx_folder_of(fx_arena *arena, const char *path);
const char *fx_join_path(fx_arena *arena, const char *folder, const char *name);
const char *fx_absolute_path(fx_arena *arena, const char *path);

typedef FX_VECTOR(const char *) fx_paths;

/* The names in a folder that are not hidden, in order, with "9" before "10". */
fx_paths fx_list_folder(fx_arena *arena, const char *path);
