/* A .npy file, which is then written again. */
#include <stdlib.h>

#include "../cli/npy.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static FILE *sink;
    npy_array array;
    fx_tensor *tensor;
    sink = sink ? sink : fopen("/dev/null", "wb");
    if (npy_parse((const char *)data, size, &array))
        return 0;
    if (succeeded(fx_tensor_wrap(array.dtype, array.rank, array.shape, array.data, &tensor))) {
        npy_write(sink, tensor);
        consume(1, &tensor);
    }
    free(array.data);
    return 0;
}
