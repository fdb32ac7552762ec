/* FarmHash has no C API. */
#include <farmhash.h>

extern "C" {
#include "cpu/kernel/hash.h"
}

/* It allocates nothing, so it never throws. */
uint64_t fx_fingerprint(const void *bytes, size_t size) {
    return util::Fingerprint64(static_cast<const char *>(bytes), size);
}
