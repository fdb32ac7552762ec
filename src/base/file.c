#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

bool fx_exists(const char *path) {
    struct stat info;
    return !lstat(path, &info) || (errno != ENOENT && errno != ENOTDIR);
}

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

/* A clone without Git LFS has a few lines of text in place of each large file. */
static fx_status refuse_lfs_pointer(const fx_file *file) {
    static const char mark[] = "version https://git-lfs";
    enum { LONGEST_POINTER = 1024 };
    char start[sizeof mark - 1];
    if (file->size < sizeof start || file->size > LONGEST_POINTER)
        return FX_OK;
    FX_TRY(fx_file_read(file, 0, sizeof start, start));
    if (memcmp(start, mark, sizeof start) != 0)
        return FX_OK;
    return fx_fail(FX_INVALID_MODEL, "'%s' is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it",
                   file->path);
}

static void close_file(void *file) {
    close(((fx_file *)file)->descriptor);
}

static fx_status open_file(const char *path, fx_file *file) {
    /* O_NONBLOCK, so that a named pipe is refused and not waited on. */
    *file = (fx_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), .path = path};
    if (file->descriptor < 0)
        return cannot_read(path);
    struct stat info;
    if (fstat(file->descriptor, &info) || !S_ISREG(info.st_mode)) {
        close_file(file);
        return fx_fail(FX_IO_ERROR, "cannot read '%s': it is not a regular file", path);
    }
    file->size = (size_t)info.st_size;
    fx_status status = refuse_lfs_pointer(file);
    if (status)
        close_file(file);
    return status;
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

fx_status fx_read_file(const char *path, char **data, size_t *size) {
    fx_file file;
    FX_TRY(open_file(path, &file));
    char *bytes = fx_allocate(file.size + 1);
    fx_status status = bytes ? fx_file_read(&file, 0, file.size, bytes) : fx_out_of_memory();
    close_file(&file);
    if (status || !bytes) {
        fx_free(bytes);
        return status;
    }
    bytes[file.size] = 0;
    *data = bytes;
    *size = file.size;
    return FX_OK;
}

/* Takes the next name off a path, passing over slashes and ".". It is empty at the end. */
static fx_string take_name(const char **path) {
    fx_string name;
    do {
        *path += strspn(*path, "/");
        name = (fx_string){*path, strcspn(*path, "/")};
        *path += name.size;
    } while (name.size == 1 && *name.data == '.');
    return name;
}

/* Takes names off both for as long as both have some. False if two differ. */
static bool take_same_names(const char **folder, const char **path) {
    for (const char *a = *folder, *b = *path;; *folder = a, *path = b) {
        fx_string first = take_name(&a), second = take_name(&b);
        if (!first.size || !second.size)
            return true;
        if (first.size != second.size || memcmp(first.data, second.data, first.size) != 0)
            return false;
    }
}

static bool goes_up(const char *path) {
    for (fx_string name; (name = take_name(&path)).size;)
        if (name.size == 2 && !memcmp(name.data, "..", 2))
            return true;
    return false;
}

fx_status fx_confine_path(const char *folder, const char *path) {
    char room[PATH_MAX], *current = *path == '/' ? NULL : getcwd(room, sizeof room);
    const char *start = current ? current : "", *unmatched = folder, *rest = path;
    bool inside = folder && (current || *path == '/') && take_same_names(&unmatched, &start) &&
                  take_same_names(&unmatched, &rest) && !take_name(&unmatched).size && !goes_up(rest);
    if (inside)
        return FX_OK;
    return folder ? fx_reject("a model reads only its own files, and '%s' is outside '%s'", path, folder)
                  : fx_reject("a graph that is not loaded from a folder reads no files, such as '%s'", path);
}

const char *fx_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

fx_file *fx_arena_open(fx_arena *arena, const char *path) {
    fx_file *file = FX_NEW(arena, fx_file, 1);
    fx_check(open_file(path, file));
    fx_arena_own(arena, close_file, file);
    return file;
}

const char *fx_folder_of(fx_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? fx_arena_string(arena, path, (size_t)fx_max(slash - path, 1)) : ".";
}

const char *fx_join_path(fx_arena *arena, const char *folder, const char *name) {
    return fx_arena_format(arena, "%s%s%s", folder, *fx_base_name(folder) ? "/" : "", name);
}

const char *fx_absolute_path(fx_arena *arena, const char *path) {
    if (*path == '/')
        return path;
    char current[PATH_MAX];
    if (!getcwd(current, sizeof current))
        fx_raise(cannot_read(path));
    return fx_join_path(arena, current, path);
}

static void close_folder(void *folder) {
    closedir(folder);
}

static int by_version(const void *a, const void *b) {
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    return strverscmp(first + strspn(first, "0"), second + strspn(second, "0"));
}

fx_paths fx_list_folder(fx_arena *arena, const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        fx_raise(cannot_read(path));
    fx_arena_own(arena, close_folder, folder);
    fx_paths names = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            FX_PUSH(arena, names, fx_arena_format(arena, "%s", entry->d_name));
    if (names.count)
        qsort(names.items, (size_t)names.count, sizeof *names.items, by_version);
    return names;
}
