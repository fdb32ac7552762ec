/* A folder that lasts for a group of tests. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char scratch[64];

/* In memory where it can be, since each save waits for the disk. */
static inline int make_scratch(void **unused) {
    snprintf(scratch, sizeof scratch, "%s/flexor-XXXXXX", access("/dev/shm", W_OK) ? P_tmpdir : "/dev/shm");
    return !mkdtemp(scratch);
}

static inline int remove_scratch_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    return remove(path);
}

static inline int remove_scratch(void **unused) {
    return nftw(scratch, remove_scratch_entry, 4, FTW_DEPTH | FTW_PHYS);
}
