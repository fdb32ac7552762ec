/* Building the part of a scope that some outputs need: as a graph of its own, or inside another scope. */
#include "api/scope.h"
#include "cpu/cpu.h"
#include "exec/cache.h"
#include "ops/check.h"
#include "ops/map.h"
#include "ops/shape.h"

typedef struct {
    const fx_scope *scope;
    size_t input_count, output_count;
    fx_output *const *inputs, *const *outputs;
    fx_report *report;      /* to fill, or NULL */
    bool *needed, *awaited; /* by each operation's id */
} selection;

static void need_values(const selection *work, const fx_outputs *values) {
    for (int i = 0; i < values->count; i++)
        if (values->items[i])
            work->needed[values->items[i]->operation->id] = true;
}

static void await(const selection *work, const fx_operations *operations) {
    for (int i = 0; i < operations->count; i++)
        work->needed[operations->items[i]->id] = work->awaited[operations->items[i]->id] = true;
}

static void need_sources(const selection *work, const fx_operation *operation) {
    need_values(work, &operation->inputs);
    await(work, &operation->after);
    for (int k = 0; k < 2 && operation->parts[k]; k++) {
        need_values(work, &operation->parts[k]->results);
        for (int i = 0; i < operation->parts[k]->operations.count; i++)
            need_sources(work, operation->parts[k]->operations.items[i]);
    }
}

static bool is_placeholder(const fx_operation *operation) {
    return !strcmp(operation->origin.op, "placeholder");
}

static const fx_output *at_root(const selection *work, const fx_output *value) {
    const fx_recording *recording = work->scope->recording;
    if (!value || value->block != &recording->root)
        fx_raise(fx_reject("the inputs and outputs must be values of the scope, from outside its branches and loops"));
    return value;
}

static fx_value *in_width_of(fx_builder *b, fx_value *x, const fx_value *declared) {
    const fx_dtype from = x->dtype, to = declared->dtype;
    const bool whole = fx_is_integer(from) && fx_is_integer(to);
    if (from == to)
        return x;
    if (!whole && !(fx_is_float(from) && fx_is_float(to)) && !(fx_is_complex(from) && fx_is_complex(to)))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the input '%s' must be %s, not %s", declared->name, fx_dtype_name(to),
                      fx_dtype_name(from));
    fx_value *cast = op_cast(b, x, to);
    if (!whole)
        return cast;
    fx_value *signs = op_equal(b, op_less(b, x, op_like(b, x, 0)), op_less(b, cast, op_like(b, cast, 0)));
    fx_value *fits = op_select(b, signs, op_equal(b, op_cast(b, cast, from), x), signs);
    return op_checked(b, cast, fits,
                      fx_arena_format(b->arena, "the input '%s' must fit in %s", declared->name, fx_dtype_name(to)), x);
}

/* A placeholder's named size is the atom of the first axis that has the name. */
static fx_value *as_declared(const fx_replay *replay, const selection *work, size_t input, fx_value *argument) {
    fx_builder *b = replay->builder;
    fx_value *const *shown = work->scope->recording->values.items;
    const fx_value *declared = shown[work->inputs[input]->id];
    fx_value *x = op_ensure_shape(b, in_width_of(b, argument, declared), &declared->shape);
    for (int axis = 0; axis < declared->shape.rank; axis++) {
        const fx_dim size = declared->shape.dims[axis];
        const fx_leaf *first = fx_dim_is_formula(size) ? fx_dim_atom(size)->source : NULL;
        for (size_t i = 0; first && i <= input; i++)
            if (shown[work->inputs[i]->id] == first->value)
                x = op_ensure_size(b, x, axis,
                                   op_size(b, i < input ? replay->values[work->inputs[i]->id] : x, first->index));
    }
    return x;
}

/* With no arguments, the inputs become parameters. */
static fx_values build(fx_builder *b, selection *work, fx_value *const *arguments) {
    const fx_recording *recording = work->scope->recording;
    const fx_operations *operations = &recording->root.operations;
    fx_replay replay = {b, FX_NEW(b->arena, fx_value *, recording->values.count), work->report,
                        work->report ? FX_NEW(b->arena, fx_report_entry *, recording->values.count) : NULL};
    work->needed = FX_NEW(b->arena, bool, recording->operation_count);
    work->awaited = FX_NEW(b->arena, bool, recording->operation_count);
    await(work, &work->scope->after);
    for (size_t i = 0; i < work->output_count; i++)
        work->needed[at_root(work, work->outputs[i])->operation->id] = true;
    for (int i = operations->count; i--;)
        if (work->needed[operations->items[i]->id])
            need_sources(work, operations->items[i]);

    for (size_t i = 0; i < work->input_count; i++) {
        const fx_operation *input = at_root(work, work->inputs[i])->operation;
        if (!is_placeholder(input) || replay.values[work->inputs[i]->id])
            fx_build_fail(b, FX_INVALID_ARGUMENT, "the input '%s' %s", input->origin.name,
                          is_placeholder(input) ? "is given twice" : "is not a placeholder");
        if (arguments)
            fx_replay_give(&replay, work->inputs[i], as_declared(&replay, work, i, arguments[i]));
        else
            fx_replay_operation(&replay, input);
        work->needed[input->id] = false;
    }
    for (int i = 0; i < operations->count; i++) {
        const fx_operation *operation = operations->items[i];
        if (!work->needed[operation->id])
            continue;
        if (is_placeholder(operation))
            fx_build_fail(b, FX_INVALID_ARGUMENT, "the outputs need '%s', which is not among the inputs",
                          operation->origin.name);
        fx_values outputs = fx_replay_operation(&replay, operation);
        for (int k = 0; work->awaited[operation->id] && !operation->effect && k < outputs.count; k++)
            outputs.items[k]->node->effect |= outputs.items[k]->node->op->shape != NULL;
    }
    fx_values results = {0};
    for (size_t i = 0; i < work->output_count; i++)
        FX_PUSH(b->arena, results, replay.values[work->outputs[i]->id]);
    for (size_t i = 0; work->report && i < work->output_count; i++)
        fx_table_name(b->arena, &work->report->aliases, fx_arena_format(b->arena, "output_%zu", i),
                      replay.entries[work->outputs[i]->id]);
    return results;
}

static void *fill(fx_graph *graph, void *work) {
    fx_builder *b = fx_builder_new(graph, &fx_cpu, FX_STRICT);
    b->differentiable = true;
    graph->root.results = build(b, work, NULL);
    return NULL;
}

fx_status fx_scope_graph(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                         fx_output *const *outputs, fx_graph **graph) {
    FX_TRY(fx_scope_status(scope));
    void *unused;
    return fx_fill_graph(NULL, fill, &(selection){scope, input_count, output_count, inputs, outputs}, graph, &unused);
}

typedef struct {
    selection chosen;
    fx_report **report;
    bool stretches_inputs;
} describing;

static void *fill_for_people(fx_graph *graph, void *context) {
    describing *work = context;
    fx_builder *b = fx_builder_new(graph, &fx_cpu, FX_ASSUMING);
    b->reports = true;
    graph->stretches_inputs = work->stretches_inputs;
    if (work->report)
        *work->report = work->chosen.report = fx_arena_copy(b->arena, &(fx_report){graph}, sizeof(fx_report));
    graph->root.results = build(b, &work->chosen, NULL);
    fx_graph_mark(graph);
    work->stretches_inputs = fx_ties_may_mislead(graph);
    return NULL;
}

fx_status fx_scope_graph_for_people(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                                    fx_output *const *outputs, fx_graph **graph, fx_report **report) {
    FX_TRY(fx_scope_status(scope));
    void *unused;
    describing work = {{scope, input_count, output_count, inputs, outputs}, report};
    FX_TRY(fx_fill_graph(NULL, fill_for_people, &work, graph, &unused));
    if (!work.stretches_inputs)
        return FX_OK;
    fx_graph_free(*graph);
    *graph = NULL;
    return fx_fill_graph(NULL, fill_for_people, &work, graph, &unused);
}

static fx_values call_scope(fx_builder *b, const void *attributes, int count, fx_value *const *arguments) {
    selection work = *(const selection *)attributes;
    return build(b, &work, arguments);
}

static void copy_selection(fx_scope *scope, fx_operation *operation, void *context) {
    fx_arena *arena = scope->recording->shown->arena;
    selection *work = fx_arena_copy(arena, context, sizeof *work);
    fx_check(fx_scope_status(work->scope));
    work->inputs = fx_arena_copy(arena, (const void *)work->inputs, work->input_count * sizeof(fx_output *));
    work->outputs = fx_arena_copy(arena, (const void *)work->outputs, work->output_count * sizeof(fx_output *));
    operation->attributes = work;
}

fx_operation *fx_call_scope(fx_scope *scope, fx_scope *callee, size_t input_count, fx_output *const *inputs,
                            size_t output_count, fx_output *const *outputs, fx_output *const *arguments) {
    return fx_record_with(scope, &(fx_operation){.origin = {"call"}, .recipe = call_scope}, input_count, input_count,
                          arguments, copy_selection, &(selection){callee, input_count, output_count, inputs, outputs});
}
