/* Lowering a signature: its what-ifs are applied on the way, and its tensors recorded if there is a report. */
#pragma once

#include "api/model.h"

/* Lowers a signature into an empty graph, and marks it. `ranks` gives those of the inputs, or is NULL. With a report,
 * inputs take their supposed values. May raise. */
void fx_lower_signature(const fx_signature *signature, fx_graph *graph, fx_mode mode, const int *ranks,
                        fx_report *report);
