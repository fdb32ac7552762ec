#include "client.h"

#include <inttypes.h>

TF_Status *status;

int report(const char *step) {
    printf("%s: code %d\n", step, TF_GetCode(status));
    fprintf(stderr, "%s: %s\n", step, TF_Message(status));
    int succeeded = TF_GetCode(status) == TF_OK;
    fresh_status();
    return succeeded;
}

TF_Status *fresh_status(void) {
    TF_SetStatus(status, TF_OK, "");
    return status;
}

void require(void) {
    if (TF_GetCode(status) == TF_OK)
        return;
    report("a step that must work");
    exit(1);
}

TF_Tensor *tensor_of(TF_DataType type, const int64_t *dims, int rank, const void *data) {
    size_t size = TF_DataTypeSize(type);
    for (int axis = 0; axis < rank; axis++)
        size *= (size_t)dims[axis];
    TF_Tensor *tensor = TF_AllocateTensor(type, dims, rank, size);
    if (size)
        memcpy(TF_TensorData(tensor), data, size);
    return tensor;
}

static void free_text(void *data, size_t size, void *unused) {
    TF_TString_Dealloc(data);
    free(data);
}

TF_Tensor *text_tensor(const char *text) {
    TF_TString *string = aligned_alloc(64, 64);
    TF_TString_Init(string);
    TF_TString_Copy(string, text, strlen(text));
    return TF_NewTensor(TF_STRING, SCALAR, string, sizeof *string, free_text, NULL);
}

void show(TF_Tensor *tensor) {
    if (!tensor) {
        puts("  no tensor");
        return;
    }
    TF_DataType type = TF_TensorType(tensor);
    const void *data = TF_TensorData(tensor);
    printf("  type %d, %zu bytes, shape", type, TF_TensorByteSize(tensor));
    for (int axis = 0; axis < TF_NumDims(tensor); axis++)
        printf(" %" PRId64, TF_Dim(tensor, axis));
    printf(":");
    for (int64_t i = 0; i < TF_TensorElementCount(tensor) && i < 24; i++) {
        const TF_TString *string = (const TF_TString *)data + (type == TF_STRING ? i : 0);
        if (type == TF_FLOAT)
            printf(" %.4g", ((const float *)data)[i]);
        else if (type == TF_STRING)
            printf(" '%.*s'", (int)TF_TString_GetSize(string), TF_TString_GetDataPointer(string));
        for (size_t k = TF_DataTypeSize(type); type != TF_FLOAT && k--;)
            printf(k ? "%02x" : "%02x ", ((const uint8_t *)data)[(size_t)i * TF_DataTypeSize(type) + k]);
    }
    puts("");
    TF_DeleteTensor(tensor);
}

void show_output(TF_Graph *graph, TF_Output output) {
    int64_t dims[16];
    int rank = TF_GraphGetTensorNumDims(graph, output, status);
    TF_GraphGetTensorShape(graph, output, dims, rank, status);
    require();
    printf("  %s:%d has type %d, rank %d, shape", TF_OperationName(output.oper), output.index,
           TF_OperationOutputType(output), rank);
    for (int axis = 0; axis < rank; axis++)
        printf(" %" PRId64, dims[axis]);
    puts("");
}

static void free_contents(void *data, size_t size) {
    free(data);
}

TF_Buffer *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END))
        exit(2);
    size_t size = (size_t)ftell(file);
    void *data = malloc(size + 1);
    rewind(file);
    TF_Buffer *buffer = TF_NewBuffer();
    *buffer = (TF_Buffer){data, fread(data, 1, size, file), free_contents};
    fclose(file);
    return buffer;
}

void write_buffer(TF_Buffer *buffer, const char *path) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(buffer->data, 1, buffer->length, file) != buffer->length || fclose(file))
        exit(2);
    TF_DeleteBuffer(buffer);
}

TF_Graph *import_file(const char *path) {
    TF_Graph *graph = TF_NewGraph();
    TF_Buffer *bytes = read_file(path);
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, bytes, options, status);
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(bytes);
    require();
    return graph;
}

TF_Output output_named(TF_Graph *graph, const char *name) {
    size_t length = strcspn(name, ":");
    char *node = strndup(name, length);
    TF_Output output = {TF_GraphOperationByName(graph, node),
                        name[length] ? (int)strtol(name + length + 1, NULL, 10) : 0};
    free(node);
    return output;
}

TF_Session *open_session(TF_Graph *graph) {
    static const unsigned char two_threads_and_soft_placement[] = {0x10, 2, 0x28, 1, 0x38, 1};
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, two_threads_and_soft_placement, sizeof two_threads_and_soft_placement, status);
    require();
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_DeleteSessionOptions(options);
    require();
    return session;
}

TF_Session *load_saved_model(const char *path, const char *tag, TF_Graph *graph, TF_Buffer *meta) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Session *session = TF_LoadSessionFromSavedModel(options, NULL, path, &tag, *tag != 0, graph, meta, status);
    TF_DeleteSessionOptions(options);
    return session;
}

void close_session(TF_Session *session) {
    TF_CloseSession(session, status);
    require();
    TF_DeleteSession(session, status);
    require();
}

void run_one(TF_Session *session, TF_Graph *graph, const char *input, TF_Tensor *value, const char *wanted) {
    int is_target = *wanted == '^';
    TF_Output fed = input ? output_named(graph, input) : (TF_Output){0},
              fetched = output_named(graph, wanted + is_target);
    const TF_Operation *target = fetched.oper;
    TF_Tensor *result = NULL;
    TF_SessionRun(session, NULL, &fed, &value, input != NULL, &fetched, &result, !is_target, &target, is_target, NULL,
                  status);
    TF_DeleteTensor(value);
    report(wanted);
    show(result);
}

static scenario *scenarios;

void add_scenario(scenario *added) {
    added->next = scenarios;
    scenarios = added;
}

int main(int count, char **arguments) {
    for (const scenario *each = scenarios; count > 1 && each; each = each->next) {
        if (strcmp(each->name, arguments[1]) != 0)
            continue;
        status = TF_NewStatus();
        each->play(arguments + 2);
        TF_DeleteStatus(status);
        return 0;
    }
    return 2;
}
