#include <inttypes.h>

#include "nodes.h"

static void show_operation(TF_Graph *graph, TF_Operation *operation) {
    TF_Operation *controls[8];
    printf("%s is %s on '%s', before %d:", TF_OperationName(operation), TF_OperationOpType(operation),
           TF_OperationDevice(operation), TF_OperationNumControlOutputs(operation));
    for (int i = 0; i < TF_OperationNumInputs(operation); i++) {
        TF_Output input = TF_OperationInput((TF_Input){operation, i});
        printf(" %s:%d of type %d", TF_OperationName(input.oper), input.index,
               TF_OperationInputType((TF_Input){operation, i}));
    }
    if (TF_OperationGetControlInputs(operation, controls, 8) == 1)
        printf(" ^%s", TF_OperationName(controls[0]));
    printf(" and %d controls\n", TF_OperationNumControlInputs(operation));
    for (TF_Output output = {operation}; output.index < TF_OperationNumOutputs(operation); output.index++) {
        TF_Input consumer;
        show_output(graph, output);
        if (TF_OperationOutputConsumers(output, &consumer, 1) == 1)
            printf("  for input %d of %s\n", consumer.index, TF_OperationName(consumer.oper));
        printf("  %d consumers\n", TF_OperationOutputNumConsumers(output));
    }
}

static void show_graph(TF_Graph *graph) {
    size_t position = 0;
    for (TF_Operation *operation; (operation = TF_GraphNextOperation(graph, &position));)
        show_operation(graph, operation);
}

SCENARIO(walk) {
    TF_Graph *graph = import_file(arguments[0]);
    show_graph(graph);
    export_graph(graph, "exported.pb");
    TF_DeleteGraph(graph);
}

static TF_Operation *finish(TF_OperationDescription *description) {
    TF_Operation *operation = TF_FinishOperation(description, status);
    report(operation ? TF_OperationName(operation) : "no operation");
    return operation;
}

static TF_Output constant(TF_Graph *graph, const char *name, TF_Tensor *value) {
    TF_OperationDescription *description = TF_NewOperation(graph, "Const", name);
    TF_SetAttrTensor(description, "value", value, status);
    TF_SetAttrType(description, "dtype", TF_TensorType(value));
    TF_DeleteTensor(value);
    return (TF_Output){finish(description)};
}

static TF_Output placeholder(TF_Graph *graph, const char *name, const int64_t *dims, int rank) {
    TF_OperationDescription *description = TF_NewOperation(graph, "Placeholder", name);
    TF_SetAttrType(description, "dtype", TF_FLOAT);
    TF_SetAttrShape(description, "shape", dims, rank);
    return (TF_Output){finish(description)};
}

#define START(type, name, ...) STARTED(graph, type, name, __VA_ARGS__)

SCENARIO(build) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = placeholder(graph, "x", DIMS(-1, 2));
    TF_Output weights = constant(graph, "weights", tensor_of(TF_FLOAT, DIMS(3, 2), (float[]){1, 2, 3, 4, 5, 6}));
    TF_Output one = constant(graph, "one", tensor_of(TF_INT32, SCALAR, (int32_t[]){1}));
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "weights");

    finish(START("MatMul", "product", x, weights));
    finish(START("AddV2", "product", x, one));
    finish(START("Neg", "product", x, x));
    finish(START("Neg", "x", x));
    finish(START("NoSuchOp", "product", x));
    finish(TF_NewOperation(graph, "Placeholder", "product"));
    TF_OperationDescription *next = START("MatMul", "product", x, weights);
    TF_SetAttrBool(next, "transpose_b", 1);
    TF_SetDevice(next, "/device:CPU:0");
    TF_Output product = {finish(next)};
    next = TF_NewOperation(graph, "ConcatV2", "joined");
    TF_AddControlInput(next, weights.oper);
    TF_AddInputList(next, LIST(TF_Output, x, product));
    TF_AddInput(next, one);
    TF_Output joined = {finish(next)};
    next = START("Unpack", "columns", joined);
    TF_SetAttrInt(next, "num", 5);
    TF_SetAttrInt(next, "axis", 1);
    TF_Operation *columns = finish(next);
    printf("%d columns\n", TF_OperationOutputListLength(columns, "output", status));
    TF_Operation *unique = finish(START("Unique", "unique", {columns, 4}));
    printf("%d lists of indices\n", TF_OperationOutputListLength(unique, "idx", status));
    finish(START("Neg", "past", {columns, 5}));
    TF_Output shape = {finish(START("Shape", "shape", weights))};
    finish(START("Reshape", "reshaped", placeholder(graph, "unranked", NULL, -1), shape));
    show_graph(graph);

    TF_Tensor *value = NULL;
    printf("constant %d\n", TF_TryEvaluateConstant(graph, product, &value, status));
    printf("constant %d\n", TF_TryEvaluateConstant(graph, shape, &value, status));
    show(value);
    run_one(session, graph, "x", tensor_of(TF_FLOAT, DIMS(2, 2), (float[]){1, 0, -1, 2}), "columns:4");
    close_session(session);
    TF_DeleteGraph(graph);
}

static void show_numbers(const int64_t *numbers, int count) {
    for (int i = 0; i < count; i++)
        printf(" %" PRId64, numbers[i]);
    puts("");
}

/* Each getter is tried on each attribute, so most of them must refuse it. */
static void show_attribute(TF_Operation *operation, const char *name) {
    TF_AttrMetadata about = TF_OperationGetAttrMetadata(operation, name, fresh_status());
    if (!report(name))
        return;
    printf("  list %d of %" PRId64 ", type %d, size %" PRId64 "\n", about.is_list, about.list_size, about.type,
           about.total_size);
    int64_t numbers[8] = {0}, *shapes[2];
    float reals[2] = {0};
    unsigned char flags[2] = {0};
    TF_DataType types[2] = {0};
    TF_Tensor *tensors[2] = {0};
    char text[16] = "";
    void *texts[2];
    size_t lengths[2] = {0};
    int ranks[2] = {0};
    if (about.is_list) {
        TF_OperationGetAttrIntList(operation, name, numbers, 2, fresh_status());
        TF_OperationGetAttrFloatList(operation, name, reals, 2, fresh_status());
        TF_OperationGetAttrBoolList(operation, name, flags, 2, fresh_status());
        TF_OperationGetAttrTypeList(operation, name, types, 2, fresh_status());
        TF_OperationGetAttrTensorList(operation, name, tensors, 2, fresh_status());
        TF_OperationGetAttrShapeList(operation, name, shapes, ranks, 2, numbers, 8, fresh_status());
        report("  as shapes");
        if (about.type == TF_ATTR_STRING)
            TF_OperationGetAttrStringList(operation, name, texts, lengths, 2, text, sizeof text, fresh_status());
    } else {
        TF_OperationGetAttrInt(operation, name, numbers, fresh_status());
        TF_OperationGetAttrFloat(operation, name, reals, fresh_status());
        TF_OperationGetAttrBool(operation, name, flags, fresh_status());
        TF_OperationGetAttrType(operation, name, types, fresh_status());
        TF_OperationGetAttrTensor(operation, name, tensors, fresh_status());
        TF_OperationGetAttrShape(operation, name, numbers, 8, fresh_status());
        TF_OperationGetAttrString(operation, name, text, 3, fresh_status());
    }
    report("  as text");
    printf("  '%s'", text);
    for (int i = 0; i < 2; i++) {
        printf("  %g %d %d %zu %d", reals[i], flags[i], types[i], lengths[i], ranks[i]);
        show(tensors[i]);
    }
    show_numbers(numbers, 8);
}

SCENARIO(attributes) {
    static const char seven[] = {0x18, 7}, shape[] = {0x12, 2, 8, 5};
    TF_Graph *graph = TF_NewGraph();
    TF_Tensor *values[] = {tensor_of(TF_INT64, DIMS(2), (int64_t[]){3, 4}), text_tensor("text")};
    TF_OperationDescription *next = START("Cumsum", "node", placeholder(graph, "x", DIMS(2)),
                                          constant(graph, "axis", tensor_of(TF_INT32, SCALAR, (int32_t[]){0})));
    TF_SetAttrString(next, "_a", "text", 4);
    TF_SetAttrStringList(next, "_b", (const void *[]){"one", "three"}, LIST(size_t, 3, 5));
    TF_SetAttrInt(next, "_c", -3);
    TF_SetAttrIntList(next, "_d", DIMS(1, 2, 3));
    TF_SetAttrFloat(next, "_e", 0.5F);
    TF_SetAttrFloatList(next, "_f", LIST(float, 1.5F));
    TF_SetAttrBool(next, "_g", 1);
    TF_SetAttrBoolList(next, "_h", LIST(unsigned char, 0, 1));
    TF_SetAttrType(next, "_i", TF_HALF);
    TF_SetAttrTypeList(next, "_j", LIST(TF_DataType, TF_BOOL, TF_STRING));
    TF_SetAttrShape(next, "_k", DIMS(-1, 0, 3));
    TF_SetAttrShape(next, "_l", NULL, -1);
    TF_SetAttrShapeList(next, "_m", (const int64_t *[]){(int64_t[]){4}, (int64_t[]){5, 6}}, LIST(int, 1, 2));
    TF_SetAttrTensor(next, "_n", values[1], status);
    TF_SetAttrTensorList(next, "_o", values, 2, status);
    TF_SetAttrValueProto(next, "_p", seven, sizeof seven, status);
    TF_SetAttrTensorShapeProto(next, "_q", shape, sizeof shape, status);
    TF_SetAttrTensorShapeProtoList(next, "_r", (const void *[]){shape}, LIST(size_t, sizeof shape), status);
    TF_Operation *operation = finish(next);
    for (char name[] = "_a"; name[1] <= 's'; name[1]++)
        show_attribute(operation, name);
    show_attribute(operation, "exclusive");

    TF_Buffer *encoded[3] = {TF_NewBuffer(), TF_NewBuffer()};
    TF_OperationGetAttrValueProto(operation, "_p", encoded[0], status);
    TF_OperationGetAttrTensorShapeProto(operation, "_q", encoded[1], status);
    TF_OperationGetAttrTensorShapeProtoList(operation, "_r", &encoded[2], 1, status);
    for (int i = 0; i < 3; i++) {
        show(tensor_of(TF_UINT8, DIMS((int64_t)encoded[i]->length), encoded[i]->data));
        TF_DeleteBuffer(encoded[i]);
    }
    TF_DeleteTensor(values[0]);
    TF_DeleteTensor(values[1]);
    TF_DeleteGraph(graph);
}

SCENARIO(import) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Buffer *bytes = read_file(arguments[0]), *cut = TF_NewBufferFromString(bytes->data, bytes->length - 1);
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, cut, options, status);
    report("cut off");
    TF_GraphImportGraphDef(graph, bytes, options, status);
    report("the same names");
    TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
    TF_GraphImportGraphDef(graph, bytes, options, status);
    report("unique names");

    TF_ImportGraphDefOptionsSetUniquifyNames(options, 0);
    TF_ImportGraphDefOptionsSetPrefix(options, "copy");
    TF_ImportGraphDefOptionsAddInputMapping(options, "weights", 0, output_named(graph, "weights_1"));
    TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, output_named(graph, "x"));
    TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
    TF_ImportGraphDefOptionsAddReturnOutput(options, "weights", 0);
    TF_Output returned[2];
    TF_GraphImportGraphDefWithReturnOutputs(graph, bytes, options, returned, 2, status);
    report("a prefix");
    show_output(graph, returned[0]);
    show_output(graph, returned[1]);

    TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
    TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
    TF_ImportGraphDefOptionsAddControlDependency(options, output_named(graph, "weights").oper);
    TF_ImportGraphDefOptionsAddReturnOperation(options, "product");
    TF_ImportGraphDefResults *results = TF_GraphImportGraphDefWithResults(graph, bytes, options, status);
    require();
    int count, *indices;
    const char **names;
    TF_Operation **operations;
    TF_ImportGraphDefResultsReturnOperations(results, &count, &operations);
    printf("%d operation, %s\n", count, TF_OperationName(operations[0]));
    TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
    printf("%d missing, %s:%d\n", count, names[0], indices[0]);
    TF_DeleteImportGraphDefResults(results);
    show_graph(graph);

    TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
    TF_GraphImportGraphDef(graph, bytes, options, status);
    report("a node that is not there");
    printf("left behind: %d\n", TF_GraphOperationByName(graph, "copy_2/x") != NULL);
    TF_Session *session = open_session(graph);
    run_one(session, graph, "copy_1/x", tensor_of(TF_FLOAT, DIMS(1, 4), (float[]){1, 0, -1, 2}), "copy_1/y");
    close_session(session);
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(bytes);
    TF_DeleteBuffer(cut);
    TF_DeleteGraph(graph);
}
