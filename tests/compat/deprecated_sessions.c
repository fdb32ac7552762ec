#include "nodes.h"

static void run_named(TF_DeprecatedSession *session, const char *input, const char *output, const char *target) {
    TF_Tensor *value = float_scalar(3), *result = NULL;
    TF_Run(session, NULL, &input, &value, input != NULL, &output, &result, output != NULL, &target, target != NULL,
           NULL, status);
    report(output ? output : target);
    show(result);
    TF_DeleteTensor(value);
}

static void extend(TF_DeprecatedSession *session, const void *bytes, size_t size) {
    TF_ExtendGraph(session, bytes, size, status);
    report("extended");
}

SCENARIO(deprecated_session) {
    /* A GraphDef of one NoOp, z, that waits for y. */
    static const char more[] = "\x0a\x0d\x0a\x01z\x12\x04NoOp\x1a\x02^y";
    TF_Graph *graph = TF_NewGraph();
    NODE(graph, "Neg", "y", node_placeholder(graph, "x", TF_FLOAT, SCALAR));
    TF_Buffer *bytes = TF_NewBuffer();
    TF_GraphToGraphDef(graph, bytes, status);
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_DeprecatedSession *session = TF_NewDeprecatedSession(options, status);
    run_named(session, "x", "y", NULL);
    extend(session, bytes->data, bytes->length - 1);
    extend(session, bytes->data, bytes->length);
    extend(session, bytes->data, bytes->length);
    run_named(session, "x:0", "y:0", NULL);
    run_named(session, "x", "y", "y");
    run_named(session, NULL, "y", NULL);
    run_named(session, "absent", "y", NULL);
    run_named(session, "x", "absent", NULL);
    run_named(session, "x", "y:1", NULL);
    run_named(session, "x", NULL, "z");
    extend(session, more, sizeof more - 1);
    run_named(session, "x", NULL, "z");

    const char *input = "x:0", *output = "y:0", *handle;
    TF_Tensor *value = float_scalar(5), *result;
    TF_PRunSetup(session, &input, 1, &output, 1, NULL, 0, &handle, status);
    TF_PRun(session, handle, &input, &value, 1, NULL, NULL, 0, NULL, 0, status);
    report("fed");
    TF_PRun(session, handle, NULL, NULL, 0, &output, &result, 1, NULL, 0, status);
    report("fetched");
    show(result);
    TF_DeletePRunHandle(handle);
    TF_DeviceList *devices = TF_DeprecatedSessionListDevices(session, status);
    puts(TF_DeviceListName(devices, 0, status));
    TF_DeleteDeviceList(devices);

    TF_Session *earlier = open_session(graph);
    TF_Reset(options, NULL, 0, status);
    report("reset");
    TF_Session *later = open_session(graph);
    run_named(session, "x", "y", NULL);
    run_one(earlier, graph, "x", float_scalar(1), "y");
    run_one(later, graph, "x", float_scalar(1), "y");
    TF_CloseDeprecatedSession(session, status);
    report("closed");
    TF_DeleteDeprecatedSession(session, status);
    TF_DeleteDeprecatedSession(NULL, status);
    close_session(earlier);
    close_session(later);
    TF_DeleteTensor(value);
    TF_DeleteSessionOptions(options);
    TF_DeleteBuffer(bytes);
    TF_DeleteGraph(graph);
}
