/* cmocka, and what the C tests share. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
/* It needs the headers above. */
#include <cmocka.h>

#include "base/memory.h"
#include "base/status.h"

static inline void assert_ok(fx_status status) {
    if (status)
        fail_msg("%s", fx_status_message(status));
}

/* Frees the status. */
static inline void assert_fails(fx_status status, fx_code code, const char *part) {
    assert_int_equal(fx_status_code(status), code);
    if (!strstr(fx_status_message(status), part))
        fail_msg("'%s' lacks '%s'", fx_status_message(status), part);
    fx_status_free(status);
}

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33);
}
