/* Runs a model on requests from the standard input, for scripts/check_compat.py.
 *
 * A request is the numbers of its inputs and outputs, each input's name and tensor, and each output's name. The answer
 * is the outputs' tensors. A tensor is its type, rank and sizes, and then its bytes or each of its strings. Numbers are
 * 64 bits wide, and bytes follow their count. */
#include "client.h"

static void take(void *data, size_t size) {
    if (size && !fread(data, size, 1, stdin))
        exit(2);
}

static int64_t take_number(void) {
    int64_t number;
    take(&number, sizeof number);
    return number;
}

static void take_string(TF_TString *string) {
    size_t size = (size_t)take_number();
    TF_TString_Init(string);
    take(TF_TString_ResizeUninitialized(string, size), size);
}

static TF_Output take_output(TF_Graph *graph) {
    TF_TString name;
    take_string(&name);
    TF_Output output = output_named(graph, TF_TString_GetDataPointer(&name));
    TF_TString_Dealloc(&name);
    return output;
}

static TF_Tensor *take_tensor(void) {
    TF_DataType type = (TF_DataType)take_number();
    int rank = (int)take_number();
    int64_t dims[16], count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= dims[axis] = take_number();
    size_t size = type == TF_STRING ? (size_t)count * sizeof(TF_TString) : (size_t)take_number();
    TF_Tensor *tensor = TF_AllocateTensor(type, dims, rank, size);
    for (int64_t i = 0; type == TF_STRING && i < count; i++)
        take_string((TF_TString *)TF_TensorData(tensor) + i);
    if (type != TF_STRING)
        take(TF_TensorData(tensor), size);
    return tensor;
}

static void put_number(int64_t number) {
    fwrite(&number, sizeof number, 1, stdout);
}

static void put_bytes(const void *data, size_t size) {
    put_number((int64_t)size);
    if (size)
        fwrite(data, size, 1, stdout);
}

static void put_tensor(const TF_Tensor *tensor) {
    const TF_TString *strings = TF_TensorType(tensor) == TF_STRING ? TF_TensorData(tensor) : NULL;
    put_number(TF_TensorType(tensor));
    put_number(TF_NumDims(tensor));
    for (int axis = 0; axis < TF_NumDims(tensor); axis++)
        put_number(TF_Dim(tensor, axis));
    for (int64_t i = 0; strings && i < TF_TensorElementCount(tensor); i++)
        put_bytes(TF_TString_GetDataPointer(&strings[i]), TF_TString_GetSize(&strings[i]));
    if (TF_TensorType(tensor) != TF_STRING)
        put_bytes(TF_TensorData(tensor), TF_TensorByteSize(tensor));
}

static void answer(TF_Session *session, TF_Graph *graph) {
    enum { MOST = 256 };
    TF_Output inputs[MOST], outputs[MOST];
    TF_Tensor *values[MOST], *results[MOST];
    int input_count = (int)take_number(), output_count = (int)take_number(), ranks[MOST];
    for (int i = 0; i < input_count; i++) {
        inputs[i] = take_output(graph);
        values[i] = take_tensor();
    }
    for (int i = 0; i < output_count; i++) {
        outputs[i] = take_output(graph);
        ranks[i] = TF_GraphGetTensorNumDims(graph, outputs[i], status);
        require();
    }
    TF_SessionRun(session, NULL, inputs, values, input_count, outputs, results, output_count, NULL, 0, NULL, status);
    require();
    for (int i = 0; i < output_count; i++) {
        if (TF_OperationOutputType(outputs[i]) % 100 != TF_TensorType(results[i]) ||
            (ranks[i] >= 0 && ranks[i] != TF_NumDims(results[i]))) {
            fprintf(stderr, "the graph gives '%s' another type or rank\n", TF_OperationName(outputs[i].oper));
            exit(1);
        }
        put_tensor(results[i]);
        TF_DeleteTensor(results[i]);
    }
    for (int i = 0; i < input_count; i++) {
        for (int64_t k = 0; TF_TensorType(values[i]) == TF_STRING && k < TF_TensorElementCount(values[i]); k++)
            TF_TString_Dealloc((TF_TString *)TF_TensorData(values[i]) + k);
        TF_DeleteTensor(values[i]);
    }
}

/* A GraphDef, or a SavedModel's folder and its tag. */
SCENARIO(run_cases) {
    TF_Graph *graph = arguments[1] ? TF_NewGraph() : import_file(arguments[0]);
    TF_Session *session =
        arguments[1] ? load_saved_model(arguments[0], arguments[1], graph, NULL) : open_session(graph);
    require();
    for (int64_t left = take_number(); left > 0; left--)
        answer(session, graph);
    size_t position = 0;
    for (TF_Operation *operation; (operation = TF_GraphNextOperation(graph, &position));)
        TF_OperationNumOutputs(operation);
    TF_DeleteGraph(graph);
    close_session(session);
}
