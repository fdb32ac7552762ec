/* Ops that move elements. Each must leave the axis of the rows whole, and may give it another place. */
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/reduce.h"
#include "report/batch/flow.h"

static fx_dim element(const fx_flow *flow, int input, int64_t index) {
    return fx_plain_element(flow, flow->node->inputs[input], index);
}

bool fx_expand_rows(fx_flow *flow) {
    const int rows = fx_input_role(flow, 0)->axis;
    return fx_take_rows(
        flow, 0, rows + (fx_plain_axis(*(const int64_t *)flow->node->attributes, flow->node->outputs[0]) <= rows));
}

bool fx_squeeze_rows(fx_flow *flow) {
    const fx_axes *axes = flow->node->attributes;
    const fx_value *x = flow->node->inputs[0];
    const int rows = fx_input_role(flow, 0)->axis;
    uint32_t dropped = 0;
    for (int i = 0; i < axes->count; i++)
        dropped |= 1U << fx_plain_axis(axes->at[i], x);
    for (int axis = 0; axes->count == FX_EVERY_AXIS && axis < x->shape.rank; axis++)
        dropped |= (uint32_t)(fx_dim_is_equal(x->shape.dims[axis], 1) != FX_NO) << axis;
    return !(dropped >> rows & 1) && fx_take_rows(flow, 0, rows - __builtin_popcount(dropped & ((1U << rows) - 1)));
}

bool fx_transpose_rows(fx_flow *flow) {
    const fx_value *x = flow->node->inputs[0], *order = flow->node->inputs[1];
    for (int axis = 0; order->constant && axis < x->shape.rank; axis++)
        if (fx_plain_axis(element(flow, 1, axis), x) == fx_input_role(flow, 0)->axis)
            return fx_take_rows(flow, 0, axis);
    return false;
}

/* Gives the result rows on the one axis for which the second input has a multiple of n. */
static bool rows_from_sizes(fx_flow *flow) {
    for (int axis = 0; fx_input_role(flow, 1)->kind == FX_ROLE_SIZES && axis < flow->node->outputs[0]->shape.rank;
         axis++)
        if (!fx_is_shared_size(flow, element(flow, 1, axis))) {
            flow->result = (fx_role){FX_ROLE_ROWS, axis, 1, fx_size_per_row(flow, element(flow, 1, axis))};
            return flow->result.inner != FX_DIM_NONE && fx_others_are_shared(flow, 1, axis);
        }
    return false;
}

bool fx_broadcast_rows(fx_flow *flow) {
    const fx_value *x = flow->node->inputs[0];
    const fx_role *role = fx_input_role(flow, 0);
    if (!rows_from_sizes(flow))
        return false;
    const fx_role wanted = flow->result;
    const int own = wanted.axis - (flow->node->outputs[0]->shape.rank - x->shape.rank);
    if (role->kind == FX_ROLE_SHARED)
        return own < 0 || x->shape.dims[own] == 1;
    flow->result = FX_SHARED_ROLE;
    return role->axis == own && fx_rows_size(flow, role) == fx_rows_size(flow, &wanted) &&
           fx_take_rows(flow, 0, wanted.axis);
}

bool fx_tile_rows(fx_flow *flow) {
    const fx_role *role = fx_input_role(flow, 0);
    fx_role *result = &flow->result;
    if (role->kind == FX_ROLE_SHARED && rows_from_sizes(flow))
        result->inner = fx_dim_mul(result->inner, fx_plain_size(flow, flow->node->inputs[0], result->axis));
    else if (role->kind == FX_ROLE_ROWS && fx_others_are_shared(flow, 1, -1) && fx_take_rows(flow, 0, role->axis))
        result->outer = fx_dim_mul(role->outer, element(flow, 1, role->axis));
    else
        return false;
    return fx_is_shared_size(flow, result->outer) && fx_is_shared_size(flow, result->inner);
}

bool fx_concat_rows(fx_flow *flow) {
    const fx_join_attributes *join = flow->node->attributes;
    const int axis = fx_plain_axis(join->axis, flow->node->outputs[0]);
    for (int i = 0; i < flow->node->input_count; i++) {
        const fx_role *part = fx_input_role(flow, i);
        if (part->kind != FX_ROLE_ROWS || !fx_take_rows(flow, i, part->axis + (join->stacked && axis <= part->axis)))
            return false;
    }
    return flow->result.axis != axis;
}

bool fx_split_rows(fx_flow *flow) {
    const fx_join_attributes *join = flow->node->attributes;
    const int axis = fx_plain_axis(join->axis, flow->node->inputs[0]), rows = fx_input_role(flow, 0)->axis;
    return axis != rows && fx_take_rows(flow, 0, rows - (join->stacked && axis < rows));
}

bool fx_slice_rows(fx_flow *flow) {
    const fx_slice_masks *masks = flow->node->attributes;
    const fx_role *rows = fx_input_role(flow, 0);
    const int count = (int)fx_min(flow->node->inputs[FX_SLICE_STRIDES]->shape.dims[0], 62);
    const uint64_t named = ((UINT64_C(1) << count) - 1) & ~(uint64_t)(masks->ellipsis | masks->new_axis);
    const int spare = flow->node->inputs[0]->shape.rank - __builtin_popcountll(named);
    int axis = 0, moved = 0, own = -1;
    for (int entry = 0; entry < count && axis <= rows->axis; entry++) {
        if (masks->ellipsis >> entry & 1)
            axis += spare;
        else if (masks->new_axis >> entry & 1)
            moved++;
        else if (axis++ == rows->axis)
            own = entry;
        else
            moved -= (int)(masks->shrink >> entry & 1);
    }
    const bool whole =
        own < 0 || (!(masks->shrink >> own & 1) && element(flow, FX_SLICE_STRIDES, own) == 1 &&
                    (masks->whole_begin >> own & 1 || element(flow, FX_SLICE_BEGIN, own) == 0) &&
                    (masks->whole_end >> own & 1 || element(flow, FX_SLICE_END, own) == fx_rows_size(flow, rows)));
    return rows->kind == FX_ROLE_ROWS && whole && fx_others_are_shared(flow, FX_SLICE_END, own) &&
           fx_take_rows(flow, 0, rows->axis + moved);
}

bool fx_box_rows(fx_flow *flow) {
    const fx_role *rows = fx_input_role(flow, 0);
    if (rows->kind != FX_ROLE_ROWS || !fx_others_are_shared(flow, 2, rows->axis))
        return false;
    const fx_dim size = element(flow, 2, rows->axis);
    return element(flow, 1, rows->axis) == 0 && (size == -1 || size == fx_rows_size(flow, rows)) &&
           fx_take_rows(flow, 0, rows->axis);
}

bool fx_pad_rows(fx_flow *flow) {
    const int64_t rows = fx_input_role(flow, 0)->axis;
    return element(flow, FX_PAD_AMOUNTS, 2 * rows) == 0 && element(flow, FX_PAD_AMOUNTS, 2 * rows + 1) == 0 &&
           fx_take_rows(flow, 0, (int)rows);
}

bool fx_gather_rows(fx_flow *flow) {
    const fx_gather_attributes *how = flow->node->attributes;
    const fx_role *data = fx_input_role(flow, 0), *indices = fx_input_role(flow, 1);
    const int axis = fx_plain_axis(how->axis, flow->node->inputs[0]),
              batch = fx_plain_axis(how->batch_axes, flow->node->inputs[1]),
              added = flow->node->inputs[1]->shape.rank - batch - 1;
    if (indices->kind == FX_ROLE_COUNTER)
        return fx_is_row_axis(data, axis);
    if (data->kind == FX_ROLE_SHARED)
        return indices->axis >= batch && fx_take_rows(flow, 1, axis + indices->axis - batch);
    if (indices->kind == FX_ROLE_SHARED)
        return data->axis >= batch && data->axis != axis &&
               fx_take_rows(flow, 0, data->axis + (data->axis > axis ? added : 0));
    return data->axis < batch && fx_take_rows(flow, 0, data->axis) && fx_take_rows(flow, 1, indices->axis);
}

bool fx_gather_nd_rows(fx_flow *flow) {
    const int rows = fx_input_role(flow, 1)->axis;
    return rows < flow->node->inputs[1]->shape.rank - 1 && fx_take_rows(flow, 1, rows);
}
