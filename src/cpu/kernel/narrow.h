/* Matrices that are held in fewer bits than float32, and products by them. */
#pragma once

#include "cpu/kernel/map.h"
#include "tensor/buffer.h"

/* The last two are codes, which are held unsigned: a signed one has its top bit flipped. */
typedef enum fx_narrow_format { FX_BFLOATS, FX_HALVES, FX_BYTES, FX_NIBBLES } fx_narrow_format;

/* A matrix of k rows and n columns, as it is stored and as it is packed.
 *
 * Packed, it is panels of `width` columns, the last one padded. A panel is rows of 32-bit words, and a word holds one
 * column's elements of 2, 4 or 8 neighbouring rows, the first in its low bits. That is the order of an integer dot
 * product. float16 has words of one element, as the instruction that converts it wants. Floats that are rounded to
 * bytes have a float32 scale for each column, after the panels. */
typedef struct fx_narrow_matrix {
    int64_t k, n;
    fx_narrow_format format;
    fx_dtype stored;       /* of the plain tensor. Nibbles lie two to a byte, the first in its low bits */
    int32_t transposed;    /* the plain tensor has a line for each column */
    int32_t pairs_columns; /* a stored byte has nibbles of two columns, and not of two rows; never with `transposed` */
    int32_t is_signed;     /* of codes */
    int32_t width;         /* fx_narrow_width(), or 1 for a table that is only gathered from */
} fx_narrow_matrix;

int fx_narrow_width(void);

/* How many rows share a word. */
static inline int fx_rows_per_word(fx_narrow_format format) {
    return format == FX_HALVES ? 1 : format == FX_BFLOATS ? 2 : format == FX_BYTES ? 4 : 8;
}

static inline int fx_word_bytes(fx_narrow_format format) {
    return format == FX_HALVES ? 2 : 4;
}

static inline int64_t fx_narrow_panel_bytes(const fx_narrow_matrix *matrix) {
    return fx_ceil_div(matrix->k, fx_rows_per_word(matrix->format)) * matrix->width * fx_word_bytes(matrix->format);
}

/* Whether packing rounds the elements. */
static inline bool fx_narrow_rounds(const fx_narrow_matrix *matrix) {
    return fx_is_float(matrix->stored) && matrix->stored != (matrix->format == FX_BFLOATS  ? FX_BFLOAT16
                                                             : matrix->format == FX_HALVES ? FX_FLOAT16
                                                                                           : FX_BOOL);
}

size_t fx_narrow_bytes(const fx_narrow_matrix *matrix);

/* NULL unless floats were rounded to bytes. */
const float *fx_narrow_scales(const fx_narrow_matrix *matrix, const void *packed);

/* With `consumes`, the pages of `plain` go back to the system as they are read, so the two are never both whole. A
 * column that has a NaN or an infinity gets NaN for its scale. */
void fx_narrow_pack(void *packed, void *plain, const fx_narrow_matrix *matrix, bool consumes);
void fx_narrow_unpack(void *plain, const void *packed, const fx_narrow_matrix *matrix);

/* One line of the plain tensor. */
void fx_narrow_unpack_line(void *out, const void *packed, const fx_narrow_matrix *matrix, int64_t line);
int64_t fx_narrow_line_bytes(const fx_narrow_matrix *matrix);

typedef enum fx_narrow_method {
    FX_WIDENING,   /* the weights are widened to float32 */
    FX_QUANTISING, /* the first operand is rounded to bytes, with a scale for each part of each row */
    FX_EXACT       /* the first operand holds signed bytes, as int32 or float32, and the weights are signed bytes */
} fx_narrow_method;

/* c = a * b + biases, where a code stands for code * scale + offset. */
typedef struct fx_narrow_product {
    const fx_narrow_matrix *matrix;
    const void *packed;
    const float *scales, *offsets; /* each [groups, n], or NULL. Only widening takes offsets or several groups */
    int64_t group;                 /* rows that share them: a multiple of 8, or at least k */
    fx_dtype rounding;             /* of what a code stands for: FX_FLOAT32 for none, FX_BFLOAT16 or FX_FLOAT16 */
    const float *biases;           /* or NULL, as it is for int32 */
    void *c;
    const fx_map_job *epilogue; /* run in place on each finished block of c; or NULL. It cannot fail. */
} fx_narrow_product;

/* Products of one operand of m rows. They have the same k, which like each n is not 0. Those with equal n are split
 * alike and each part is done in order, so an epilogue may read the same element of an earlier one's result. */
typedef struct fx_narrow_products {
    fx_narrow_method method;
    fx_dtype dtype; /* of a and c */
    const void *a;
    int64_t m;
    const fx_narrow_product *items;
    int count;
} fx_narrow_products;

fx_status fx_narrow_multiply(const fx_narrow_products *products, int threads, fx_pool *pool);

/* Whether the chosen instruction set has a dot product of bytes on this processor, unless FLEXOR_DOT_PRODUCTS is 0. */
bool fx_has_dot_products(void);
