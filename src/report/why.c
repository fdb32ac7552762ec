/* Lists the nodes at which one size is made or changed, from its links. */
#include <stdlib.h>

#include "report/report.h"

typedef struct {
    fx_report *report;
    size_t first;
    fx_explanation *result;
    fx_arena scratch;
    FX_VECTOR(const fx_link *) pending;
    fx_table seen, positions; /* of links, and of each tensor's cause in the result */
} walk;

static void follow(walk *work, size_t index) {
    const fx_link *link = fx_link_at(work->report, index);
    if (fx_table_get(&work->seen, &index, sizeof index))
        return;
    fx_table_put(&work->scratch, &work->seen, fx_arena_copy(&work->scratch, &index, sizeof index), sizeof index, work);
    FX_PUSH(&work->scratch, work->pending, link);
}

/* The first thing said of a tensor stands, since it is the nearest to the size that was asked about. */
static void tell(walk *work, const fx_cause *cause, bool adds) {
    fx_arena *lasting = &work->report->graph->arena;
    const int *position = fx_table_get(&work->positions, &cause->tensor, sizeof cause->tensor);
    if (position) {
        const char **text = &work->result->causes.items[*position].text;
        if (adds && !strstr(*text, cause->text))
            *text = fx_arena_format(lasting, "%s, and %s", *text, cause->text);
        return;
    }
    fx_table_put(&work->scratch, &work->positions, &cause->tensor, sizeof cause->tensor,
                 fx_arena_copy(&work->scratch, &work->result->causes.count, sizeof(int)));
    FX_PUSH(lasting, work->result->causes, *cause);
}

static void gather(void *context) {
    walk *work = context;
    for (follow(work, work->first); work->pending.count;) {
        const fx_link *link = work->pending.items[--work->pending.count];
        for (size_t i = 0; i < link->cause_count; i++)
            tell(work, &link->causes[i], link->adds[i]);
        for (size_t i = 0; i < link->earlier_count; i++)
            follow(work, link->earlier[i]);
    }
}

static int in_running_order(const void *a, const void *b) {
    return ((const fx_cause *)a)->tensor < ((const fx_cause *)b)->tensor ? -1 : 1;
}

const fx_explanation *fx_explain(fx_report *report, fx_report_entry *entry, int axis) {
    fx_arena *arena = &report->graph->arena;
    if (!entry->explanations)
        entry->explanations = FX_NEW(arena, fx_explanation, entry->shape.rank);
    fx_explanation *result = &entry->explanations[axis];
    if (result->done)
        return result;
    result->causes.count = 0;
    walk work = {report, fx_find_link(report, entry, axis), result};
    fx_status status = fx_guard(gather, &work);
    fx_arena_clear(&work.scratch);
    fx_check(status);
    if (result->causes.count)
        qsort(result->causes.items, (size_t)result->causes.count, sizeof(fx_cause), in_running_order);
    result->done = true;
    return result;
}
