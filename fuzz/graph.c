/* A SavedModel or GraphDef in the binary format, changed now by its bytes and now by its fields. */
#include "harness.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    enum { SCHEMA_VERSION_TAG = 8 };
    bool saved = size && *data == SCHEMA_VERSION_TAG;
    const ProtobufCMessageDescriptor *type = saved ? &fx_pb__saved_model__descriptor : &fx_pb__graph__descriptor;
    size_t changed = seed % 3 ? mutate_message(type, data, size, most, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, most);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_file(data, size);
    return 0;
}
