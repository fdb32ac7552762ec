/* Reductions along axes that the data picks, as gradients have them. */
#pragma once

#include "ops/reduce.h"

/* x, reshaped so that reducing the fixed *axes gives the same as reducing the picked ones and keeping them. `picked`
 * is a vector of axes in [0, rank). */
fx_value *op_spread_picked(fx_builder *b, fx_value *x, fx_value *picked, fx_axes *axes);

/* Drops the picked axes, whose sizes are 1. None may be picked twice. */
fx_value *op_drop_picked(fx_builder *b, fx_value *x, fx_value *picked);
