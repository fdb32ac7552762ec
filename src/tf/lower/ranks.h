/* Ranks, backwards: what the rank of a node's output says of its inputs. It serves graphs that leave ranks open. */
#pragma once

#include "dim/shape.h"

/* FX_UNKNOWN_RANK if it says nothing. `others` is the highest rank among the other inputs, or FX_UNKNOWN_RANK if one
 * of those is unknown. */
int fx_tf_input_rank(const char *op, int input, int output_rank, int others);
