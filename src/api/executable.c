/* Compiling part of a scope, and running it. */
#include <inttypes.h>

#include "api/model.h"
#include "api/scope.h"
#include "base/threads.h"
#include "cuda/cuda.h"
#include "exec/capture.h"
#include "exec/faults.h"
#include "ops/random/primitives.h"
#include "ops/state/primitives.h"
#include "pass/unread.h"
#include "report/requirement.h"

struct fx_executable {
    fx_graph *graph;
    fx_program *program;
    fx_graph *explaining; /* the same for people, if its nodes have source lines */
    int threads;
    fx_bounds bounds;
    fx_purity purity;
};

static void note_purity(fx_node *node, void *context) {
    fx_purity *purity = context;
    const fx_op *op = node->op;
    if (node->need != FX_NEEDED)
        return;
    if ((op->flags & FX_EFFECT && op != &fx_op_assert) || op == &fx_op_advance_stream)
        *purity = FX_HAS_EFFECTS;
    else if (op == &fx_op_read_variable && *purity == FX_PURE)
        *purity = FX_READS_VARIABLES;
}

static void note_source(fx_node *node, void *found) {
    *(bool *)found |= node->origin->source != NULL;
}

typedef struct {
    fx_executable *executable;
    const fx_backend *backend;
    bool *read; /* of a derivative; else NULL */
} compiling;

static void compile(void *context) {
    const compiling *work = context;
    fx_executable *executable = work->executable;
    fx_graph_mark(executable->graph);
    fx_refuse_faults(executable->graph, false);
    executable->program = fx_compile(executable->graph, work->backend);
    const fx_region *root = &executable->graph->root;
    fx_region_walk(&executable->graph->root, note_purity, &executable->purity);
    const bool *read = work->read ? fx_skip_unread(executable->graph) : NULL;
    for (int i = 0; read && i < root->parameters.count; i++) {
        const fx_value *input = root->parameters.items[i];
        work->read[i] = read[input->id] || !fx_is_float(fx_part_dtype(input->dtype));
    }
}

fx_status fx_scope_compile(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                           fx_output *const *outputs, const fx_options *options, fx_executable **executable) {
    return fx_scope_compile_derivative(scope, input_count, inputs, output_count, outputs, options, NULL, executable);
}

fx_status fx_scope_compile_derivative(fx_scope *scope, size_t input_count, fx_output *const *inputs,
                                      size_t output_count, fx_output *const *outputs, const fx_options *options,
                                      bool *read, fx_executable **executable) {
    fx_executable *fresh = fx_allocate_zeroed(1, sizeof *fresh);
    if (!fresh)
        return fx_out_of_memory();
    options = fx_options_or_defaults(options);
    fresh->threads = options->threads;
    fx_status status = fx_make_bounds(options, &fresh->bounds);
    const fx_backend *backend = NULL;
    if (!status)
        status = fx_backend_for(options->device, &backend);
    fx_watch watch;
    fx_watch_begin(&watch, &fresh->bounds);
    if (!status)
        status = fx_scope_graph(scope, input_count, inputs, output_count, outputs, &fresh->graph);
    bool has_lines = false;
    if (!status)
        fx_region_walk(&fresh->graph->root, note_source, &has_lines);
    /* A failure of a derivative has been met, and explained, on the way forward. */
    if (has_lines && !read)
        status = fx_scope_graph_for_people(scope, input_count, inputs, output_count, outputs, &fresh->explaining, NULL);
    if (status && has_lines && !fx_is_fatal(status)) {
        fx_status_free(status);
        status = FX_OK;
    }
    if (!status)
        status = fx_guard(compile, &(compiling){fresh, backend, read});
    status = fx_watch_end(&watch, status);
    if (status)
        fx_executable_free(fresh);
    else
        *executable = fresh;
    return status;
}

fx_purity fx_executable_purity(const fx_executable *executable) {
    return executable->purity;
}

bool fx_cuda_can_capture(const fx_executable *executable, const bool *on_gpu) {
    return fx_can_be_captured(executable->program, on_gpu);
}

void fx_executable_free(fx_executable *executable) {
    if (!executable)
        return;
    fx_graph_free(executable->graph);
    fx_graph_free(executable->explaining);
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

static fx_status explain_on_host(fx_status failure, const fx_failed_run *run, void *graph) {
    return fx_add_broken_requirement(failure, graph, NULL, run);
}

static fx_status explain(fx_status failure, const fx_failed_run *run, void *graph) {
    return fx_explain_on_host(failure, run, explain_on_host, graph);
}

static fx_status run(fx_executable *executable, fx_tensor *const *inputs, fx_buffer **offered, fx_tensor **outputs) {
    const fx_values *parameters = &executable->graph->root.parameters;
    for (int i = 0; i < parameters->count; i++) {
        FX_TRY(check_input(parameters->items[i], inputs));
        if (inputs[i]->device)
            FX_TRY(fx_check_input_device(executable->program->backend, parameters->items[i]->name, inputs[i]));
    }
    fx_watch watch;
    fx_watch_begin(&watch, &executable->bounds);
    const fx_run_options options = {.threads = fx_thread_count(executable->threads),
                                    .explain = executable->explaining ? explain : NULL,
                                    .context = executable->explaining,
                                    .offered = offered};
    return fx_watch_end(&watch, fx_run_for_caller(executable->program, &options, inputs, outputs));
}

fx_status fx_executable_run(fx_executable *executable, fx_tensor *const *inputs, fx_tensor **outputs) {
    return run(executable, inputs, NULL, outputs);
}

/* Any value of that size may take the room, so it must not be one that a variable or a second output could keep. */
fx_status fx_executable_run_in(fx_executable *executable, fx_tensor *const *inputs, void *room, size_t bytes,
                               fx_tensor **outputs) {
    enum { DEVICE_ALIGNMENT = 256 };
    const size_t alignment = executable->program->backend->host ? DEVICE_ALIGNMENT : FX_ALIGNMENT;
    const bool usable = executable->purity != FX_HAS_EFFECTS && executable->graph->root.results.count == 1 && room &&
                        !((uintptr_t)room & (alignment - 1));
    fx_buffer *offered = usable ? fx_buffer_wrap(room, bytes, NULL) : NULL;
    fx_status status = run(executable, inputs, &offered, outputs);
    fx_buffer_release(offered, NULL);
    return status;
}
