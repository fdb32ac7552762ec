#pragma once

#include "base/arena.h"
#include "base/watch.h"

struct fx_options {
    fx_arena arena;
    int threads;
    int tag_count; /* -1 for the default */
    const char *const *tags;
    size_t memory_limit;
    fx_bounds bounds; /* but for the budget, which each model has for itself */
};

/* The defaults in place of NULL. */
const fx_options *fx_options_or_defaults(const fx_options *options);

/* The caller releases the budget, even after a failure. */
fx_status fx_make_bounds(const fx_options *options, fx_bounds *bounds);
