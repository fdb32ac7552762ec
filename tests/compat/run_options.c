#include "nodes.h"

static void run_with(TF_Session *session, TF_Output wanted, const TF_Buffer *options, TF_Buffer *metadata) {
    TF_Tensor *result;
    TF_SessionRun(session, options, NULL, NULL, 0, &wanted, &result, 1, NULL, 0, metadata, status);
    report(TF_OperationName(wanted.oper));
    show(result);
    printf("  metadata: %d\n", metadata->data != NULL);
    TF_DeleteBuffer(metadata);
}

SCENARIO(run_options) {
    static const uint8_t full_trace[] = {8, 3};
    TF_Graph *graph = TF_NewGraph();
    TF_Output one = node_constant(graph, "one", float_scalar(1)), x = node_placeholder(graph, "x", TF_FLOAT, SCALAR);
    TF_Session *session = open_session(graph);
    run_with(session, one, NULL, TF_NewBuffer());
    run_with(session, one, &(TF_Buffer){0}, TF_NewBuffer());
    run_with(session, one, &(TF_Buffer){full_trace, sizeof full_trace}, TF_NewBuffer());
    run_with(session, one, &(TF_Buffer){full_trace, 1}, TF_NewBuffer());
    run_with(session, one, NULL, TF_NewBufferFromString("full", 4));
    run_with(session, x, NULL, TF_NewBuffer());
    close_session(session);
    TF_DeleteGraph(graph);
}
