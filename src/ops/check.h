/* Checks on data, for composites. */
#pragma once

#include "graph/builder.h"

/* x, once all of a boolean tensor is true. The failure is the message, which must outlive the graph, and then the
 * numbers of `shown`: the one at the first false position if the two are shaped alike, else the first few. */
fx_value *op_checked(fx_builder *b, fx_value *x, fx_value *holds, const char *message, fx_value *shown);
