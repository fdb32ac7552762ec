/* Lists, as recurrent layers and map_fn use them. */
#include "report/batch/flow.h"

/* A hint that gives the rows a fixed size would fit one run and not another. One that lacks their axis would shape a
 * list in which no item was set after all. */
static bool hint_fits(const fx_flow *flow, const fx_value *hint, const fx_role *list) {
    const fx_role_kind kind = flow->roles[hint->id].kind;
    if (list->kind != FX_ROLE_ROWS || !list->axis || !hint->shape.rank)
        return kind == FX_ROLE_SHARED;
    const fx_dim count = fx_shape_count(&hint->shape);
    bool fits = (kind == FX_ROLE_SHARED || kind == FX_ROLE_SIZES) && fx_dim_is_number(count) && count >= list->axis;
    for (int i = 0; fits && i < count; i++) {
        const fx_dim size = fx_plain_element(flow, hint, i);
        fits = i + 1 == list->axis ? size == -1 || size == fx_rows_size(flow, list) : fx_is_shared_size(flow, size);
    }
    return fits;
}

/* Items of a list may come from different iterations, in which one formula has different values. */
static bool holds_items(const fx_role *list) {
    return list->kind == FX_ROLE_SHARED ||
           (list->kind == FX_ROLE_ROWS && list->axis && !fx_dim_scope(list->outer) && !fx_dim_scope(list->inner));
}

bool fx_new_list_fits(const fx_flow *flow, const fx_role *new_list, const fx_role *filled) {
    return new_list->kind == FX_ROLE_NEW_LIST && holds_items(filled) &&
           flow->roles[new_list->node->inputs[1]->id].kind == FX_ROLE_SHARED &&
           hint_fits(flow, new_list->node->inputs[0], filled);
}

bool fx_new_list_rows(fx_flow *flow) {
    flow->result = (fx_role){FX_ROLE_NEW_LIST, .node = flow->node};
    return fx_input_role(flow, 1)->kind == FX_ROLE_SHARED ||
           fx_plain_element(flow, flow->node->inputs[1], 0) == flow->n;
}

bool fx_stack_rows(fx_flow *flow) {
    flow->result = *fx_input_role(flow, 0);
    return (holds_items(&flow->result) || fx_is_row_axis(&flow->result, 0)) &&
           hint_fits(flow, flow->node->inputs[1], &flow->result);
}

bool fx_get_item_rows(fx_flow *flow) {
    const fx_role *list = fx_input_role(flow, 0);
    const fx_role_kind index = fx_input_role(flow, 1)->kind;
    return hint_fits(flow, flow->node->inputs[2], list) &&
           (fx_is_row_axis(list, 0)
                ? index == FX_ROLE_COUNTER
                : index == FX_ROLE_SHARED && holds_items(list) && fx_take_rows(flow, 0, list->axis - 1));
}

/* The result already has the role of a list of the new items. */
static bool adds_items(fx_flow *flow) {
    const fx_role *list = fx_input_role(flow, 0), *items = &flow->result;
    return fx_input_role(flow, 1)->kind == FX_ROLE_SHARED && holds_items(items) &&
           (fx_new_list_fits(flow, list, items) || (list->kind == items->kind && list->axis == items->axis &&
                                                    list->outer == items->outer && list->inner == items->inner));
}

bool fx_set_item_rows(fx_flow *flow) {
    const fx_role *item = fx_input_role(flow, 2);
    if (fx_input_role(flow, 0)->kind == FX_ROLE_RESULTS) {
        flow->result.kind = FX_ROLE_RESULTS;
        return fx_input_role(flow, 1)->kind == FX_ROLE_COUNTER && item->kind == FX_ROLE_SHARED;
    }
    return fx_take_rows(flow, 2, item->axis + 1) && adds_items(flow);
}

bool fx_put_items_rows(fx_flow *flow) {
    const fx_role *list = fx_input_role(flow, 0);
    flow->result = *fx_input_role(flow, 2);
    if (!fx_is_row_axis(&flow->result, 0))
        return adds_items(flow);
    return fx_is_range_of_rows(flow, flow->node->inputs[1]) && list->kind == FX_ROLE_NEW_LIST &&
           fx_plain_size(flow, flow->node->inputs[0], 0) == flow->n &&
           hint_fits(flow, list->node->inputs[0], &flow->result);
}

bool fx_pick_items_rows(fx_flow *flow) {
    flow->result = *fx_input_role(flow, 0);
    return fx_is_row_axis(&flow->result, 0)
               ? fx_is_range_of_rows(flow, flow->node->inputs[1])
               : holds_items(&flow->result) && fx_input_role(flow, 1)->kind == FX_ROLE_SHARED;
}
