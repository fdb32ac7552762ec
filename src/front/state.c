#include "front/state.h"

fx_value *fx_fixed_value(fx_builder *b, fx_model_state *state, fx_variable *variable) {
    fx_tensor *value = &variable->value;
    if (!variable->weight && b->graph->weights && fx_is_weight_like(value->dtype, &value->shape))
        variable->weight = fx_weight_adopt(&state->weights, value);
    return variable->weight ? fx_weight_value(b, variable->weight, value->dtype, &value->shape) : fx_constant(b, value);
}

/* A small constant may be an equal one's node, so its bytes are compared. */
bool fx_is_value_of(const fx_value *value, const fx_variable *variable) {
    const fx_tensor *own = &variable->value;
    if (value->node->op != &fx_op_constant || value->dtype != own->dtype || !fx_shape_same(&value->shape, &own->shape))
        return false;
    if (variable->weight || !value->constant)
        return value->weight == variable->weight;
    return !own->count || !memcmp(value->constant->data, own->data, fx_tensor_bytes(own));
}

void fx_expect_unrounded(const fx_model_state *state, const fx_variable *variable) {
    if (variable->weight && fx_weight_is_rounded(variable->weight))
        fx_raise(fx_fail(FX_UNSUPPORTED,
                         "the variable '%s' was narrowed to %s, and so cannot be read or changed. Load the model "
                         "without the option 'weights' for that",
                         variable->name, fx_dtype_name(state->weights.rounds_to)));
}

void fx_allow_writes(fx_model_state *state, fx_variable *variable) {
    if (variable->changes)
        return;
    fx_expect_unrounded(state, variable);
    if (variable->weight)
        fx_weight_give_back(&state->weights, variable->weight, &variable->value);
    variable->weight = NULL;
    variable->changes = true;
    state->version++;
}
