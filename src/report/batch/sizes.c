/* The graph's formulas, with each leaf replaced by what its value's role says of it. */
#include "report/batch/flow.h"

static fx_dim plain_leaf(const fx_atom *atom, void *context) {
    const fx_flow *flow = context;
    const fx_leaf *leaf = atom->source;
    if (!leaf)
        return FX_DIM_NONE;
    const fx_role *role = &flow->roles[leaf->value->id];
    if (role->kind == FX_ROLE_ROWS && leaf->aspect == FX_ASPECT_AXIS)
        return leaf->index == role->axis ? fx_rows_size(flow, role) : atom->dim;
    return role->kind == FX_ROLE_SHARED ? atom->dim : FX_DIM_NONE;
}

fx_dim fx_plain_size(const fx_flow *flow, const fx_value *value, int axis) {
    return fx_dim_rewrite(value->shape.dims[axis], plain_leaf, (void *)flow);
}

fx_dim fx_plain_element(const fx_flow *flow, const fx_value *value, int64_t index) {
    if (value->constant)
        return fx_dim_of(fx_tensor_integer(value->constant, index));
    return value->elements ? fx_dim_rewrite(value->elements[index], plain_leaf, (void *)flow) : FX_DIM_NONE;
}

bool fx_is_shared_size(const fx_flow *flow, fx_dim size) {
    return size != FX_DIM_NONE && !fx_dim_mentions(size, fx_dim_atom(flow->n));
}

fx_dim fx_rows_size(const fx_flow *flow, const fx_role *rows) {
    return fx_dim_mul(flow->n, fx_dim_mul(rows->outer, rows->inner));
}

fx_dim fx_whole_quotient(fx_dim a, fx_dim b) {
    const fx_dim quotient = a == b && a != FX_DIM_NONE ? 1 : fx_dim_div(a, b);
    return fx_dim_mul(quotient, b) == a ? quotient : FX_DIM_NONE;
}

fx_dim fx_size_per_row(const fx_flow *flow, fx_dim size) {
    const fx_dim each = fx_whole_quotient(size, flow->n);
    return fx_is_shared_size(flow, each) && fx_dim_is_at_least(each, 0) == FX_YES ? each : FX_DIM_NONE;
}

bool fx_others_are_shared(const fx_flow *flow, int input, int64_t except) {
    const fx_value *value = flow->node->inputs[input];
    const fx_role_kind kind = fx_input_role(flow, input)->kind;
    for (int64_t i = 0; kind == FX_ROLE_SIZES && i < fx_shape_count(&value->shape); i++)
        if (i != except && !fx_is_shared_size(flow, fx_plain_element(flow, value, i)))
            return false;
    return kind == FX_ROLE_SIZES || kind == FX_ROLE_SHARED;
}
