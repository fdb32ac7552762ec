/* The part of a graph that gives the leaves of some formulas, and how long each of its values is needed. */
#pragma once

#include "graph/graph.h"

/* What a leaf stands for in one run. */
typedef struct fx_reading {
    const fx_atom *atom;
    fx_dim value; /* or FX_DIM_NONE */
} fx_reading;

typedef FX_VECTOR(fx_reading *) fx_readings;

/* Both are by value id. */
typedef struct fx_slice {
    bool *has;
    const fx_node **last_reader; /* for a read within a branch or loop, that one's node; NULL if there is no read */
} fx_slice;

/* It only reads the graph. May raise. */
fx_slice fx_slice_for(fx_arena *arena, const fx_graph *graph, const fx_readings *readings);

/* True for every `if` and `while`, which are entered if the slice gives their conditions. */
bool fx_slice_has_node(const fx_slice *slice, const fx_node *node);

/* Releases those of the tensors, which are by value id, that nothing reads after this node. */
void fx_slice_release(const fx_slice *slice, const fx_node *node, fx_tensor *tensors, fx_pool *pool);
