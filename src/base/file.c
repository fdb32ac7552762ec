#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

bool fx_is_folder(const char *path) {
    struct stat info;
    return !stat(path, &info) && S_ISDIR(info.st_mode);
}

bool fx_is_file(const char *path) {
    struct stat info;
    return !stat(path, &info) && S_ISREG(info.st_mode);
}

static fx_status cannot_read(const char *path) {
    return fx_fail(errno == ENOENT ? FX_NOT_FOUND : FX_IO_ERROR, "cannot read '%s': %s", path, strerror(errno));
}

fx_status fx_file_open(const char *path, fx_file *file) {
    /* O_NONBLOCK, so that a named pipe is refused and not waited on. */
    *file = (fx_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), .path = path};
    if (file->descriptor < 0)
        return cannot_read(path);
    struct stat info;
    if (fstat(file->descriptor, &info) || !S_ISREG(info.st_mode)) {
        fx_file_close(file);
        return fx_fail(FX_IO_ERROR, "cannot read '%s': it is not a regular file", path);
    }
    file->size = (size_t)info.st_size;
    return FX_OK;
}

fx_status fx_file_read(const fx_file *file, size_t offset, size_t size, void *destination) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->descriptor, (char *)destination + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return cannot_read(file->path);
        if (got == 0)
            return fx_fail(FX_IO_ERROR, "cannot read '%s': it ends early", file->path);
        done += got > 0 ? (size_t)got : 0;
    }
    return FX_OK;
}

void fx_file_close(fx_file *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

fx_status fx_read_file(const char *path, char **data, size_t *size) {
    fx_file file;
    FX_TRY(fx_file_open(path, &file));
    char *bytes = fx_allocate(file.size + 1);
    fx_status status = bytes ? fx_file_read(&file, 0, file.size, bytes) : fx_out_of_memory();
    fx_file_close(&file);
    if (status) {
        fx_free(bytes);
        return status;
    }
    bytes[file.size] = 0;
    *data = bytes;
    *size = file.size;
    return FX_OK;
}
