#include "tf/graph.h"

#include <stdlib.h>

/* Up to this version of the format, a scalar's shape on a placeholder or variable meant an unknown one. */
enum { LAST_VERSION_WITHOUT_SCALAR_SHAPES = 21 };

typedef struct {
    ProtobufCBinaryData bytes;
    const fx_tf_body *body;
} stored_function;

static void add_entry(fx_arena *arena, fx_tf_body *body, const char *name, const FxPb__Node *def) {
    if (fx_table_named(&body->names, name))
        fx_raise(arena, fx_fail(FX_INVALID_MODEL, "two nodes are named '%s'", name));
    fx_tf_entry *entry = fx_arena_copy(arena, &(fx_tf_entry){def, body->entries.count}, sizeof *entry);
    FX_PUSH(arena, body->entries, entry);
    fx_table_name(arena, &body->names, name, entry);
}

typedef struct {
    fx_arena scratch;
    ProtobufCBinaryData bytes;
    const FxPb__FunctionHead *head;
} head_reading;

static void read_head(void *context) {
    head_reading *reading = context;
    reading->head =
        fx_pb_parse(&reading->scratch, &fx_pb__function_head__descriptor, reading->bytes.data, reading->bytes.len);
}

/* Parsing copies the fields that it skips, so it gets an arena of its own. */
static const char *function_name(fx_arena *arena, ProtobufCBinaryData bytes) {
    head_reading reading = {.bytes = bytes};
    fx_status status = fx_guard(&reading.scratch, read_head, &reading);
    fx_text name = {0};
    if (!status && reading.head && reading.head->signature && reading.head->signature->name)
        fx_text_add(&name, "%s", reading.head->signature->name);
    else if (!status)
        status = fx_fail(FX_INVALID_MODEL, "one of its functions is corrupt");
    fx_arena_clear(&reading.scratch);
    fx_check(arena, status);
    return fx_arena_text(arena, &name);
}

void fx_tf_graph_append(fx_arena *arena, fx_tf_graph *graph, const FxPb__Graph *definition) {
    graph->arena = arena;
    graph->producer = definition->versions ? definition->versions->producer : definition->version;
    for (size_t i = 0; i < definition->n_node; i++)
        add_entry(arena, &graph->body, definition->node[i]->name, definition->node[i]);
    for (size_t i = 0; definition->library && i < definition->library->n_function; i++) {
        stored_function function = {definition->library->function[i], NULL};
        fx_table_name(arena, &graph->functions, function_name(arena, function.bytes),
                      fx_arena_copy(arena, &function, sizeof function));
    }
}

void fx_tf_graph_truncate(fx_tf_graph *graph, int count) {
    while (graph->body.entries.count > count)
        fx_table_forget(&graph->body.names, graph->body.entries.items[--graph->body.entries.count]->def->name);
}

typedef struct {
    fx_arena *arena;
    const char *name;
    stored_function *stored;
} function_reading;

static void read_function(void *context) {
    const function_reading *reading = context;
    fx_arena *arena = reading->arena;
    stored_function *stored = reading->stored;
    const FxPb__Function *function =
        fx_pb_parse(arena, &fx_pb__function__descriptor, stored->bytes.data, stored->bytes.len);
    if (!function || !function->signature)
        fx_raise(arena, fx_fail(FX_INVALID_MODEL, "the function '%s' is corrupt", reading->name));
    fx_tf_body *body = FX_NEW(arena, fx_tf_body, 1);
    body->function = function;
    for (size_t i = 0; i < function->signature->n_input_arg; i++)
        add_entry(arena, body, function->signature->input_arg[i]->name, NULL);
    for (size_t i = 0; i < function->n_node_def; i++)
        add_entry(arena, body, function->node_def[i]->name, function->node_def[i]);
    stored->body = body;
}

const fx_tf_body *fx_tf_function(fx_arena *arena, const fx_tf_graph *graph, const char *name) {
    stored_function *stored = fx_table_named(&graph->functions, name);
    if (stored && !stored->body)
        fx_check(arena, fx_guard(graph->arena, read_function, &(function_reading){graph->arena, name, stored}));
    return stored ? stored->body : NULL;
}

fx_tf_edge fx_tf_parse_edge(const fx_tf_body *body, const char *text) {
    fx_tf_edge edge = {.control = *text == '^'};
    text += edge.control;
    const char *first = strchr(text, ':'), *last = strrchr(text, ':');
    edge.source = fx_table_get(&body->names, text, first ? (size_t)(first - text) : strlen(text));
    if (first) {
        char *end;
        long index = strtol(last + 1, &end, 10);
        if (*end || end == last + 1 || index < 0 || index > FX_MAX_OUTPUTS)
            edge.source = NULL;
        edge.index = (int)index;
        edge.port = (fx_string){first + 1, last > first ? (size_t)(last - first - 1) : 0};
    }
    return edge;
}

const FxPb__Value *fx_tf_find_attribute(const FxPb__Node *node, const char *name) {
    for (size_t i = 0; i < node->n_attr; i++)
        if (!strcmp(node->attr[i]->key, name))
            return node->attr[i]->value;
    return NULL;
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

bool fx_tf_is_placeholder(const FxPb__Node *node) {
    return !strcmp(node->op, "Placeholder") || !strcmp(node->op, "PlaceholderV2");
}

fx_shape fx_tf_recorded_shape(fx_arena *arena, const fx_tf_graph *graph, const FxPb__Node *node, int output) {
    static const char *const lists[] = {"_output_shapes", "output_shapes"};
    const FxPb__Value *own = fx_tf_find_attribute(node, "shape");
    if (own && own->shape) {
        bool ambiguous = !own->shape->n_dim && graph->producer <= LAST_VERSION_WITHOUT_SCALAR_SHAPES &&
                         (!strcmp(node->op, "Placeholder") || !strcmp(node->op, "Variable"));
        return ambiguous ? (fx_shape){FX_UNKNOWN_RANK} : fx_pb_shape(arena, own->shape);
    }
    for (size_t i = 0; i < FX_COUNT(lists); i++) {
        const FxPb__Value *value = fx_tf_find_attribute(node, lists[i]);
        if (value && value->list && (size_t)output < value->list->n_shape &&
            value->list->shape[output]->n_dim <= FX_MAX_RANK)
            return fx_pb_shape(arena, value->list->shape[output]);
    }
    return (fx_shape){FX_UNKNOWN_RANK};
}
