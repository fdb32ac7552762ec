/* Reading a checkpoint while a model is set up. */
#include "ops/state.h"
#include "tf/ops/families.h"

typedef struct {
    fx_tf_node *node;
    fx_string key, slice;
    fx_value *value;
} restoring;

static void restore_one(void *context) {
    restoring *work = context;
    fx_builder *b = work->node->lowering->builder;
    if (work->slice.size)
        fx_build_fail(b, FX_UNSUPPORTED, "variables that are split into slices are not supported");
    work->value = fx_constant(b, fx_checkpoint_read(work->node->lowering->checkpoint,
                                                    fx_arena_string(b->arena, work->key.data, work->key.size)));
}

static fx_value *restore(fx_builder *b, fx_tf_node *n) {
    const fx_tensor *keys = fx_known(b, n->in[1], "list of names"), *slices = fx_known(b, n->in[2], "list of slices");
    if (keys->dtype != FX_STRING || slices->dtype != FX_STRING || keys->count != slices->count)
        fx_build_fail(b, FX_INVALID_MODEL, "its names and slices do not match");
    for (int64_t i = 0; i < keys->count; i++) {
        restoring work = {n, ((const fx_string *)keys->data)[i], ((const fx_string *)slices->data)[i], NULL};
        fx_status failure = fx_guard(b->arena, restore_one, &work);
        /* A damaged checkpoint refuses the whole model, but an entry of a kind that we lack only its own variable. */
        if (failure && fx_status_code(failure) != FX_UNSUPPORTED) {
            n->lowering->doomed = true;
            fx_raise(b->arena, failure);
        }
        fx_status_free(failure);
        fx_tf_give(n, FX_VALUES(failure ? op_fault(b, &(fx_fault){.code = FX_UNSUPPORTED}, FX_UNKNOWN_DTYPE,
                                                   &(fx_shape){FX_UNKNOWN_RANK}, 0, NULL)
                                        : work.value));
    }
    return NULL;
}

const fx_tf_op fx_tf_restore_ops[] = {
    {"RestoreV2", restore, 3, .flags = FX_TF_SETUP_ONLY},
    {0},
};
