#include "client.h"

static void count_call(void *data, size_t size, void *calls) {
    ++*(int *)calls;
}

SCENARIO(tensors) {
    for (int type = TF_FLOAT; type <= TF_UINT64; type++)
        printf("%zu ", TF_DataTypeSize((TF_DataType)type));
    _Alignas(64) float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    for (size_t offset = 0; offset < 5; offset++) {
        int calls = 0;
        show(TF_NewTensor(TF_INT32, DIMS(2, 3), (char *)values + offset, 24, count_call, &calls));
        printf("deallocated %d\n", calls);
    }
    int calls = 0;
    show(TF_NewTensor(TF_FLOAT, DIMS(9), values, sizeof values, count_call, &calls));
    printf("deallocated %d\n", calls);

    TF_Tensor *whole = TF_NewTensor(TF_FLOAT, DIMS(8), values, sizeof values, count_call, &calls);
    TF_Tensor *cast = TF_AllocateTensor(TF_UINT8, DIMS(0), 0);
    TF_TensorBitcastFrom(whole, TF_INT64, cast, DIMS(3), status);
    report("a bitcast to too few bytes");
    TF_TensorBitcastFrom(whole, TF_INT64, cast, DIMS(2, 2), status);
    report("a bitcast");
    TF_DeleteTensor(whole);
    printf("deallocated %d\n", calls);
    show(cast);
    printf("deallocated %d\n", calls);
    show(tensor_of(TF_FLOAT, DIMS(2, 0), NULL));
    TF_DeleteTensor(NULL);

    TF_SetStatus(status, TF_ABORTED, "why");
    printf("%d %s %.2s\n", TF_GetCode(status), TF_Message(status), TF_Version());
    TF_SetStatus(status, TF_OK, "ignored");
    printf("%d '%s'\n", TF_GetCode(status), TF_Message(status));
}

/* Strings of each storage kind go through a graph. The library's functions and the inline ones work on each other's. */
SCENARIO(strings) {
    static const char text[] = "a text that is too long to be stored in place";
    _Alignas(64) struct {
        TF_TString items[6];
        char after[8];
    } block = {.after = "offset"};
    TF_TString *items = block.items;
    for (int i = 0; i < 6; i++)
        TF_StringInit(&items[i]);
    TF_StringCopy(&items[1], text, 22);
    TF_StringCopy(&items[2], text, 23);
    TF_TString_AppendN(&items[2], text, strlen(text));
    TF_TString_Copy(&items[3], text, strlen(text));
    TF_StringAssignView(&items[3], text + 2, 4);
    items[4].u.offset = (TF_TString_Offset){6 << 2 | TF_TSTR_OFFSET, 2 * sizeof *items};
    TF_StringCopy(&items[5], text, 40);
    TF_StringCopy(&items[5], text, 3);
    for (int i = 0; i < 6; i++)
        printf("kind %d, capacity %zu: %.*s\n", TF_StringGetType(&items[i]), TF_StringGetCapacity(&items[i]),
               (int)TF_StringGetSize(&items[i]), TF_StringGetDataPointer(&items[i]));
    int calls = 0;
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    run_one(session, graph, "text", TF_NewTensor(TF_STRING, DIMS(2, 3), items, sizeof block.items, count_call, &calls),
            "turned");
    close_session(session);
    TF_DeleteGraph(graph);
    printf("deallocated %d\n", calls);
    for (int i = 0; i < 6; i++)
        TF_StringDealloc(&items[i]);
}
