/* The driver of matrix multiplication, which convolution shares. */
#pragma once

#include "cpu/kernel/map.h"
#include "cpu/kernel/panels.h"
#include "tensor/buffer.h"

typedef struct fx_product fx_product;

/* Where one product of a batch finds its operands and puts its result. */
typedef struct fx_product_place {
    int64_t a_offset, b_index, c_offset;
} fx_product_place;

/* A batch of products of [m, k] by [k, n]. Strides and offsets count elements. */
struct fx_product {
    fx_dtype dtype;
    bool packed; /* b_data is in the order of fx_pack_matrices */
    int64_t batch, m;
    fx_product_place (*place)(const fx_product *product, int64_t index); /* NULL for a batch of one */

    /* Either a has contiguous rows, or pack_rows writes rows [row, row + rows), columns [first, first + count). */
    const void *a;
    int64_t a_stride;
    void (*pack_rows)(const fx_product *product, const void *a, int64_t row, int64_t rows, int64_t first, int64_t count,
                      void *out);

    fx_matrices b;
    const void *b_data;

    void *c;
    int64_t c_stride, c_count;
    const fx_map_job *epilogue; /* run in place on each finished block of c; or NULL. It cannot fail. */
    const void *context;        /* for the two functions */
};

enum { FX_MOST_PRODUCTS = 4 };

/* Several products have the same dtype, batch, m and k, and none is empty unless all are. Those with equal n are split
 * alike and each part is done in order, so an epilogue may read the same element of an earlier one's result. */
fx_status fx_products_run(const fx_product *products, int count, int threads, fx_pool *pool);

static inline fx_status fx_product_run(const fx_product *product, int threads, fx_pool *pool) {
    return fx_products_run(product, 1, threads, pool);
}

/* A pack_rows for a matrix that is stored transposed, its columns a_stride apart. */
void fx_pack_transposed_rows(const fx_product *product, const void *a, int64_t row, int64_t rows, int64_t first,
                             int64_t count, void *out);
