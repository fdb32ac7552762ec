/* Running a signature: its inputs are checked, and its program is compiled once for each set of their ranks. */
#include "api/model.h"
#include "api/tensor.h"
#include "base/threads.h"
#include "cuda/cuda.h"
#include "exec/faults.h"
#include "graph/guards.h"
#include "report/replay.h"
#include "report/requirement.h"

enum { OUTPUTS_ON_STACK = 8, KEY_WORDS_ON_STACK = 64 };

/* What a model's cache may hold for a signature and its inputs' ranks. The graphs have had no passes. */
typedef enum { PROGRAM, GUARDED_PROGRAM, STRICT_GRAPH, ASSUMING_GRAPH } product;

typedef struct {
    const fx_signature *signature;
    fx_tensor *const *inputs; /* or NULL */
    product wanted;
} request;

static void *build(fx_graph *graph, void *context) {
    const request *asked = context;
    const fx_ports *ports = &asked->signature->ports.inputs;
    int *ranks = FX_NEW(&graph->arena, int, ports->count);
    for (int i = 0; i < ports->count; i++)
        ranks[i] = asked->inputs && asked->inputs[i] ? asked->inputs[i]->shape.rank : ports->items[i].shape.rank;
    /* A replay has no lock, and so cannot ask the store for a weight's elements. */
    const fx_model *model = asked->signature->model;
    const bool is_program = asked->wanted == PROGRAM || asked->wanted == GUARDED_PROGRAM;
    graph->is_guarded = asked->wanted == GUARDED_PROGRAM;
    graph->weights = !is_program && model->checks_formulas ? NULL : &model->source.state->weights;
    fx_lower_signature(asked->signature, graph, asked->wanted == ASSUMING_GRAPH ? FX_ASSUMING : FX_STRICT, ranks, NULL);
    if (!is_program)
        return graph;
    fx_refuse_faults(graph, false);
    return fx_compile(graph, model->backend);
}

/* Inputs fit their ports, so only the ranks that those leave open are in the key. */
static fx_status lease(const fx_signature *signature, fx_tensor *const *inputs, product wanted, fx_lease *leased) {
    const fx_ports *ports = &signature->ports.inputs;
    const size_t most = 2 + (size_t)ports->count;
    intptr_t few[KEY_WORDS_ON_STACK], *key = most <= FX_COUNT(few) ? few : fx_allocate(most * sizeof *key);
    if (!key)
        return fx_out_of_memory();
    size_t count = 0;
    key[count++] = (intptr_t)signature;
    key[count++] = wanted;
    for (int i = 0; i < ports->count; i++)
        if (ports->items[i].shape.rank < 0)
            key[count++] = inputs && inputs[i] ? inputs[i]->shape.rank : FX_UNKNOWN_RANK;
    fx_status status = fx_lease_begin(&signature->model->programs, key, count * sizeof *key, build,
                                      &(request){signature, inputs, wanted}, leased);
    if (key != few)
        fx_free(key);
    return status;
}

/* A guarded graph may be refused for what only its guards lead to, so the other has the last word. */
static fx_status lease_program(const fx_signature *signature, fx_tensor *const *inputs, fx_lease *leased) {
    if (signature->is_guarded) {
        fx_status status = lease(signature, inputs, GUARDED_PROGRAM, leased);
        if (status ? fx_is_fatal(status) : !inputs || fx_guards_hold(((fx_program *)leased->result)->graph, inputs))
            return status;
        if (!status)
            fx_lease_end(leased);
        fx_status_free(status);
    }
    return lease(signature, inputs, PROGRAM, leased);
}

static void refuse_unknown_ops(void *graph) {
    fx_refuse_faults(graph, true);
}

fx_status fx_signature_prepare(fx_signature *signature) {
    FX_TRY(fx_guard(refuse_unknown_ops, signature->report->graph));
    for (int i = 0; i < signature->ports.inputs.count; i++)
        if (signature->ports.inputs.items[i].shape.rank < 0)
            return FX_OK;
    fx_lease program;
    FX_TRY(lease_program(signature, NULL, &program));
    fx_lease_end(&program);
    return FX_OK;
}

static fx_status check_input(const fx_signature *signature, int index, const fx_tensor *input) {
    const fx_port *port = &signature->ports.inputs.items[index];
    const fx_value *declared = signature->report->graph->root.parameters.items[index];
    if (!input && declared->need == FX_NEEDED) {
        fx_text names = fx_port_names(&signature->ports.inputs);
        fx_status status =
            fx_reject("the input '%s' is missing. The inputs are: %s", port->name, fx_text_string(&names));
        fx_text_free(&names);
        const fx_traces *choices = signature->ports.choices;
        return choices && choices->count > 1
                   ? fx_list_traces(fx_add_line(status, "The function has these traces:"), choices)
                   : status;
    }
    if (input && input->dtype != port->dtype)
        return fx_reject("the input '%s' must be %s, not %s", port->name, fx_dtype_name(port->dtype),
                         fx_dtype_name(input->dtype));
    if (input && !fx_shape_fits(&input->shape, &port->shape))
        return fx_reject("the input '%s' must have the shape %s, not %s", port->name, FX_SHAPE(&declared->shape),
                         FX_SHAPE(&input->shape));
    return input && input->device ? fx_check_input_device(signature->model->backend, port->name, input) : FX_OK;
}

static fx_status check_formulas(const fx_signature *signature, fx_tensor *const *inputs, product which) {
    fx_lease graph = {0};
    FX_TRY(lease(signature, inputs, which, &graph));
    fx_status status = fx_check_formulas(graph.result, inputs, fx_thread_count(signature->model->threads));
    fx_lease_end(&graph);
    return status;
}

/* It does not if it has other ranks or sample values, or may have folded a variable that has since changed. */
static bool report_describes(const fx_signature *signature, fx_tensor *const *inputs) {
    const fx_values *parameters = &signature->report->graph->root.parameters;
    bool describes = signature->model->source.state->version == 0;
    for (int i = 0; describes && i < parameters->count; i++)
        describes = !fx_supposition_for(signature, i, true) &&
                    (!inputs[i] || inputs[i]->shape.rank == parameters->items[i]->shape.rank);
    return describes;
}

static fx_status explain_on_host(fx_status failure, const fx_failed_run *run, void *context) {
    const fx_signature *signature = context;
    const fx_signature *open = signature->open;
    const fx_graph *unsupposed = open && report_describes(open, run->inputs) ? open->graph : NULL;
    if (report_describes(signature, run->inputs))
        return fx_add_broken_requirement(failure, signature->graph, unsupposed, run);
    fx_lease graph = {0};
    fx_status refusal = lease(signature, run->inputs, ASSUMING_GRAPH, &graph);
    if (!refusal) {
        failure = fx_add_broken_requirement(failure, graph.result, unsupposed, run);
        fx_lease_end(&graph);
    }
    fx_status_free(refusal);
    return failure;
}

static fx_status explain(fx_status failure, const fx_failed_run *run, void *signature) {
    return fx_explain_on_host(failure, run, explain_on_host, signature);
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

fx_status fx_run_for_caller(fx_program *program, const fx_run_options *options, fx_tensor *const *inputs,
                            fx_tensor **outputs) {
    int count = program->graph->root.results.count;
    fx_tensor few[OUTPUTS_ON_STACK],
        *results = count <= OUTPUTS_ON_STACK ? few : fx_allocate_zeroed((size_t)count, sizeof *results);
    if (!results)
        return fx_out_of_memory();
    fx_status status = fx_program_run(program, options, inputs, results);
    if (!status)
        status = hand_out(count, results, outputs);
    if (results != few)
        fx_free(results);
    return status;
}

static fx_status run_program(fx_signature *signature, const fx_lease *leased, fx_tensor *const *inputs,
                             fx_tensor **outputs) {
    fx_program *program = leased->result;
    for (int i = 0; i < signature->ports.inputs.count; i++)
        if (!inputs[i] && program->inputs[i] >= 0)
            return fx_reject("the input '%s' is missing", signature->inputs[i].name);
    bool replays = signature->model->checks_formulas;
    for (int i = 0; replays && i < signature->ports.inputs.count; i++)
        replays = !inputs[i] || !inputs[i]->device;
    if (replays) {
        FX_TRY(check_formulas(signature, inputs, STRICT_GRAPH));
        FX_TRY(check_formulas(signature, inputs, ASSUMING_GRAPH));
    }
    const fx_run_options options = {.threads = fx_thread_count(signature->model->threads),
                                    .alone = leased->alone,
                                    .explain = explain,
                                    .context = signature};
    return fx_run_for_caller(program, &options, inputs, outputs);
}

static fx_status run(fx_signature *signature, fx_tensor *const *inputs, fx_tensor **outputs) {
    for (int i = 0; i < signature->ports.inputs.count; i++)
        FX_TRY(check_input(signature, i, inputs[i]));
    FX_TRY(fx_check_ties(signature, inputs));
    fx_lease program;
    FX_TRY(lease_program(signature, inputs, &program));
    fx_status status = run_program(signature, &program, inputs, outputs);
    fx_lease_end(&program);
    return status;
}

static fx_status run_with_defaults(fx_signature *signature, fx_tensor *const *inputs, fx_tensor **outputs) {
    const fx_ports *ports = &signature->ports.inputs;
    bool takes_default = false;
    for (int i = 0; i < ports->count; i++)
        takes_default |= !inputs[i] && ports->items[i].fallback;
    if (!takes_default)
        return run(signature, inputs, outputs);
    fx_tensor *copies = fx_allocate_zeroed((size_t)ports->count, sizeof(fx_tensor) + sizeof(fx_tensor *));
    if (!copies)
        return fx_out_of_memory();
    fx_tensor **filled = (fx_tensor **)(copies + ports->count);
    for (int i = 0; i < ports->count; i++) {
        filled[i] = inputs[i] || !ports->items[i].fallback ? inputs[i] : &copies[i];
        if (filled[i] != inputs[i]) {
            copies[i] = *ports->items[i].fallback;
            copies[i].buffer = NULL; /* as a caller's memory, which is neither changed nor handed out */
        }
    }
    fx_status status = run(signature, filled, outputs);
    fx_free(copies);
    return status;
}

fx_status fx_signature_run(fx_signature *signature, fx_tensor *const *inputs, fx_tensor **outputs) {
    fx_watch watch;
    fx_watch_begin(&watch, &signature->model->bounds);
    return fx_watch_end(&watch, run_with_defaults(signature, inputs, outputs));
}

fx_status fx_signature_profile(fx_signature *signature, fx_tensor *const *inputs, fx_step_timed timed, void *context) {
    size_t count = (size_t)signature->ports.outputs.count;
    fx_tensor **outputs = fx_allocate_zeroed(count + 1, sizeof(fx_tensor *));
    if (!outputs)
        return fx_out_of_memory();
    fx_time_steps(&(fx_step_timer){timed, context});
    fx_status status = fx_signature_run(signature, inputs, outputs);
    fx_time_steps(NULL);
    for (size_t i = 0; !status && i < count; i++)
        fx_tensor_free(outputs[i]);
    fx_free(outputs);
    return status;
}
