/* Holding example inputs against a graph's notes, in the order in which a run would meet them. */
#include "base/threads.h"
#include "report/replay.h"
#include "report/requirement.h"
#include "report/sizes.h"

typedef struct {
    fx_arena arena;
    const fx_graph *graph;
    fx_tensor *const *inputs;
    int threads;
    fx_found found;
    void *context;
    fx_table by_atom;
    fx_readings readings;
    fx_table warned;
    bool stopped;
} trial;

static void add_reading(const fx_atom *atom, void *context) {
    trial *work = context;
    if (fx_table_get(&work->by_atom, &atom->dim, sizeof atom->dim))
        return;
    fx_reading *reading = fx_arena_copy(&work->arena, &(fx_reading){atom, FX_DIM_NONE}, sizeof *reading);
    fx_table_put(&work->arena, &work->by_atom, &atom->dim, sizeof atom->dim, reading);
    FX_PUSH(&work->arena, work->readings, reading);
}

static void add_readings(fx_node *node, void *context) {
    for (const fx_note *note = node->notes; note; note = note->next)
        fx_dim_each_leaf(note->condition, add_reading, context);
    for (int k = 0; k < 2 && node->inner[k]; k++)
        fx_dim_each_leaf(node->inner[k]->condition, add_reading, context);
}

static fx_dim leaf_value(const fx_atom *atom, void *context) {
    return ((const fx_reading *)fx_table_get(&((const trial *)context)->by_atom, &atom->dim, sizeof atom->dim))->value;
}

static void tell(trial *work, fx_finding_kind kind, const fx_node *node, const fx_note *note) {
    const fx_hints hints =
        kind == FX_PROBLEMS ? fx_nearest_sizes(&work->arena, work->graph, work->inputs) : (fx_hints){0};
    fx_text text = {0};
    fx_text_add(&text, "on the examples, ");
    if (kind == FX_WARNINGS)
        fx_text_add(&text, "%s: ", note->text);
    fx_say_broken(&text, note, leaf_value, work);
    for (int i = 0; i < hints.count; i++)
        fx_text_add(&text, "; %s", hints.items[i]);
    const fx_origin *origin = node->origin;
    work->found(work->context, kind,
                &(fx_finding){origin->op, origin->name, fx_arena_text(&work->arena, &text), .source = origin->source});
}

/* Past an assumption that they break, the formulas say nothing of the examples. */
static bool stops_at(const fx_node *node, void *context) {
    trial *work = context;
    for (const fx_note *note = node->notes; note; note = note->next) {
        if (note->kind == FX_PROBLEM || fx_dim_rewrite(note->condition, leaf_value, work) != 0)
            continue;
        if (note->kind == FX_ASSUMPTION && note->text) {
            if (node->need == FX_NEEDED && !fx_table_get(&work->warned, &note->text, sizeof note->text))
                tell(work, FX_WARNINGS, node, note);
            fx_table_put(&work->arena, &work->warned, &note->text, sizeof note->text, work);
            continue;
        }
        if (note->kind == FX_REQUIREMENT && fx_note_is_checked(node, note))
            tell(work, FX_PROBLEMS, node, note);
        return work->stopped = true;
    }
    return false;
}

/* A replay enters a branch or loop only for a leaf within it. Conditions on the others are tried afterwards. */
static void try_guarded(fx_node *node, void *context) {
    trial *work = context;
    const fx_region *region = node->region;
    bool outer = !work->stopped && node->notes && region->parent;
    for (const fx_note *note = node->notes; outer && note; note = note->next)
        outer = !fx_dim_scope(note->condition);
    for (; outer && region->parent; region = region->parent)
        outer = !fx_dim_scope(region->condition) && fx_dim_rewrite(region->condition, leaf_value, work) == 1;
    if (outer)
        stops_at(node, work);
}

static void try_examples(void *context) {
    trial *work = context;
    fx_region_walk(&work->graph->root, add_readings, work);
    fx_check(
        fx_replay_readings(work->graph, work->inputs, fx_thread_count(work->threads), &work->readings, stops_at, work));
    fx_region_walk(&work->graph->root, try_guarded, work);
}

fx_status fx_check_examples(const fx_graph *graph, fx_tensor *const *inputs, int threads, fx_found found,
                            void *context) {
    trial work = {.graph = graph, .inputs = inputs, .threads = threads, .found = found, .context = context};
    fx_status status = fx_guard(try_examples, &work);
    fx_arena_clear(&work.arena);
    return status;
}
