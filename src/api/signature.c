/* Selecting a signature, and describing its inputs and outputs. */
#include "api/model.h"
#include "base/attempt.h"
#include "pass/pass.h"

static void free_graph(void *signature) {
    fx_graph_free(((fx_signature *)signature)->graph);
}

static void describe(fx_signature *signature) {
    free_graph(signature);
    fx_graph *graph = signature->graph = fx_graph_new();
    if (!graph)
        fx_raise(fx_out_of_memory());
    const fx_signature_ports *ports = &signature->ports;
    signature->report = FX_NEW(&graph->arena, fx_report, 1);
    *signature->report = (fx_report){graph, signature->model, signature->open ? signature->open->graph : NULL};
    graph->weights = &signature->model->source.state->weights;
    fx_lower_signature(signature, graph, FX_ASSUMING, NULL, signature->report);
    signature->inputs = FX_NEW(&graph->arena, fx_spec, ports->inputs.count);
    signature->outputs = FX_NEW(&graph->arena, fx_spec, ports->outputs.count);
    for (int i = 0; i < ports->inputs.count; i++) {
        const fx_value *input = graph->root.parameters.items[i];
        const fx_shape *declared = &ports->inputs.items[i].shape;
        signature->inputs[i] = fx_make_spec(&graph->arena, ports->inputs.items[i].name, input->dtype,
                                            declared->rank < 0 ? declared : &input->shape);
        signature->inputs[i].tensor = ports->inputs.items[i].tensor;
    }
    for (int i = 0; i < ports->outputs.count; i++) {
        const fx_port *port = &ports->outputs.items[i];
        const fx_value *output = graph->root.results.items[i];
        fx_shape shape = fx_shape_resolve(&output->shape);
        signature->outputs[i] =
            fx_make_spec(&graph->arena, port->name, output->dtype ? output->dtype : port->dtype, &shape);
        signature->outputs[i].tensor = port->tensor;
    }
}

void fx_describe(fx_arena *arena, fx_signature *signature) {
    fx_arena_own(arena, free_graph, signature);
    describe(signature);
    if (fx_find_ranks_from_use(arena, signature))
        describe(signature);
    if ((signature->stretches_inputs = fx_ties_may_mislead(signature->graph)))
        describe(signature);
    signature->is_guarded = fx_gains_from_guards(signature->graph);
}

static bool same_names(fx_names a, fx_names b) {
    bool same = !a.items == !b.items && (!a.items || a.count == b.count);
    for (size_t i = 0; same && a.items && i < a.count; i++)
        same = !strcmp(a.items[i], b.items[i]);
    return same;
}

static fx_signature *find_selected(const fx_model *model, const fx_selection *wanted) {
    fx_signature *signature = model->signatures;
    for (; signature; signature = signature->next) {
        const fx_selection *own = &signature->selection;
        if ((own->name && wanted->name ? !strcmp(own->name, wanted->name) : own->name == wanted->name) &&
            same_names(own->inputs, wanted->inputs) && same_names(own->outputs, wanted->outputs))
            break;
    }
    return signature;
}

typedef struct {
    fx_model *model;
    fx_selection selection;
    fx_signature *signature;
} selecting;

static void make_signature(fx_arena *arena, void *context) {
    selecting *work = context;
    const fx_source *source = &work->model->source;
    const fx_selection *wanted = &work->selection;
    fx_signature *signature = work->signature = FX_NEW(arena, fx_signature, 1);
    signature->model = work->model;
    signature->ports = source->front_end->choose_ports(source, arena, wanted);
    signature->selection = (fx_selection){wanted->name ? fx_arena_format(arena, "%s", wanted->name) : NULL,
                                          fx_copy_names(arena, wanted->inputs), fx_copy_names(arena, wanted->outputs)};
    fx_suppose_named_sizes(arena, signature);
    fx_describe(arena, signature);
}

static void select_signature(void *context) {
    selecting *work = context;
    fx_model *model = work->model;
    if ((work->signature = find_selected(model, &work->selection)))
        return;
    fx_check(fx_attempt(&model->arena, make_signature, work));
    work->signature->next = model->signatures;
    model->signatures = work->signature;
}

fx_status fx_model_select(fx_model *model, const char *name, size_t input_count, const char *const *inputs,
                          size_t output_count, const char *const *outputs, fx_signature **signature) {
    selecting work = {model, {name, {input_count, inputs}, {output_count, outputs}}};
    if (!(work.signature = find_selected(model, &work.selection)))
        FX_TRY(fx_model_build(model, select_signature, &work));
    *signature = work.signature;
    return FX_OK;
}

fx_status fx_model_signature(fx_model *model, const char *name, fx_signature **signature) {
    return fx_model_select(model, name, 0, NULL, 0, NULL, signature);
}

const fx_spec *fx_signature_input(const fx_signature *signature, size_t index) {
    return index < (size_t)signature->ports.inputs.count ? &signature->inputs[index] : NULL;
}

const fx_spec *fx_signature_output(const fx_signature *signature, size_t index) {
    return index < (size_t)signature->ports.outputs.count ? &signature->outputs[index] : NULL;
}

fx_status fx_signature_find_input(const fx_signature *signature, const char *name, size_t *index) {
    const fx_ports *ports = &signature->ports.inputs;
    int found = fx_find_port(ports, name);
    if (found >= 0) {
        *index = (size_t)found;
        return FX_OK;
    }
    fx_text names = fx_port_names(ports);
    fx_status status = fx_reject("the model has no input '%s'. Its inputs are: %s", name, fx_text_string(&names));
    fx_text_free(&names);
    return status;
}
