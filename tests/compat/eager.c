#include "eager.h"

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
