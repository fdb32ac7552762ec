#include "new_nodes.h"

FxPb__Value *fx_compat_add_attribute(fx_arena *arena, FxPb__Node *node, const char *name) {
    FxPb__Attribute **all = FX_NEW(arena, FxPb__Attribute *, node->n_attr + 1);
    for (size_t i = 0; i < node->n_attr; i++)
        all[i] = node->attr[i];
    FxPb__Attribute *added = all[node->n_attr++] = fx_pb_new(arena, &fx_pb__attribute__descriptor);
    node->attr = all;
    added->key = (char *)name;
    return added->value = fx_pb_new(arena, &fx_pb__value__descriptor);
}

void fx_compat_add_type(fx_arena *arena, FxPb__Node *node, const char *name, TF_DataType type) {
    FxPb__Value *value = fx_compat_add_attribute(arena, node, name);
    value->has_type = true;
    value->type = type;
}

void fx_compat_add_integer(fx_arena *arena, FxPb__Node *node, const char *name, int64_t integer) {
    FxPb__Value *value = fx_compat_add_attribute(arena, node, name);
    value->has_i = true;
    value->i = integer;
}

void fx_compat_extend(TF_Graph *graph, int count, FxPb__Node **nodes, FxPb__Library *library) {
    FxPb__Versions versions = {.producer = graph->tf.producer};
    fx_compat_append(graph,
                     &(FxPb__Graph){.n_node = (size_t)count, .node = nodes, .library = library, .versions = &versions});
}
