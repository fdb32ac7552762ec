/* What the library says of itself. */
#include "tf/lower/node.h"

const char *fx_version(void) {
    return FX_VERSION;
}

const char *fx_supported_op(size_t index) {
    const fx_tf_op *row = fx_tf_op_at(index);
    return row ? row->name : NULL;
}
