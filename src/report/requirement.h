/* Says which requirement a failed run broke: "it needs count(mask) == x.0 * max(length), but 4 != 2 * 3". */
#pragma once

#include "exec/program.h"

/* Adds that line to the failure, if it finds one. `graph` is the FX_ASSUMING graph of what the program computes, and
 * is only read. A call that is stopped meanwhile gives that failure instead. */
fx_status fx_add_broken_requirement(fx_status failure, const fx_graph *graph, const fx_failed_run *run);
