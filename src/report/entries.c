/* A report's tensors, and their names. */
#include "base/attempt.h"
#include "report/report.h"

enum { MOST_SUGGESTIONS = 8 };

/* A function that is called twice has its nodes twice. */
static const char *name_for(fx_arena *arena, fx_table *counts, const fx_report_entry *entry) {
    const char *name = fx_arena_format(arena, "%s:%d", entry->origin->name, entry->output);
    int *count = fx_table_named(counts, name);
    if (count)
        return fx_arena_format(arena, "%s#%d:%d", entry->origin->name, ++*count, entry->output);
    fx_table_name(arena, counts, name, fx_arena_copy(arena, &(int){1}, sizeof(int)));
    return name;
}

static void keep_operands(fx_operands *operands) {
    if (!operands || operands->settled)
        return;
    int kept = 0;
    for (int i = 0; i < operands->list.count; i++)
        if (operands->list.items[i]->spec.name)
            operands->list.items[kept++] = operands->list.items[i];
    operands->list.count = kept;
    operands->settled = true;
}

static void settle_entries(fx_arena *arena, void *context) {
    fx_report *report = context;
    report->names = report->origins = (fx_table){0};
    fx_table counts = {0};
    int kept = 0;
    for (int i = 0; i < report->entries.count; i++)
        if (fx_region_is_kept(report->entries.items[i]->region))
            report->entries.items[kept++] = report->entries.items[i];
    report->entries.count = kept;
    for (int outermost = 1; outermost >= 0; outermost--)
        for (int i = 0; i < kept; i++)
            if (report->entries.items[i]->outermost == outermost)
                report->entries.items[i]->spec.name = name_for(arena, &counts, report->entries.items[i]);
    for (int i = 0; i < kept; i++) {
        fx_report_entry *entry = report->entries.items[i];
        keep_operands(entry->operands);
        entry->index = (size_t)i;
        entry->shape = fx_shape_resolve(&entry->shape);
        entry->spec = fx_make_spec(arena, entry->spec.name, entry->value->dtype, &entry->shape);
        if (!fx_table_named(&report->names, entry->spec.name))
            fx_table_name(arena, &report->names, entry->spec.name, entry);
        if (!fx_table_get(&report->origins, &entry->origin, sizeof(const fx_origin *)))
            fx_table_put(arena, &report->origins, &entry->origin, sizeof(const fx_origin *), entry);
        if (entry->input)
            fx_table_put(arena, &report->origins, &entry->input, sizeof(const fx_origin *), entry);
    }
}

/* It may be called again after a failure, by when the facts that the entries rest on may be gone. */
void fx_report_finish(fx_report *report) {
    if (!report->settled)
        fx_check(fx_attempt(&report->graph->arena, settle_entries, report));
    report->settled = true;
    if (!report->finished)
        fx_gather_findings(report);
    report->finished = true;
}

static bool ends_in_scope(const char *name, const char *ending) {
    size_t length = strlen(name), own = strlen(ending);
    return length > own && name[length - own - 1] == '/' && !strcmp(name + length - own, ending);
}

static fx_report_entry *named(const fx_report *report, const char *name) {
    fx_report_entry *aliased = fx_table_named(&report->aliases, name);
    return aliased ? aliased : fx_table_named(&report->names, name);
}

/* `endings` is how many names end in the full one. */
static fx_status refuse_name(const fx_report *report, const char *name, const char *full, int endings) {
    const char *last = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    fx_text near = {0};
    int shown = 0;
    for (int i = 0; i < report->entries.count && shown < MOST_SUGGESTIONS; i++) {
        const char *own = report->entries.items[i]->spec.name;
        if (endings ? ends_in_scope(own, full) : strcasestr(own, last) != NULL) {
            fx_text_add_item(&near, own);
            shown++;
        }
    }
    const char *list = fx_text_string(&near);
    fx_status status;
    if (near.failed)
        status = fx_out_of_memory();
    else if (endings)
        status = fx_reject("%d tensors have a name that ends in '%s', such as: %s", endings, name, list);
    else
        status = fx_reject("there is no tensor '%s' on the way to the outputs. %s%s", name,
                           shown ? "These come close: " : "`flexor shapes` lists those that are.", list);
    fx_text_free(&near);
    return status;
}

/* `full` is the name with its output's number. */
static fx_status find_tensor(const fx_report *report, const char *name, const char *full, size_t *index) {
    const fx_report_entry *found = named(report, name) ? named(report, name) : named(report, full);
    int endings = 0;
    for (int i = 0, count = found ? 0 : report->entries.count; i < count; i++)
        if (ends_in_scope(report->entries.items[i]->spec.name, full) && !endings++)
            found = report->entries.items[i];
    if (!found || endings > 1)
        return refuse_name(report, name, full, endings);
    *index = found->index;
    return FX_OK;
}

/* It only reads a finished report, and so needs no lock. */
fx_status fx_report_find_tensor(const fx_report *report, const char *name, size_t *index) {
    fx_text full = {0};
    fx_text_add(&full, "%s%s", name, strchr(name, ':') ? "" : ":0");
    fx_status status = full.failed ? fx_out_of_memory() : find_tensor(report, name, fx_text_string(&full), index);
    fx_text_free(&full);
    return status;
}
