/* Op definitions, and what rests on them. */
#include "nodes.h"

SCENARIO(registries) {
    write_buffer(TF_GetAllOpList(), "ops.pb");
    write_buffer(TF_GetAllRegisteredKernels(status), "kernels.pb");
    write_buffer(TF_GetRegisteredKernelsForOp("Add", status), "kernels_of_add.pb");
    TF_Buffer *buffer = TF_GetRegisteredKernelsForOp("NoSuchOp", status);
    report("the kernels of no op");
    printf("%zu bytes\n", buffer->length);
    TF_DeleteBuffer(buffer);

    TF_Graph *graph = import_file(arguments[0]);
    for (char **type = arguments + 1; *type; type++) {
        buffer = TF_NewBuffer();
        TF_GraphGetOpDef(graph, *type, buffer, status);
        printf("not registered: %d\n",
               strstr(TF_Message(status), "Op type not registered 'NoSuchOp' in binary") != NULL);
        if (report(*type))
            write_buffer(buffer, *type);
        else
            TF_DeleteBuffer(buffer);
    }
    TF_DeleteGraph(graph);
}

static TF_Operation *attempt(const char *step, TF_OperationDescription *description) {
    TF_Operation *operation = TF_FinishOperation(description, fresh_status());
    if (!report(step))
        return NULL;
    printf("  %d attributes, %d controls; takes", TF_OperationGetNumAttrs(operation),
           TF_OperationNumControlInputs(operation));
    for (int i = 0; i < TF_OperationNumInputs(operation); i++)
        printf(" %d", TF_OperationInputType((TF_Input){operation, i}));
    printf("; gives");
    for (int i = 0; i < TF_OperationNumOutputs(operation); i++)
        printf(" %d", TF_OperationOutputType((TF_Output){operation, i}));
    puts("");
    return operation;
}

static const char *new_name(void) {
    static char name[32];
    static int count;
    snprintf(name, sizeof name, "node_%d", count++);
    return name;
}

#define START(type, ...) STARTED(graph, type, new_name(), __VA_ARGS__)

static TF_OperationDescription *with_list(TF_Graph *graph, const char *type, const TF_Output *inputs, int count) {
    TF_OperationDescription *description = TF_NewOperation(graph, type, new_name());
    TF_AddInputList(description, inputs, count);
    return description;
}

static TF_OperationDescription *with_type(TF_OperationDescription *description, const char *name, TF_DataType type) {
    TF_SetAttrType(description, name, type);
    return description;
}

static TF_OperationDescription *with_int(TF_OperationDescription *description, const char *name, int64_t value) {
    TF_SetAttrInt(description, name, value);
    return description;
}

static TF_OperationDescription *with_text(TF_OperationDescription *description, const char *name, const char *text) {
    TF_SetAttrString(description, name, text, strlen(text));
    return description;
}

static TF_OperationDescription *with_ints(TF_OperationDescription *description, const char *name, const int64_t *values,
                                          int count) {
    TF_SetAttrIntList(description, name, values, count);
    return description;
}

static TF_OperationDescription *pooling(TF_Graph *graph, TF_Output x, const char *padding, const int64_t *sizes,
                                        int count) {
    return with_text(with_ints(with_ints(START("MaxPool", x), "ksize", sizes, count), "strides", DIMS(1, 1, 1, 1)),
                     "padding", padding);
}

SCENARIO(node_refusals) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "x", TF_FLOAT, NULL, -1),
              flags = node_placeholder(graph, "b", TF_BOOL, NULL, -1);
    TF_Output narrow = node_constant(graph, "narrow", tensor_of(TF_INT32, DIMS(2), (int32_t[]){8, 8}));
    TF_Output wide = node_constant(graph, "wide", tensor_of(TF_INT64, DIMS(2), (int64_t[]){8, 8}));
    TF_Output variable = node_variable(graph, "VariableV2", "variable", DIMS(2));

    attempt("a fixed dtype", START("ResizeArea", x, narrow));
    attempt("another than the fixed dtype", START("ResizeArea", x, wide));
    attempt("two dtypes for one attribute", START("AddV2", narrow, wide));
    attempt("an attribute that agrees", with_type(START("Neg", x), "T", TF_FLOAT));
    attempt("an attribute that disagrees", with_type(START("Neg", x), "T", TF_DOUBLE));
    attempt("an input that overrides a default", START("Reshape", x, wide));
    attempt("a dtype that is not allowed", START("Neg", flags));
    attempt("an output that is not allowed", with_type(START("Shape", x), "out_type", TF_FLOAT));
    attempt("no dtype", with_type(START("Cast", x), "DstT", (TF_DataType)0));
    attempt("a reference's dtype", with_type(START("Cast", x), "DstT", (TF_DataType)101));
    attempt("too few inputs", START("AddV2", x));
    attempt("too many inputs", START("Neg", x, x));
    attempt("a negative index", START("Neg", {x.oper, -1}));
    attempt("a reference", START("Assign", variable, variable));
    attempt("no reference", START("Assign", x, x));

    attempt("a list", with_list(graph, "AddN", LIST(TF_Output, x, variable, x)));
    attempt("a list of two dtypes", with_list(graph, "AddN", LIST(TF_Output, narrow, wide)));
    attempt("a list that may mix them", with_list(graph, "IdentityN", LIST(TF_Output, narrow, variable)));
    attempt("an empty list", with_type(with_list(graph, "AddN", NULL, 0), "T", TF_FLOAT));
    attempt("a length that disagrees", with_int(with_list(graph, "AddN", LIST(TF_Output, x, x)), "N", 3));
    attempt("a list for one tensor", with_list(graph, "Neg", LIST(TF_Output, x)));
    attempt("one tensor for a list", START("AddN", x));
    TF_OperationDescription *next = with_list(graph, "DynamicStitch", LIST(TF_Output, narrow));
    TF_AddInputList(next, LIST(TF_Output, x, x));
    attempt("two lengths for one attribute", next);

    attempt("a missing attribute", START("Cast", x));
    attempt("an unknown attribute", with_int(START("Neg", x), "unknown", 1));
    attempt("the wrong kind", with_int(START("MatMul", x, x), "transpose_a", 1));
    attempt("the wrong kind, unread", with_int(START("Assign", variable, x), "use_locking", 1));
    attempt("a list for a number", with_ints(START("Unpack", x), "num", DIMS(2)));
    attempt("under the minimum", with_int(START("Unpack", x), "num", -1));
    attempt("one value twice", with_int(with_int(START("Unpack", x), "num", 2), "num", 2));
    attempt("two values", with_int(with_int(START("Unpack", x), "num", 2), "num", 3));
    attempt("a choice", pooling(graph, x, "SAME", DIMS(1, 2, 2, 1)));
    attempt("no such choice", pooling(graph, x, "FULL", DIMS(1, 2, 2, 1)));
    attempt("too short a list", pooling(graph, x, "SAME", DIMS(2, 2)));

    next = START("LeakyRelu", x);
    TF_SetAttrPlaceholder(next, "alpha", "slope");
    attempt("a placeholder", next);
    next = START("Cast", x);
    TF_SetAttrPlaceholder(next, "DstT", "T");
    TF_FinishOperation(next, status);
    report("a placeholder for an output's dtype");
    next = TF_NewOperationLocked(graph, "NoOp", new_name());
    TF_AddControlInput(next, x.oper);
    TF_AddControlInput(next, x.oper);
    printf("%d control\n", TF_OperationNumControlInputs(TF_FinishOperationLocked(next, status)));
    TF_DeleteGraph(graph);
}

/* What a kernel would refuse, or what Flexor cannot run, may still be built. */
SCENARIO(built_and_not_run) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output text = node_constant(graph, "text", text_tensor("")), zero = node_constant(graph, "zero", int_scalar(0));
    TF_Output image = node_placeholder(graph, "image", TF_INT32, DIMS(5, 5, 5, 5));
    TF_Output nothing = node_constant(graph, "nothing", tensor_of(TF_FLOAT, DIMS(0), NULL));
    attempt("a division by zero", START("FloorDiv", zero, zero));
    attempt("no number", START("StringToNumber", text));
    TF_OperationDescription *check = START("Assert", node_constant(graph, "false", tensor_of(TF_BOOL, SCALAR, "")));
    TF_AddInputList(check, &text, 1);
    attempt("an assertion that fails", check);
    attempt("an index out of range", START("Gather", nothing, zero));
    attempt("no pattern", with_text(START("StaticRegexFullMatch", text), "pattern", "("));
    attempt("no encoding", with_text(START("StringLower", text), "encoding", "none"));
    attempt("no bits", with_int(START("FakeQuantWithMinMaxArgs", nothing), "num_bits", 0));
    attempt("no image", START("DecodePng", text));
    attempt("no key", with_int(with_ints(START("StringToHashBucketStrong", text), "key", NULL, 0), "num_buckets", 2));
    attempt("pooling over channels", pooling(graph, image, "VALID", DIMS(1, 2, 3, 4)));
    attempt("the largest of a scalar", START("ArgMax", node_placeholder(graph, "scalar", TF_FLOAT, SCALAR), zero));
    attempt("nearly equal integers", START("ApproximateEqual", image, image));
    TF_OperationDescription *next = START("Bucketize", nothing);
    TF_SetAttrFloatList(next, "boundaries", NULL, 0);
    TF_Operation *buckets = attempt("no boundaries", next);
    next = START("Bucketize", image);
    TF_SetAttrFloatList(next, "boundaries", LIST(float, 2.5F, 0.5F));
    attempt("boundaries out of order", next);
    TF_Operation *summary = attempt("a summary", START("TensorSummary", text));
    attempt("summaries merged", with_list(graph, "MergeSummary", LIST(TF_Output, {summary})));
    next = TF_NewOperation(graph, "RandomShuffleQueue", "queue");
    TF_SetAttrTypeList(next, "component_types", LIST(TF_DataType, TF_FLOAT, TF_INT32));
    TF_Operation *queue = attempt("a queue", next);
    next = START("QueueDequeue", {queue});
    TF_SetAttrTypeList(next, "component_types", LIST(TF_DataType, TF_FLOAT, TF_INT32));
    attempt("its items", next);

    const TF_AttrMetadata empty[] = {TF_OperationGetAttrMetadata(buckets, "boundaries", status),
                                     TF_OperationGetAttrMetadata(summary, "labels", status),
                                     TF_OperationGetAttrMetadata(queue, "shapes", status)};
    for (int i = 0; i < 3; i++)
        printf("list %d of %d, type %d, size %d\n", empty[i].is_list, (int)empty[i].list_size, empty[i].type,
               (int)empty[i].total_size);
    TF_DeleteGraph(graph);
}

static void show_lengths(TF_Operation *operation, const char *input, const char *output) {
    printf("%d\n", TF_OperationInputListLength(operation, input, fresh_status()));
    report(input);
    printf("%d\n", TF_OperationOutputListLength(operation, output, fresh_status()));
    report(output);
}

/* The graph that is imported has the function `twice`, with the attribute T. */
SCENARIO(completed) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Output x = node_placeholder(graph, "input", TF_FLOAT, DIMS(2, 2)),
              one = node_constant(graph, "one", int_scalar(1));
    TF_Output product = {attempt("product", START("MatMul", x, x))};
    TF_OperationDescription *next = with_list(graph, "ConcatV2", LIST(TF_Output, x, product, x));
    TF_AddInput(next, one);
    TF_ColocateWith(next, product.oper);
    TF_ColocateWith(next, x.oper);
    TF_ColocateWith(next, product.oper);
    TF_Output joined = {attempt("joined", next)};
    next = with_int(START("Split", one, joined), "num_split", 2);
    TF_ColocateWith(next, x.oper);
    TF_SetAttrStringList(next, "_class", (const void *[]){"loc:@one"}, LIST(size_t, 8));
    TF_Operation *halves = attempt("halves", next);
    TF_Output doubled = {attempt("a call", START("twice", {halves, 1}))};
    attempt("a call with too many inputs", START("twice", x, x));
    TF_Operation *shapes = attempt("shapes", with_list(graph, "ShapeN", LIST(TF_Output, x, doubled)));
    TF_Output optional = {attempt("an optional", with_list(graph, "OptionalFromValue", LIST(TF_Output, x, one)))};
    attempt("whether it has a value", START("OptionalHasValue", optional));
    attempt("a summary that is not run", START("ScalarSummary", node_constant(graph, "tag", text_tensor("tag")), x));
    attempt("result", STARTED(graph, "Sum", "result", doubled, one));
    show_lengths(joined.oper, "values", "output");
    show_lengths(halves, "value", "output");
    show_lengths(shapes, "output", "input");
    show_lengths(doubled.oper, "a", "b");

    /* Its defaults are not in the file. */
    TF_Operation *imported = TF_GraphOperationByName(graph, "imported");
    unsigned char flag = 2;
    TF_OperationGetAttrBool(imported, "Truncate", &flag, status);
    printf("%d attributes, and Truncate is %d\n", TF_OperationGetNumAttrs(imported), flag);

    export_graph(graph, "built.pb");
    TF_DeleteGraph(graph);
}

SCENARIO(run_completed) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    run_one(session, graph, "input", tensor_of(TF_FLOAT, DIMS(2, 2), (float[]){1, 2, 3, 4}), "result");
    close_session(session);
    TF_DeleteGraph(graph);
}

/* A node of each name is built, used, exported and imported. */
SCENARIO(names) {
    for (char **name = arguments; *name; name++) {
        TF_Graph *graph = TF_NewGraph(), *copy = TF_NewGraph();
        NODE(graph, "Neg", "negative", node_constant(graph, *name, float_scalar(2)));
        TF_Buffer *bytes = TF_NewBuffer(), *nothing = TF_NewBufferFromString("", 0);
        TF_GraphToGraphDef(graph, bytes, status);
        TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
        TF_GraphImportGraphDef(copy, bytes, options, status);
        report(*name);
        TF_ImportGraphDefOptionsSetPrefix(options, *name);
        TF_GraphImportGraphDef(copy, nothing, options, status);
        report("  as a prefix");
        TF_DeleteImportGraphDefOptions(options);
        TF_DeleteBuffer(bytes);
        TF_DeleteBuffer(nothing);
        TF_DeleteGraph(graph);
        TF_DeleteGraph(copy);
    }
}

static void show_eager_lengths(TFE_Op *op, const char *input, const char *output) {
    printf("%d\n", TFE_OpGetInputLength(op, input, fresh_status()));
    report(input);
    printf("%d\n", TFE_OpGetOutputLength(op, output, fresh_status()));
    report(output);
}

static void execute_once(const char *step, TFE_Op *op) {
    TFE_TensorHandle *results[2];
    int count = 2;
    TFE_Execute(op, results, &count, fresh_status());
    for (int i = report(step) ? 0 : count; i < count; i++) {
        show(TFE_TensorHandleResolve(results[i], status));
        TFE_DeleteTensorHandle(results[i]);
    }
    TFE_DeleteOp(op);
}

static TFE_Op *eager_op(TFE_Context *context, const char *type, TFE_TensorHandle **inputs, int count) {
    TFE_Op *op = TFE_NewOp(context, type, status);
    for (int i = 0; i < count; i++)
        TFE_OpAddInput(op, inputs[i], status);
    require();
    return op;
}

#define EAGER(type, ...) eager_op(context, type, LIST(TFE_TensorHandle *, __VA_ARGS__))

static TFE_TensorHandle *handle_of(TF_Tensor *tensor) {
    TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return handle;
}

SCENARIO(eager_definitions) {
    static const char *const asked[][2] = {
        {"MatMul", "transpose_a"}, {"Squeeze", "squeeze_dims"}, {"IdentityN", "T"},   {"Cast", "DstT"},
        {"Const", "value"},        {"Case", "branches"},        {"MatMul", "none"},   {"NoSuchOp", "T"},
        {"LeakyRelu", "alpha"},    {"Placeholder", "shape"},    {"Conv2D", "padding"}};
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TFE_Context *context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    for (size_t i = 0; i < sizeof asked / sizeof *asked; i++) {
        unsigned char is_list = 2;
        const TF_AttrType type = TFE_OpNameGetAttrType(context, asked[i][0], asked[i][1], &is_list, fresh_status());
        if (report(asked[i][1]))
            printf("  type %d, list %d\n", type, is_list);
    }

    TFE_TensorHandle *x = handle_of(tensor_of(TF_FLOAT, DIMS(1, 1, 1, 1), (float[]){3}));
    TFE_TensorHandle *narrow = handle_of(tensor_of(TF_INT32, DIMS(2), (int32_t[]){1, 2}));
    TFE_TensorHandle *wide = handle_of(tensor_of(TF_INT64, DIMS(2), (int64_t[]){1, 2}));
    TFE_Op *op = TFE_NewOp(context, "IdentityN", status);
    show_eager_lengths(op, "input", "output");
    TFE_OpAddInputList(op, LIST(TFE_TensorHandle *, x, wide), status);
    show_eager_lengths(op, "input", "output");
    show_eager_lengths(op, "output", "input");
    execute_once("a list", op);
    op = EAGER("AddN", narrow, narrow);
    TFE_OpSetAttrInt(op, "N", 2);
    TFE_OpSetAttrType(op, "T", TF_INT32);
    show_eager_lengths(op, "inputs", "sum");
    execute_once("a list, one at a time", op);
    op = EAGER("Neg", wide);
    TFE_OpSetAttrType(op, "T", TF_INT32);
    execute_once("an attribute that was inferred already", op);
    execute_once("a fixed dtype", EAGER("ResizeArea", x, narrow));
    execute_once("another than the fixed dtype", EAGER("ResizeArea", x, wide));
    execute_once("two dtypes for one attribute", EAGER("Maximum", narrow, wide));
    execute_once("a dtype that is not allowed", EAGER("Sqrt", narrow));
    execute_once("too few inputs", EAGER("Maximum", narrow));
    TFE_DeleteTensorHandle(x);
    TFE_DeleteTensorHandle(narrow);
    TFE_DeleteTensorHandle(wide);
    TFE_DeleteContext(context);
}

/* Takes an OpList, the name of an op, and texts to put. */
SCENARIO(api_map) {
    TF_Buffer *ops = read_file(arguments[0]), *cut = TF_NewBufferFromString(ops->data, ops->length - 1);
    TF_DeleteApiDefMap(TF_NewApiDefMap(cut, status));
    report("cut off");
    TF_ApiDefMap *map = TF_NewApiDefMap(ops, status);
    TF_DeleteBuffer(ops);
    TF_DeleteBuffer(cut);
    for (char **text = arguments + 2; *text; text++) {
        TF_ApiDefMapPut(map, *text, strlen(*text), status);
        report("put");
    }
    printf("found %d\n", TF_ApiDefMapGet(map, "NoSuchOp", 8, status) != NULL);
    report("no such op");
    write_buffer(TF_ApiDefMapGet(map, arguments[1], strlen(arguments[1]), status), "api.pb");
    TF_ApiDefMapPut(map, "", 0, status);
    report("put after get");
    TF_DeleteApiDefMap(map);
}
