#include "ops/escape.h"

#include "graph/infer.h"
#include "ops/control.h"
#include "ops/list.h"

static fx_value *filler(fx_builder *b, fx_region *region, const fx_value *value) {
    if (value->dtype != FX_LIST)
        return fx_scalar(b, fx_is_dense(value->dtype) ? value->dtype : FX_BOOL, 0);
    fx_region *current = b->region;
    b->region = region;
    fx_value *list = op_list_new(b, value->items ? value->items->dtype : FX_BOOL, fx_integer(b, -1), fx_integer(b, 0));
    b->region = current;
    return list;
}

static fx_value *add_output(fx_builder *b, fx_node *node) {
    fx_value *output = FX_NEW(b->arena, fx_value, 1);
    *output = (fx_value){.node = node, .id = b->graph->values.count, .index = node->output_count};
    FX_PUSH(b->arena, b->graph->values, output);
    fx_values *outputs = fx_table_get(&b->known, &node, sizeof(fx_node *));
    if (!outputs) {
        outputs = fx_arena_copy(b->arena, &(fx_values){node->outputs, node->output_count, node->output_count},
                                sizeof *outputs);
        fx_table_put(b->arena, &b->known, &output->node, sizeof(fx_node *), outputs);
    }
    FX_PUSH(b->arena, *outputs, output);
    node->outputs = outputs->items;
    node->output_count = outputs->count;
    return output;
}

static fx_value *pass_out(fx_builder *b, fx_value *value) {
    fx_region *region = value->node->region;
    fx_node *node = region->owner;
    const void *key[] = {&fx_op_if, value};
    fx_value *output = fx_table_get(&b->known, key, sizeof key);
    if (output)
        return output;
    output = add_output(b, node);
    fx_table_put(b->arena, &b->known, fx_arena_copy(b->arena, key, sizeof key), sizeof key, output);
    for (int side = 0; side < 2; side++)
        FX_PUSH(b->arena, node->inner[side]->results,
                node->inner[side] == region ? value : filler(b, node->inner[side], value));

    /* It keeps its name, and every formula that has a meaning outside. */
    int scope = node->region->depth;
    fx_type type = {value->dtype, value->shape, value->items, value->unreachable};
    type = fx_join_types(b, &type, &type, scope);
    output->name = fx_value_label(b, value);
    fx_give_type(b, output, &type);
    if (value->elements && fx_can_have_elements(output)) {
        fx_dim elements[FX_MAX_ELEMENTS];
        for (int i = 0; i < fx_shape_count(&output->shape); i++)
            elements[i] = fx_dim_scope(value->elements[i]) > scope ? FX_DIM_NONE : value->elements[i];
        fx_give_elements(b, output, elements);
    }
    return output;
}

fx_value *op_escape(fx_builder *b, fx_value *value) {
    while (!value->constant && value->dtype != FX_RESOURCE && !value->node->region->open) {
        const fx_node *owner = value->node->region->owner;
        if (!owner || owner->op != &fx_op_if)
            return NULL;
        value = pass_out(b, value);
    }
    return value;
}

static fx_values given_values(fx_builder *b, bool taken, void *by_side) {
    fx_values values = ((const fx_values *)by_side)[taken];
    return (fx_values){fx_arena_copy(b->arena, values.items, (size_t)values.count * sizeof(fx_value *)), values.count,
                       values.count};
}

fx_values op_choose(fx_builder *b, fx_value *condition, fx_values then, fx_values otherwise) {
    return op_if(b, condition, given_values, (fx_values[]){otherwise, then});
}
