#include "nodes.h"

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order of the API's arguments */
    const char *name;
    int operation_count;
    const TF_Operation *const *operations;
    const TF_Output *inputs;
    int input_count;
    const TF_Output *outputs;
    int output_count;
    const char *const *output_names;
    const TF_Operation *control;
} parts;

#define ALL -1, NULL
#define ONLY(...) COUNT(const TF_Operation *, __VA_ARGS__), ((const TF_Operation *[]){__VA_ARGS__})
#define EDGES(...) LIST(TF_Output, __VA_ARGS__)

/* Writes it to a file of its name. */
static TF_Function *function_of(TF_Graph *graph, parts of) {
    TF_Function *function = TF_GraphToFunctionWithControlOutputs(
        graph, of.name, 0, of.operation_count, of.operations, of.input_count, of.inputs, of.output_count, of.outputs,
        of.output_names, of.control != NULL, &of.control, NULL, NULL, of.output_names ? "Has names" : NULL, status);
    if (!report(of.name))
        return NULL;
    TF_Buffer *bytes = TF_NewBuffer();
    TF_FunctionToFunctionDef(function, bytes, status);
    write_buffer(bytes, TF_FunctionName(function));
    return function;
}

SCENARIO(making_functions) {
    TF_Graph *graph = TF_NewGraph(), *other = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "2/The.X", TF_FLOAT, NULL, -1),
              axis = node_constant(graph, "7", int_scalar(0));
    TF_OperationDescription *next = STARTED(graph, "Split", "the_x", axis, x);
    TF_SetAttrInt(next, "num_split", 2);
    TF_Output left = node_finished(next), right = {left.oper, 1};
    TF_Output unique = NODE(graph, "Unique", "Unique", right), places = {unique.oper, 1};
    next = STARTED(graph, "Add", "sum", left, unique);
    TF_AddControlInput(next, x.oper);
    TF_Output sum = node_finished(next), random = node_of_floats(STARTED(graph, "RandomUniform", "random", places));
    TF_Output variable = node_variable(other, "VariableV2", "variable", SCALAR);
    const parts all[] = {
        {"whole", ALL, EDGES(x), EDGES(sum, places, sum, x), NULL, random.oper},
        {"named", ONLY(unique.oper), EDGES(right, left), EDGES(places, left), (const char *[]){"Unique", "the_x"}},
        {"swap", 0, NULL, EDGES(axis, x), EDGES(x, axis)},
        {"nothing_in", ONLY(axis.oper), NULL, 0, EDGES(axis)},
        {"input_twice", ALL, EDGES(x, x), EDGES(sum)},
        {"name_twice", ALL, EDGES(x), EDGES(sum, x), (const char *[]){"y", "y"}},
        {"input_of_several", ALL, EDGES(left), EDGES(sum)},
        {"no_such_output", ALL, EDGES(x), EDGES({sum.oper, 3})},
        {"no_operation", ALL, EDGES({NULL}), EDGES(sum)},
        {"lacks_an_input", ONLY(unique.oper), EDGES(left), EDGES(unique)},
        {"lacks_a_control", ONLY(sum.oper), EDGES(left, unique), EDGES(sum)},
        {"lacks_an_output", ONLY(unique.oper), EDGES(right), EDGES(sum)},
        {"lacks_a_control_output", ONLY(unique.oper), EDGES(right), EDGES(unique), NULL, random.oper},
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        TF_DeleteFunction(function_of(graph, all[i]));
    TF_Output y = node_placeholder(other, "y", TF_FLOAT, NULL, -1);
    next = STARTED(other, "LeakyRelu", "leaky", y);
    TF_SetAttrPlaceholder(next, "alpha", "slope");
    TF_Output leaky = node_finished(next);
    TF_DeleteFunction(function_of(other, (parts){"generic", ONLY(leaky.oper), EDGES(y), EDGES(leaky)}));
    function_of(other, (parts){"reference", ALL, NULL, 0, EDGES(variable)});

    TF_Function *hashed[3];
    for (int i = 0; i < 3; i++)
        hashed[i] = TF_GraphToFunction(graph, "f", 1, ALL, 1, &x, 1, i ? &sum : &left, NULL, NULL, NULL, status);
    printf("%.2s %d %d\n", TF_FunctionName(hashed[0]), !strcmp(TF_FunctionName(hashed[0]), TF_FunctionName(hashed[1])),
           !strcmp(TF_FunctionName(hashed[1]), TF_FunctionName(hashed[2])));
    for (int i = 0; i < 3; i++)
        TF_DeleteFunction(hashed[i]);
    TF_DeleteGraph(other);
    TF_DeleteGraph(graph);
}

static TF_Function *binary(const char *name, const char *type) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output x = node_placeholder(graph, "x", TF_FLOAT, NULL, -1),
              y = node_placeholder(graph, "y", TF_FLOAT, NULL, -1);
    TF_Function *function = function_of(graph, (parts){name, ALL, EDGES(x, y), EDGES(NODE(graph, type, "z", x, y))});
    TF_DeleteGraph(graph);
    return function;
}

static void show_attribute(TF_Function *function, const char *name) {
    TF_Buffer *bytes = TF_NewBuffer();
    TF_FunctionGetAttrValueProto(function, name, bytes, status);
    if (report(name))
        printf("  %zu bytes, which end in %d\n", bytes->length, ((const char *)bytes->data)[bytes->length - 1]);
    TF_DeleteBuffer(bytes);
}

SCENARIO(copying_functions) {
    TF_Function *product = binary("product", "Mul"), *sum = binary("sum", "Add"), *impostor = binary("product", "Sub"),
                *like_an_op = binary("Neg", "Sub"), *copies[4];
    TF_FunctionSetAttrValueProto(product, "hint", "\x18\x01", 2, status);
    TF_FunctionSetAttrValueProto(product, "hint", "\x18\x07", 2, status);
    TF_FunctionSetAttrValueProto(product, "hint", "\x18", 1, status);
    report("a value that is cut off");
    show_attribute(product, "absent");
    printf("%d\n", TF_FunctionImportFunctionDef("\x0a\x05", 2, status) == NULL);
    report("a function that is cut off");

    TF_Graph *graph = TF_NewGraph();
    const TF_Function *pairs[][2] = {{product, NULL},    {product, NULL}, {impostor, NULL},
                                     {like_an_op, NULL}, {NULL, NULL},    {sum, product},
                                     {sum, product},     {sum, sum},      {sum, NULL}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        TF_GraphCopyFunction(graph, pairs[i][0], pairs[i][1], status);
        report("copy");
        printf("  %d functions\n", TF_GraphNumFunctions(graph));
    }
    for (TF_Function **each = (TF_Function *[]){product, sum, impostor, like_an_op, NULL}; *each; each++)
        TF_DeleteFunction(*each);
    for (int most = 0; most < 4; most++) {
        int count = TF_GraphGetFunctions(graph, copies, most, status);
        printf("%d of at most %d\n", count, most);
        while (count--) {
            if (most > 1 && !strcmp(TF_FunctionName(copies[count]), "product"))
                show_attribute(copies[count], "hint");
            TF_DeleteFunction(copies[count]);
        }
    }
    TF_Output x = node_placeholder(graph, "x", TF_FLOAT, NULL, -1);
    NODE(graph, "product", "y", NODE(graph, "sum", "twice", x, x), x);
    export_graph(graph, "exported.pb");
    TF_Session *session = open_session(graph);
    run_one(session, graph, "x", tensor_of(TF_FLOAT, DIMS(2), (float[]){3, -4}), "y");
    close_session(session);
    TF_DeleteGraph(graph);
}
