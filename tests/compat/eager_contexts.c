/* Functions in an eager context, and what can be asked of contexts, ops and handles. */
#include "eager.h"

static void add_function(const char *path) {
    TF_Buffer *bytes = read_file(path);
    TFE_ContextAddFunctionDef(context, bytes->data, bytes->length, status);
    TF_DeleteBuffer(bytes);
    report(path);
}

static void add_all(char **paths) {
    while (*paths)
        add_function(*paths++);
}

static void remove_function(const char *name) {
    TFE_ContextRemoveFunction(context, name, status);
    report("removing");
    printf("has %s: %d\n", name, TFE_ContextHasFunction(context, name));
}

static TFE_Op *start_with_list(const char *type, TFE_TensorHandle *first, TFE_TensorHandle *listed) {
    TFE_Op *op = start(type, &first, first != NULL);
    TFE_OpAddInputList(op, &listed, 1, status);
    if (strcmp(type, "While") != 0)
        TFE_OpSetAttrTypeList(op, "Tout", LIST(TF_DataType, TF_INT32));
    return op;
}

static void name_function(TFE_Op *op, const char *attribute, const char *function) {
    TFE_OpSetAttrFunctionName(op, attribute, function, strlen(function));
}

/* The first argument is another function named "twice". */
SCENARIO(eager_functions) {
    open_context();
    add_all(arguments + 1);
    TFE_TensorHandle *pair = integers(LIST(int32_t, 2, 3)), *variable = new_variable(pair);
    TFE_Op *twice = start("twice", NULL, 0), *generic = start("generic", NULL, 0);
    TFE_OpSetAttrType(generic, "T", TF_INT32);
    for (int32_t turn = 0; turn < 2; turn++) {
        execute(START("twice", integers((int32_t[]){4, 5, 6}, 1 + turn)));
        execute_as(START("generic", pair), "T", TF_INT32);
        execute(START("accumulate", variable, pair));
        execute(start("draw", NULL, 0));
        TFE_Op *op = start_with_list("PartitionedCall", NULL, pair);
        TFE_OpSetAttrFunction(op, "f", turn ? generic : twice);
        execute(op);
        op = start_with_list("If", handle_of(tensor_of(TF_BOOL, SCALAR, &(char){(char)turn})), pair);
        name_function(op, "then_branch", "twice");
        TFE_OpSetAttrFunction(op, "else_branch", generic);
        execute(op);
        op = start_with_list("Case", handle_of(tensor_of(TF_INT32, SCALAR, &turn)), pair);
        TFE_OpSetAttrFunctionList(op, "branches", LIST(const TFE_Op *, twice, generic));
        execute(op);
        op = start_with_list("While", NULL, integers(LIST(int32_t, 1 + 40 * turn)));
        name_function(op, "cond", "small");
        name_function(op, "body", "twice");
        execute(op);
    }
    TFE_DeleteOp(twice);
    TFE_DeleteOp(generic);
    execute_as(START("ReadVariableOp", variable), "dtype", TF_INT32);
    TFE_ContextClearCaches(context);
    execute(start("draw", NULL, 0));
    execute(START("twice", pair, pair));
    execute(START("twice", handle_of(text_tensor("no number"))));

    add_function(arguments[0]);
    add_function(arguments[1]);
    for (int turn = 0; turn < 3; turn++)
        remove_function("twice");
    TFE_DeleteOp(TFE_NewOp(context, "twice", status));
    report("a function that is gone");
    TF_Buffer *bytes = read_file(arguments[0]);
    TF_Function *other = TF_FunctionImportFunctionDef(bytes->data, bytes->length, status);
    TFE_ContextAddFunction(context, other, status);
    report("another of that name");
    TF_DeleteFunction(other);
    TF_DeleteBuffer(bytes);
    execute(START("twice", pair));
    TFE_ContextAddFunctionDef(context, "\xff", 1, status);
    report("no function");
    close_context();
}

/* A list is computed again at each use, which would repeat the function's write. */
SCENARIO(eager_list_with_state) {
    open_context();
    add_all(arguments);
    TFE_TensorHandle *pair = integers(LIST(int32_t, 2, 3)), *variable = new_variable(pair);
    execute(START("listed", variable, pair));
    TFE_Context *first = context;
    open_context();
    execute_as(START("ReadVariableOp", variable), "dtype", TF_INT32);
    close_context();
    TFE_DeleteContext(first);
}

SCENARIO(eager_inquiries) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_WARN);
    context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    printf("policy %d\n", TFE_ContextGetDevicePlacementPolicy(context));

    TFE_TensorHandle *x = handle_of(tensor_of(TF_INT32, DIMS(2, 1), (int32_t[]){1, 2})),
                     *y = integers(LIST(int32_t, 3));
    TFE_TensorDebugInfo *layout = TFE_TensorHandleTensorDebugInfo(x, status);
    for (int axis = 0; axis < TFE_TensorDebugInfoOnDeviceNumDims(layout); axis++)
        printf("axis %d has %d\n", axis, (int)TFE_TensorDebugInfoOnDeviceDim(layout, axis));
    TFE_DeleteTensorDebugInfo(layout);

    TFE_ContextEnableRunMetadata(context);
    TFE_ContextStartStep(context);
    TFE_Op *op = START("Mul", x, y);
    printf("%d inputs, %d\n", TFE_OpGetFlatInputCount(op, status), TFE_OpGetFlatInput(op, 1, status) == y);
    execute(op);
    TFE_ContextEndStep(context);
    TFE_ContextDisableRunMetadata(context);
    TF_Buffer *metadata = TF_NewBuffer();
    for (int turn = 0; turn < 2; turn++) {
        TFE_ContextExportRunMetadata(context, metadata, status);
        report("metadata");
        printf("%zu bytes, has data: %d\n", metadata->length, metadata->data != NULL);
    }
    TF_DeleteBuffer(metadata);
    close_context();
}

static void hear(const char *text) {
    printf("heard '%s'\n", text);
}

static void hear_too(const char *text) {
    printf("and %zu bytes\n", strlen(text));
}

SCENARIO(log_listeners) {
    open_context();
    for (int turn = 0; turn < 3; turn++) {
        TFE_Op *op = START("PrintV2", handle_of(text_tensor("a message")));
        TFE_OpSetAttrString(op, "end", "!", 1);
        execute(op);
        TF_RegisterLogListener(turn ? hear_too : hear);
    }
    close_context();
}
