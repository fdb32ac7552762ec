#include "nodes.h"

TF_Output node_finished(TF_OperationDescription *description) {
    TF_Output output = {TF_FinishOperation(description, status)};
    require();
    return output;
}

TF_OperationDescription *node_started(TF_Graph *graph, const char *type, const char *name, const TF_Output *inputs,
                                      int count) {
    TF_OperationDescription *description = TF_NewOperation(graph, type, name);
    for (int i = 0; i < count; i++)
        TF_AddInput(description, inputs[i]);
    return description;
}

TF_Output node_constant(TF_Graph *graph, const char *name, TF_Tensor *value) {
    TF_OperationDescription *description = TF_NewOperation(graph, "Const", name);
    TF_SetAttrTensor(description, "value", value, status);
    TF_SetAttrType(description, "dtype", TF_TensorType(value));
    TF_DeleteTensor(value);
    return node_finished(description);
}

TF_Output node_placeholder(TF_Graph *graph, const char *name, TF_DataType type, const int64_t *dims, int rank) {
    TF_OperationDescription *description = TF_NewOperation(graph, "Placeholder", name);
    TF_SetAttrType(description, "dtype", type);
    TF_SetAttrShape(description, "shape", dims, rank);
    return node_finished(description);
}

TF_Output node_variable(TF_Graph *graph, const char *type, const char *name, const int64_t *dims, int rank) {
    TF_OperationDescription *description = TF_NewOperation(graph, type, name);
    TF_SetAttrShape(description, "shape", dims, rank);
    TF_SetAttrString(description, "shared_name", name, strlen(name));
    return node_of_floats(description);
}

TF_Output node_of_floats(TF_OperationDescription *description) {
    TF_SetAttrType(description, "dtype", TF_FLOAT);
    return node_finished(description);
}

outputs outputs_named(TF_Graph *graph, const char *names) {
    outputs found = {0};
    char *copy = strdup(names), *rest = copy;
    for (const char *name; (name = strtok_r(rest, ",", &rest));)
        found.items[found.count++] = output_named(graph, name);
    free(copy);
    return found;
}

TF_Tensor *float_scalar(float value) {
    return tensor_of(TF_FLOAT, SCALAR, &value);
}

TF_Tensor *int_scalar(int32_t value) {
    return tensor_of(TF_INT32, SCALAR, &value);
}

void show_edges(TF_Operation *operation) {
    TF_Operation *controls[8];
    printf("%s takes", TF_OperationName(operation));
    for (TF_Input input = {operation}; input.index < TF_OperationNumInputs(operation); input.index++)
        printf(" %s:%d", TF_OperationName(TF_OperationInput(input).oper), TF_OperationInput(input).index);
    for (int i = 0, count = TF_OperationGetControlInputs(operation, controls, 8); i < count; i++)
        printf(" ^%s", TF_OperationName(controls[i]));
    printf(", before %d, gives", TF_OperationNumControlOutputs(operation));
    for (TF_Output output = {operation}; output.index < TF_OperationNumOutputs(operation); output.index++)
        printf(" type %d to %d", TF_OperationOutputType(output), TF_OperationOutputNumConsumers(output));
    puts("");
}

void export_graph(TF_Graph *graph, const char *path) {
    TF_Buffer *bytes = TF_NewBuffer();
    TF_GraphToGraphDef(graph, bytes, status);
    require();
    write_buffer(bytes, path);
}
