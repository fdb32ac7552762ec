#include "cpu/kernel/linear.h"

#include <complex.h>
#include <math.h>

#define T double
#define TYPED(name) real_##name
#define MAGNITUDE(x) fabs(x)
#define CONJUGATE(x) (x)
#include "base/stop.h"
#include "cpu/kernel/linear.inc"

#define T double complex
#define TYPED(name) complex_##name
#define MAGNITUDE(x) cabs(x)
#define CONJUGATE(x) conj(x)
#include "cpu/kernel/linear.inc"

const fx_linear_loops *fx_linear_loops_for(fx_dtype dtype) {
    return dtype == FX_FLOAT64 ? &real_loops : &complex_loops;
}
