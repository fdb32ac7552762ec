/* Partial runs: one run of a graph, whose feeds and fetches come in several steps. */
#pragma once

#include "run.h"

/* Frees those that have not ended, once no other thread uses the session. */
void fx_compat_drop_partial_runs(TF_Session *session);

FX_API void TF_SessionPRunSetup(TF_Session *session, const TF_Output *inputs, int input_count, const TF_Output *outputs,
                                int output_count, const TF_Operation *const *targets, int target_count,
                                const char **handle, TF_Status *status);
FX_API void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *inputs,
                           TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                           TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                           int target_count, TF_Status *status);
