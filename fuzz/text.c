/* A SavedModel or GraphDef in the text format. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_file(data, size);
    return 0;
}
