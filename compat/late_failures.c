/* TensorFlow builds some operations that can never run, since its shape functions check less than its kernels. */
#include "lowering.h"
#include "ops/state.h"

/* Its shape function gives a scalar for an input of rank 0 or 1 whatever the axis, and lets the axis be empty. */
static fx_value *extreme_position(fx_builder *b, fx_tf_node *n) {
    const fx_shape input = fx_shape_resolve(&n->in[0]->shape);
    const fx_tensor *given = n->in[1]->constant;
    int64_t axis =
        given && given->count == 1 && fx_is_integer(given->dtype) ? fx_tensor_integer(given, 0) : FX_MAX_RANK;
    axis += axis < 0 && input.rank > 0 ? input.rank : 0;
    const bool is_in_range = axis >= 0 && axis < input.rank;
    if (is_in_range ? input.dims[axis] != 0 : input.rank != 0 && !(input.rank == 1 && given))
        return fx_tf_find_op(n->def->op)->lower(b, n);
    fx_shape output = {0};
    for (int i = 0; is_in_range && i < input.rank; i++)
        if (i != axis)
            fx_shape_append(&output, input.dims[i]);
    return op_fault(b, &(fx_fault){.code = FX_UNSUPPORTED}, fx_tf_dtype(n, "output_type"), &output, 0, NULL);
}

void fx_compat_put_off_failures(fx_lowering *lowering) {
    fx_tf_op rows[] = {*fx_tf_find_op("ArgMax"), *fx_tf_find_op("ArgMin"), {0}};
    rows[0].lower = rows[1].lower = extreme_position;
    fx_compat_add_rows(lowering, fx_arena_copy(lowering->builder->arena, rows, sizeof rows));
}

bool fx_compat_is_checked_late(const char *type) {
    static const char families[][sizeof "FakeQuantWithMinMaxArgs"] = {
        "AsString",     "Assert",      "Bucketize", "CheckNumerics", "FakeQuantWithMinMaxArgs", "Regex", "StaticRegex",
        "StringLength", "StringLower", "StringTo",  "StringUpper",   "UnicodeTranscode"};
    for (size_t i = 0; i < FX_COUNT(families); i++)
        if (!strncmp(type, families[i], strlen(families[i])))
            return true;
    return false;
}
