#include <pthread.h>
#include <sys/stat.h>

#include "client.h"

static TF_Tensor *rows(int64_t count) {
    static const float values[] = {1, 0, -1, 2, 0.5F, 3, 1, 1, -2, 4, 0, 3};
    return tensor_of(TF_FLOAT, DIMS(count, 4), values);
}

SCENARIO(frozen) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Output x = output_named(graph, "x"),
              wanted[] = {output_named(graph, "y"), output_named(graph, "product"), output_named(graph, "y")};
    show_output(graph, wanted[0]);
    TF_Session *session = open_session(graph);
    for (int count = 0; count < 4; count++)
        run_one(session, graph, "x", rows(count), "y");
    run_one(session, graph, "product", tensor_of(TF_FLOAT, DIMS(1, 3), (float[]){-3, 0, 3}), "y");
    run_one(session, graph, "product", rows(1), "y");

    TF_DeviceList *devices = TF_SessionListDevices(session, status);
    printf("%d %s %s\n", TF_DeviceListCount(devices), TF_DeviceListName(devices, 0, status),
           TF_DeviceListType(devices, 0, status));
    TF_DeviceListMemoryBytes(devices, 1, status);
    report("a second device");
    TF_DeleteDeviceList(devices);

    TF_DeleteGraph(graph);
    TF_Tensor *input = rows(2), *results[3];
    TF_SessionRun(session, NULL, &x, &input, 1, wanted, results, 3, NULL, 0, NULL, status);
    TF_DeleteTensor(input);
    report("without the graph");
    close_session(session);
    for (int i = 0; i < 3; i++)
        show(results[i]);
}

SCENARIO(misuse) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    TF_Output x = output_named(graph, "x"), y = output_named(graph, "y");
    run_one(session, graph, NULL, NULL, "y");
    run_one(session, graph, "x", tensor_of(TF_INT32, DIMS(1, 4), (int32_t[]){1, 2, 3, 4}), "y");
    run_one(session, graph, "x", tensor_of(TF_FLOAT, DIMS(1, 3), (float[]){1, 2, 3}), "y");
    run_one(session, graph, "x", tensor_of(TF_FLOAT, DIMS(4), (float[]){1, 2, 3, 4}), "y");
    run_one(session, graph, "x", rows(1), "y:1");
    run_one(session, graph, "x", rows(1), "y");
    TF_Tensor *input = rows(1), *result;
    TF_SessionRun(session, NULL, (TF_Output[]){x, x}, LIST(TF_Tensor *, input, input), &y, &result, 1, NULL, 0, NULL,
                  status);
    report("fed twice");
    TF_SessionRun(session, NULL, &x, &input, 1, NULL, NULL, 0, NULL, 0, NULL, status);
    report("nothing wanted");
    TF_GraphGetTensorShape(graph, x, DIMS(0, 0, 0), status);
    report("a wrong rank");
    TF_CloseSession(session, status);
    run_one(session, graph, "x", input, "y");
    close_session(session);

    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, "\x10", 1, status);
    report("a cut configuration");
    TF_SetTarget(options, "nowhere");
    printf("session %d\n", TF_NewSession(graph, options, status) != NULL);
    report("a target");
    TF_DeleteSessionOptions(options);
    TF_DeleteGraph(graph);
}

typedef struct {
    TF_Session *session;
    TF_Graph *graph;
    int64_t count;
    double total;
} job;

static void *run_often(void *context) {
    job *work = context;
    TF_Status *own = TF_NewStatus();
    for (int turn = 0; turn < 200; turn++) {
        TF_Output x = output_named(work->graph, "x"), y = output_named(work->graph, turn % 2 ? "y" : "product");
        TF_Tensor *input = rows(work->count), *result;
        TF_SessionRun(work->session, NULL, &x, &input, 1, &y, &result, 1, NULL, 0, NULL, own);
        for (int64_t i = 0; i < TF_TensorElementCount(result); i++)
            work->total += ((const float *)TF_TensorData(result))[i];
        work->total += TF_GraphGetTensorNumDims(work->graph, y, own);
        TF_DeleteTensor(input);
        TF_DeleteTensor(result);
    }
    TF_DeleteStatus(own);
    return NULL;
}

SCENARIO(threads) {
    enum { THREADS = 8 };
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *sessions[] = {open_session(graph), open_session(graph)};
    pthread_t ids[THREADS];
    job jobs[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = (job){sessions[i == 0], graph, 1 + i % 3};
        pthread_create(&ids[i], NULL, run_often, &jobs[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
        printf("%g\n", jobs[i].total);
    }
    close_session(sessions[0]);
    close_session(sessions[1]);
    TF_DeleteGraph(graph);
}

SCENARIO(variables) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph), *other = open_session(graph);
    run_one(session, graph, "x", rows(1), "y");
    run_one(session, graph, NULL, NULL, "^init");
    run_one(session, graph, "x", rows(1), "y");
    run_one(session, graph, NULL, NULL, "^double");
    run_one(session, graph, "x", rows(1), "y");
    run_one(other, graph, "x", rows(1), "y");
    close_session(session);
    run_one(other, graph, NULL, NULL, "^init");
    run_one(other, graph, "x", rows(1), "y");
    close_session(other);
    TF_DeleteGraph(graph);
}

/* A loop with a side effect runs once, however many of its results are wanted. */
SCENARIO(loop) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    TF_Output wanted[] = {output_named(graph, "first"), output_named(graph, "second")};
    const TF_Operation *target = TF_GraphOperationByName(graph, "third");
    TF_Tensor *results[2];
    run_one(session, graph, NULL, NULL, "^init");
    TF_SessionRun(session, NULL, NULL, NULL, 0, wanted, results, 2, &target, 1, NULL, status);
    require();
    show(results[0]);
    show(results[1]);
    run_one(session, graph, NULL, NULL, "turns");
    close_session(session);
    TF_DeleteGraph(graph);
}

/* The model's folder, its input, its output, and then folders that must not load. */
SCENARIO(saved_model) {
    TF_Graph *graph = TF_NewGraph();
    TF_Buffer *meta = TF_NewBuffer();
    printf("session %d\n", load_saved_model(arguments[0], "train", graph, NULL) != NULL);
    report("other tags");
    for (char **path = arguments + 3; *path; path++) {
        printf("session %d\n", load_saved_model(*path, "serve", graph, NULL) != NULL);
        report(*path);
    }
    TF_Session *session = load_saved_model(arguments[0], "serve", graph, meta);
    require();
    write_buffer(meta, "meta.pb");
    show_output(graph, output_named(graph, arguments[1]));
    show_output(graph, output_named(graph, arguments[2]));
    run_one(session, graph, arguments[1], rows(2), arguments[2]);
    close_session(session);

    session = open_session(graph);
    run_one(session, graph, arguments[1], rows(2), arguments[2]);
    TF_DeleteGraph(graph);
    close_session(session);
}

/* The model's folder, its input, its output, and its saver's file name, save tensor and restore op. */
SCENARIO(save) {
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = load_saved_model(arguments[0], "serve", graph, NULL);
    require();
    mkdir("saved", 0777);
    for (int turn = 0; turn < 2; turn++)
        run_one(session, graph, arguments[3], text_tensor("saved/a checkpoint with a long name"), arguments[4]);
    close_session(session);

    session = open_session(graph);
    run_one(session, graph, arguments[3], text_tensor("saved/none"), arguments[5]);
    run_one(session, graph, arguments[3], text_tensor("saved/a checkpoint with a long name"), arguments[5]);
    run_one(session, graph, arguments[1], rows(2), arguments[2]);
    close_session(session);
    TF_DeleteGraph(graph);
}

/* What only Flexor refuses: a graph, and targets in it to run with a path fed. */
SCENARIO(refusals) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    for (char **target = arguments + 1; *target; target++)
        run_one(session, graph, "path", text_tensor("fed"), *target);
    TF_LoadLibrary("plug-in.so", status);
    report(TF_Message(status));
    run_one(session, graph, NULL, NULL, "absent");
    close_session(session);
    TF_DeleteGraph(graph);
}
