#include "cpu/kernel/isa/vector.h"

const struct fx_attention_loops {
    int unused;
} FOR_ISA(fx_attention_loops) = {0};
