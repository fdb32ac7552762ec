/* Reports, as callers see them. What is made on demand is made under the model's lock. */
#include "api/model.h"
#include "api/scope.h"
#include "report/requirement.h"

typedef struct {
    fx_report *report;
    size_t tensor;
    int axis;
    const fx_explanation *explanation;
    size_t link_index;
    const fx_link *link;
} request;

static void finish(void *report) {
    fx_report_finish(report);
}

/* A scope's report has no model, and like the scope serves one thread at a time. */
static fx_status guarded(const fx_report *report, void (*body)(void *), void *context) {
    return report->owner ? fx_model_locked(report->owner, body, context) : fx_guard(body, context);
}

static void free_graph(void *graph) {
    fx_graph_free(*(fx_graph **)graph);
}

static void make_room(fx_scope *scope, void *context) {
    fx_arena *arena = scope->recording->shown->arena;
    fx_arena_own(arena, free_graph, *(fx_graph ***)context = FX_NEW(arena, fx_graph *, 1));
}

fx_status fx_scope_report(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                          fx_output *const *outputs, const fx_report **report) {
    fx_graph **graph;
    fx_report *made;
    if (!fx_scope_try(scope, make_room, (void *)&graph))
        return fx_scope_status(scope);
    FX_TRY(fx_scope_graph_for_people(scope, input_count, inputs, output_count, outputs, graph, &made));
    FX_TRY(fx_guard(finish, made));
    *report = made;
    return FX_OK;
}

fx_status fx_report_check(const fx_report *report, fx_tensor *const *inputs, fx_found found, void *context) {
    const fx_values *parameters = &report->graph->root.parameters;
    for (int i = 0; i < parameters->count; i++) {
        const fx_value *declared = parameters->items[i];
        if (inputs[i] && (inputs[i]->device || inputs[i]->dtype != declared->dtype ||
                          !fx_shape_fits(&inputs[i]->shape, &declared->shape)))
            return fx_reject("the input '%s' must be %s %s on the CPU, not %s %s", declared->name,
                             fx_dtype_name(declared->dtype), FX_SHAPE(&declared->shape),
                             fx_dtype_name(inputs[i]->dtype), FX_SHAPE(&inputs[i]->shape));
    }
    const fx_model *model = report->owner;
    fx_watch watch;
    fx_watch_begin(&watch, model ? &model->bounds : &(fx_bounds){0});
    return fx_watch_end(&watch, fx_check_examples(report->graph, inputs, model ? model->threads : 0, found, context));
}

fx_status fx_signature_report(fx_signature *signature, const fx_report **report) {
    FX_TRY(fx_model_locked(signature->model, finish, signature->report));
    *report = signature->report;
    return FX_OK;
}

const fx_finding *fx_report_finding(const fx_report *report, fx_finding_kind kind, size_t index) {
    return (unsigned)kind < FX_FINDING_KINDS && index < (size_t)report->findings[kind].count
               ? &report->findings[kind].items[index]
               : NULL;
}

static fx_report_entry *entry_at(const fx_report *report, size_t index) {
    return index < (size_t)report->entries.count ? report->entries.items[index] : NULL;
}

const fx_spec *fx_report_tensor(const fx_report *report, size_t index) {
    return entry_at(report, index) ? &entry_at(report, index)->spec : NULL;
}

const char *fx_report_op(const fx_report *report, size_t tensor) {
    return entry_at(report, tensor) ? entry_at(report, tensor)->origin->op : NULL;
}

const fx_source_line *fx_report_source(const fx_report *report, size_t tensor) {
    return entry_at(report, tensor) ? entry_at(report, tensor)->origin->source : NULL;
}

bool fx_report_operand(const fx_report *report, size_t tensor, size_t index, size_t *operand) {
    const fx_report_entry *entry = entry_at(report, tensor);
    if (!entry || !entry->operands || index >= (size_t)entry->operands->list.count)
        return false;
    *operand = entry->operands->list.items[index]->index;
    return true;
}

static void explain(void *context) {
    request *asked = context;
    asked->explanation = fx_explain(asked->report, entry_at(asked->report, asked->tensor), asked->axis);
}

static fx_status check_axis(const fx_report *report, size_t tensor, int axis) {
    const fx_report_entry *entry = entry_at(report, tensor);
    if (!entry || axis < 0 || axis >= entry->shape.rank)
        return fx_reject("the report has no tensor %zu with an axis %d", tensor, axis);
    return FX_OK;
}

fx_status fx_report_why(const fx_report *report, size_t tensor, int axis, const fx_cause **causes, size_t *count) {
    FX_TRY(check_axis(report, tensor, axis));
    request asked = {(fx_report *)report, tensor, axis};
    FX_TRY(guarded(report, explain, &asked));
    *causes = asked.explanation->causes.items;
    *count = (size_t)asked.explanation->causes.count;
    return FX_OK;
}

static void find_link(void *context) {
    request *asked = context;
    asked->link_index = fx_find_link(asked->report, entry_at(asked->report, asked->tensor), asked->axis);
}

fx_status fx_report_find_link(const fx_report *report, size_t tensor, int axis, size_t *index) {
    FX_TRY(check_axis(report, tensor, axis));
    request asked = {(fx_report *)report, tensor, axis};
    FX_TRY(guarded(report, find_link, &asked));
    *index = asked.link_index;
    return FX_OK;
}

static void get_link(void *context) {
    request *asked = context;
    asked->link = fx_link_at(asked->report, asked->link_index);
}

fx_status fx_report_link(const fx_report *report, size_t index, const fx_link **link) {
    request asked = {(fx_report *)report, .link_index = index};
    FX_TRY(guarded(report, get_link, &asked));
    *link = asked.link;
    return FX_OK;
}
