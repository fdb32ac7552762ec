/* Reading the attributes and inputs that several families of ops share. */
#include "tf/ops/families.h"

fx_axes fx_tf_input_axes(fx_builder *b, const fx_value *input) {
    fx_axes axes = {0};
    axes.count = fx_known_integers(b, input, "list of axes", FX_MAX_RANK, axes.at);
    return axes;
}

fx_axes fx_tf_attribute_axes(fx_builder *b, const fx_tf_node *n, const char *name) {
    const FxPb__List *list = fx_tf_list(n, name, FX_TF_INT);
    return fx_tf_input_axes(b, fx_integers(b, (int)list->n_i, list->i));
}

bool fx_tf_channels_first(const fx_tf_node *n) {
    static const char *const pairs[] = {"NHWC NCHW", "NDHWC NCDHW", "CHANNELS_LAST CHANNELS_FIRST"};
    const FxPb__Value *usual = fx_tf_default(n->lowering->builder->arena, n->op, "data_format");
    for (size_t i = 0; usual && i < FX_COUNT(pairs); i++)
        if (!strncmp(pairs[i], (const char *)usual->s.data, usual->s.len))
            return fx_tf_choice(n, "data_format", pairs[i]);
    return false;
}

bool fx_tf_ignores_bad_indices(const fx_tf_node *n) {
    return *fx_tf_text(n, "bad_indices_policy") && fx_tf_choice(n, "bad_indices_policy", "IGNORE ERROR DEFAULT") == 0;
}

int fx_tf_part_count(const fx_tf_node *n, const char *name) {
    return (int)fx_max(-1, fx_min(fx_tf_int(n, name), FX_MAX_OUTPUTS + 1));
}
