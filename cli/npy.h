/* NumPy's .npy format. */
#pragma once

#include <flexor/flexor.h>
#include <stdio.h>

enum { NPY_MOST_AXES = 64 };

/* In row-major order and this machine's byte order. `data` is from malloc, and holds the bytes of strings too. */
typedef struct {
    fx_dtype dtype;
    int rank;
    int64_t shape[NPY_MOST_AXES];
    void *data;
} npy_array;

/* Returns NULL, or what is wrong with the file. Extended floats are read as float64, and two raw bytes as bfloat16. */
const char *npy_parse(const char *bytes, size_t size, npy_array *array);

/* Returns NULL, or why the format cannot hold the tensor. bfloat16 is written as float32. */
const char *npy_write(FILE *file, const fx_tensor *tensor);
