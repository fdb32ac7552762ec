/* Graphs, and walking their operations and edges. */
#include "graph.h"

/* The version of the format that TensorFlow 2.19 writes. */
enum { NEWEST_PRODUCER = 2129 };

FX_API TF_Graph *TF_NewGraph(void) {
    TF_Graph *graph = fx_allocate(sizeof *graph);
    if (graph)
        *graph = (TF_Graph){.mutex = PTHREAD_MUTEX_INITIALIZER, .references = 1, .tf.producer = NEWEST_PRODUCER};
    return graph;
}

FX_API void TF_DeleteGraph(TF_Graph *graph) {
    if (!graph || --graph->references)
        return;
    fx_arena_clear(&graph->arena);
    fx_free(graph);
}

static void forget_consumers(TF_Operation *source, int first) {
    while (source->consumers.count && source->consumers.items[source->consumers.count - 1].oper->index >= first)
        source->consumers.count--;
}

static void remove_from(TF_Graph *graph, int first) {
    for (int i = first; i < graph->operations.count; i++) {
        const TF_Operation *operation = graph->operations.items[i];
        for (int k = 0; k < operation->inputs.count; k++)
            forget_consumers(operation->inputs.items[k].oper, first);
        for (int k = 0; k < operation->controls.count; k++)
            forget_consumers(operation->controls.items[k], first);
    }
    graph->operations.count = first;
    fx_tf_graph_truncate(&graph->tf, first);
}

fx_status fx_compat_locked(TF_Graph *graph, void (*body)(void *), void *context) {
    fx_lock(&graph->mutex);
    const int before = graph->operations.count, producer = graph->tf.producer;
    fx_status status = fx_guard(body, context);
    if (status) {
        remove_from(graph, before);
        graph->tf.producer = producer;
    }
    fx_unlock(&graph->mutex);
    return status;
}

static void connect(TF_Operation *operation) {
    TF_Graph *graph = operation->graph;
    for (size_t i = 0; i < operation->def->n_input; i++) {
        fx_tf_edge edge = fx_tf_parse_edge(&graph->tf.body, operation->def->input[i]);
        if (!edge.source)
            fx_raise(fx_reject("the node '%s' has the input '%s', which the graph lacks", operation->def->name,
                               operation->def->input[i]));
        TF_Operation *source = graph->operations.items[edge.source->index];
        if (edge.control)
            FX_PUSH(&graph->arena, operation->controls, source);
        else
            FX_PUSH(&graph->arena, operation->inputs, (TF_Output){source, edge.index});
        FX_PUSH(&graph->arena, source->consumers,
                (TF_Input){operation, edge.control ? -1 : operation->inputs.count - 1});
    }
}

void fx_compat_append(TF_Graph *graph, const FxPb__Graph *definition) {
    fx_arena *arena = &graph->arena;
    int first = graph->operations.count;
    const int function_count = graph->tf.library.count;
    fx_tf_graph_append(arena, &graph->tf, definition);
    graph->revision += graph->tf.library.count != function_count; /* a new function may end a refusal */
    for (size_t i = 0; i < definition->n_node; i++) {
        TF_Operation operation = {graph, definition->node[i], graph->operations.count};
        if (!*operation.def->name || !*operation.def->op || *operation.def->name == '^' ||
            strchr(operation.def->name, ':'))
            fx_raise(
                fx_reject("a node cannot have the name '%s' and the op '%s'", operation.def->name, operation.def->op));
        FX_PUSH(arena, graph->operations, fx_arena_copy(arena, &operation, sizeof operation));
    }
    for (int i = first; i < graph->operations.count; i++)
        connect(graph->operations.items[i]);
}

TF_Operation *fx_compat_find(const TF_Graph *graph, const char *name) {
    const fx_tf_entry *entry = fx_table_named(&graph->tf.body.names, name);
    return entry ? graph->operations.items[entry->index] : NULL;
}

char *fx_compat_edge_name(fx_arena *arena, const char *node, int index) {
    return index > 0 ? fx_arena_format(arena, "%s:%d", node, index)
                     : fx_arena_format(arena, "%s%s", index ? "^" : "", node);
}

void fx_compat_expect_own(const TF_Graph *graph, const TF_Operation *operation) {
    if (!operation)
        fx_raise(fx_reject("an operation is NULL. Does the graph have one of the name that was asked for?"));
    if (operation->graph != graph)
        fx_raise(fx_reject("the operation '%s' is of another graph", operation->def->name));
}

char *fx_compat_own_name(fx_arena *arena, const TF_Graph *graph, TF_Output output) {
    fx_compat_expect_own(graph, output.oper);
    return fx_compat_edge_name(arena, output.oper->def->name, output.index);
}

FX_API TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name) {
    fx_lock(&graph->mutex);
    TF_Operation *found = fx_compat_find(graph, name);
    fx_unlock(&graph->mutex);
    return found;
}

FX_API TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position) {
    fx_lock(&graph->mutex);
    TF_Operation *next = *position < (size_t)graph->operations.count ? graph->operations.items[(*position)++] : NULL;
    fx_unlock(&graph->mutex);
    return next;
}

static FxPb__Versions versions_of(const TF_Graph *graph) {
    return (FxPb__Versions){PROTOBUF_C_MESSAGE_INIT(&fx_pb__versions__descriptor), true, graph->tf.producer};
}

FX_API void TF_GraphVersions(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status) {
    fx_lock(&graph->mutex);
    FxPb__Versions versions = versions_of(graph);
    fx_unlock(&graph->mutex);
    fx_compat_report(status, fx_compat_serialize(&versions, buffer));
}

FxPb__Library fx_compat_library(const TF_Graph *graph) {
    return (FxPb__Library){PROTOBUF_C_MESSAGE_INIT(&fx_pb__library__descriptor), (size_t)graph->tf.library.count,
                           graph->tf.library.items, (size_t)graph->tf.gradients.count, graph->tf.gradients.items};
}

FX_API void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status) {
    fx_lock(&graph->mutex);
    FxPb__Versions versions = versions_of(graph);
    FxPb__Library library = fx_compat_library(graph);
    FxPb__Graph whole = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__graph__descriptor), (size_t)graph->operations.count,
                         .library = &library, .versions = &versions};
    whole.node = fx_allocate_zeroed(whole.n_node + 1, sizeof *whole.node);
    for (size_t i = 0; whole.node && i < whole.n_node; i++)
        whole.node[i] = (FxPb__Node *)graph->operations.items[i]->def;
    fx_compat_report(status, whole.node ? fx_compat_serialize(&whole, buffer) : fx_out_of_memory());
    fx_free(whole.node);
    fx_unlock(&graph->mutex);
}

FX_API int TF_GraphNumFunctions(TF_Graph *graph) {
    fx_lock(&graph->mutex);
    int count = (int)graph->tf.functions.count;
    fx_unlock(&graph->mutex);
    return count;
}

FX_API void TF_OperationToNodeDef(TF_Operation *operation, TF_Buffer *buffer, TF_Status *status) {
    fx_compat_report(status, fx_compat_serialize(operation->def, buffer));
}

FX_API const char *TF_OperationName(TF_Operation *operation) {
    return operation->def->name;
}

FX_API const char *TF_OperationOpType(TF_Operation *operation) {
    return operation->def->op;
}

FX_API const char *TF_OperationDevice(TF_Operation *operation) {
    return operation->def->device;
}

FX_API int TF_OperationNumInputs(TF_Operation *operation) {
    return operation->inputs.count;
}

FX_API TF_Output TF_OperationInput(TF_Input input) {
    bool exists = input.index >= 0 && input.index < input.oper->inputs.count;
    return exists ? input.oper->inputs.items[input.index] : (TF_Output){NULL, -1};
}

FX_API void TF_OperationAllInputs(TF_Operation *operation, TF_Output *inputs, int most) {
    for (int i = 0; i < most && i < operation->inputs.count; i++)
        inputs[i] = operation->inputs.items[i];
}

FX_API int TF_OperationNumControlInputs(TF_Operation *operation) {
    return operation->controls.count;
}

FX_API int TF_OperationGetControlInputs(TF_Operation *operation, TF_Operation **controls, int most) {
    for (int i = 0; i < most && i < operation->controls.count; i++)
        controls[i] = operation->controls.items[i];
    return operation->controls.count;
}

/* Counts the edges from an output, or for an index of -1 the control edges, and stores some in either form. */
static int find_consumers(TF_Output output, int most, TF_Input *inputs, TF_Operation **operations) {
    int count = 0;
    fx_lock(&output.oper->graph->mutex);
    for (int i = 0; i < output.oper->consumers.count; i++) {
        TF_Input consumer = output.oper->consumers.items[i];
        if (TF_OperationInput(consumer).index != output.index)
            continue;
        if (count < most && inputs)
            inputs[count] = consumer;
        if (count < most && operations)
            operations[count] = consumer.oper;
        count++;
    }
    fx_unlock(&output.oper->graph->mutex);
    return count;
}

FX_API int TF_OperationOutputNumConsumers(TF_Output output) {
    return find_consumers(output, 0, NULL, NULL);
}

FX_API int TF_OperationOutputConsumers(TF_Output output, TF_Input *consumers, int most) {
    return find_consumers(output, most, consumers, NULL);
}

FX_API int TF_OperationNumControlOutputs(TF_Operation *operation) {
    return find_consumers((TF_Output){operation, -1}, 0, NULL, NULL);
}

FX_API int TF_OperationGetControlOutputs(TF_Operation *operation, TF_Operation **followers, int most) {
    return find_consumers((TF_Output){operation, -1}, most, NULL, followers);
}
