/* Operations that TensorFlow builds, and refuses only when they run. */
#include "client.h"

static TF_Output constant(TF_Graph *graph, const char *name, TF_Tensor *value) {
    TF_OperationDescription *description = TF_NewOperation(graph, "Const", name);
    TF_SetAttrType(description, "dtype", TF_TensorType(value));
    TF_SetAttrTensor(description, "value", value, status);
    TF_DeleteTensor(value);
    return (TF_Output){TF_FinishOperation(description, status)};
}

static void try_extreme(const char *type, const int64_t *dims, int rank, int32_t axis) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = constant(graph, "x", tensor_of(TF_FLOAT, dims, rank, (float[]){1, 4, 3, 2}));
    TF_Output along = constant(graph, "axis", tensor_of(TF_INT32, SCALAR, &axis));
    TF_OperationDescription *description = TF_NewOperation(graph, type, "extreme");
    TF_AddInput(description, x);
    TF_AddInput(description, along);
    TF_Output extreme = {TF_FinishOperation(description, status)};
    printf("rank %d, axis %d, ", rank, axis);
    if (report(type)) {
        show_output(graph, extreme);
        TF_Session *session = open_session(graph);
        run_one(session, graph, NULL, NULL, "extreme");
        close_session(session);
    }
    TF_DeleteGraph(graph);
}

SCENARIO(late_failures) {
    for (int32_t axis = -3; axis < 3; axis++) {
        const char *type = axis % 2 ? "ArgMin" : "ArgMax";
        try_extreme(type, SCALAR, axis);
        try_extreme(type, DIMS(4), axis);
        try_extreme(type, DIMS(0), axis);
        try_extreme(type, DIMS(2, 2), axis);
        try_extreme(type, DIMS(0, 2), axis);
    }
}
