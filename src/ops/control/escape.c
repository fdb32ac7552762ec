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

void fx_add_output(fx_builder *b, fx_node *node, fx_value *output) {
    output->node = node;
    output->index = node->output_count;
    fx_values *outputs = fx_table_get(&b->known, &node, sizeof(fx_node *));
    if (!outputs) {
        outputs = fx_arena_copy(b->arena, &(fx_values){node->outputs, node->output_count, node->output_count},
                                sizeof *outputs);
        fx_table_put(b->arena, &b->known, &output->node, sizeof(fx_node *), outputs);
    }
    FX_PUSH(b->arena, *outputs, output);
    node->outputs = outputs->items;
    node->output_count = outputs->count;
}

static fx_value *pass_out(fx_builder *b, fx_value *value) {
    fx_region *region = value->node->region;
    fx_node *node = region->owner;
    const void *key[] = {&fx_op_if, value};
    fx_value *output = fx_table_get(&b->known, key, sizeof key);
    if (output)
        return output;
    output = FX_NEW(b->arena, fx_value, 1);
    output->id = b->graph->values.count;
    FX_PUSH(b->arena, b->graph->values, output);
    fx_add_output(b, node, output);
    fx_table_put(b->arena, &b->known, fx_arena_copy(b->arena, key, sizeof key), sizeof key, output);
    for (int side = 0; side < 2; side++)
        FX_PUSH(b->arena, node->inner[side]->results,
                node->inner[side] == region ? value : filler(b, node->inner[side], value));

    /* It keeps its name, and every formula that has a meaning outside. */
    int scope = node->region->depth;
    fx_type type = {value->dtype, value->shape, value->items, value->unreachable};
    type = fx_join_types(b, &type, &type, scope);
    output->name = fx_value_label(b, value);
    output->only_from = region;
    fx_give_type(b, output, &type);
    for (int axis = 0; axis < type.shape.rank; axis++)
        fx_blame_data(b, output, axis, value->shape.dims[axis]);
    if (value->elements && fx_can_have_elements(output)) {
        fx_dim elements[FX_MAX_ELEMENTS];
        for (int i = 0; i < fx_shape_count(&output->shape); i++)
            elements[i] = fx_dim_scope(value->elements[i]) > scope ? FX_DIM_NONE : value->elements[i];
        fx_give_elements(b, output, elements);
    }
    return output;
}

fx_value *op_escape(fx_builder *b, fx_value *value) {
    while (!fx_is_known(value) && value->dtype != FX_RESOURCE && !value->node->region->open) {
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

static bool chooses_from(const fx_node *choice, const fx_node *node) {
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < choice->output_count; i++)
            if (choice->inner[side]->results.items[i]->node == node && node->op != &fx_op_constant)
                return true;
    return false;
}

/* An `if` shortly before the choice, on its condition, after which nothing is made that it chooses from. */
static fx_node *earlier_branch(const fx_node *choice) {
    enum { REACH = 16 };
    const fx_region *region = choice->region;
    for (int at = region->nodes.count - 2; at >= 0 && at >= region->nodes.count - REACH; at--) {
        fx_node *node = region->nodes.items[at];
        if (node->op == &fx_op_if && node->inputs[0] == choice->inputs[0])
            return node;
        if (chooses_from(choice, node))
            break;
    }
    return NULL;
}

/* In a program, where it can, the choice becomes part of the `if` that made its values. That saves a jump, and lets one
 * side change in place what the other passes on. */
fx_values op_choose(fx_builder *b, fx_value *condition, fx_values then, fx_values otherwise) {
    int before = b->region->nodes.count;
    fx_values chosen = op_if(b, condition, given_values, (fx_values[]){otherwise, then});
    fx_node *choice = b->region->nodes.count == before + 1 ? b->region->nodes.items[before] : NULL;
    fx_node *branch = choice && choice->op == &fx_op_if ? earlier_branch(choice) : NULL;
    if (!branch || b->mode != FX_STRICT)
        return chosen;
    for (int i = 0; i < choice->output_count; i++) {
        for (int side = 0; side < 2; side++) {
            fx_values *results = &branch->inner[side]->results;
            fx_value *value = choice->inner[side]->results.items[i];
            FX_PUSH(b->arena, *results, value->node == branch ? results->items[value->index] : value);
        }
        fx_add_output(b, branch, choice->outputs[i]);
    }
    b->region->nodes.count--;
    return chosen;
}
