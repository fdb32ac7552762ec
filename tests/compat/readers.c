/* What the library must refuse, and must not take for something else. */
#include "client.h"

static void import_more(TF_Graph *graph, const char *path, TF_ImportGraphDefOptions *options, const char *step) {
    TF_Buffer *bytes = read_file(path);
    TF_GraphImportGraphDef(graph, bytes, options, status);
    report(step);
    printf("  %d functions\n", TF_GraphNumFunctions(graph));
    TF_DeleteBuffer(bytes);
    TF_DeleteImportGraphDefOptions(options);
}

static TF_ImportGraphDefOptions *under(const char *prefix) {
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(options, prefix);
    return options;
}

/* Each file has x, and y from a function with the outputs `first` and `second`. */
SCENARIO(functions) {
    TF_Graph *graph = import_file(arguments[0]);
    for (char **path = arguments; *path; path++)
        import_more(graph, *path, under(strrchr(*path, '/') + 1), strrchr(*path, '/') + 1);
    TF_Output y = output_named(graph, "y");
    printf("%d second\n", TF_OperationOutputListLength(y.oper, "second", status));
    TF_OperationOutputListLength(y.oper, "third", status);
    report("an output that a function lacks");
    TF_OperationOutputListLength(output_named(graph, "x").oper, "third", status);
    report("an output that an op lacks");

    TF_ImportGraphDefOptions *options = under("past");
    TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 2);
    import_more(graph, arguments[0], options, "an output past the last");
    options = under("mixed");
    TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, (TF_Output){y.oper, -1});
    import_more(graph, arguments[0], options, "a control edge for a tensor");

    TF_Session *session = open_session(graph);
    run_one(session, graph, "x", tensor_of(TF_FLOAT, SCALAR, &(float){3}), "y:1");
    close_session(session);
    TF_DeleteGraph(graph);
}

static TF_Operation *unary(TF_OperationDescription *description, TF_Output input, const char *step) {
    TF_AddInput(description, input);
    TF_Operation *operation = TF_FinishOperation(description, status);
    report(step);
    return operation;
}

static void show_encoded(TF_Operation *operation, const char *name) {
    TF_Buffer *encoded = TF_NewBuffer();
    TF_OperationGetAttrValueProto(operation, name, encoded, status);
    printf("%s is of kind %d\n", name, TF_OperationGetAttrMetadata(operation, name, status).type);
    show(tensor_of(TF_UINT8, DIMS((int64_t)encoded->length), encoded->data));
    TF_DeleteBuffer(encoded);
}

SCENARIO(kinds) {
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *next = TF_NewOperation(graph, "Placeholder", "x");
    TF_SetAttrType(next, "dtype", TF_FLOAT);
    TF_Output x = {TF_FinishOperation(next, status)};
    next = TF_NewOperation(graph, "LeakyRelu", "integer");
    TF_SetAttrInt(next, "alpha", 2);
    unary(next, x, "an int for a float");
    next = TF_NewOperation(graph, "Squeeze", "single");
    TF_SetAttrInt(next, "squeeze_dims", 0);
    unary(next, x, "an int for a list");
    TF_Operation *defaults = unary(TF_NewOperation(graph, "LRN", "defaults"), x, "defaults");
    show_encoded(defaults, "depth_radius");
    show_encoded(defaults, "bias");
    TF_DeleteGraph(graph);
}

static TF_Tensor *odd_truths(void) {
    return tensor_of(TF_BOOL, DIMS(3), (uint8_t[]){255, 0, 2});
}

static void cast_in_graph(TF_Graph *graph, TF_OperationDescription *source, const char *name) {
    TF_SetAttrType(source, "dtype", TF_BOOL);
    TF_OperationDescription *cast = TF_NewOperation(graph, "Cast", name);
    TF_SetAttrType(cast, "DstT", TF_FLOAT);
    TF_AddInput(cast, (TF_Output){TF_FinishOperation(source, status)});
    TF_FinishOperation(cast, status);
}

static void cast_eagerly(TF_Tensor *truths) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TFE_Context *context = TFE_NewContext(options, status);
    TFE_TensorHandle *input = TFE_NewTensorHandle(truths, status), *result = NULL;
    TFE_Op *op = TFE_NewOp(context, "Cast", status);
    TFE_OpSetAttrType(op, "DstT", TF_FLOAT);
    TFE_OpAddInput(op, input, status);
    TFE_Execute(op, &result, &(int){1}, status);
    require();
    show(TFE_TensorHandleResolve(result, status));
    TFE_DeleteOp(op);
    TFE_DeleteTensorHandle(input);
    TFE_DeleteTensorHandle(result);
    TFE_DeleteContext(context);
    TFE_DeleteContextOptions(options);
}

/* Casts bytes that are neither 0 nor 1 at each entrance, and then shows that they are unchanged. */
SCENARIO(truths) {
    TF_Graph *graph = TF_NewGraph();
    TF_Tensor *given = odd_truths();
    TF_OperationDescription *constant = TF_NewOperation(graph, "Const", "constant");
    TF_SetAttrTensor(constant, "value", given, status);
    cast_in_graph(graph, constant, "from_constant");
    cast_in_graph(graph, TF_NewOperation(graph, "Placeholder", "x"), "from_feed");
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "from_constant");
    run_one(session, graph, "x", odd_truths(), "from_feed");
    close_session(session);
    TF_DeleteGraph(graph);
    cast_eagerly(given);
    show(given);
}
