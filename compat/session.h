#pragma once

#include "exec/cache.h"
#include "graph.h"
#include "tf/saved_model.h"

struct TF_Session {
    fx_arena arena; /* for variables and tables; guarded by the graph's lock */
    TF_Graph *graph;
    fx_tf_model model; /* which is just its session, unless it was loaded from a SavedModel */
    int threads;
    atomic_bool closed;
    fx_program_cache programs;
};

/* Reads the thread count out of a ConfigProto. */
fx_status fx_compat_configure(const void *bytes, size_t size, int *threads);
