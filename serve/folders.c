#include "folders.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* -1 if it is no number. */
static int64_t number_in(const char *name) {
    errno = 0;
    const int64_t number = strtoll(name, NULL, 10);
    return !*name || name[strspn(name, "0123456789")] || errno ? -1 : number;
}

static bool is_folder(const char *path) {
    struct stat about;
    return !stat(path, &about) && S_ISDIR(about.st_mode);
}

static bool is_model(workspace *space, const char *path) {
    return !is_folder(path) || !access(text_in_space(space, "%s/saved_model.pb", path), F_OK) ||
           !access(text_in_space(space, "%s/saved_model.pbtxt", path), F_OK);
}

static int highest_first(const void *a, const void *b) {
    const stored_version *first = a, *second = b;
    return first->number != second->number ? (first->number < second->number ? 1 : -1)
                                           : strcmp(first->path, second->path);
}

static int is_numbered(const struct dirent *entry) {
    return number_in(entry->d_name) >= 0;
}

static size_t list_numbered(workspace *space, const char *base_path, stored_version **versions) {
    struct dirent **entries;
    const int found = scandir(base_path, &entries, is_numbered, NULL);
    if (found < 0)
        refuse(space, CODE_NOT_FOUND, "cannot read '%s': %m", base_path);
    *versions = NEW(space, stored_version, (size_t)found);
    size_t count = 0;
    for (int i = 0; i < found; i++) {
        const char *path = text_in_space(space, "%s/%s", base_path, entries[i]->d_name);
        if (is_folder(path))
            (*versions)[count++] = (stored_version){number_in(entries[i]->d_name), path};
        free(entries[i]);
    }
    free((void *)entries);
    qsort(*versions, count, sizeof **versions, highest_first);
    return count;
}

size_t list_versions(workspace *space, const char *base_path, stored_version **versions) {
    if (access(base_path, F_OK))
        refuse(space, CODE_NOT_FOUND, "cannot read '%s': %m%s", base_path,
               strstr(base_path, "://") ? ". Flexor reads only local folders, so mount or copy it" : "");
    if (!is_model(space, base_path))
        return list_numbered(space, base_path, versions);
    const int64_t number = number_in(basename(text_in_space(space, "%s", base_path)));
    *versions = NEW(space, stored_version, 1);
    **versions = (stored_version){number < 0 ? 1 : number, base_path};
    return 1;
}

const char *name_from_path(workspace *space, const char *path) {
    char *whole = text_in_space(space, "%s", path);
    for (const char *name = basename(whole);; name = basename(whole = dirname(whole))) {
        char *real = name[strspn(name, ".")] ? NULL : realpath(whole, NULL);
        if (real) {
            defer(space, free, real);
            name = basename(whole = real);
        }
        if (number_in(name) >= 0 || !strncmp(name, "saved_model.pb", strlen("saved_model.pb")))
            continue;
        const char *ending = is_folder(whole) ? NULL : strrchr(name, '.');
        return *name == '/' ? "default" : text_in_space(space, "%.*s", (int)(ending ? ending - name : INT32_MAX), name);
    }
}

static uint64_t mixed(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

file_state state_of_files(workspace *space, const char *path) {
    static const char *const parts[] = {"saved_model.pb", "saved_model.pbtxt", "variables", "assets", "assets.extra"};
    char *roots[COUNT(parts) + 1] = {(char *)path};
    for (size_t i = 0; i < COUNT(parts) && is_folder(path); i++)
        roots[i] = text_in_space(space, "%s/%s", path, parts[i]);
    FTS *tree = fts_open(roots, FTS_LOGICAL, NULL);
    if (!tree)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "cannot read '%s': %m", path);
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    file_state state = {1, INFINITY};
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        const struct stat *about = entry->fts_statp;
        if (entry->fts_info != FTS_F)
            continue;
        const uint64_t facts[] = {about->st_ino, !access(entry->fts_accpath, R_OK), (uint64_t)about->st_size,
                                  (uint64_t)about->st_mtim.tv_sec, (uint64_t)about->st_mtim.tv_nsec};
        uint64_t hash = 0;
        for (size_t i = 0; i < COUNT(facts); i++)
            hash = mixed(hash, facts[i]);
        for (const char *letter = entry->fts_name; *letter; letter++)
            hash = mixed(hash, (uint8_t)*letter);
        state.hash += hash; /* in any order */
        state.age = fmin(state.age, (double)(time.tv_sec - about->st_ctim.tv_sec) +
                                        1e-9 * (double)(time.tv_nsec - about->st_ctim.tv_nsec));
    }
    fts_close(tree);
    return state;
}
