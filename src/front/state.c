#include "front/state.h"

fx_value *fx_fixed_value(fx_builder *b, fx_model_state *state, fx_variable *variable) {
    fx_tensor *value = &variable->value;
    if (!variable->weight && b->graph->weights && fx_is_weight_like(value->dtype, &value->shape))
        variable->weight = fx_weight_adopt(&state->weights, value);
    return variable->weight ? fx_weight_value(b, variable->weight, value->dtype, &value->shape) : fx_constant(b, value);
}

void fx_allow_writes(fx_model_state *state, fx_variable *variable) {
    if (variable->changes)
        return;
    if (variable->weight)
        fx_weight_give_back(&state->weights, variable->weight, &variable->value);
    variable->weight = NULL;
    variable->changes = true;
    state->version++;
}
