#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

#include "base/file.h"

static bool allowed(const char *folder, const char *path) {
    fx_status refusal = fx_confine_path(folder, path);
    bool passed = !refusal;
    fx_status_free(refusal);
    return passed;
}

static void a_path_must_lie_under_the_folder(void **state) {
    assert_true(allowed("/a/model", "/a/model/assets/x"));
    assert_true(allowed("/a/./model/", "//a/model/./..x"));
    assert_true(allowed("/a/../model", "/a/../model/x"));
    assert_false(allowed("/a/model", "/a/model2/x"));
    assert_false(allowed("/a/model", "/a"));
    assert_false(allowed("/a/model", "/a/model/../x"));
    assert_false(allowed("/a/model", "/a/model/assets/../assets/x"));
    assert_false(allowed(NULL, "/a/model/x"));
}

static void a_relative_path_starts_from_the_current_folder(void **state) {
    assert_int_equal(chdir("/usr"), 0);
    assert_true(allowed("/usr/model", "model/x"));
    assert_true(allowed("/usr/.", "./x"));
    assert_false(allowed("/usr/model", "x"));
    assert_false(allowed("/usr/model", ""));
    assert_false(allowed("/usr", "../x"));
    assert_false(allowed("/model", "model/x"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_must_lie_under_the_folder),
        cmocka_unit_test(a_relative_path_starts_from_the_current_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
