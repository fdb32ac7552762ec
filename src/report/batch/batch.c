/* Follows the first axis of the inputs through a graph. */
#include "report/batch.h"

#include "ops/map/primitives.h"
#include "ops/product/primitives.h"
#include "ops/random/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/state/primitives.h"

bool fx_changes_state(const fx_node *node) {
    const fx_op *op = node->op;
    return (op->flags & FX_EFFECT && op != &fx_op_assert) || op == &fx_op_advance_stream ||
           op == &fx_op_borrow_variable;
}

static bool keeps_rows(const fx_node *node, const bool *has_rows) {
    const fx_value *first = node->inputs[0];
    if (node->op == &fx_op_softmax)
        return first->shape.rank > 1;
    if (node->op == &fx_op_matmul)
        return !has_rows[node->inputs[1]->id] && first->shape.rank >= 2 && node->inputs[1]->shape.rank == 2 &&
               !((const fx_matmul_attributes *)node->attributes)->transpose_x;
    bool keeps = node->op == &fx_op_map;
    for (int i = 0; keeps && i < node->input_count; i++) {
        const fx_shape *shape = &node->inputs[i]->shape;
        const int rank = node->outputs[0]->shape.rank;
        keeps = rank > 0 &&
                (has_rows[node->inputs[i]->id] ? shape->rank == rank : shape->rank < rank || shape->dims[0] == 1);
    }
    return keeps;
}

const char *fx_find_batch_obstacle(fx_graph *graph, const char *const *output_names) {
    fx_arena *arena = &graph->arena;
    const fx_region *root = &graph->root;
    bool *has_rows = FX_NEW(arena, bool, graph->values.count);
    for (int i = 0; i < root->parameters.count; i++) {
        const fx_value *input = root->parameters.items[i];
        if (input->shape.rank < 1 || fx_dim_is_number(input->shape.dims[0]))
            return fx_arena_format(arena, "the input '%s' has no open first size", input->name);
        has_rows[input->id] = true;
    }
    for (int i = 0; i < root->nodes.count; i++) {
        const fx_node *node = root->nodes.items[i];
        if (node->need == FX_UNUSED || node->op == &fx_op_parameter)
            continue;
        bool reads_rows = false;
        for (int k = 0; k < node->input_count; k++)
            reads_rows |= has_rows[node->inputs[k]->id];
        if (node->inner[0] || node->op->flags & (FX_STATEFUL | FX_EFFECT) ||
            (reads_rows && !keeps_rows(node, has_rows)))
            return fx_arena_format(arena, "%s '%s' is not known to keep rows apart", node->origin->op,
                                   node->origin->name);
        if (reads_rows)
            has_rows[node->outputs[0]->id] = true;
    }
    for (int i = 0; i < root->results.count; i++)
        if (!has_rows[root->results.items[i]->id])
            return fx_arena_format(arena, "the output '%s' has no batch axis", output_names[i]);
    return NULL;
}
