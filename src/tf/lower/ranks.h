/* Ranks, backwards: what the rank of a node's output says of its inputs. It serves graphs that leave ranks open. */
#pragma once

#include "dim/shape.h"

/* As fx_front_end's operand_rank. */
int fx_tf_input_rank(const char *op, int input, int output_rank, int others);
