/* What the kernels that gather, scatter and update slices share. */
#pragma once

#include "graph/backend.h"

/* For an op whose second input holds positions in the first: the number of the row at each. With `lenient` that is -1
 * for a position outside. The caller releases `rows`, which starts from {0}. */
fx_status fx_rows_at(fx_call *call, bool lenient, fx_tensor *rows);

/* Gives the one output its first input's elements, in memory that may be written. */
fx_status fx_take_input(fx_call *call);
