/* Building loops. The condition and the body are graphs of their own, which are then copied between Enter, Merge,
 * Switch, NextIteration and Exit nodes that have TensorFlow's names. */
#include "import.h"
#include "new_nodes.h"

/* It lives in the arena of the condition's graph, and holds a reference to the parent. */
struct fx_open_loop {
    TF_Graph *parent, *body_graph;
    int count;
    TF_Output *initial;
    TF_DataType *types;
};

enum { DEFAULT_PARALLEL_ITERATIONS = 10 };

/* ---- Starting ---- */

typedef struct {
    TF_Graph *parent;
    const TF_Output *initial;
    int count;
    TF_Graph *cond_graph, *body_graph;
    TF_Output *cond_inputs, *body_inputs, *body_outputs;
} starting;

static TF_Output *add_placeholders(TF_Graph *graph, const char *stem, const struct fx_open_loop *loop) {
    fx_arena *arena = &graph->arena;
    TF_Output *placeholders = FX_NEW(arena, TF_Output, loop->count);
    for (int i = 0; i < loop->count; i++) {
        FxPb__Node *node = fx_pb_new(arena, &fx_pb__node__descriptor);
        node->name = fx_arena_format(arena, "%s%d", stem, i);
        node->op = "Placeholder";
        fx_compat_add_type(arena, node, "dtype", loop->types[i]);
        fx_compat_add_attribute(arena, node, "shape")->shape = fx_pb_new_shape(arena, -1, NULL);
        fx_compat_extend(graph, 1, &node, NULL);
        placeholders[i].oper = graph->operations.items[i];
    }
    return placeholders;
}

static void release_graph(void *graph) {
    TF_DeleteGraph(graph);
}

static void start(void *context) {
    starting *work = context;
    const int count = work->count;
    if (count <= 0)
        fx_raise(fx_reject("TF_NewWhile() must be passed at least one input"));
    if (!work->cond_graph || !work->body_graph)
        fx_raise(fx_out_of_memory());
    fx_arena *arena = &work->cond_graph->arena;
    struct fx_open_loop *loop = work->cond_graph->open_loop = FX_NEW(arena, struct fx_open_loop, 1);
    *loop = (struct fx_open_loop){work->parent, work->body_graph, count,
                                  fx_arena_copy(arena, work->initial, (size_t)count * sizeof(TF_Output)),
                                  FX_NEW(arena, TF_DataType, count)};
    work->parent->references++;
    fx_arena_own(arena, release_graph, work->parent);
    work->body_outputs = FX_NEW(arena, TF_Output, count);
    for (int i = 0; i < count; i++) {
        const char *name = fx_compat_own_name(arena, work->parent, loop->initial[i]);
        loop->types[i] = fx_compat_facts(loop->initial[i])->type;
        if ((int)loop->types[i] > FX_PB_REFERENCE_DTYPES)
            fx_raise(fx_reject("a loop cannot carry '%s', which is a reference to a variable", name));
        if (!loop->types[i])
            fx_raise(fx_fail(FX_UNSUPPORTED, "a loop cannot carry '%s', whose dtype is not known", name));
        work->body_outputs[i].index = -1;
    }
    work->cond_inputs = add_placeholders(work->cond_graph, "cond_input", loop);
    work->body_inputs = add_placeholders(work->body_graph, "body_input", loop);
}

FX_API void TF_AbortWhile(const TF_WhileParams *params) {
    TF_DeleteGraph(params->body_graph);
    TF_DeleteGraph(params->cond_graph);
}

FX_API TF_WhileParams TF_NewWhile(TF_Graph *graph, TF_Output *inputs, int count, TF_Status *status) {
    starting work = {graph, inputs, count, TF_NewGraph(), TF_NewGraph()};
    if (fx_compat_report(status, fx_compat_locked(graph, start, &work)))
        return (TF_WhileParams){count,           work.cond_graph,  work.cond_inputs, {NULL, -1},
                                work.body_graph, work.body_inputs, work.body_outputs};
    TF_DeleteGraph(work.body_graph);
    TF_DeleteGraph(work.cond_graph);
    return (TF_WhileParams){0};
}

/* ---- Finishing ---- */

typedef struct {
    const TF_WhileParams *params;
    const struct fx_open_loop *loop;
    TF_Output *outputs;
    fx_arena *arena; /* the parent's */
    char *scope;
    FX_VECTOR(FxPb__Node *) nodes;
} finishing;

/* The condition or the body. Its first operations are the placeholders, which become an output of each `source`. */
typedef struct {
    TF_Graph *graph;
    const char *prefix, *source;
    int source_output;
} part;

static const fx_output_facts *result_facts(TF_Graph *graph, TF_Output result, const char *field) {
    if (!result.oper)
        fx_raise(fx_reject("TF_WhileParams `%s` field isn't set", field));
    if (result.oper->graph != graph)
        fx_raise(fx_reject("TF_WhileParams `%s` is '%s', which is of another graph", field, result.oper->def->name));
    if (result.index < 0 || result.index >= fx_compat_output_count(result.oper))
        fx_raise(fx_reject("TF_WhileParams `%s` is output %d of '%s', which has %d", field, result.index,
                           result.oper->def->name, fx_compat_output_count(result.oper)));
    return fx_compat_facts(result);
}

static void check_condition(void *context) {
    const TF_WhileParams *params = ((const finishing *)context)->params;
    const fx_output_facts *facts = result_facts(params->cond_graph, params->cond_output, "cond_output");
    if ((facts->type && fx_pb_dtype(facts->type) != FX_BOOL) || facts->shape.rank > 0)
        fx_raise(fx_reject("a loop's condition must be a boolean scalar, but '%s' is %s of shape %s",
                           params->cond_output.oper->def->name, fx_pb_dtype_name(facts->type),
                           FX_SHAPE(&facts->shape)));
}

static void check_body(void *context) {
    const finishing *work = context;
    TF_Graph *body = work->params->body_graph;
    for (int i = 0; i < work->loop->count; i++) {
        const char *field = fx_arena_format(&body->arena, "body_outputs[%d]", i);
        const TF_DataType type = result_facts(body, work->params->body_outputs[i], field)->type;
        if (type && type % FX_PB_REFERENCE_DTYPES != work->loop->types[i])
            fx_raise(fx_reject("TF_WhileParams `%s` is %s, but that loop variable starts as %s", field,
                               fx_pb_dtype_name(type), fx_pb_dtype_name(work->loop->types[i])));
    }
}

/* The name of a loop variable's node of this type. */
static char *node_name(const finishing *work, const char *type, int variable) {
    return variable ? fx_arena_format(work->arena, "%s/%s_%d", work->scope, type, variable)
                    : fx_arena_format(work->arena, "%s/%s", work->scope, type);
}

/* `second` is NULL for a node of one input. */
static FxPb__Node *add_node(finishing *work, const char *type, int variable, char *first, char *second) {
    FxPb__Node *node = fx_pb_new(work->arena, &fx_pb__node__descriptor);
    node->name = node_name(work, type, variable);
    node->op = (char *)type;
    node->n_input = second ? 2 : 1;
    node->input = fx_arena_copy(work->arena, (char *[]){first, second}, 2 * sizeof(char *));
    FX_PUSH(work->arena, work->nodes, node);
    return node;
}

static FxPb__Node *add_carrier(finishing *work, const char *type, int variable, char *first, char *second) {
    FxPb__Node *node = add_node(work, type, variable, first, second);
    fx_compat_add_type(work->arena, node, "T", work->loop->types[variable]);
    return node;
}

static bool is_placeholder(const finishing *work, const TF_Operation *operation) {
    return operation->index < work->loop->count;
}

/* For an index of -1, it is a control edge. */
static char *copied_edge(const finishing *work, const part *from, TF_Output output) {
    if (is_placeholder(work, output.oper))
        return fx_compat_edge_name(work->arena, node_name(work, from->source, output.oper->index),
                                   output.index < 0 ? -1 : from->source_output);
    return fx_compat_edge_name(work->arena, fx_arena_format(work->arena, "%s%s", from->prefix, output.oper->def->name),
                               output.index);
}

/* A node that follows no other copied one waits for the first variable, which puts a constant inside the loop. */
static void copy_node(finishing *work, const part *from, const TF_Operation *original) {
    const fx_bytes bytes = fx_pb_pack(&from->graph->arena, original->def);
    FxPb__Node *node = fx_pb_parse(work->arena, &fx_pb__node__descriptor, bytes.data, bytes.size);
    node->name = fx_arena_format(work->arena, "%s%s", from->prefix, node->name);
    node->input = FX_NEW(work->arena, char *, node->n_input + 1);
    bool is_inside = false;
    for (int i = 0; i < (int)node->n_input; i++) {
        const TF_Output input = fx_compat_source(original, i);
        node->input[i] = copied_edge(work, from, input);
        is_inside |= !is_placeholder(work, input.oper) || (input.index < 0 && !input.oper->index);
    }
    if (!is_inside)
        node->input[node->n_input++] = copied_edge(work, from, (TF_Output){from->graph->operations.items[0], -1});
    fx_compat_prefix_attributes(work->arena, node, from->prefix);
    FX_PUSH(work->arena, work->nodes, node);
}

static void copy_functions(const finishing *work, TF_Graph *from) {
    TF_Graph *parent = work->loop->parent;
    const FxPb__Library library = fx_compat_library(from);
    const fx_bytes bytes = fx_pb_pack(&from->arena, &library);
    FxPb__Library *copy = fx_pb_parse(work->arena, &fx_pb__library__descriptor, bytes.data, bytes.size);
    fx_compat_extend(parent, 0, NULL, copy);
}

static void copy_part(finishing *work, const part *from) {
    copy_functions(work, from->graph);
    for (int i = work->loop->count; i < from->graph->operations.count; i++)
        copy_node(work, from, from->graph->operations.items[i]);
}

static void add_entrance(finishing *work, int variable) {
    char *initial = fx_compat_own_name(work->arena, work->loop->parent, work->loop->initial[variable]);
    FxPb__Node *node = add_carrier(work, "Enter", variable, initial, NULL);
    FxPb__Value *frame = fx_compat_add_attribute(work->arena, node, "frame_name");
    frame->has_s = true;
    frame->s = (ProtobufCBinaryData){strlen(work->scope), (uint8_t *)work->scope};
    fx_compat_add_attribute(work->arena, node, "is_constant")->has_b = true;
    fx_compat_add_integer(work->arena, node, "parallel_iterations", DEFAULT_PARALLEL_ITERATIONS);
}

static void finish(void *context) {
    finishing *work = context;
    const TF_WhileParams *params = work->params;
    TF_Graph *parent = work->loop->parent;
    const int count = work->loop->count;
    if (!params->name || !*params->name)
        fx_raise(fx_reject("TF_WhileParams `name` field is %s", params->name ? "empty" : "null"));
    work->arena = &parent->arena;
    work->scope = fx_compat_unique_scope(parent, params->name);
    const part condition = {params->cond_graph, node_name(work, "cond/", 0), "Merge", 0},
               body = {params->body_graph, node_name(work, "body/", 0), "Switch", 1};
    for (int i = 0; i < count; i++)
        add_entrance(work, i);
    for (int i = 0; i < count; i++) {
        char *first = node_name(work, "Enter", i), *later = node_name(work, "NextIteration", i);
        fx_compat_add_integer(work->arena, add_carrier(work, "Merge", i, first, later), "N", 2);
    }
    copy_part(work, &condition);
    char *goes_on = add_node(work, "LoopCond", 0, copied_edge(work, &condition, params->cond_output), NULL)->name;
    for (int i = 0; i < count; i++)
        add_carrier(work, "Switch", i, node_name(work, "Merge", i), goes_on);
    copy_part(work, &body);
    for (int i = 0; i < count; i++)
        add_carrier(work, "NextIteration", i, copied_edge(work, &body, params->body_outputs[i]), NULL);
    for (int i = 0; i < count; i++)
        add_carrier(work, "Exit", i, node_name(work, "Switch", i), NULL);
    fx_compat_extend(parent, work->nodes.count, work->nodes.items, NULL);
    for (int i = 0; i < count; i++)
        work->outputs[i] = (TF_Output){parent->operations.items[parent->operations.count - count + i]};
}

FX_API void TF_FinishWhile(const TF_WhileParams *params, TF_Status *status, TF_Output *outputs) {
    finishing work = {params, params->cond_graph ? params->cond_graph->open_loop : NULL, outputs};
    if (!work.loop || work.loop->body_graph != params->body_graph || work.loop->count != params->ninputs ||
        !params->body_outputs) {
        fx_compat_report(status, fx_reject("TF_WhileParams must be created by successful TF_NewWhile() call"));
        return;
    }
    fx_status failure = fx_compat_locked(params->cond_graph, check_condition, &work);
    failure = failure ? failure : fx_compat_locked(params->body_graph, check_body, &work);
    fx_compat_report(status, failure ? failure : fx_compat_locked(work.loop->parent, finish, &work));
    TF_AbortWhile(params);
}
