/* Softmax over rows. Each row's peak is taken off first, so that nothing overflows. */
#include <math.h>

#include "cpu/kernel/carry.h"
#include "cpu/kernel/isa/exponential.h"

#define T float
#define SUFFIX f32
#include "cpu/kernel/isa/softmax.inc"

#define T double
#define SUFFIX f64
#include "cpu/kernel/isa/softmax.inc"

fx_softmax_rows FOR_ISA(fx_find_softmax)(fx_dtype dtype) {
    return dtype == FX_FLOAT32 ? softmax_f32 : dtype == FX_FLOAT64 ? softmax_f64 : NULL;
}
