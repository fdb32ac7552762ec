#include "cpu/kernel/isa/vector.h"

const struct fx_narrow_loops {
    int unused;
} FOR_ISA(fx_narrow_loops) = {0};
