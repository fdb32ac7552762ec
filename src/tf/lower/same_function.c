/* Each function is put in one order, and then their encodings are compared. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tf/lower/library.h"

static int by_node_name(const void *a, const void *b) {
    return strcmp((*(FxPb__Node *const *)a)->name, (*(FxPb__Node *const *)b)->name);
}

static int by_attribute_key(const void *a, const void *b) {
    return strcmp((*(FxPb__Attribute *const *)a)->key, (*(FxPb__Attribute *const *)b)->key);
}

static int by_binding_key(const void *a, const void *b) {
    return strcmp((*(FxPb__Binding *const *)a)->key, (*(FxPb__Binding *const *)b)->key);
}

static int by_bytes(const void *a, const void *b) {
    const ProtobufCBinaryData *first = a, *second = b;
    if (first->len != second->len)
        return first->len < second->len ? -1 : 1;
    return first->len ? memcmp(first->data, second->data, first->len) : 0;
}

static void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, size, compare);
}

static void order_value(FxPb__Value *value) {
    if (value && value->func)
        sort(value->func->attr, value->func->n_attr, sizeof(ProtobufCBinaryData), by_bytes);
    for (size_t i = 0; value && value->list && i < value->list->n_func; i++)
        sort(value->list->func[i]->attr, value->list->func[i]->n_attr, sizeof(ProtobufCBinaryData), by_bytes);
}

static void order_node(FxPb__Node *node) {
    size_t kept = 0, data = node->n_input;
    for (size_t i = 0; i < node->n_attr; i++) {
        order_value(node->attr[i]->value);
        if (*node->attr[i]->key != '_')
            node->attr[kept++] = node->attr[i];
    }
    sort(node->attr, node->n_attr = kept, sizeof(void *), by_attribute_key);
    while (data && *node->input[data - 1] == '^')
        data--;
    if (data < node->n_input)
        sort(node->input + data, node->n_input - data, sizeof(void *), fx_by_name);
    node->base.n_unknown_fields = 0; /* where it was made, and the types that were inferred for it */
}

static ProtobufCBinaryData ordered_encoding(fx_arena *arena, FxPb__Function *function) {
    for (size_t i = 0; i < function->n_node_def; i++)
        order_node(function->node_def[i]);
    sort(function->node_def, function->n_node_def, sizeof(void *), by_node_name);
    sort(function->ret, function->n_ret, sizeof(void *), by_binding_key);
    sort(function->control_ret, function->n_control_ret, sizeof(void *), by_binding_key);
    sort(function->signature->control_output, function->signature->n_control_output, sizeof(void *), fx_by_name);
    function->base.n_unknown_fields = 0; /* hints for the optimiser */
    fx_bytes bytes = fx_pb_pack(arena, function);
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

bool fx_tf_same_function(fx_arena *arena, FxPb__Function *a, FxPb__Function *b) {
    const ProtobufCBinaryData first = ordered_encoding(arena, a), second = ordered_encoding(arena, b);
    return !by_bytes(&first, &second);
}
