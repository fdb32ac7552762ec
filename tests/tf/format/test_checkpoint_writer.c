#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tf/format/checkpoint.h"
#include "tf/format/checkpoint_writer.h"

enum { COUNT = 4096 };

static char folder[64], prefix[96];
static int renames_before_death;
static bool links_work;

/* These two take the place of the C library's. */
int rename(const char *old, const char *new) {
    if (!renames_before_death--)
        _exit(1);
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int link(const char *from, const char *to) {
    errno = EPERM;
    return links_work ? linkat(AT_FDCWD, from, AT_FDCWD, to, 0) : -1;
}

static fx_status save(int32_t value) {
    static int32_t values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = value;
    fx_tensor half = {values, .count = COUNT, .dtype = FX_INT32, .shape = {1, {COUNT}}};
    fx_checkpoint_item items[] = {{"x", "8192 4096,4096", &half}, {"x", "8192 0,4096", &half}};
    return fx_checkpoint_write(prefix, FX_COUNT(items), items);
}

typedef struct {
    fx_arena arena;
    int32_t value;
    int files;
} reading;

static void read_value(void *context) {
    reading *work = context;
    const fx_tensor *x = fx_checkpoint_read(fx_checkpoint_open(&work->arena, prefix), "x", "");
    work->value = (int32_t)fx_tensor_integer(x, x->count - 1);
    work->files = fx_list_folder(&work->arena, fx_folder_of(&work->arena, prefix)).count;
}

static reading saved(void) {
    reading work = {0};
    assert_string_equal(fx_status_message(fx_guard(read_value, &work)), "");
    fx_arena_clear(&work.arena);
    return work;
}

static int make_folder(void **state) {
    snprintf(folder, sizeof folder, "%s/flexor-XXXXXX", P_tmpdir);
    renames_before_death = -1;
    links_work = true;
    return !mkdtemp(folder) || snprintf(prefix, sizeof prefix, "%s/new/folder/model", folder) < 0;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *place) {
    return remove(path);
}

static int remove_folder(void **state) {
    return nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void saves_replace_each_other_and_leave_two_files(void **state) {
    for (int32_t value = 0; value < 6; value++) {
        links_work = value < 3;
        assert_null(save(value));
        assert_int_equal(saved().value, value);
        assert_int_equal(saved().files, 2);
    }
}

static void a_killed_save_leaves_a_whole_checkpoint(void **state) {
    assert_null(save(0));
    /* Each death is followed by each other, with no save between them. */
    for (int32_t turn = 0; turn < 32; turn++) {
        int32_t before = saved().value;
        pid_t child = fork();
        if (!child) {
            renames_before_death = turn % 2 ? turn / 8 : turn / 2 % 4;
            _exit(save(turn + 1) != FX_OK);
        }
        int outcome;
        assert_int_equal(waitpid(child, &outcome, 0), child);
        assert_true(saved().value == turn + 1 || (outcome && saved().value == before));
    }
}

static void a_full_disk_leaves_the_last_checkpoint(void **state) {
    struct rlimit usual;
    assert_null(save(1));
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){COUNT, usual.rlim_max});
    fx_status failure = save(2);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(fx_status_code(failure), FX_IO_ERROR);
    assert_non_null(strstr(fx_status_message(failure), prefix));
    fx_status_free(failure);
    assert_int_equal(saved().value, 1);
    assert_int_equal(saved().files, 2);
}

static void items_that_clash_are_refused(void **state) {
    fx_tensor pair = {(int32_t[]){1, 2}, .count = 2, .dtype = FX_INT32, .shape = {1, {2}}};
    const char *slices[][2] = {{"", ""},           {"4 0,2", ""},      {"", "4 0,2"},
                               {"4 0,2", "4 0,2"}, {"4 0,2", "6 2,2"}, {"4 0,2", "4 2,1"}};
    assert_null(save(1));
    for (size_t i = 0; i < FX_COUNT(slices); i++) {
        fx_checkpoint_item items[] = {{"x", slices[i][0], &pair}, {"x", slices[i][1], &pair}};
        fx_status failure = fx_checkpoint_write(prefix, FX_COUNT(items), items);
        assert_int_equal(fx_status_code(failure), FX_INVALID_ARGUMENT);
        fx_status_free(failure);
    }
    assert_int_equal(saved().value, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(saves_replace_each_other_and_leave_two_files, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_killed_save_leaves_a_whole_checkpoint, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_full_disk_leaves_the_last_checkpoint, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(items_that_clash_are_refused, make_folder, remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
