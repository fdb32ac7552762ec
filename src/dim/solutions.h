/* The sizes for which some conditions hold, exactly. It only reads formulas and uses no facts, so any thread may ask.
 * What takes an arena may raise. */
#pragma once

#include "dim/algebra.h"

/* The condition must hold where the guard does. */
typedef struct fx_clause {
    fx_dim condition, guard;
} fx_clause;
typedef FX_VECTOR(fx_clause) fx_clauses;

/* Gives a leaf's number, FX_DIM_NONE, or FX_SOUGHT for each leaf that is the size which is solved for. */
typedef fx_dim (*fx_leaf_reader)(const fx_atom *leaf, void *context);
#define FX_SOUGHT (FX_DIM_LIMIT + 1)

/* Each run is the sizes from its low to its high, a period apart. */
typedef struct fx_solutions {
    int64_t period; /* 0 if the clauses could not be solved */
    FX_VECTOR(fx_range) runs;
} fx_solutions;

/* Among the sizes from `least` to FX_MAX_AXIS. */
fx_solutions fx_solve(fx_arena *arena, const fx_clauses *clauses, int64_t least, fx_leaf_reader read, void *context);

/* The nearest solutions at or below a size, and at or above it. Each is -1 if there is none. */
fx_range fx_nearest_solutions(const fx_solutions *solutions, int64_t size);

/* "a multiple of 32, at least 32", for solutions from 1 on of which there are some. NULL if they are all sizes. */
const char *fx_solutions_in_words(fx_arena *arena, const fx_solutions *solutions);

/* Solutions from 0 on as a condition on a size, such as x.1 % 32 == 0; or FX_DIM_NONE. It adds to the algebra. */
fx_dim fx_solutions_as_condition(fx_arena *arena, const fx_solutions *solutions, fx_dim size);
