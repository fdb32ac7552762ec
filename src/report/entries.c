/* A report's tensors, and their names. */
#include "report/report.h"

enum { MOST_SUGGESTIONS = 8 };

fx_report_entry *fx_report_add(fx_report *report, const fx_origin *origin, int output, fx_value *value,
                               const fx_region *region) {
    fx_report_entry *entry = FX_NEW(&report->graph->arena, fx_report_entry, 1);
    *entry = (fx_report_entry){origin, output, .value = value, region, fx_shape_resolve(&value->shape)};
    FX_PUSH(&report->graph->arena, report->entries, entry);
    return entry;
}

/* A function that is called twice has its nodes twice. */
static const char *name_for(fx_report *report, fx_table *counts, const fx_report_entry *entry) {
    fx_arena *arena = &report->graph->arena;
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

static void settle_entries(fx_report *report) {
    fx_arena *arena = &report->graph->arena;
    fx_table counts = {0};
    int kept = 0;
    for (int i = 0; i < report->entries.count; i++)
        if (fx_region_is_kept(report->entries.items[i]->region))
            report->entries.items[kept++] = report->entries.items[i];
    report->entries.count = kept;
    for (int outermost = 1; outermost >= 0; outermost--)
        for (int i = 0; i < kept; i++)
            if (report->entries.items[i]->outermost == outermost)
                report->entries.items[i]->spec.name = name_for(report, &counts, report->entries.items[i]);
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
    }
}

/* It may be called again after a failure, by when the facts that the entries rest on may be gone. */
void fx_report_finish(fx_report *report) {
    if (!report->settled)
        settle_entries(report);
    report->settled = true;
    if (!report->finished)
        fx_gather_findings(report);
    report->finished = true;
}

static bool ends_in_scope(const char *name, const char *ending) {
    size_t length = strlen(name), own = strlen(ending);
    return length > own && name[length - own - 1] == '/' && !strcmp(name + length - own, ending);
}

const fx_report_entry *fx_report_find(const fx_report *report, const char *name) {
    fx_arena *arena = &report->graph->arena;
    const fx_report_entry *found = fx_table_named(&report->names, name);
    if (found)
        return found;
    const char *full = strchr(name, ':') ? name : fx_arena_format(arena, "%s:0", name);
    if ((found = fx_table_named(&report->names, full)))
        return found;
    int endings = 0, shown = 0;
    for (int i = 0; i < report->entries.count; i++)
        if (ends_in_scope(report->entries.items[i]->spec.name, full) && !endings++)
            found = report->entries.items[i];
    if (endings == 1)
        return found;
    const char *last = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    fx_text near = {0};
    for (int i = 0; i < report->entries.count && shown < MOST_SUGGESTIONS; i++) {
        const char *own = report->entries.items[i]->spec.name;
        if (endings ? ends_in_scope(own, full) : strcasestr(own, last) != NULL) {
            fx_text_add_item(&near, own);
            shown++;
        }
    }
    const char *list = fx_arena_text(arena, &near);
    if (endings)
        fx_raise(fx_reject("%d tensors have a name that ends in '%s', such as: %s", endings, name, list));
    fx_raise(fx_reject("there is no tensor '%s' on the way to the outputs. %s%s", name,
                       shown ? "These come close: " : "`flexor shapes` lists those that are.", list));
}
