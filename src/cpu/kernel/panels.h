/* The packed form of a product's second operand. Each panel of columns is one run of memory, row after row. */
#pragma once

#include "cpu/kernel/kernels.h"

/* `count` matrices of k rows and n columns, and where their elements lie before packing. Strides count elements. */
typedef struct fx_matrices {
    int64_t count, k, n;
    int64_t matrix_stride, row_stride, column_stride;
} fx_matrices;

/* Above this size, weights are packed in place where they can be. */
enum { FX_LARGE_MATRIX_BYTES = 256 << 10 };

/* The width of the last panel is a multiple of this. It is padded to whole vectors, except in one large matrix, which
 * so keeps its size: there a vector may reach into the next row, and its spare lanes are never stored. */
static inline int64_t fx_panel_grain(const fx_matrices *b, const fx_multiplier *multiplier, int64_t element_size) {
    return b->count == 1 && b->k * b->n * element_size > FX_LARGE_MATRIX_BYTES ? 1 : multiplier->lanes;
}

/* With the room that the last vector reads past the last row, which is less than 64 bytes. */
size_t fx_packed_bytes(const fx_matrices *b, fx_dtype dtype);

void fx_pack_matrices(void *packed, const void *plain, const fx_matrices *b, fx_dtype dtype, int threads);
void fx_unpack_matrices(void *plain, const void *packed, const fx_matrices *b, fx_dtype dtype, int threads);

/* `data` has room for fx_packed_bytes. It takes the memory of about one panel, and is never stopped halfway. False,
 * with no change, if the matrices are small, need padding or are interleaved, or if memory runs out. */
bool fx_pack_in_place(void *data, const fx_matrices *b, fx_dtype dtype);

/* Copies one column of the first matrix to k adjacent elements. */
void fx_unpack_column(void *out, const void *packed, const fx_matrices *b, fx_dtype dtype, int64_t column);
