/* The primitives behind ops/random.h, for kernels, passes and save rules. */
#pragma once

#include "ops/random.h"

/* The attribute of the last two is a pointer to the fx_stream, or to the fx_variable. */
extern const fx_op fx_op_random_bits, fx_op_advance_stream, fx_op_advance_generator;
enum { FX_GENERATOR_WORDS = 3 };
