#include "eager.h"

enum { MOST_HANDLES = 512 };

TFE_Context *context;
static TFE_TensorHandle *handles[MOST_HANDLES];
static int handle_count;

void open_context(void) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    require();
}

void close_context(void) {
    while (handle_count)
        TFE_DeleteTensorHandle(handles[--handle_count]);
    TFE_DeleteContext(context);
}

TFE_TensorHandle *handle_of(TF_Tensor *tensor) {
    handles[handle_count] = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return handles[handle_count++];
}

TFE_TensorHandle *integers(const int32_t *values, int count) {
    return handle_of(tensor_of(TF_INT32, DIMS(count), values));
}

TFE_Op *start(const char *type, TFE_TensorHandle **inputs, int count) {
    TFE_Op *op = TFE_NewOp(context, type, status);
    require();
    for (int i = 0; i < count; i++)
        TFE_OpAddInput(op, inputs[i], status);
    return op;
}

TFE_TensorHandle *execute(TFE_Op *op) {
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

TFE_TensorHandle *new_variable(TFE_TensorHandle *value) {
    static const char anonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    TFE_Op *op = start("VarHandleOp", NULL, 0);
    TFE_OpSetAttrType(op, "dtype", TF_INT32);
    TFE_OpSetAttrShape(op, "shape", DIMS(2), status);
    TFE_OpSetAttrString(op, "shared_name", anonymous, strlen(anonymous));
    TFE_TensorHandle *variable = execute(op);
    execute(START("AssignVariableOp", variable, value));
    return variable;
}

TFE_TensorHandle *execute_as(TFE_Op *op, const char *attribute, TF_DataType type) {
    TFE_OpSetAttrType(op, attribute, type);
    return execute(op);
}
