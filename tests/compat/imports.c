#include "nodes.h"

static void import_under(TF_Graph *graph, const TF_Buffer *bytes, TF_ImportGraphDefOptions *options,
                         const char *prefix) {
    TF_ImportGraphDefOptionsSetPrefix(options, prefix);
    TF_GraphImportGraphDef(graph, bytes, options, status);
    TF_DeleteImportGraphDefOptions(options);
    report(prefix);
}

static TF_Buffer *exported(TF_Graph *graph) {
    TF_Buffer *bytes = TF_NewBuffer();
    TF_GraphToGraphDef(graph, bytes, status);
    require();
    return bytes;
}

SCENARIO(import_what_was_built) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output feed = node_placeholder(graph, "feed", TF_FLOAT, NULL, -1);
    TF_Output variable = node_variable(graph, "Variable", "variable", NULL, -1);
    NODE(graph, "Mul", "product", variable, node_constant(graph, "three", float_scalar(3)));
    TF_Buffer *first = exported(graph);
    import_under(graph, &(TF_Buffer){0}, TF_NewImportGraphDefOptions(), "nothing");
    import_under(graph, first, TF_NewImportGraphDefOptions(), "feed");
    import_under(graph, first, TF_NewImportGraphDefOptions(), "with a space");

    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsAddControlDependency(options, feed.oper);
    TF_ImportGraphDefOptionsAddControlDependency(options, variable.oper);
    TF_ImportGraphDefOptionsSetDefaultDevice(options, "no_device");
    import_under(graph, first, options, "after");
    puts(TF_OperationDevice(output_named(graph, "after/three").oper));

    TF_Buffer *second = exported(graph);
    options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsRemapControlDependency(options, "feed", feed.oper);
    TF_ImportGraphDefOptionsRemapControlDependency(options, "variable", feed.oper);
    TF_ImportGraphDefOptionsAddControlDependency(options, feed.oper);
    import_under(graph, second, options, "remapped");

    options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsAddInputMapping(options, "three", 0, (TF_Output){feed.oper, 1});
    import_under(graph, first, options, "to_no_output");

    size_t position = 0;
    for (TF_Operation *operation; (operation = TF_GraphNextOperation(graph, &position));)
        show_edges(operation);
    TF_DeleteBuffer(first);
    TF_DeleteBuffer(second);
    TF_DeleteGraph(graph);
}

/* Ops that the bindings' tests build only to read their attributes, and never run. */
SCENARIO(built_but_not_run) {
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *next = TF_NewOperation(graph, "Variable", "images");
    TF_SetAttrType(next, "dtype", TF_INT32);
    TF_SetAttrShape(next, "shape", DIMS(5, 5, 5, 5));
    TF_Output images = node_finished(next);
    next = STARTED(graph, "MaxPool", "pooled", images);
    TF_SetAttrIntList(next, "ksize", DIMS(1, 2, 3, 4));
    TF_SetAttrIntList(next, "strides", DIMS(1, 1, 1, 1));
    TF_SetAttrString(next, "padding", "VALID", 5);
    show_edges(node_finished(next).oper);
    show_edges(NODE(graph, "Assign", "assigned", images, images).oper);
    show_edges(NODE(graph, "ApproximateEqual", "near", images, images).oper);
    next = STARTED(graph, "Bucketize", "buckets", images);
    TF_SetAttrFloatList(next, "boundaries", LIST(float, 0.1F, 2.3F));
    show_edges(node_finished(next).oper);
    TF_DeleteGraph(graph);
}

SCENARIO(empty_tags) {
    for (int attempt = 0; attempt < 2; attempt++) {
        TF_Graph *graph = TF_NewGraph();
        TF_Session *session = load_saved_model(arguments[attempt], "", graph, NULL);
        if (report(arguments[attempt]))
            close_session(session);
        TF_DeleteGraph(graph);
    }
}
