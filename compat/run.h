#pragma once

#include "session.h"

/* The arguments of one run. */
typedef struct fx_run_request {
    TF_Session *session;
    int feed_count, fetch_count, target_count, finished_count;
    const TF_Output *feeds, *fetches;
    const TF_Operation *const *targets;
    const TF_Operation *const *finished; /* which have run already, so that control edges from them lead nowhere */
    TF_Tensor *const *given;
    const bool *is_computed; /* for each feed: the graph made it, so it is no checkpoint's path. NULL for none */
    TF_Tensor **results;     /* all NULL after a failure */
} fx_run_request;

fx_status fx_compat_run_request(const fx_run_request *asked);

/* Raises unless a tensor of this type may be fed there. Needs the graph's lock. */
void fx_compat_check_feed(fx_arena *arena, const TF_Graph *graph, TF_Output at, TF_DataType type);

FX_API void TF_SessionRun(TF_Session *session, const TF_Buffer *options, const TF_Output *inputs,
                          TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                          TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                          int target_count, TF_Buffer *metadata, TF_Status *status);
