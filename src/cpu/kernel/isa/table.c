#include "cpu/kernel/isa/vector.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

const fx_kernels FOR_ISA(fx_kernels) = {
    .name = QUOTE(FX_ISA),
    .loop = FOR_ISA(fx_find_loop),
    .cast = FOR_ISA(fx_find_cast),
    .reducer = FOR_ISA(fx_find_reducer),
    .mark_partners = FOR_ISA(fx_mark_partners),
    .dot_partners = FOR_ISA(fx_dot_partners),
    .multiplier = FOR_ISA(fx_find_multiplier),
    .order = FOR_ISA(fx_order_loops),
    .convolutions = &FOR_ISA(fx_convolution_loops),
    .attention = &FOR_ISA(fx_attention_loops),
    .norms = &FOR_ISA(fx_norm_loops),
    .narrow = &FOR_ISA(fx_narrow_loops),
    .images = &FOR_ISA(fx_image_loops),
    .softmax = FOR_ISA(fx_find_softmax),
};
