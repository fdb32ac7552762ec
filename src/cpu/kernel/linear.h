/* Factoring and solving one square, row-major matrix, in place. The loops are plain, since models carry small ones. */
#pragma once

#include "tensor/dtype.h"

typedef struct fx_linear_loops {
    /* Reads the lower triangle only. The factor is NaN if the matrix is not positive definite. */
    void (*cholesky)(void *matrix, int64_t size);

    /* Leaves U on and above the diagonal, and below it L, whose own diagonal is 1. Row i of L U is row order[i] of the
     * matrix. Returns false if a pivot is 0. */
    bool (*lu)(void *matrix, int64_t size, int64_t *order, void *sign_of_order);

    /* Replaces `sides`, of [size, width], with the solution. With `unit`, the diagonal is taken as 1. */
    void (*substitute)(const void *triangle, int64_t size, void *sides, int64_t width, bool lower, bool unit);
} fx_linear_loops;

/* For float64 or complex128. */
const fx_linear_loops *fx_linear_loops_for(fx_dtype dtype);
