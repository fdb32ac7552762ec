/* The part of a graph that a gradient passes through. All of it needs the graph's lock, and may raise. */
#pragma once

#include "graph.h"

typedef FX_VECTOR(TF_Output) fx_edges;

/* What some results depend on. */
typedef struct fx_ancestry {
    fx_arena *arena;
    TF_Graph *graph;
    fx_edges results;
    int count;        /* of the graph's operations when it was found */
    int *depths;      /* as fx_compat_depths gives them */
    bool *gives_data; /* to the results, and is not just waited for */
} fx_ancestry;

fx_ancestry fx_compat_ancestry(fx_arena *arena, TF_Graph *graph, fx_edges results);

/* By an operation's index: whether it changes with the sources, in a way that a gradient can follow. */
bool *fx_compat_varied(const fx_ancestry *ancestry, fx_edges sources);

/* The operations from some sources to the results, with every loop and branch on the way taken whole. */
typedef struct fx_paths {
    FX_VECTOR(const TF_Operation *) operations;
    fx_edges inputs; /* the sources that reach a result, and then all else that the operations read */
    int source_count;
    FX_VECTOR(int) reached; /* the results that a source reaches, by their index */
} fx_paths;

/* No source may change with another. */
fx_paths fx_compat_paths(const fx_ancestry *ancestry, fx_edges sources);

/* -1 if it is not among them. */
int fx_compat_place_of(fx_edges tensors, TF_Output tensor);
