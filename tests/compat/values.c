/* Statuses, and tensors that change. */
#include "client.h"

#include <tensorflow/c/c_api_experimental.h>

static void show_payload(const char *key, const char *value, void *wanted) {
    if (!wanted || !strcmp(key, wanted))
        printf("  %s is '%s'\n", key, value);
}

SCENARIO(statuses) {
    TF_SetPayload(status, "early", "lost");
    TF_ForEachPayload(status, show_payload, NULL);
    TF_SetStatus(status, TF_INTERNAL, "why");
    TF_SetPayload(status, "a", "first");
    TF_SetPayload(status, "b", "");
    TF_SetPayload(status, "a", "second");
    TF_ForEachPayload(status, show_payload, "a");
    TF_ForEachPayload(status, show_payload, "b");
    printf("%d %s\n", TF_GetCode(status), TF_Message(status));
    TF_SetStatus(status, TF_ABORTED, "another");
    TF_ForEachPayload(status, show_payload, NULL);
    for (int number = -1; number < 140; number++) {
        TF_SetStatusFromIOError(status, number, "reading");
        printf("errno %d: %d %s\n", number, TF_GetCode(status), TF_Message(status));
    }
    TF_SetPayload(status, "freed", "with the status");
}

SCENARIO(tensor_from_proto) {
    for (; *arguments; arguments++) {
        TF_Tensor *tensor = tensor_of(TF_INT32, DIMS(2), (int32_t[]){7, 8});
        TF_Buffer *bytes = read_file(*arguments);
        TF_TensorFromProto(bytes, tensor, status);
        TF_DeleteBuffer(bytes);
        report(*arguments);
        show(tensor);
    }
}

static void keep(void *data, size_t size, void *unused) {}

SCENARIO(tensor_shapes) {
    TF_Tensor *tensor = tensor_of(TF_FLOAT, DIMS(2, 3), (float[]){1, 2, 3, 4, 5, 6});
    TFE_TensorHandle *before = TFE_NewTensorHandle(tensor, status);
    TF_SetShape(tensor, DIMS(3, 1, 2));
    printf("%d axes, %d elements\n", TF_NumDims(tensor), (int)TF_TensorElementCount(tensor));
    TF_SetShape(tensor, DIMS(4));
    show(tensor);
    show(TFE_TensorHandleResolve(before, status));
    TFE_DeleteTensorHandle(before);

    TF_Tensor *empties[] = {TF_NewTensor(TF_FLOAT, DIMS(0), NULL, 0, keep, NULL), tensor_of(TF_INT32, DIMS(2, 0), NULL),
                            TF_AllocateTensor(TF_STRING, DIMS(0), 0)};
    for (int i = 0; i < 3; i++) {
        TFE_TensorHandle *handle = TFE_NewTensorHandle(empties[i], status);
        TF_Tensor *resolved = TFE_TensorHandleResolve(handle, status);
        printf("has data: %d, then %d\n", !!TF_TensorData(empties[i]), !!TF_TensorData(resolved));
        show(resolved);
        show(empties[i]);
        TFE_DeleteTensorHandle(handle);
    }
}

/* TensorFlow would read past the memory. */
SCENARIO(tensor_outgrown) {
    TF_Tensor *tensor = tensor_of(TF_FLOAT, DIMS(2), (float[]){1, 2});
    TF_SetShape(tensor, DIMS(3));
    TFE_DeleteTensorHandle(TFE_NewTensorHandle(tensor, status));
    report("a handle");
    TF_TensorBitcastFrom(tensor, TF_INT32, tensor, DIMS(3), status);
    report("a bitcast");
    TF_DeleteTensor(tensor);
}

SCENARIO(servers_and_plug_ins) {
    TF_DeleteServer(TF_NewServer("", 0, status));
    report("a server");
    TF_RegisterFilesystemPlugin("absent.so", status);
    report("a file system");
}

/* The Perl binding looks this up as it loads, although its header is experimental. */
SCENARIO(compiler_option) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_EnableXLACompilation(options, 1);
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = TF_NewSession(graph, options, status);
    report("a session");
    close_session(session);
    TF_DeleteGraph(graph);
    TF_DeleteSessionOptions(options);
}
