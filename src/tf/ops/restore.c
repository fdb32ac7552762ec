/* Reading a checkpoint while a model is set up. */
#include "ops/state.h"
#include "tf/ops/families.h"

typedef struct {
    fx_checkpoint *checkpoint;
    const char *key, *slice;
    const fx_tensor *tensor;
} reading;

static void read_one(void *context) {
    reading *work = context;
    work->tensor = fx_checkpoint_read(work->checkpoint, work->key, work->slice);
}

fx_value *fx_tf_restored(fx_lowering *lowering, fx_checkpoint *checkpoint, const char *key, const char *slice,
                         fx_dtype dtype) {
    fx_builder *b = lowering->builder;
    reading work = {checkpoint, key, slice};
    fx_status failure = fx_guard(read_one, &work);
    if (!failure && work.tensor->dtype != dtype)
        failure =
            fx_because(FX_WRONG_FILE,
                       fx_fail(FX_INVALID_MODEL, "'%s' holds '%s' as %s, not %s. Is it of another model?",
                               checkpoint->index_path, key, fx_dtype_name(work.tensor->dtype), fx_dtype_name(dtype)));
    if (!failure)
        return fx_constant(b, work.tensor);
    if (fx_status_code(failure) != FX_UNSUPPORTED) {
        lowering->doomed = true;
        fx_raise(failure);
    }
    fx_text reason = {0};
    fx_text_add(&reason, "%s", fx_status_message(failure));
    fx_status_free(failure);
    return op_fault(b, &(fx_fault){fx_arena_text(b->arena, &reason), FX_UNSUPPORTED}, dtype,
                    &(fx_shape){FX_UNKNOWN_RANK}, 0, NULL);
}

static const char *text_at(fx_builder *b, const fx_tensor *strings, size_t index) {
    fx_string string = ((const fx_string *)strings->data)[index];
    return fx_arena_string(b->arena, string.data, string.size);
}

static fx_value *restore(fx_builder *b, fx_tf_node *n) {
    const fx_tensor *keys = fx_known(b, n->in[1], "list of names"), *slices = fx_known(b, n->in[2], "list of slices");
    const FxPb__List *dtypes = fx_tf_list(n, "dtypes", FX_TF_TYPE);
    if (keys->dtype != FX_STRING || slices->dtype != FX_STRING || keys->count != slices->count ||
        (size_t)keys->count != dtypes->n_type)
        fx_build_fail(b, FX_INVALID_MODEL, "its names, slices and dtypes do not match");
    for (size_t i = 0; i < dtypes->n_type; i++)
        fx_tf_give(n, FX_VALUES(fx_tf_restored(n->lowering, n->lowering->checkpoint, text_at(b, keys, i),
                                               text_at(b, slices, i), fx_pb_dtype(dtypes->type[i]))));
    return NULL;
}

const fx_tf_op fx_tf_restore_ops[] = {
    {"RestoreV2", restore, 3, .ports = PORTS({"tensors", "dtypes"}), .flags = FX_TF_SETUP_ONLY | FX_TF_NO_RESULT},
    {0},
};
