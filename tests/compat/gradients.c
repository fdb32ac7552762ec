#include "nodes.h"

static void show_gradient(TF_Session *session, TF_Graph *graph, TF_Output gradient) {
    if (!gradient.oper) {
        puts("  none");
        return;
    }
    TF_Tensor *value = NULL;
    TF_SessionRun(session, NULL, NULL, NULL, 0, &gradient, &value, 1, NULL, 0, NULL, status);
    report("run");
    show(value);
}

/* A graph with the target "init", and then lists of ys, xs and initial gradients, with commas between their names. */
SCENARIO(gradients) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "^init");
    for (char **lists = arguments + 1; *lists; lists += 3) {
        outputs ys = outputs_named(graph, lists[0]), xs = outputs_named(graph, lists[1]);
        outputs weights = outputs_named(graph, lists[2]);
        TF_Output gradients[MOST_NAMES];
        TF_AddGradients(graph, ys.items, ys.count, xs.items, xs.count, weights.count ? weights.items : NULL, status,
                        gradients);
        for (int i = 0, added = report(lists[0]); added && i < xs.count; i++)
            show_gradient(session, graph, gradients[i]);
    }
    export_graph(graph, "exported.pb");
    close_session(session);
    TF_DeleteGraph(graph);
}

static TF_Output gradient_of(TF_Graph *graph, const char *prefix, TF_Output y, TF_Output x) {
    TF_Output gradient = {0};
    TF_AddGradientsWithPrefix(graph, prefix, &y, 1, &x, 1, NULL, status, &gradient);
    if (report(prefix ? prefix : "no prefix")) {
        const char *name = TF_OperationName(gradient.oper);
        printf("  in %.*s, output %d of type %d\n", (int)(strrchr(name, '/') - name), name, gradient.index,
               TF_OperationOutputType(gradient));
    }
    return gradient;
}

static void show_at(TF_Session *session, TF_Output x, TF_Tensor *fed, TF_Output y) {
    TF_Tensor *value = NULL;
    TF_SessionRun(session, NULL, &x, &fed, 1, &y, &value, 1, NULL, 0, NULL, status);
    report("run");
    show(value);
    TF_DeleteTensor(fed);
}

SCENARIO(gradients_of_any_rank) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "x", TF_FLOAT, NULL, -1);
    TF_Output y = NODE(graph, "Mul", "y", NODE(graph, "Square", "square", x), x);
    TF_Output first = gradient_of(graph, NULL, y, x), again = gradient_of(graph, NULL, y, x);
    gradient_of(graph, "some/more", y, x);
    for (const char **prefix = (const char *[]){"some/more", "some", "y", "gradients_1", "so", NULL}; *prefix; prefix++)
        gradient_of(graph, *prefix, y, x);
    TF_Session *session = open_session(graph);
    for (TF_Output *gradient = (TF_Output[]){first, again, {0}}; gradient->oper; gradient++) {
        show_at(session, x, float_scalar(3), *gradient);
        show_at(session, x, tensor_of(TF_FLOAT, DIMS(2, 1), (float[]){-1, 2}), *gradient);
        show_at(session, x, tensor_of(TF_FLOAT, DIMS(0, 2), NULL), *gradient);
    }
    close_session(session);
    TF_DeleteGraph(graph);
}

SCENARIO(feeding_inside_a_gradient) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_constant(graph, "x", float_scalar(2)), hidden = NODE(graph, "Exp", "hidden", x);
    TF_Output y = NODE(graph, "Square", "y", hidden), gradients[2];
    TF_AddGradients(graph, &y, 1, (TF_Output[]){x, hidden}, 2, NULL, status, gradients);
    TF_Session *session = open_session(graph);
    for (int i = 0; i < 2; i++)
        show_at(session, hidden, float_scalar(5), gradients[i]);
    close_session(session);
    TF_DeleteGraph(graph);
}

/* Squares x until it reaches 100. */
SCENARIO(gradients_of_a_loop) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "x", TF_FLOAT, SCALAR), ends[1];
    TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
    require();
    loop.name = "loop";
    loop.cond_output = NODE(loop.cond_graph, "Less", "less", loop.cond_inputs[0],
                            node_constant(loop.cond_graph, "limit", float_scalar(100)));
    loop.body_outputs[0] = NODE(loop.body_graph, "Mul", "square", loop.body_inputs[0], loop.body_inputs[0]);
    TF_FinishWhile(&loop, status, ends);
    require();
    TF_Output first = gradient_of(graph, NULL, ends[0], x), second = gradient_of(graph, NULL, first, x);
    TF_Session *session = open_session(graph);
    show_at(session, x, float_scalar(4), first);
    show_at(session, x, float_scalar(4), second);
    show_at(session, x, float_scalar(200), first);
    close_session(session);
    TF_DeleteGraph(graph);
}

/* A network learns XOR. The argument is VariableV2 or VarHandleOp. */
SCENARIO(train) {
    const int is_resource = !strcmp(arguments[0], "VarHandleOp");
    TF_Graph *graph = TF_NewGraph();
    TF_Output fed[] = {node_placeholder(graph, "x", TF_FLOAT, DIMS(-1, 2)),
                       node_placeholder(graph, "labels", TF_FLOAT, DIMS(-1, 1))};
    TF_Tensor *initial[] = {tensor_of(TF_FLOAT, DIMS(2, 3), (float[]){0.5f, -0.8f, 1, 0.9f, 0.7f, -0.6f}),
                            tensor_of(TF_FLOAT, DIMS(3), (float[]){0.1f, -0.3f, 0.2f}),
                            tensor_of(TF_FLOAT, DIMS(3, 1), (float[]){0.4f, -0.5f, 0.3f})};
    const char *names[][5] = {{"w", "w0", "set_w", "read_w", "step_w"},
                              {"b", "b0", "set_b", "read_b", "step_b"},
                              {"v", "v0", "set_v", "read_v", "step_v"}};
    TF_Output variables[3], values[3], gradients[3];
    const TF_Operation *setters[3], *steps[3];
    for (int i = 0; i < 3; i++) {
        const int rank = TF_NumDims(initial[i]);
        const int64_t dims[] = {TF_Dim(initial[i], 0), TF_Dim(initial[i], rank - 1)};
        variables[i] = node_variable(graph, arguments[0], names[i][0], dims, rank);
        TF_Output value = node_constant(graph, names[i][1], initial[i]);
        setters[i] = NODE(graph, is_resource ? "AssignVariableOp" : "Assign", names[i][2], variables[i], value).oper;
        values[i] =
            is_resource ? node_of_floats(STARTED(graph, "ReadVariableOp", names[i][3], variables[i])) : variables[i];
    }
    TF_Output sums = NODE(graph, "BiasAdd", "sums", NODE(graph, "MatMul", "products", fed[0], values[0]), values[1]);
    TF_Output output = NODE(graph, "MatMul", "output", NODE(graph, "Tanh", "hidden", sums), values[2]);
    TF_Output loss = NODE(graph, "Mean", "loss", NODE(graph, "SquaredDifference", "errors", output, fed[1]),
                          node_constant(graph, "axes", tensor_of(TF_INT32, DIMS(2), (int32_t[]){0, 1})));
    TF_AddGradients(graph, &loss, 1, variables, 3, NULL, status, gradients);
    require();
    TF_Output rate = node_constant(graph, "rate", float_scalar(0.2f));
    for (int i = 0; i < 3; i++) {
        TF_OperationDescription *step =
            STARTED(graph, is_resource ? "ResourceApplyGradientDescent" : "ApplyGradientDescent", names[i][4],
                    variables[i], rate, gradients[i]);
        for (int k = 0; k < 3; k++) /* or TensorFlow's updates would race with its reads */
            TF_AddControlInput(step, gradients[k].oper);
        steps[i] = node_finished(step).oper;
    }

    TF_Session *session = open_session(graph);
    TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, setters, 3, NULL, status);
    TF_Tensor *batch[] = {tensor_of(TF_FLOAT, DIMS(4, 2), (float[]){0, 0, 0, 1, 1, 0, 1, 1}),
                          tensor_of(TF_FLOAT, DIMS(4, 1), (float[]){0, 1, 1, 0})};
    for (int step = 0; step <= 300; step++) {
        TF_Tensor *value = NULL;
        TF_SessionRun(session, NULL, fed, batch, 2, &loss, &value, 1, steps, 3, NULL, status);
        require();
        if (step % 60 == 0)
            printf("loss %.3f\n", *(const float *)TF_TensorData(value));
        TF_DeleteTensor(value);
    }
    TF_DeleteTensor(batch[0]);
    TF_DeleteTensor(batch[1]);
    export_graph(graph, "exported.pb");
    close_session(session);
    TF_DeleteGraph(graph);
}
