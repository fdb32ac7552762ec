/* Running a signature: its inputs are checked, and its program is compiled once for each set of their ranks. */
#include "api/lowering.h"
#include "api/tensor.h"
#include "base/threads.h"
#include "cpu/cpu.h"
#include "exec/faults.h"
#include "report/replay.h"

enum { OUTPUTS_ON_STACK = 8 };

/* One that is outdated stays until the model goes, since another thread may be running it. */
typedef struct fx_compiled {
    struct fx_compiled *next;
    const fx_signature *signature;
    int version, *ranks;
    fx_program *program;
    _Atomic(fx_graph *) twins[2]; /* the same graph with no passes, by mode, once a replay has needed it */
} compiled;

static int rank_of(const fx_port *port, const fx_tensor *input) {
    return input ? input->shape.rank : port->shape.rank;
}

static compiled *find_program(const fx_signature *signature, fx_tensor *const *inputs) {
    const fx_ports *ports = &signature->ports.inputs;
    int version = fx_model_version(signature->model);
    for (compiled *entry = signature->programs; entry && entry->version == version; entry = entry->next) {
        int i = 0;
        while (i < ports->count && entry->ranks[i] == rank_of(&ports->items[i], inputs ? inputs[i] : NULL))
            i++;
        if (i == ports->count)
            return entry;
    }
    return NULL;
}

static void compile(fx_graph *graph, void *context) {
    compiled *entry = context;
    fx_lower_signature(entry->signature, graph, FX_STRICT, entry->ranks, NULL);
    fx_refuse_faults(graph, false);
    entry->program = fx_compile(graph, &fx_cpu);
}

typedef struct {
    fx_signature *signature;
    fx_tensor *const *inputs; /* or NULL */
    compiled *entry;
} compiling;

static void add_program(void *context) {
    compiling *work = context;
    fx_signature *signature = work->signature;
    fx_model *model = signature->model;
    const fx_ports *ports = &signature->ports.inputs;
    /* Lowering may find that a variable which it has already folded is written. It is then done again. */
    while (!(work->entry = find_program(signature, work->inputs))) {
        compiled *entry = FX_NEW(&model->arena, compiled, 1);
        *entry = (compiled){signature->programs, signature, fx_model_version(model),
                            FX_NEW(&model->arena, int, ports->count)};
        for (int i = 0; i < ports->count; i++)
            entry->ranks[i] = rank_of(&ports->items[i], work->inputs ? work->inputs[i] : NULL);
        fx_model_new_graph(model, compile, entry);
        signature->programs = entry;
    }
}

static void refuse_unknown_ops(void *graph) {
    fx_refuse_faults(graph, true);
}

static void prepare(void *context) {
    compiling *work = context;
    const fx_signature *signature = work->signature;
    fx_graph *graph = signature->report->graph;
    fx_check(fx_guard(refuse_unknown_ops, graph));
    for (int i = 0; i < signature->ports.inputs.count; i++)
        if (signature->ports.inputs.items[i].shape.rank < 0)
            return;
    add_program(work);
}

fx_status fx_signature_prepare(fx_signature *signature) {
    return fx_model_build(signature->model, prepare, &(compiling){signature});
}

static fx_status check_input(const fx_signature *signature, int index, const fx_tensor *input) {
    const fx_port *port = &signature->ports.inputs.items[index];
    const fx_value *declared = signature->report->graph->root.parameters.items[index];
    if (!input && declared->need == FX_NEEDED) {
        fx_text names = fx_port_names(&signature->ports.inputs);
        fx_status status =
            fx_reject("the input '%s' is missing. The inputs are: %s", port->name, fx_text_string(&names));
        fx_text_free(&names);
        return status;
    }
    if (input && input->dtype != port->dtype)
        return fx_reject("the input '%s' must be %s, not %s", port->name, fx_dtype_name(port->dtype),
                         fx_dtype_name(input->dtype));
    if (input && !fx_shape_fits(&input->shape, &port->shape))
        return fx_reject("the input '%s' must have the shape %s, not %s", port->name, FX_SHAPE(&declared->shape),
                         FX_SHAPE(&input->shape));
    return FX_OK;
}

typedef struct {
    compiled *entry;
    fx_mode mode;
} twinning;

static void lower_twin(fx_graph *graph, void *context) {
    const twinning *work = context;
    fx_lower_signature(work->entry->signature, graph, work->mode, work->entry->ranks, NULL);
}

static void add_twin(void *context) {
    twinning *work = context;
    if (!work->entry->twins[work->mode])
        work->entry->twins[work->mode] = fx_model_new_graph(work->entry->signature->model, lower_twin, work);
}

static fx_status need_twin(compiled *entry, fx_mode mode) {
    return entry->twins[mode] ? FX_OK : fx_model_build(entry->signature->model, add_twin, &(twinning){entry, mode});
}

static fx_status check_formulas(compiled *entry, fx_tensor *const *inputs) {
    for (fx_mode mode = FX_STRICT; mode <= FX_ASSUMING; mode++) {
        FX_TRY(need_twin(entry, mode));
        FX_TRY(fx_check_formulas(entry->twins[mode], inputs, fx_thread_count(entry->signature->model->threads)));
    }
    return FX_OK;
}

static fx_status explain(fx_status failure, compiled *entry, fx_tensor *const *inputs) {
    fx_status status = need_twin(entry, FX_ASSUMING);
    fx_status_free(status);
    return status ? failure
                  : fx_add_broken_requirement(failure, entry->twins[FX_ASSUMING], inputs,
                                              fx_thread_count(entry->signature->model->threads));
}

static fx_status hand_out(int count, fx_tensor *results, fx_tensor **outputs) {
    for (int i = 0; i < count; i++) {
        fx_status status = fx_tensor_hand_out(&results[i], &outputs[i]);
        if (!status)
            continue;
        for (int k = i + 1; k < count; k++)
            fx_tensor_release(&results[k], NULL);
        while (i--) {
            fx_tensor_free(outputs[i]);
            outputs[i] = NULL;
        }
        return status;
    }
    return FX_OK;
}

fx_status fx_run_for_caller(fx_program *program, int threads, fx_tensor *const *inputs, fx_tensor **outputs) {
    int count = program->graph->root.results.count;
    fx_tensor few[OUTPUTS_ON_STACK],
        *results = count <= OUTPUTS_ON_STACK ? few : fx_allocate_zeroed((size_t)count, sizeof *results);
    if (!results)
        return fx_out_of_memory();
    fx_status status = fx_program_run(program, threads, inputs, results);
    if (!status)
        status = hand_out(count, results, outputs);
    if (results != few)
        fx_free(results);
    return status;
}

static fx_status run(fx_signature *signature, fx_tensor *const *inputs, fx_tensor **outputs) {
    for (int i = 0; i < signature->ports.inputs.count; i++)
        FX_TRY(check_input(signature, i, inputs[i]));
    FX_TRY(fx_check_ties(signature, inputs));
    compiling work = {signature, inputs, find_program(signature, inputs)};
    if (!work.entry)
        FX_TRY(fx_model_build(signature->model, add_program, &work));
    for (int i = 0; i < signature->ports.inputs.count; i++)
        if (!inputs[i] && work.entry->program->inputs[i] >= 0)
            return fx_reject("the input '%s' is missing", signature->inputs[i].name);
    if (signature->model->checks_formulas)
        FX_TRY(check_formulas(work.entry, inputs));
    fx_status status =
        fx_run_for_caller(work.entry->program, fx_thread_count(signature->model->threads), inputs, outputs);
    return fx_status_code(status) == FX_INVALID_ARGUMENT ? explain(status, work.entry, inputs) : status;
}

fx_status fx_signature_run(fx_signature *signature, fx_tensor *const *inputs, fx_tensor **outputs) {
    fx_watch watch;
    fx_watch_begin(&watch, &signature->model->bounds);
    return fx_watch_end(&watch, run(signature, inputs, outputs));
}
