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
    int resets; /* calls of TF_Reset before it was opened */
    fx_program_cache programs;
    struct fx_partial_run *partial_runs; /* guarded by the graph's lock */
};

FX_API TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status);
FX_API void TF_CloseSession(TF_Session *session, TF_Status *status);
FX_API void TF_DeleteSession(TF_Session *session, TF_Status *status);

/* Raises if it has been closed. */
void fx_compat_expect_open(const TF_Session *session);

/* Refuses what is not an encoded message. The options may be NULL, and none of them has an effect. */
fx_status fx_compat_check_run_options(const TF_Buffer *options);

/* Reads the thread count out of a ConfigProto. */
fx_status fx_compat_configure(const void *bytes, size_t size, int *threads);
