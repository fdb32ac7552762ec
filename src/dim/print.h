#pragma once

#include "dim/algebra.h"

/* With `exclusive`, a bound is written as the end of a range of indices is: "max(ids) < 10" for "max(ids) <= 9". */
void fx_print_condition(fx_text *text, fx_dim condition, bool exclusive);

/* Prints a condition with the values of its leaves in place of their names, and its comparison turned round:
 * "29850 != 100 * 300". value_of returns a number, or FX_DIM_NONE to keep the name. */
void fx_print_broken(fx_text *text, fx_dim condition, bool exclusive, fx_dim (*value_of)(const fx_atom *, void *),
                     void *context);
