/* Says which requirement a failed run broke: "it needs count(mask) == x.0 * max(length), but 4 != 2 * 3". */
#pragma once

#include "exec/program.h"

/* Adds that line to the failure, if it finds one, and the nearest sizes that work. `graph` is the FX_ASSUMING graph of
 * what the program computes, and `unsupposed` is NULL or the same without what-ifs. Both are only read. A call that is
 * stopped meanwhile gives that failure instead. */
fx_status fx_add_broken_requirement(fx_status failure, const fx_graph *graph, const fx_graph *unsupposed,
                                    const fx_failed_run *run);

/* Writes that line. */
void fx_say_broken(fx_text *text, const fx_note *note, fx_dim (*value_of)(const fx_atom *, void *), void *context);

/* As fx_report_check describes, for inputs that fit the parameters. */
fx_status fx_check_examples(const fx_graph *graph, fx_tensor *const *inputs, int threads, fx_found found,
                            void *context);
