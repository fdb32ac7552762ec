#include "nodes.h"

/* Starts a loop that goes on while its first variable is below the limit, and that changes nothing yet. */
static TF_WhileParams start_loop(TF_Graph *graph, const char *name, int32_t limit, TF_Output *initial, int count) {
    TF_WhileParams loop = TF_NewWhile(graph, initial, count, status);
    require();
    loop.name = name;
    loop.cond_output = NODE(loop.cond_graph, "Less", "less", loop.cond_inputs[0],
                            node_constant(loop.cond_graph, "limit", int_scalar(limit)));
    memcpy(loop.body_outputs, loop.body_inputs, (size_t)count * sizeof(TF_Output));
    return loop;
}

static void count_up(const TF_WhileParams *loop) {
    loop->body_outputs[0] = NODE(loop->body_graph, "Add", "next", loop->body_inputs[0],
                                 node_constant(loop->body_graph, "one", int_scalar(1)));
}

SCENARIO(nested_loops) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output initial[] = {node_constant(graph, "zero", int_scalar(0)),
                           node_placeholder(graph, "x", TF_FLOAT, DIMS(-1))},
              inner_ends[2], ends[2];
    TF_WhileParams outer = start_loop(graph, "outer", 3, initial, 2);
    show_output(outer.body_graph, outer.body_inputs[1]);
    TF_Output carried[] = {outer.body_inputs[0], outer.body_inputs[1]};
    TF_WhileParams inner = start_loop(outer.body_graph, "inner", 2, carried, 2);
    count_up(&inner);
    inner.body_outputs[1] = NODE(inner.body_graph, "Mul", "doubled", inner.body_inputs[1],
                                 node_constant(inner.body_graph, "two", float_scalar(2)));
    TF_FinishWhile(&inner, status, inner_ends);
    report("inner");
    count_up(&outer);
    TF_OperationDescription *join = TF_NewOperation(outer.body_graph, "ConcatV2", "longer");
    TF_AddInputList(join, LIST(TF_Output, inner_ends[1], outer.body_inputs[1]));
    TF_AddInput(join, node_constant(outer.body_graph, "axis", int_scalar(0)));
    outer.body_outputs[1] = node_finished(join);
    TF_FinishWhile(&outer, status, ends);
    report("outer");
    NODE(graph, "Neg", "y", ends[1]);

    size_t position = 0;
    for (TF_Operation *operation; (operation = TF_GraphNextOperation(graph, &position));)
        show_edges(operation);
    export_graph(graph, "exported.pb");
    TF_Session *session = open_session(graph);
    run_one(session, graph, "x", tensor_of(TF_FLOAT, DIMS(2), (float[]){1, -3}), "y");
    run_one(session, graph, "x", tensor_of(TF_FLOAT, DIMS(1), (float[]){1}), TF_OperationName(ends[0].oper));
    close_session(session);
    TF_DeleteGraph(graph);
}

SCENARIO(loop_with_a_variable) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output factor = node_variable(graph, "VarHandleOp", "factor", SCALAR), ends[3];
    TF_Output three = node_constant(graph, "three", float_scalar(3));
    node_of_floats(STARTED(graph, "AssignVariableOp", "set", factor, three));
    TF_Output initial[] = {node_constant(graph, "zero", int_scalar(0)), three, factor};
    TF_WhileParams loop = start_loop(graph, "loop", 4, initial, 3);
    count_up(&loop);
    TF_Output read = node_of_floats(STARTED(loop.body_graph, "ReadVariableOp", "read", loop.body_inputs[2]));
    loop.body_outputs[1] = NODE(loop.body_graph, "Mul", "product", loop.body_inputs[1], read);
    TF_FinishWhile(&loop, status, ends);
    report("finished");
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "^set");
    run_one(session, graph, NULL, NULL, "loop/Exit_1");
    close_session(session);
    TF_DeleteGraph(graph);
}

SCENARIO(wrong_loops) {
    static const char *const faults[] = {"no condition", "no result", "no name",  "another graph",
                                         "not boolean",  "no output", "a vector", "a taken name"};
    TF_Graph *graph = TF_NewGraph();
    TF_Output zero = node_constant(graph, "zero", int_scalar(0)), end;
    TF_NewWhile(graph, &zero, 0, status);
    report("no variables");
    TF_NewWhile(graph, (TF_Output[]){node_variable(graph, "VariableV2", "old", SCALAR)}, 1, status);
    report("a reference");
    TF_FinishWhile(&(TF_WhileParams){1}, status, &end);
    report("not started");
    TF_WhileParams aborted = start_loop(graph, "aborted", 2, &zero, 1);
    TF_AbortWhile(&aborted);
    printf("left behind: %d\n", TF_GraphOperationByName(graph, "aborted/Enter") != NULL);
    TF_DeleteGraph(graph);

    for (size_t fault = 0; fault < sizeof faults / sizeof *faults; fault++) {
        graph = TF_NewGraph();
        zero = node_constant(graph, "zero", int_scalar(0));
        TF_WhileParams loop = start_loop(graph, "loop", 2, &zero, 1);
        count_up(&loop);
        switch (fault) {
        case 0: loop.cond_output.oper = NULL; break;
        case 1: loop.body_outputs[0].oper = NULL; break;
        case 2: loop.name = NULL; break;
        case 3: loop.body_outputs[0] = zero; break;
        case 4: loop.cond_output = loop.cond_inputs[0]; break;
        case 5: loop.body_outputs[0].index = 1; break;
        case 6: loop.cond_output = node_constant(loop.cond_graph, "both", tensor_of(TF_BOOL, DIMS(2), "\1")); break;
        default: loop.name = "zero";
        }
        TF_FinishWhile(&loop, status, &end);
        if (report(faults[fault]))
            show_edges(end.oper);
        TF_DeleteGraph(graph);
    }
}
