/* Eager ops that come again with something changed, for which a cached program would be wrong. */
#include <pthread.h>

#include "eager.h"

static TFE_TensorHandle *integer(int32_t value) {
    return handle_of(tensor_of(TF_INT32, SCALAR, &value));
}

static TFE_TensorHandle *floats(const int64_t *dims, int rank) {
    return handle_of(tensor_of(TF_FLOAT, dims, rank, (float[]){1, -2, 3, 9, 5, 0.5F, 7, 8, -1, 4, 2, 6}));
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file))
        exit(2);
}

SCENARIO(eager_again) {
    open_context();
    TFE_TensorHandle *xs[] = {floats(DIMS(2, 3)), floats(DIMS(4, 3)), floats(DIMS(2, 2, 3)), floats(DIMS(0, 3))};
    for (int i = 0; i < 4; i++) {
        execute(START("AddV2", xs[i], xs[0]));
        execute(START("AddV2", integer(i), integer(7)));
        execute(START("Shape", xs[i]));
        execute(START("Reshape", xs[0], integers((int32_t[]){i, -1, 1}, 2 + i % 2)));
        execute(START("Transpose", xs[1], integers(LIST(int32_t, i % 2, i == 0))));
        for (int axis = 0; axis < 3; axis++) {
            TFE_TensorHandle *along = integer(axis);
            execute(START("Sum", xs[i], along));
            execute(START("EuclideanNorm", xs[i], along));
            execute(START("ArgMax", xs[i], along));
            execute(START("GatherV2", xs[i], integers(LIST(int32_t, 1, i % 2)), along));
        }
        TFE_Op *op = START("LeakyRelu", xs[0]);
        TFE_OpSetAttrFloat(op, "alpha", (float)i);
        execute(op);
        op = START("Equal", xs[i], xs[0]);
        TFE_OpSetAttrBool(op, "incompatible_shape_error", 0);
        execute(op);
        op = START("Unpack", xs[i]);
        TFE_OpSetAttrInt(op, "num", 2);
        execute(op);
        execute(START("RegexReplace", handle_of(text_tensor(i < 2 ? "banana" : "cabana")),
                      handle_of(text_tensor(i % 2 ? "a" : "n+")), handle_of(text_tensor("_"))));

        TFE_TensorHandle *variable = new_variable(integers(LIST(int32_t, i, 1)));
        execute(START("AssignAddVariableOp", variable, integers(LIST(int32_t, 10, i))));
        execute_as(START("ReadVariableOp", execute(START("Identity", variable))), "dtype", TF_INT32);

        TFE_TensorHandle *row = integers(LIST(int32_t, 3)),
                         *list = execute(START("TensorListFromTensor", xs[i % 2], row));
        list = execute(START("TensorListSetItem", list, integer(i / 2), floats(DIMS(3))));
        execute_as(START("TensorListStack", list, row), "element_dtype", TF_FLOAT);

        if (i)
            write_text("file", i % 2 ? "odd" : "even");
        execute(START("ReadFile", handle_of(text_tensor("file"))));
    }
    close_context();
}

/* Print counts its calls in its program, so it is heard once for each time that it is compiled. */
SCENARIO(eager_compilations) {
    open_context();
    for (int turn = 0; turn < 6; turn++) {
        TFE_TensorHandle *shown = integer(turn);
        TFE_Op *op = START("Print", floats(DIMS(1 + turn, 2)));
        TFE_OpAddInputList(op, &shown, 1, status);
        TFE_OpSetAttrString(op, "message", "compiled in turn ", strlen("compiled in turn "));
        TFE_OpSetAttrInt(op, "first_n", 1);
        execute(op);
        if (turn == 3)
            TFE_ContextClearCaches(context);
    }
    close_context();
}

static TFE_Op *random_op(int64_t seed, int32_t count) {
    TFE_Op *op = START("RandomUniform", integers(&count, 1));
    TFE_OpSetAttrInt(op, "seed", seed);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    return op;
}

/* Deletes the op. */
static TF_Tensor *result_of(TFE_Op *op, TF_Status *own) {
    TFE_TensorHandle *result = NULL;
    TFE_Execute(op, &result, &(int){1}, own);
    TFE_DeleteOp(op);
    TF_Tensor *tensor = TFE_TensorHandleResolve(result, own);
    TFE_DeleteTensorHandle(result);
    return tensor;
}

SCENARIO(eager_reseeding) {
    open_context();
    TF_Tensor *unseeded[2];
    for (int turn = 0; turn < 2; turn++) {
        for (int count = 1; count < 4; count++)
            execute(random_op(1 + count % 2, count));
        unseeded[turn] = result_of(random_op(0, 4), status);
        TFE_ContextClearCaches(context);
    }
    printf("the unseeded differ: %d\n", memcmp(TF_TensorData(unseeded[0]), TF_TensorData(unseeded[1]), 16) != 0);
    TF_DeleteTensor(unseeded[0]);
    TF_DeleteTensor(unseeded[1]);
    close_context();
}

enum { THREADS = 4, TURNS = 200 };

typedef struct {
    TFE_TensorHandle *variable, *step;
    int32_t index, wrong, policies[2];
} worker;

static void *work(void *argument) {
    worker *self = argument;
    TF_Status *own = TF_NewStatus();
    self->policies[0] = (int32_t)TFE_ContextGetDevicePlacementPolicy(context);
    TFE_ContextSetThreadLocalDevicePlacementPolicy(context, (TFE_ContextDevicePlacementPolicy)self->index);
    for (int32_t turn = 0; turn < TURNS; turn++) {
        TF_Tensor *tensor = tensor_of(TF_INT32, DIMS(1 + turn % 3), (int32_t[]){turn, self->index, 0});
        TFE_TensorHandle *x = TFE_NewTensorHandle(tensor, own);
        TF_DeleteTensor(tensor);
        TFE_Op *op = TFE_NewOp(context, "Square", own);
        TFE_OpAddInput(op, x, own);
        TFE_DeleteTensorHandle(x);
        tensor = result_of(op, own);
        self->wrong += !tensor || *(int32_t *)TF_TensorData(tensor) != turn * turn;
        TF_DeleteTensor(tensor);
        op = TFE_NewOp(context, "AssignAddVariableOp", own);
        TFE_OpAddInput(op, self->variable, own);
        TFE_OpAddInput(op, self->step, own);
        TFE_Execute(op, NULL, &(int){0}, own);
        TFE_DeleteOp(op);
        if (turn % 50 == self->index)
            TFE_ContextClearCaches(context);
    }
    self->policies[1] = (int32_t)TFE_ContextGetDevicePlacementPolicy(context);
    TF_DeleteStatus(own);
    return NULL;
}

SCENARIO(eager_threads) {
    open_context();
    TFE_TensorHandle *step = integers(LIST(int32_t, 1, 2)), *variable = new_variable(step);
    pthread_t threads[THREADS];
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){variable, step, i};
        pthread_create(&threads[i], NULL, work, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        printf("%d wrong, policy %d then %d\n", workers[i].wrong, workers[i].policies[0], workers[i].policies[1]);
    }
    printf("policy %d\n", TFE_ContextGetDevicePlacementPolicy(context));
    execute_as(START("ReadVariableOp", variable), "dtype", TF_INT32);
    close_context();
}

/* Executes an op on two square matrices: eager_repeat OP SIDE TURNS. */
SCENARIO(eager_repeat) {
    open_context();
    const int64_t side = strtol(arguments[1], NULL, 10);
    float *zeros = calloc((size_t)(side * side), sizeof *zeros);
    TFE_TensorHandle *x = handle_of(tensor_of(TF_FLOAT, DIMS(side, side), zeros));
    for (long turn = strtol(arguments[2], NULL, 10); turn--;) {
        TFE_TensorHandle *result;
        TFE_Op *op = START(arguments[0], x, x);
        TFE_Execute(op, &result, &(int){1}, status);
        require();
        TFE_DeleteOp(op);
        TFE_DeleteTensorHandle(result);
    }
    free(zeros);
    close_context();
}
