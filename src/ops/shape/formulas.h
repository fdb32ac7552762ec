/* A small integer tensor whose elements are formulas of the sizes of other tensors, worked out at run time. */
#pragma once

#include "graph/builder.h"

/* NULL unless each atom is an axis of a needed value that the builder's region can see. */
fx_value *op_formulas(fx_builder *b, fx_dtype dtype, const fx_shape *shape, const fx_dim *elements);
