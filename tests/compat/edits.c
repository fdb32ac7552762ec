#include "nodes.h"

static void run_afresh(TF_Graph *graph, const char *wanted) {
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, wanted);
    close_session(session);
}

static void set_shape(TF_Graph *graph, TF_Output output, const int64_t *dims, int rank) {
    TF_GraphSetTensorShape(graph, output, dims, rank, status);
    if (report("set"))
        show_output(graph, output);
}

static void set_attribute(TF_Graph *graph, TF_Output node, const char *name, const void *bytes, size_t size) {
    TF_SetAttr(graph, node.oper, name, &(TF_Buffer){bytes, size}, status);
    report(name);
}

SCENARIO(claimed_shapes) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "x", TF_INT32, NULL, -1);
    set_shape(graph, x, NULL, -1);
    set_shape(graph, x, DIMS(2, -1));
    set_shape(graph, x, DIMS(-1, 3));
    set_shape(graph, x, NULL, -1);
    set_shape(graph, x, DIMS(-1, -1));
    set_shape(graph, x, DIMS(2, 5));
    set_shape(graph, x, DIMS(2));
    set_shape(graph, (TF_Output){x.oper, 1}, DIMS(2));
    show_output(graph, NODE(graph, "Neg", "y", x));
    TF_Output unique = NODE(graph, "Unique", "unique", node_placeholder(graph, "z", TF_FLOAT, DIMS(-1)));
    set_shape(graph, unique, DIMS(4));
    TF_Tensor *size = NULL;
    TF_TryEvaluateConstant(graph, NODE(graph, "Size", "size", unique), &size, status);
    show(size);
    TF_Session *session = open_session(graph);
    run_one(session, graph, "x", int_scalar(4), "y");
    close_session(session);
    TF_DeleteGraph(graph);
}

static void show_contents(TF_Graph *graph, TF_Output output) {
    TF_Buffer *contents = TF_GetHandleShapeAndType(graph, output);
    show(contents ? tensor_of(TF_UINT8, DIMS((int64_t)contents->length), contents->data) : NULL);
    TF_DeleteBuffer(contents);
}

SCENARIO(handle_contents) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output variable = node_variable(graph, "VarHandleOp", "variable", DIMS(5, 3));
    TF_Output handle = node_placeholder(graph, "handle", TF_RESOURCE, SCALAR);
    show_contents(graph, variable);
    show_contents(graph, NODE(graph, "Identity", "copy", variable));
    show_contents(graph, node_constant(graph, "one", int_scalar(1)));
    show_contents(graph, handle);
    TF_Buffer *contents = TF_GetHandleShapeAndType(graph, variable);
    TF_SetHandleShapeAndType(graph, handle, contents->data, contents->length - 1, status);
    report("cut off");
    TF_SetHandleShapeAndType(graph, handle, contents->data, contents->length, status);
    report("whole");
    TF_Output same = NODE(graph, "Identity", "same", handle);
    show_contents(graph, same);
    show_output(graph, NODE(graph, "Neg", "negated", node_of_floats(STARTED(graph, "ReadVariableOp", "read", same))));
    TF_DeleteBuffer(contents);
    TF_DeleteGraph(graph);
}

SCENARIO(edited_edges) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output one = node_constant(graph, "one", float_scalar(1)), two = node_constant(graph, "two", float_scalar(2));
    TF_Output pair = node_constant(graph, "pair", tensor_of(TF_FLOAT, DIMS(2), (float[]){3, 4}));
    TF_Output sum = NODE(graph, "Add", "sum", one, one), y = NODE(graph, "Neg", "y", sum);
    const struct {
        TF_Output source;
        int input;
    } updates[] = {{two, 1}, {two, 1}, {pair, 0}, {two, 2}, {{two.oper, 1}, 0}};
    for (size_t i = 0; i < sizeof updates / sizeof *updates; i++) {
        TF_UpdateEdge(graph, updates[i].source, (TF_Input){sum.oper, updates[i].input}, status);
        report("update");
        show_edges(sum.oper);
        show_edges(two.oper);
        show_edges(one.oper);
    }
    run_afresh(graph, "y");

    TF_Output variable = node_variable(graph, "VarHandleOp", "variable", SCALAR);
    TF_Output set = node_of_floats(STARTED(graph, "AssignVariableOp", "set", variable, two));
    TF_Output read = node_of_floats(STARTED(graph, "ReadVariableOp", "read", variable));
    TF_AddOperationControlInput(graph, read.oper, set.oper);
    TF_AddOperationControlInput(graph, read.oper, set.oper);
    show_edges(read.oper);
    show_edges(set.oper);
    run_afresh(graph, "read");
    TF_RemoveAllControlInputs(graph, read.oper);
    show_edges(read.oper);
    show_edges(set.oper);
    run_afresh(graph, "read");

    TF_UpdateEdge(graph, y, (TF_Input){sum.oper, 0}, status);
    report("a cycle");
    show_edges(y.oper);
    run_afresh(graph, "y");
    run_afresh(graph, "one");
    TF_Session *session = open_session(graph);
    TF_ExtendSession(session, status);
    report("extended");
    TF_Buffer *bytes = TF_NewBuffer();
    TF_GraphToGraphDef(graph, bytes, status);
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(options, "copy");
    TF_GraphImportGraphDef(graph, bytes, options, status);
    report("imported");
    TF_UpdateEdge(graph, two, (TF_Input){sum.oper, 0}, status);
    TF_ExtendSession(session, status);
    report("mended");
    run_one(session, graph, NULL, NULL, "y");
    TF_UpdateEdge(graph, node_constant(graph, "integer", int_scalar(1)), (TF_Input){sum.oper, 0}, status);
    report("another dtype");
    run_afresh(graph, "y");
    TF_AddWhileInputHack(graph, one, sum.oper, status);
    report("no loop");
    close_session(session);
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteBuffer(bytes);
    TF_DeleteGraph(graph);
}

/* As Python closes an old-style loop. */
SCENARIO(back_edge) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output entered[3];
    for (int i = 0; i < 3; i++) {
        char name[] = {'a', (char)('0' + i), 0};
        TF_Output value = node_constant(graph, name + 1, float_scalar((float[]){1, 100, 3}[i]));
        TF_OperationDescription *enter = STARTED(graph, "Enter", name, value);
        TF_SetAttrString(enter, "frame_name", "loop", 4);
        TF_SetAttrBool(enter, "is_constant", i > 0);
        entered[i] = node_finished(enter);
    }
    TF_OperationDescription *merging = TF_NewOperation(graph, "Merge", "merge");
    TF_AddInputList(merging, LIST(TF_Output, entered[0], entered[0]));
    TF_Output merge = node_finished(merging);
    TF_Output goes_on = NODE(graph, "LoopCond", "goes_on", NODE(graph, "Less", "less", merge, entered[1]));
    TF_Output gate = NODE(graph, "Switch", "gate", merge, goes_on);
    TF_Output next = NODE(graph, "NextIteration", "next", NODE(graph, "Mul", "product", {gate.oper, 1}, entered[2]));
    NODE(graph, "Exit", "end", gate);
    TF_UpdateEdge(graph, next, (TF_Input){merge.oper, 1}, status);
    report("closed");
    run_afresh(graph, "end");
    TF_DeleteGraph(graph);
}

static const uint8_t true_value[] = {0x28, 1};

SCENARIO(edited_attributes) {
    static const uint8_t tensor_type[] = {8, 3, 0x12, 3, 8, 0xe8, 7};
    TF_Graph *graph = TF_NewGraph();
    TF_SetRequireShapeInferenceFns(graph, false);
    TF_Output matrix = node_constant(graph, "matrix", tensor_of(TF_FLOAT, DIMS(2, 2), (float[]){1, 2, 3, 4}));
    TF_Output product = NODE(graph, "MatMul", "product", matrix, matrix);
    set_attribute(graph, product, "transpose_a", true_value, sizeof true_value);
    set_attribute(graph, product, "transpose_b", true_value, 1);
    set_attribute(graph, product, "_kept", true_value, sizeof true_value);
    set_attribute(graph, product, "_cleared", true_value, sizeof true_value);
    TF_ClearAttr(graph, product.oper, "_cleared", status);
    TF_ClearAttr(graph, product.oper, "_absent", status);
    report("cleared");
    TF_SetRequestedDevice(graph, product.oper, "/device:CPU:0");
    puts(TF_OperationDevice(product.oper));
    TF_SetFullType(graph, product.oper, &(TF_Buffer){tensor_type, 2});
    TF_SetFullType(graph, product.oper, &(TF_Buffer){tensor_type, sizeof tensor_type});
    export_graph(graph, "exported.pb");
    run_afresh(graph, "product");
    TF_DeleteGraph(graph);
}

/* The graph has a StatelessWhile of two floats, and functions for one of three. */
SCENARIO(widened_loop) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Output loop = output_named(graph, "loop");
    for (char **name = arguments + 1; *name; name++) {
        TF_Buffer *value = TF_NewBuffer();
        TF_OperationGetAttrValueProto(output_named(graph, "wider").oper, *name, value, status);
        set_attribute(graph, loop, *name, value->data, value->length);
        TF_DeleteBuffer(value);
    }
    TF_AddWhileInputHack(graph, (TF_Output){output_named(graph, "step").oper, 1}, loop.oper, status);
    report("no such output");
    TF_AddWhileInputHack(graph, output_named(graph, "step"), loop.oper, status);
    report("added");
    printf("%d inputs\n", TF_OperationNumInputs(loop.oper));
    run_afresh(graph, "loop:1");
    TF_DeleteGraph(graph);
}

/* TensorFlow's sessions keep the graph that they first saw, so this is played on Flexor alone. */
SCENARIO(edits_after_a_run) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output row = node_constant(graph, "row", tensor_of(TF_FLOAT, DIMS(1, 2), (float[]){1, 2}));
    TF_Output other = node_constant(graph, "other", tensor_of(TF_FLOAT, DIMS(1, 2), (float[]){3, 4}));
    TF_OperationDescription *multiplying = STARTED(graph, "MatMul", "product", row, row);
    TF_SetAttrBool(multiplying, "transpose_b", 1);
    TF_Output product = node_finished(multiplying), y = NODE(graph, "Neg", "y", product);
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "y");
    TF_UpdateEdge(graph, other, (TF_Input){product.oper, 1}, status);
    run_one(session, graph, NULL, NULL, "y");
    show_output(graph, y);
    TF_SetAttr(graph, product.oper, "transpose_a", &(TF_Buffer){true_value, sizeof true_value}, status);
    TF_ClearAttr(graph, product.oper, "transpose_b", status);
    show_output(graph, y);
    run_one(session, graph, NULL, NULL, "y");
    TF_AddOperationControlInput(graph, row.oper, y.oper);
    run_one(session, graph, NULL, NULL, "y");
    TF_RemoveAllControlInputs(graph, row.oper);
    run_one(session, graph, NULL, NULL, "y");
    close_session(session);
    TF_DeleteGraph(graph);
}
