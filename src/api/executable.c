/* Compiling part of a scope, and running it. */
#include <inttypes.h>

#include "api/model.h"
#include "api/scope.h"
#include "base/threads.h"
#include "cpu/cpu.h"
#include "exec/faults.h"

typedef struct {
    const fx_scope *scope;
    size_t input_count, output_count;
    fx_output *const *inputs, *const *outputs;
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

static void *build(fx_graph *graph, void *context) {
    selection *work = context;
    const fx_recording *recording = work->scope->recording;
    const fx_operations *operations = &recording->root.operations;
    fx_builder *b = fx_builder_new(graph, &fx_cpu, FX_STRICT);
    b->differentiable = true;
    fx_replay replay = {b, FX_NEW(b->arena, fx_value *, recording->values.count)};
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
    for (size_t i = 0; i < work->output_count; i++)
        FX_PUSH(b->arena, graph->root.results, replay.values[work->outputs[i]->id]);
    return NULL;
}

fx_status fx_scope_graph(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                         fx_output *const *outputs, fx_graph **graph) {
    FX_TRY(fx_scope_status(scope));
    void *unused;
    return fx_fill_graph(NULL, build, &(selection){scope, input_count, output_count, inputs, outputs}, graph, &unused);
}

struct fx_executable {
    fx_graph *graph;
    fx_program *program;
    int threads;
    fx_bounds bounds;
};

static void compile(void *context) {
    fx_executable *executable = context;
    fx_graph_mark(executable->graph);
    fx_refuse_faults(executable->graph, false);
    executable->program = fx_compile(executable->graph, &fx_cpu);
}

fx_status fx_scope_compile(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                           fx_output *const *outputs, const fx_options *options, fx_executable **executable) {
    fx_executable *fresh = fx_allocate_zeroed(1, sizeof *fresh);
    if (!fresh)
        return fx_out_of_memory();
    options = fx_options_or_defaults(options);
    fresh->threads = options->threads;
    fx_status status = fx_make_bounds(options, &fresh->bounds);
    fx_watch watch;
    fx_watch_begin(&watch, &fresh->bounds);
    if (!status)
        status = fx_scope_graph(scope, input_count, inputs, output_count, outputs, &fresh->graph);
    if (!status)
        status = fx_guard(compile, fresh);
    status = fx_watch_end(&watch, status);
    if (status)
        fx_executable_free(fresh);
    else
        *executable = fresh;
    return status;
}

void fx_executable_free(fx_executable *executable) {
    if (!executable)
        return;
    fx_graph_free(executable->graph);
    fx_budget_release(executable->bounds.budget);
    fx_free(executable);
}

/* A named size is the atom of the first axis that has the name, which has been checked already. */
static fx_status check_input(const fx_value *declared, fx_tensor *const *inputs) {
    const fx_tensor *input = inputs[declared->index];
    if (!input)
        return fx_reject("the input '%s' is missing", declared->name);
    if (input->dtype != declared->dtype || !fx_shape_fits(&input->shape, &declared->shape))
        return fx_reject("the input '%s' must be %s %s, not %s %s", declared->name, fx_dtype_name(declared->dtype),
                         FX_SHAPE(&declared->shape), fx_dtype_name(input->dtype), FX_SHAPE(&input->shape));
    for (int axis = 0; axis < declared->shape.rank; axis++) {
        if (!fx_dim_is_formula(declared->shape.dims[axis]))
            continue;
        const fx_leaf *first = fx_dim_atom(declared->shape.dims[axis])->source;
        int64_t size = inputs[first->value->index]->shape.dims[first->index];
        if (size != input->shape.dims[axis])
            return fx_reject("%s is %" PRId64 " in the input '%s', but %" PRId64 " in '%s'", first->atom->name, size,
                             first->value->name, input->shape.dims[axis], declared->name);
    }
    return FX_OK;
}

fx_status fx_executable_run(fx_executable *executable, fx_tensor *const *inputs, fx_tensor **outputs) {
    const fx_values *parameters = &executable->graph->root.parameters;
    for (int i = 0; i < parameters->count; i++)
        FX_TRY(check_input(parameters->items[i], inputs));
    fx_watch watch;
    fx_watch_begin(&watch, &executable->bounds);
    const fx_run_options options = {.threads = fx_thread_count(executable->threads)};
    return fx_watch_end(&watch, fx_run_for_caller(executable->program, &options, inputs, outputs));
}
