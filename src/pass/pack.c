#include "ops/product.h"
#include "pass/pass.h"

typedef struct {
    fx_graph *graph;
    fx_table packed; /* by fx_weights, so that nodes with the same weights share them */
} packer;

static void release_buffer(void *buffer) {
    fx_buffer_release(buffer, NULL);
}

static void pack_node(fx_node *node, void *context) {
    packer *state = context;
    fx_arena *arena = &state->graph->arena;
    bool is_matmul = node->op == &fx_op_matmul;
    if (node->need != FX_NEEDED || (!is_matmul && node->op != &fx_op_convolution) || !node->inputs[1]->constant)
        return;
    const fx_tensor *constant = node->inputs[1]->constant;
    fx_weights weights;
    if (!constant->count || !(is_matmul ? fx_matmul_weights(node, &weights) : fx_convolution_weights(node, &weights)))
        return;
    weights.data = constant->data;
    fx_buffer *buffer = fx_table_get(&state->packed, &weights, sizeof weights);
    if (!buffer) {
        if (!(buffer = fx_buffer_new(NULL, fx_packed_bytes(&weights, constant->dtype))))
            fx_raise(fx_out_of_memory());
        fx_arena_own(arena, release_buffer, buffer);
        fx_pack_weights(buffer->data, &weights, constant->dtype, 1);
        fx_table_put(arena, &state->packed, fx_arena_copy(arena, &weights, sizeof weights), sizeof weights, buffer);
    }
    fx_product_extras *extras = fx_arena_copy(arena, node->attributes, node->op->attribute_size);
    extras->packed = buffer->data;
    node->attributes = extras;
}

void fx_pack_constants(fx_graph *graph) {
    fx_region_walk(&graph->root, pack_node, &(packer){graph, {0}});
}
