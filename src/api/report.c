/* Reports, as callers see them. What is made on demand is made under the model's lock. */
#include "api/model.h"

typedef struct {
    fx_report *report;
    void (*body)(void *context);
    const char *name;
    size_t tensor;
    int axis;
    const fx_explanation *explanation;
    size_t link_index;
    const fx_link *link;
} request;

static fx_status serve(request *asked) {
    fx_model *model = asked->report->owner;
    fx_watch watch;
    fx_watch_begin(&watch, &model->bounds);
    fx_lock(&model->mutex);
    fx_status status = fx_guard(asked->body, asked);
    fx_unlock(&model->mutex);
    return fx_watch_end(&watch, status);
}

static void finish(void *asked) {
    fx_report_finish(((request *)asked)->report);
}

fx_status fx_signature_report(fx_signature *signature, const fx_report **report) {
    FX_TRY(serve(&(request){signature->report, finish}));
    *report = signature->report;
    return FX_OK;
}

const fx_finding *fx_report_finding(const fx_report *report, fx_finding_kind kind, size_t index) {
    return (unsigned)kind <= FX_PROBLEMS && index < (size_t)report->findings[kind].count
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

bool fx_report_operand(const fx_report *report, size_t tensor, size_t index, size_t *operand) {
    const fx_report_entry *entry = entry_at(report, tensor);
    if (!entry || !entry->operands || index >= (size_t)entry->operands->list.count)
        return false;
    *operand = entry->operands->list.items[index]->index;
    return true;
}

static void find(void *context) {
    request *asked = context;
    asked->tensor = fx_report_find(asked->report, asked->name)->index;
}

fx_status fx_report_find_tensor(const fx_report *report, const char *name, size_t *index) {
    request asked = {(fx_report *)report, find, name};
    FX_TRY(serve(&asked));
    *index = asked.tensor;
    return FX_OK;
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
    request asked = {(fx_report *)report, explain, NULL, tensor, axis};
    FX_TRY(serve(&asked));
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
    request asked = {(fx_report *)report, find_link, NULL, tensor, axis};
    FX_TRY(serve(&asked));
    *index = asked.link_index;
    return FX_OK;
}

static void get_link(void *context) {
    request *asked = context;
    asked->link = fx_link_at(asked->report, asked->link_index);
}

fx_status fx_report_link(const fx_report *report, size_t index, const fx_link **link) {
    request asked = {(fx_report *)report, get_link, .link_index = index};
    FX_TRY(serve(&asked));
    *link = asked.link;
    return FX_OK;
}
