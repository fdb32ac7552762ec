#pragma once

#include "dim/algebra.h"

/* Prints a condition with the values of its leaves in place of their names, and its comparison turned round:
 * "29850 != 100 * 300". value_of returns a number, or FX_DIM_NONE to keep the name. */
void fx_dim_print_broken(fx_text *text, fx_dim condition, fx_dim (*value_of)(const fx_atom *, void *), void *context);
