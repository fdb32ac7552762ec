#include "tf/lower/graph.h"

#include <stdlib.h>

#include "tf/lower/library.h"
#include "tf/lower/row.h"

/* Up to this version of the format, a scalar's shape on a placeholder or variable meant an unknown one. */
enum { LAST_VERSION_WITHOUT_SCALAR_SHAPES = 21 };

/* That of TensorFlow 2.22, the newest whose graphs Flexor is known to read. */
enum { GRAPH_VERSION = 2474 };

void fx_tf_body_add(fx_arena *arena, fx_tf_body *body, const char *name, const FxPb__Node *def) {
    if (fx_table_named(&body->names, name))
        fx_raise(fx_fail(FX_INVALID_MODEL, "two nodes are named '%s'", name));
    fx_tf_entry *entry = fx_arena_copy(arena, &(fx_tf_entry){def, body->entries.count}, sizeof *entry);
    FX_PUSH(arena, body->entries, entry);
    fx_table_name(arena, &body->names, name, entry);
}

void fx_tf_graph_append(fx_arena *arena, fx_tf_graph *graph, const FxPb__Graph *definition) {
    fx_pb_check_versions(definition->versions, GRAPH_VERSION, "the graph");
    graph->arena = arena;
    if (definition->library)
        fx_tf_library_add(arena, graph, definition->library);
    const int producer = definition->versions ? definition->versions->producer : definition->version;
    if (!graph->body.entries.count || producer < graph->producer)
        graph->producer = producer;
    for (size_t i = 0; i < definition->n_node; i++)
        fx_tf_body_add(arena, &graph->body, definition->node[i]->name, definition->node[i]);
}

void fx_tf_graph_truncate(fx_tf_graph *graph, int count) {
    while (graph->body.entries.count > count)
        fx_table_forget(&graph->body.names, graph->body.entries.items[--graph->body.entries.count]->def->name);
}

fx_tf_edge fx_tf_parse_edge(const fx_tf_body *body, const char *text) {
    fx_tf_edge edge = {.control = *text == '^', .port = {"", 0}};
    text += edge.control;
    const char *rest = text + strcspn(text, ":");
    edge.source = fx_table_get(&body->names, text, (size_t)(rest - text));
    if (*rest && body->function && (rest[1] < '0' || rest[1] > '9')) {
        edge.port = (fx_string){rest + 1, strcspn(rest + 1, ":")};
        edge.source = edge.port.size ? edge.source : NULL;
        rest += 1 + edge.port.size;
    }
    if ((edge.indexed = *rest)) {
        const size_t digits = strspn(rest + 1, "0123456789");
        const long index = strtol(rest + 1, NULL, 10);
        if (!digits || rest[1 + digits] || index > FX_MAX_OUTPUTS)
            edge.source = NULL;
        edge.index = edge.source ? (int)index : 0;
    }
    return edge;
}

fx_dtype fx_tf_recorded_dtype(const FxPb__Node *node, int output) {
    static const char *const names[] = {"output_types", "Tout",     "dtypes",  "dtype", "DstT",
                                        "output_type",  "out_type", "Tparams", "T"};
    for (size_t i = 0; i < FX_COUNT(names); i++) {
        const FxPb__Value *value = fx_tf_find_attribute(node, names[i]);
        if (value && value->list && (size_t)output < value->list->n_type)
            return fx_pb_dtype(value->list->type[output]);
        if (value && value->has_type && output == 0)
            return fx_pb_dtype(value->type);
    }
    return FX_UNKNOWN_DTYPE;
}

void fx_tf_check_declaration(const FxPb__Node *node) {
    const FxPb__Value *dtype = fx_tf_find_attribute(node, "dtype"), *shape = fx_tf_find_attribute(node, "shape");
    if (!dtype)
        fx_raise(fx_fail(FX_INVALID_MODEL, "it lacks the attribute 'dtype'"));
    fx_tf_expect_kind("dtype", dtype, FX_TF_TYPE);
    fx_pb_known_dtype(dtype->type);
    if (shape)
        fx_tf_expect_kind("shape", shape, FX_TF_SHAPE);
}

fx_shape fx_tf_recorded_shape(const fx_tf_graph *graph, const FxPb__Node *node, int output) {
    static const char *const lists[] = {"_output_shapes", "output_shapes"};
    const FxPb__Value *own = fx_tf_find_attribute(node, "shape");
    if (own && own->shape) {
        bool ambiguous = !own->shape->n_dim && graph->producer <= LAST_VERSION_WITHOUT_SCALAR_SHAPES &&
                         (fx_tf_flags(node->op) & FX_TF_OLD_SHAPE);
        return ambiguous ? (fx_shape){FX_UNKNOWN_RANK} : fx_pb_shape(own->shape);
    }
    for (size_t i = 0; i < FX_COUNT(lists); i++) {
        const FxPb__Value *value = fx_tf_find_attribute(node, lists[i]);
        if (value && value->list && (size_t)output < value->list->n_shape &&
            value->list->shape[output]->n_dim <= FX_MAX_RANK)
            return fx_pb_shape(value->list->shape[output]);
    }
    return (fx_shape){FX_UNKNOWN_RANK};
}
