/* Discrete Fourier transforms, between complex64 and complex64 or float32. */
#pragma once

#include "graph/builder.h"

/* Flags, so that 0 is the forward complex transform. A real signal goes with half of its spectrum. */
enum { FX_FOURIER_INVERSE = 1, FX_FOURIER_REAL = 2 };

/* Along an axis that may count from the end. The input is cut, or padded with zeros, to suit a signal whose length is
 * an integer scalar. */
fx_value *op_fourier(fx_builder *b, int kind, fx_value *x, int64_t axis, fx_value *length);
