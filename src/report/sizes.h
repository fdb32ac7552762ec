/* The sizes that work for each axis of a graph's inputs. */
#pragma once

#include "dim/solutions.h"
#include "report/report.h"

typedef FX_VECTOR(const char *) fx_hints;

/* For a few of the axes on which the inputs break a requirement: "the nearest sizes that work for x.1 are 96 and 128".
 * An input may be NULL. It only reads the graph, which is a marked one for people. May raise. */
fx_hints fx_nearest_sizes(fx_arena *arena, const fx_graph *graph, fx_tensor *const *inputs);
