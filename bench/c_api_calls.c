/* Times one kind of call to TensorFlow's C API, and prints a result and then the seconds of a call.
 *
 * usage: c_api_calls THREADS OP SIDE    an eager op on two square matrices
 *        c_api_calls THREADS train GRAPH    steps of gradient descent, for a GraphDef that libtensorflow.py describes
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tensorflow/c/c_api.h>
#include <tensorflow/c/eager/c_api.h>

enum { CHECKED_CALLS = 20, VARIABLES = 4 };

static TF_Status *status;
static TFE_Context *context;
static TFE_TensorHandle *operand;
static const char *op_type;
static TF_Session *session;
static TF_Output loss, batch[2];
static TF_Tensor *batch_values[2];
static const TF_Operation *updates[VARIABLES];

static void require(void) {
    if (TF_GetCode(status) == TF_OK)
        return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

static TF_Tensor *matrix(int64_t rows, int64_t columns) {
    TF_Tensor *tensor =
        TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, columns}, 2, (size_t)(rows * columns) * sizeof(float));
    for (int64_t i = 0; i < rows * columns; i++)
        ((float *)TF_TensorData(tensor))[i] = (float)((i + 3) % 7) / 7;
    return tensor;
}

static float first_element(TF_Tensor *tensor) {
    require();
    const float first = *(const float *)TF_TensorData(tensor);
    TF_DeleteTensor(tensor);
    return first;
}

static float execute(void) {
    TFE_Op *op = TFE_NewOp(context, op_type, status);
    TFE_OpAddInput(op, operand, status);
    TFE_OpAddInput(op, operand, status);
    TFE_TensorHandle *result;
    TFE_Execute(op, &result, &(int){1}, status);
    require();
    const float first = first_element(TFE_TensorHandleResolve(result, status));
    TFE_DeleteTensorHandle(result);
    TFE_DeleteOp(op);
    return first;
}

static float train(void) {
    TF_Tensor *value;
    TF_SessionRun(session, NULL, batch, batch_values, 2, &loss, &value, 1, updates, VARIABLES, NULL, status);
    return first_element(value);
}

static TF_Graph *import(const char *path) {
    static char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    if (!file)
        exit(1);
    TF_Graph *graph = TF_NewGraph();
    TF_GraphImportGraphDef(graph, &(TF_Buffer){bytes, fread(bytes, 1, sizeof bytes, file)},
                           TF_NewImportGraphDefOptions(), status);
    fclose(file);
    require();
    return graph;
}

static TF_Output named(TF_Graph *graph, const char *name) {
    return (TF_Output){TF_GraphOperationByName(graph, name)};
}

static void prepare_training(TF_Graph *graph, const TF_SessionOptions *options) {
    TF_Output variables[VARIABLES], gradients[VARIABLES];
    for (int i = 0; i < VARIABLES; i++)
        variables[i] = named(graph, (char[]){'v', (char)('0' + i), 0});
    loss = named(graph, "loss");
    TF_AddGradients(graph, &loss, 1, variables, VARIABLES, NULL, status, gradients);
    require();
    for (int i = 0; i < VARIABLES; i++) {
        TF_OperationDescription *update =
            TF_NewOperation(graph, "ApplyGradientDescent", (char[]){'u', (char)('0' + i), 0});
        TF_AddInput(update, variables[i]);
        TF_AddInput(update, named(graph, "rate"));
        TF_AddInput(update, gradients[i]);
        for (int k = 0; k < VARIABLES; k++) /* or TensorFlow's updates would race with its reads */
            TF_AddControlInput(update, gradients[k].oper);
        updates[i] = TF_FinishOperation(update, status);
        require();
    }
    for (int i = 0; i < 2; i++) {
        int64_t dims[2];
        TF_GraphGetTensorShape(graph, batch[i] = named(graph, i ? "y" : "x"), dims, 2, status);
        batch_values[i] = matrix(32, dims[1]);
    }
    session = TF_NewSession(graph, options, status);
    const TF_Operation *initialise = named(graph, "init").oper;
    TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &initialise, 1, NULL, status);
    require();
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int count, char **arguments) {
    if (count != 4)
        return 1;
    /* A ConfigProto: the threads within an op, and those across ops, of which -1 means the caller's own. */
    const unsigned char config[] = {
        0x10, (unsigned char)strtol(arguments[1], NULL, 10), 0x28, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
        1};
    const int trains = !strcmp(op_type = arguments[2], "train");
    status = TF_NewStatus();
    if (trains) {
        TF_SessionOptions *options = TF_NewSessionOptions();
        TF_SetConfig(options, config, sizeof config, status);
        prepare_training(import(arguments[3]), options);
    } else {
        TFE_ContextOptions *options = TFE_NewContextOptions();
        TFE_ContextOptionsSetConfig(options, config, sizeof config, status);
        context = TFE_NewContext(options, status);
        const long side = strtol(arguments[3], NULL, 10);
        operand = TFE_NewTensorHandle(matrix(side, side), status);
    }
    float (*call)(void) = trains ? train : execute, result = 0;
    for (int i = 0; i < CHECKED_CALLS; i++)
        result = call();
    const double start = now();
    int calls = 0;
    for (; now() - start < 0.2; calls += CHECKED_CALLS)
        for (int i = 0; i < CHECKED_CALLS; i++)
            call();
    printf("%.9g %.9g\n", result, (now() - start) / calls);
}
