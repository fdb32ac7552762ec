/* The driver of matrix multiplication, which convolution shares. */
#pragma once

#include "cpu/kernel/map.h"
#include "tensor/buffer.h"

/* `count` matrices of k rows and n columns. Strides count elements. */
typedef struct fx_weights {
    const void *data;
    int64_t count, k, n;
    int64_t matrix_stride, row_stride, column_stride;
} fx_weights;

/* Packing puts each panel of columns in one run of memory, padded to whole vectors. */
size_t fx_packed_bytes(const fx_weights *weights, fx_dtype dtype);
void fx_pack_weights(void *packed, const fx_weights *weights, fx_dtype dtype, int threads);

typedef struct fx_product fx_product;

/* Where one product of a batch finds its operands and puts its result. */
typedef struct fx_product_place {
    int64_t a_offset, b_index, c_offset;
} fx_product_place;

/* A batch of products of [m, k] by [k, n]. Strides and offsets count elements. */
struct fx_product {
    fx_dtype dtype;
    int64_t batch, m;
    fx_product_place (*place)(const fx_product *product, int64_t index); /* NULL for a batch of one */

    /* Either a has contiguous rows, or pack_rows writes rows [row, row + rows), columns [first, first + count). */
    const void *a;
    int64_t a_stride;
    void (*pack_rows)(const fx_product *product, const void *a, int64_t row, int64_t rows, int64_t first, int64_t count,
                      void *out);

    fx_weights b;
    const void *packed; /* b, if it is packed already */

    void *c;
    int64_t c_stride, c_count;
    const fx_map_job *epilogue; /* run in place on each finished block of c; or NULL. It cannot fail. */
    const void *context;        /* for the two functions */
};

fx_status fx_product_run(const fx_product *product, int threads, fx_pool *pool);

/* A pack_rows for a matrix that is stored transposed, its columns a_stride apart. */
void fx_pack_transposed_rows(const fx_product *product, const void *a, int64_t row, int64_t rows, int64_t first,
                             int64_t count, void *out);
