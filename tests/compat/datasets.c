#include "nodes.h"

static TF_Output of_pairs(TF_OperationDescription *description, bool with_types, int rank) {
    if (with_types)
        TF_SetAttrTypeList(description, "output_types", LIST(TF_DataType, TF_INT32, TF_FLOAT));
    const int64_t *shapes[] = {(int64_t[]){2}, (int64_t[]){-1, 3}};
    TF_SetAttrShapeList(description, "output_shapes", shapes, (int[]){rank, rank + 1}, 2);
    return node_finished(description);
}

/* The argument is TensorDataset or TensorSliceDataset. */
SCENARIO(dataset) {
    const int rank = !strcmp(arguments[0], "TensorDataset");
    TF_Graph *graph = TF_NewGraph();
    TF_Output components[] = {node_constant(graph, "labels", tensor_of(TF_INT32, DIMS(2), (int32_t[]){7, 8})),
                              node_placeholder(graph, "rows", TF_FLOAT, DIMS(-1, 3))};
    TF_OperationDescription *description = TF_NewOperation(graph, arguments[0], "dataset");
    TF_AddInputList(description, components, 2);
    TF_Output dataset = of_pairs(description, false, rank);
    description = TF_NewOperation(graph, "Iterator", "iterator");
    TF_SetAttrString(description, "shared_name", "", 0);
    TF_SetAttrString(description, "container", "", 0);
    TF_Output iterator = of_pairs(description, true, rank);
    TF_Output next = of_pairs(STARTED(graph, "IteratorGetNext", "next", iterator), true, rank);
    NODE(graph, "MakeIterator", "start", dataset, iterator);
    show_output(graph, dataset);
    show_output(graph, next);
    show_output(graph, (TF_Output){next.oper, 1});

    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "next");
    for (int epoch = 0; epoch < 2; epoch++) {
        run_one(session, graph, "rows", tensor_of(TF_FLOAT, DIMS(2, 3), (float[]){(float)epoch, 2, 3, 4, 5, 6}),
                "^start");
        for (const char **wanted = (const char *[]){"next:1", "next", "next", "^next", NULL}; *wanted; wanted++)
            run_one(session, graph, NULL, NULL, *wanted);
    }
    run_one(session, graph, "rows", tensor_of(TF_FLOAT, DIMS(1, 3), (float[]){1, 2, 3}), "^start");
    close_session(session);
    TF_DeleteGraph(graph);
}
