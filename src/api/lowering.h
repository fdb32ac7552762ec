/* Lowering a signature: its what-ifs are applied on the way, and its tensors recorded if there is a report. */
#pragma once

#include "api/model.h"

/* Lowers a signature into an empty graph, and marks it. `ranks` gives those of the inputs, or is NULL. With a report,
 * inputs take their supposed values. May raise. */
void fx_lower_signature(const fx_signature *signature, fx_graph *graph, fx_mode mode, const int *ranks,
                        fx_report *report);

/* Finds the ranks that a signature's report leaves open and that later nodes decide. Returns whether lowering it again
 * would tell more. Needs the model's lock, and may raise. */
bool fx_find_ranks_from_use(fx_arena *arena, fx_signature *signature);
