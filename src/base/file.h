/* Reading files. Every failure names the file. */
#pragma once

#include "base/arena.h"

typedef struct fx_file {
    int descriptor;
    size_t size;
    const char *path;
} fx_file;

bool fx_is_folder(const char *path);
bool fx_is_file(const char *path);

/* Opens a regular file. path must outlive it. */
fx_status fx_file_open(const char *path, fx_file *file);
fx_status fx_file_read(const fx_file *file, size_t offset, size_t size, void *destination);
void fx_file_close(fx_file *file);

/* The whole of a file, followed by a NUL. The caller frees *data. */
fx_status fx_read_file(const char *path, char **data, size_t *size);
