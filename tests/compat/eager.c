#include "client.h"

enum { MOST_HANDLES = 128 };

static TFE_Context *context;
static TFE_TensorHandle *handles[MOST_HANDLES];
static int handle_count;

static void open_context(void) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    require();
}

static void close_context(void) {
    while (handle_count)
        TFE_DeleteTensorHandle(handles[--handle_count]);
    TFE_DeleteContext(context);
}

static TFE_TensorHandle *handle_of(TF_Tensor *tensor) {
    handles[handle_count] = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return handles[handle_count++];
}

static TFE_TensorHandle *integers(const int32_t *values, int count) {
    return handle_of(tensor_of(TF_INT32, DIMS(count), values));
}

static TFE_Op *start(const char *type, TFE_TensorHandle **inputs, int count) {
    TFE_Op *op = TFE_NewOp(context, type, status);
    require();
    for (int i = 0; i < count; i++)
        TFE_OpAddInput(op, inputs[i], status);
    return op;
}

#define START(type, ...) start(type, LIST(TFE_TensorHandle *, __VA_ARGS__))

/* Shows all the outputs, and returns the first. */
static TFE_TensorHandle *execute(TFE_Op *op) {
    int count = 4;
    TFE_TensorHandle **results = handles + handle_count;
    TFE_Execute(op, results, &count, status);
    TF_Status *own = TF_NewStatus();
    count = report(TFE_OpGetName(op, own)) ? count : 0;
    TF_DeleteStatus(own);
    TFE_DeleteOp(op);
    handle_count += count;
    for (int i = 0; i < count; i++) {
        TF_DataType type = TFE_TensorHandleDataType(results[i]);
        printf("  type %d, rank %d, on %s\n", type, TFE_TensorHandleNumDims(results[i], status),
               TFE_TensorHandleDeviceName(results[i], status));
        if (type != TF_RESOURCE && type != TF_VARIANT)
            show(TFE_TensorHandleResolve(results[i], status));
    }
    return count ? *results : NULL;
}

SCENARIO(eager) {
    open_context();
    TFE_TensorHandle *x = handle_of(tensor_of(TF_FLOAT, DIMS(2, 3), (float[]){1, -2, 3, 3, 5, 0.5F}));
    TFE_TensorHandle *one = handle_of(tensor_of(TF_INT32, SCALAR, (int32_t[]){1}));
    execute(START("AddV2", x, x));
    execute(START("AddV2", x, one));
    execute(START("MatMul", x, x));
    execute(START("Shape", x));
    execute(START("Transpose", x, integers(LIST(int32_t, 1, 0))));
    execute(START("Unique", execute(START("Reshape", x, integers(LIST(int32_t, -1))))));
    execute(START("GatherV2", x, integers(LIST(int32_t, 3)), one));
    execute(START("TopKV2", x, one));
    execute(START("Sum", execute(START("Tile", x, integers(LIST(int32_t, 300, 400)))), one));

    TFE_Op *op = START("MatMul", x, x);
    TFE_OpSetAttrBool(op, "transpose_a", 1);
    TFE_OpSetDevice(op, "/device:CPU:0", status);
    execute(op);
    op = START("Cast", x);
    TFE_OpSetAttrType(op, "DstT", TF_INT64);
    execute(op);
    op = START("LeakyRelu", x);
    TFE_OpSetAttrFloat(op, "alpha", 0.25F);
    execute(op);
    op = start("ConcatV2", NULL, 0);
    TFE_OpAddInputList(op, LIST(TFE_TensorHandle *, x, x, x), status);
    TFE_OpAddInput(op, one, status);
    execute(op);
    op = START("Split", one, x);
    TFE_OpSetAttrInt(op, "num_split", 3);
    execute(op);
    op = START("MaxPool", execute(START("Reshape", x, integers(LIST(int32_t, 1, 2, 3, 1)))));
    TFE_OpSetAttrIntList(op, "ksize", DIMS(1, 2, 2, 1));
    TFE_OpSetAttrIntList(op, "strides", DIMS(1, 1, 1, 1));
    TFE_OpSetAttrString(op, "padding", "VALID", 5);
    execute(op);
    op = START("EnsureShape", x);
    TFE_OpSetAttrShape(op, "shape", DIMS(-1, 4), status);
    execute(op);
    TFE_TensorHandle *no_texts = handle_of(TF_AllocateTensor(TF_STRING, DIMS(0), 0));
    TFE_TensorHandle *key = execute(START("Reshape", handle_of(text_tensor("key")), integers(LIST(int32_t, 1))));
    op = START("ParseExampleV2", handle_of(text_tensor("")), no_texts, no_texts, key, no_texts);
    TFE_OpAddInputList(op, &x, 1, status);
    TFE_OpSetAttrInt(op, "num_sparse", 0);
    TFE_OpSetAttrTypeList(op, "sparse_types", NULL, 0);
    TFE_OpSetAttrTypeList(op, "ragged_value_types", NULL, 0);
    TFE_OpSetAttrTypeList(op, "ragged_split_types", NULL, 0);
    TFE_OpSetAttrShapeList(op, "dense_shapes", (const int64_t *[]){(int64_t[]){2, 3}}, LIST(int, 2), status);
    execute(op);
    execute(START("ReadFile", handle_of(text_tensor(arguments[0]))));
    execute(START("ReadFile", handle_of(text_tensor("absent"))));

    printf("op %d\n", TFE_NewOp(context, "NoSuchOp", status) != NULL);
    report("an unknown op");
    printf("%d\n", (int)TFE_TensorHandleDim(x, 1, status));
    close_context();
}

static TFE_TensorHandle *new_variable(TFE_TensorHandle *value) {
    static const char anonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    TFE_Op *op = start("VarHandleOp", NULL, 0);
    TFE_OpSetAttrType(op, "dtype", TF_INT32);
    TFE_OpSetAttrShape(op, "shape", DIMS(2), status);
    TFE_OpSetAttrString(op, "shared_name", anonymous, strlen(anonymous));
    TFE_TensorHandle *variable = execute(op);
    execute(START("AssignVariableOp", variable, value));
    return variable;
}

static TFE_TensorHandle *execute_as(TFE_Op *op, const char *attribute, TF_DataType type) {
    TFE_OpSetAttrType(op, attribute, type);
    return execute(op);
}

SCENARIO(eager_state) {
    open_context();
    TFE_TensorHandle *pair = integers(LIST(int32_t, 2, 3)), *two = integers(LIST(int32_t, 2));
    TFE_TensorHandle *first = new_variable(pair), *second = new_variable(pair);
    execute(START("AssignVariableOp", first, execute(START("Square", pair))));
    execute_as(START("ReadVariableOp", first), "dtype", TF_INT32);
    execute_as(START("ReadVariableOp", second), "dtype", TF_INT32);

    TFE_TensorHandle *list = execute(START("TensorListFromTensor", execute(START("Diag", pair)), two));
    list = execute(START("TensorListSetItem", list, handle_of(tensor_of(TF_INT32, SCALAR, (int32_t[]){1})), pair));
    execute_as(START("TensorListStack", list, two), "element_dtype", TF_INT32);

    TFE_Op *making = start("HashTableV2", NULL, 0);
    TFE_OpSetAttrType(making, "key_dtype", TF_INT32);
    TFE_OpSetAttrString(making, "shared_name", "table", 5);
    TFE_TensorHandle *table = execute_as(making, "value_dtype", TF_INT32);
    TFE_TensorHandle *absent = handle_of(tensor_of(TF_INT32, SCALAR, (int32_t[]){-1}));
    execute(START("LookupTableFindV2", table, two, absent));
    execute(START("LookupTableImportV2", table, pair, execute(START("Square", pair))));
    execute(START("LookupTableFindV2", table, integers(LIST(int32_t, 3, 4)), absent));

    for (int turn = 0; turn < 4; turn++) {
        TFE_Op *op = START("RandomUniform", two);
        TFE_OpSetAttrInt(op, "seed", 1 + turn % 2);
        execute_as(op, "dtype", TF_FLOAT);
    }
    close_context();
}
