/* TF_AddGradients. The operations between the sources and the results become a function, and one SymbolicGradient node
 * differentiates that when a run needs it. So no rank need be known yet, and TensorFlow can import the graph. */
#include "gradients.h"

#include "import.h"
#include "new_nodes.h"
#include "outline.h"
#include "paths.h"
#include "tf/lower/library.h"

typedef struct {
    fx_arena arena;
    TF_Graph *graph;
    const char *prefix;
    fx_edges ys, xs;
    const TF_Output *weights; /* or NULL */
    TF_Output *results;
    fx_ancestry ancestry;
    fx_edges sources, gradients; /* each source once, and its gradient or no operation */
} request;

static const TF_Output no_gradient = {NULL, -1};

/* ---- Adding operations ---- */

static void choose_prefix(request *work) {
    const char *unique = fx_compat_unique_scope(work->graph, work->prefix ? work->prefix : "gradients");
    if (work->prefix && strcmp(unique, work->prefix) != 0)
        fx_raise(fx_reject("the prefix '%s' for gradients is already in the name of an operation", work->prefix));
    work->prefix = unique;
}

static int32_t type_of(TF_Output tensor) {
    return (int32_t)fx_compat_facts(tensor)->type % FX_PB_REFERENCE_DTYPES;
}

/* An input with an index of -1 is a control input. */
static FxPb__Node *new_node(const request *work, const char *op, fx_edges inputs) {
    fx_arena *arena = &work->graph->arena;
    FxPb__Node *node = fx_pb_new(arena, &fx_pb__node__descriptor);
    node->op = (char *)op;
    node->name = fx_arena_format(arena, "%s/%s", work->prefix, op);
    for (int suffix = 1; fx_compat_find(work->graph, node->name); suffix++)
        node->name = fx_arena_format(arena, "%s/%s_%d", work->prefix, op, suffix);
    node->input = FX_NEW(arena, char *, inputs.count);
    for (; node->n_input < (size_t)inputs.count; node->n_input++)
        node->input[node->n_input] = fx_compat_own_name(arena, work->graph, inputs.items[node->n_input]);
    return node;
}

static void set_types(const request *work, FxPb__Node *node, const char *name, int count, const TF_Output *tensors) {
    FxPb__List *list = fx_compat_add_attribute(&work->graph->arena, node, name)->list =
        fx_pb_new(&work->graph->arena, &fx_pb__list__descriptor);
    list->type = FX_NEW(&work->graph->arena, int32_t, count);
    for (; list->n_type < (size_t)count; list->n_type++)
        list->type[list->n_type] = type_of(tensors[list->n_type]);
}

static TF_Operation *add_node(const request *work, FxPb__Node *node, FxPb__Library *library) {
    fx_compat_extend(work->graph, 1, &node, library);
    return fx_compat_find(work->graph, node->name);
}

/* For an op whose inputs and output are all of the type T. */
static TF_Output add_plain(const request *work, const char *op, fx_edges inputs) {
    FxPb__Node *node = new_node(work, op, inputs);
    fx_compat_add_type(&work->graph->arena, node, "T", (TF_DataType)type_of(inputs.items[0]));
    if (inputs.count > 1)
        fx_compat_add_integer(&work->graph->arena, node, "N", inputs.count);
    return (TF_Output){add_node(work, node, NULL)};
}

/* ---- Differentiating ---- */

static void refuse_given_gradients(const request *work, const fx_paths *paths) {
    for (int i = 0; i < paths->operations.count; i++) {
        const FxPb__Node *node = paths->operations.items[i]->def;
        if (fx_tf_gradient_of(&work->graph->tf, node->op))
            fx_raise(fx_compat_fail(TF_NOT_FOUND,
                                    "'%s' calls a function that has a gradient of its own, which only a "
                                    "SymbolicGradient of that function uses",
                                    node->name));
    }
}

static void differentiate(request *work, fx_edges sources) {
    fx_arena *arena = &work->arena, *lasting = &work->graph->arena;
    const fx_paths paths = fx_compat_paths(&work->ancestry, sources);
    if (paths.inputs.count <= 0)
        return;
    refuse_given_gradients(work, &paths);
    fx_edges ys = {0}, inputs = {0};
    for (int i = 0; i < paths.inputs.count; i++)
        FX_PUSH(arena, inputs, paths.inputs.items[i]);
    for (int i = 0; i < paths.reached.count; i++) {
        const int y = paths.reached.items[i];
        FX_PUSH(arena, ys, work->ys.items[y]);
        FX_PUSH(arena, inputs,
                work->weights ? work->weights[y] : add_plain(work, "OnesLike", (fx_edges){&ys.items[i], 1}));
    }
    const int data_count = inputs.count;
    /* The function reads variables again, and lacks the control edges that made the results wait for their writes.
     * These also tell a run which tensors it repeats. */
    for (int i = 0; i < ys.count; i++)
        if (fx_compat_place_of(inputs, (TF_Output){ys.items[i].oper, -1}) < 0)
            FX_PUSH(arena, inputs, (TF_Output){ys.items[i].oper, -1});

    const FxPb__Function *function = fx_compat_outline(arena, &(fx_outline){.graph = work->graph,
                                                                            .name = "Forward",
                                                                            .hashed = true,
                                                                            .drops_outer_controls = true,
                                                                            .operation_count = paths.operations.count,
                                                                            .operations = paths.operations.items,
                                                                            .input_count = paths.inputs.count,
                                                                            .inputs = paths.inputs.items,
                                                                            .output_count = ys.count,
                                                                            .outputs = ys.items});
    FxPb__Node *node = new_node(work, "SymbolicGradient", inputs);
    set_types(work, node, "Tin", data_count, inputs.items);
    set_types(work, node, "Tout", paths.inputs.count, inputs.items);
    fx_compat_add_integer(lasting, node, FX_TF_SOURCE_COUNT, paths.source_count);
    FxPb__FunctionName *name = fx_compat_add_attribute(lasting, node, "f")->func =
        fx_pb_new(lasting, &fx_pb__function_name__descriptor);
    name->name = fx_arena_format(lasting, "%s", function->signature->name);
    const fx_bytes bytes = fx_pb_pack(lasting, function);
    TF_Operation *added = add_node(
        work, node, &(FxPb__Library){.n_function = 1, &(ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data}});
    for (int i = 0; i < paths.source_count; i++)
        work->gradients.items[fx_compat_place_of(work->sources, paths.inputs.items[i])] = (TF_Output){added, i};
}

/* A function's argument hides what it was computed from. So a source that changes with another is left to a later
 * function, and in this one the other's gradient passes through it. */
static void differentiate_in_rounds(request *work) {
    for (fx_edges left = work->sources; left.count;) {
        const bool *varied = fx_compat_varied(&work->ancestry, left);
        fx_edges now = {0}, later = {0};
        for (int i = 0; i < left.count; i++) {
            fx_edges *round = varied[left.items[i].oper->index] ? &later : &now;
            FX_PUSH(&work->arena, *round, left.items[i]);
        }
        if (!now.count)
            fx_raise(fx_reject("'%s' depends on itself", left.items[0].oper->def->name));
        differentiate(work, now);
        left = later;
    }
}

/* The tensors whose gradients add up to that of an x: itself, or for a variable's handle its reads. */
static fx_edges sources_of(request *work, TF_Output x) {
    fx_edges sources = {0};
    if (type_of(x) != FX_PB__DATA_TYPE__DT_RESOURCE) {
        FX_PUSH(&work->arena, sources, x);
        return sources;
    }
    for (int i = 0; i < x.oper->consumers.count; i++) {
        const TF_Input use = x.oper->consumers.items[i];
        if (use.index < 0 || !work->ancestry.gives_data[use.oper->index] ||
            use.oper->inputs.items[use.index].index != x.index)
            continue;
        if (strcmp(use.oper->def->op, "ReadVariableOp") != 0)
            fx_raise(fx_compat_fail(
                TF_NOT_FOUND,
                "a gradient reaches the variable '%s' only through ReadVariableOp, and not through %s '%s'",
                x.oper->def->name, use.oper->def->op, use.oper->def->name));
        FX_PUSH(&work->arena, sources, (TF_Output){use.oper});
    }
    return sources;
}

static void check_outside_loops(request *work, TF_Output tensor) {
    if (work->ancestry.depths[tensor.oper->index])
        fx_raise(fx_fail(FX_UNSUPPORTED, "'%s' is inside a loop or a branch, where a gradient cannot start or end",
                         tensor.oper->def->name));
}

static void check_results(request *work) {
    for (int i = 0; i < work->ys.count; i++) {
        const TF_Output y = work->ys.items[i];
        const int32_t type = type_of(y);
        check_outside_loops(work, y);
        if (!fx_is_float(fx_part_dtype(fx_pb_dtype(type))) && strcmp(y.oper->def->op, "StopGradient") != 0)
            fx_raise(fx_compat_fail(TF_NOT_FOUND, "%s '%s' gives %s, which has no gradient", y.oper->def->op,
                                    y.oper->def->name, fx_pb_dtype_name(type)));
        if (work->weights && type_of(work->weights[i]) != type)
            fx_raise(fx_reject("'%s' is %s, but its initial gradient is %s", y.oper->def->name, fx_pb_dtype_name(type),
                               fx_pb_dtype_name(type_of(work->weights[i]))));
    }
}

static void check_tensors(request *work, int count, const TF_Output *tensors) {
    if (count < 0)
        fx_raise(fx_reject("a gradient cannot have %d tensors", count));
    for (int i = 0; tensors && i < count; i++)
        fx_compat_expect_output(work->graph, tensors[i]);
}

static void add_gradients(void *context) {
    request *work = context;
    fx_arena *arena = &work->arena;
    check_tensors(work, work->ys.count, work->ys.items);
    check_tensors(work, work->xs.count, work->xs.items);
    check_tensors(work, work->ys.count, work->weights);
    choose_prefix(work);
    work->ancestry = fx_compat_ancestry(arena, work->graph, work->ys);
    check_results(work);
    fx_edges *parts = FX_NEW(arena, fx_edges, work->xs.count);
    for (int i = 0; i < work->xs.count; i++) {
        const TF_Output x = work->xs.items[i];
        if (!work->ancestry.gives_data[x.oper->index])
            fx_raise(
                fx_reject("there is no gradient by '%s', since the results do not depend on it", x.oper->def->name));
        parts[i] = sources_of(work, x);
        for (int k = 0; k < parts[i].count; k++) {
            check_outside_loops(work, parts[i].items[k]);
            if (fx_compat_place_of(work->sources, parts[i].items[k]) >= 0)
                continue;
            FX_PUSH(arena, work->sources, parts[i].items[k]);
            FX_PUSH(arena, work->gradients, no_gradient);
        }
    }
    differentiate_in_rounds(work);
    TF_Output *sums = FX_NEW(arena, TF_Output, work->xs.count);
    for (int i = 0; i < work->xs.count; i++) {
        fx_edges terms = {0};
        for (int k = 0; k < parts[i].count; k++) {
            const TF_Output term = work->gradients.items[fx_compat_place_of(work->sources, parts[i].items[k])];
            if (term.oper)
                FX_PUSH(arena, terms, term);
        }
        sums[i] = terms.count ? add_plain(work, terms.count > 1 ? "AddN" : "Identity", terms) : no_gradient;
    }
    for (int i = 0; i < work->xs.count; i++)
        work->results[i] = sums[i];
}

FX_API void TF_AddGradientsWithPrefix(TF_Graph *graph, const char *prefix, TF_Output *ys, int y_count, TF_Output *xs,
                                      int x_count, TF_Output *weights, TF_Status *status, TF_Output *gradients) {
    request work = {.graph = graph, prefix, {ys, y_count}, {xs, x_count}, weights, gradients};
    fx_compat_report(status, fx_compat_locked(graph, add_gradients, &work));
    fx_arena_clear(&work.arena);
}

FX_API void TF_AddGradients(TF_Graph *graph, TF_Output *ys, int y_count, TF_Output *xs, int x_count, TF_Output *weights,
                            TF_Status *status, TF_Output *gradients) {
    TF_AddGradientsWithPrefix(graph, NULL, ys, y_count, xs, x_count, weights, status, gradients);
}

void fx_compat_check_gradient_feeds(fx_arena *arena, const TF_Operation *gradient, const fx_run_request *asked) {
    const FxPb__Value *source_count = fx_tf_find_attribute(gradient->def, FX_TF_SOURCE_COUNT);
    if (!source_count)
        return;
    fx_edges ys = {0};
    for (int i = 0; i < gradient->controls.count; i++)
        FX_PUSH(arena, ys, (TF_Output){gradient->controls.items[i]});
    const fx_ancestry ancestry = fx_compat_ancestry(arena, gradient->graph, ys);
    const bool *varied = fx_compat_varied(
        &ancestry, (fx_edges){gradient->inputs.items, (int)fx_min(source_count->i, gradient->inputs.count)});
    for (int i = 0; i < asked->feed_count; i++)
        if (varied[asked->feeds[i].oper->index] && !(asked->is_computed && asked->is_computed[i]))
            fx_raise(fx_fail(FX_UNSUPPORTED,
                             "'%s' cannot be fed, since the gradient '%s' passes through it and computes it again",
                             asked->feeds[i].oper->def->name, gradient->def->name));
}
