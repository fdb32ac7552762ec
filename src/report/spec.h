/* Formulas and shapes as callers see them. They never change, so any thread may read them. */
#pragma once

#include "dim/algebra.h"
#include "dim/shape.h"

struct fx_formula {
    fx_dim dim;
    const char *text;
    fx_arena *arena; /* of its own, if it is the caller's to free */
};

struct fx_spec {
    const char *name, *tensor;
    fx_dtype dtype;
    int rank;
    fx_formula *sizes;
};

/* Both may raise. */
fx_formula fx_make_formula(fx_arena *arena, fx_dim dim);
fx_spec fx_make_spec(fx_arena *arena, const char *name, fx_dtype dtype, const fx_shape *shape);
