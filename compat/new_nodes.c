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

fx_tf_attributes fx_compat_with_attribute(fx_arena *arena, fx_tf_attributes old, const char *name,
                                          const TF_Buffer *value) {
    FxPb__Attribute **all = FX_NEW(arena, FxPb__Attribute *, old.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < old.count; i++)
        if (strcmp(old.items[i]->key, name) != 0)
            all[count++] = old.items[i];
    if (value) {
        FxPb__Attribute *added = all[count++] = fx_pb_new(arena, &fx_pb__attribute__descriptor);
        added->key = fx_arena_format(arena, "%s", name);
        if (!(added->value = fx_pb_parse(arena, &fx_pb__value__descriptor, value->data, value->length)))
            fx_raise(fx_reject("the %zu bytes for the attribute '%s' are not an AttrValue", value->length, name));
    }
    return (fx_tf_attributes){count, all};
}

void fx_compat_extend(TF_Graph *graph, int count, FxPb__Node **nodes, FxPb__Library *library) {
    FxPb__Versions versions = {.producer = graph->tf.producer};
    fx_compat_append(graph,
                     &(FxPb__Graph){.n_node = (size_t)count, .node = nodes, .library = library, .versions = &versions});
}
