/* Making a function out of part of a graph. */
#pragma once

#include "graph.h"

typedef struct fx_outline {
    TF_Graph *graph;
    const char *name, *description; /* the last may be NULL */
    bool hashed;                    /* the name gets a hash of the function after it */
    bool drops_outer_controls;      /* which are otherwise refused */
    int operation_count, input_count, output_count, control_count;
    const TF_Operation *const *operations, *const *controls;
    const TF_Output *inputs, *outputs;
    const char *const *output_names, *const *control_names; /* NULL to name them after their operations */
} fx_outline;

/* The function, which lives in the arena and borrows from the graph. Needs the graph's lock, and may raise. */
FxPb__Function *fx_compat_outline(fx_arena *arena, const fx_outline *outline);
