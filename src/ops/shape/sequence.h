/* What inference can tell of a long integer vector, such as row splits, from the ops that made it. Each answer is
 * FX_DIM_NONE if there is none, and always on a strict graph, since it takes it that nothing wraps. */
#pragma once

#include "graph/builder.h"

/* The element at a position that the vector has. */
fx_dim fx_sequence_at(fx_builder *b, fx_value *vector, fx_dim position);

/* Whether each element is its own position. */
bool fx_sequence_counts_up(fx_builder *b, fx_value *vector);

/* The measure hook of an op whose output may rise or fall throughout. */
fx_dim fx_sequence_extreme(fx_builder *b, fx_value *vector, fx_aspect measure);

/* A measure of an elementwise op on two longer values: the differences of neighbours, or a mask of lengths. */
fx_dim fx_sequence_map_measure(fx_builder *b, fx_value *output, fx_aspect measure);
