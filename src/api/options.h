#pragma once

#include "base/arena.h"
#include "base/watch.h"

struct fx_backend;

struct fx_options {
    fx_arena arena;
    int threads;
    int device; /* as tensors have it */
    fx_dtype weights;
    int tag_count; /* -1 for the default */
    const char *const *tags;
    size_t memory_limit;
    fx_bounds bounds; /* but for the budget, which each model has for itself */
};

/* The defaults in place of NULL. */
const fx_options *fx_options_or_defaults(const fx_options *options);

/* Fails if the device cannot be used. */
fx_status fx_backend_for(int device, const struct fx_backend **backend);

/* Refuses an input that a program for this back end cannot take where it is. */
fx_status fx_check_input_device(const struct fx_backend *backend, const char *name, const fx_tensor *input);

/* The caller releases the budget, even after a failure. */
fx_status fx_make_bounds(const fx_options *options, fx_bounds *bounds);
