/* What the loops of narrow matrices share. */
#pragma once

#include "cpu/kernel/isa/vector.h"
#include "cpu/kernel/narrow_loops.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

typedef uint32_t vector_u32 __attribute__((vector_size(VECTOR_BYTES)));

enum { WORDS = VECTOR_BYTES / 4, VECTORS = VECTOR_REGISTERS / 8, WIDTH = WORDS * VECTORS, ROW_BYTES = 4 * WIDTH };

#define UNROLLED FULLY_UNROLLED
#define ROLLED _Pragma("GCC unroll 1")

/* A row of a panel from its first n floats, or from `otherwise` if there are none. */
void FOR_ISA(fx_load_columns)(vector_f32 *row, const float *from, int64_t n, float otherwise);

/* Stores the first n elements of each of some rows of a panel. */
void FOR_ISA(fx_store_columns)(float *c, int64_t stride, const vector_f32 *from, int64_t rows, int64_t n);

void FOR_ISA(fx_widen_panel)(const fx_narrow_job *job);
void FOR_ISA(fx_multiply_widening)(const fx_narrow_job *job);
enum { WIDENING_ROWS = 4 };
