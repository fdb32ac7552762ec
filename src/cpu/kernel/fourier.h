/* Discrete Fourier transforms of any length, in single precision. */
#pragma once

#include "tensor/buffer.h"

/* Tables for one length from 1 to FX_MAX_FOURIER_LENGTH, which never change and so serve any number of threads. NULL if
 * memory runs out. */
fx_buffer *fx_fourier_tables(int64_t length, bool real);

/* Transforms the middle axis of [outer, in_length, inner], which is cut or padded with zeros to what the tables' length
 * needs. A real signal goes with the first length / 2 + 1 frequencies. An inverse divides by the length. */
typedef struct fx_fourier {
    const fx_buffer *tables;
    void *out;
    const void *in;
    int64_t outer, in_length, inner;
    bool inverse;
} fx_fourier;

fx_status fx_fourier_run(const fx_fourier *job, int threads, fx_pool *pool);
