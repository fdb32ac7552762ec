/* Gradients, where they meet the rest of the API. */
#include "eager.h"
#include "nodes.h"

static void show_run(TF_Session *session, TF_Output fetched, const TF_Operation *target) {
    TF_Tensor *value = NULL;
    TF_SessionRun(session, NULL, NULL, NULL, 0, &fetched, &value, 1, &target, target != NULL, NULL, status);
    require();
    show(value);
}

SCENARIO(fetch_a_variable_with_its_update) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_variable(graph, "VariableV2", "x", SCALAR), gradient;
    TF_Output start = NODE(graph, "Assign", "start", x, node_constant(graph, "three", float_scalar(3)));
    TF_Output loss = NODE(graph, "Mul", "loss", x, x);
    TF_AddGradients(graph, &loss, 1, &x, 1, NULL, status, &gradient);
    require();
    TF_Output rate = node_constant(graph, "rate", float_scalar(0.25f));
    TF_Output step = NODE(graph, "ApplyGradientDescent", "step", x, rate, gradient);
    TF_Session *session = open_session(graph);
    show_run(session, start, NULL);
    show_run(session, x, step.oper);
    show_run(session, x, step.oper);
    show_run(session, step, NULL);
    close_session(session);
    TF_DeleteGraph(graph);
}

static TF_Output second_derivative_of_cube(TF_Graph *graph, TF_Output x) {
    TF_Output y = NODE(graph, "Mul", "cube", NODE(graph, "Mul", "square", x, x), x);
    for (int order = 0; order < 2; order++) {
        TF_Output gradient;
        TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &gradient);
        require();
        y = gradient;
    }
    return y;
}

/* Prints 12 for each way to call it. */
SCENARIO(gradient_in_a_function) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "x", TF_FLOAT, SCALAR), y = second_derivative_of_cube(graph, x);
    TF_Function *function = TF_GraphToFunction(graph, "f", 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
    require();
    TF_DeleteGraph(graph);

    graph = TF_NewGraph();
    TF_GraphCopyFunction(graph, function, NULL, status);
    require();
    TF_Output call = NODE(graph, "f", "call", node_constant(graph, "two", float_scalar(2)));
    TF_Session *session = open_session(graph);
    show_run(session, call, NULL);
    close_session(session);
    TF_DeleteGraph(graph);

    TF_Buffer *bytes = TF_NewBuffer();
    TF_FunctionToFunctionDef(function, bytes, status);
    TF_DeleteFunction(function);
    open_context();
    for (int time = 0; time < 2; time++)
        TFE_ContextAddFunctionDef(context, bytes->data, bytes->length, status);
    require();
    TF_DeleteBuffer(bytes);
    execute(START("f", handle_of(float_scalar(2))));
    close_context();
}

/* Three times, x becomes the derivative of its square. */
SCENARIO(gradient_in_a_loop) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_constant(graph, "x", float_scalar(2)), end;
    TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
    require();
    loop.name = "loop";
    loop.cond_output = NODE(loop.cond_graph, "Less", "less", loop.cond_inputs[0],
                            node_constant(loop.cond_graph, "limit", float_scalar(10)));
    TF_Output before = NODE(loop.body_graph, "Identity", "before", loop.body_inputs[0]);
    TF_Output square = NODE(loop.body_graph, "Mul", "square", before, before);
    TF_AddGradients(loop.body_graph, &square, 1, &before, 1, NULL, status, loop.body_outputs);
    require();
    TF_FinishWhile(&loop, status, &end);
    require();
    TF_Session *session = open_session(graph);
    show_run(session, end, NULL);
    close_session(session);
    TF_DeleteGraph(graph);
}
