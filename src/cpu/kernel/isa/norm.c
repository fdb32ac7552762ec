#include "cpu/kernel/isa/vector.h"

const struct fx_norm_loops {
    int unused;
} FOR_ISA(fx_norm_loops) = {0};
