/* What the library says of itself. */
#include <flexor/flexor.h>

const char *fx_version(void) {
    return FX_VERSION;
}
