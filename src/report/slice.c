#include "report/slice.h"

typedef struct {
    fx_arena *arena;
    const fx_readings *readings;
    fx_slice slice;
    FX_VECTOR(const fx_value *) pending;
} slicing;

static void include(slicing *work, const fx_value *value) {
    if (fx_is_known(value) || work->slice.has[value->id])
        return;
    work->slice.has[value->id] = true;
    FX_PUSH(work->arena, work->pending, value);
}

/* Those of an `if` or `while`, and of all around it. */
static void include_conditions(slicing *work, const fx_node *control) {
    for (; control; control = control->region->owner)
        include(work, control->op == &fx_op_if ? control->inputs[0] : control->inner[0]->results.items[0]);
}

static void include_sources(slicing *work, const fx_value *value) {
    const fx_node *node = value->node, *owner = node->region->owner;
    include_conditions(work, node->inner[0] ? node : owner);
    if (node->inner[0] && node->op == &fx_op_if) {
        include(work, node->inner[0]->results.items[value->index]);
        include(work, node->inner[1]->results.items[value->index]);
    } else if (node->inner[0]) {
        include(work, node->inner[0]->parameters.items[value->index]);
    } else if (node->op == &fx_op_parameter && owner) {
        include(work, owner->inputs[value->index]);
        include(work, owner->inner[1]->results.items[value->index]);
    } else {
        for (int i = 0; i < node->input_count; i++)
            include(work, node->inputs[i]);
    }
}

static void include_counted_loop(fx_node *node, void *context) {
    slicing *work = context;
    for (int i = 0; node->op == &fx_op_while && i < work->readings->count; i++) {
        const fx_atom *atom = work->readings->items[i]->atom;
        if (atom == node->inner[0]->iteration || atom == node->inner[0]->iterations)
            include_conditions(work, node);
    }
}

bool fx_slice_has_node(const fx_slice *slice, const fx_node *node) {
    bool has = node->inner[0];
    for (int i = 0; !has && i < node->output_count; i++)
        has = slice->has[node->outputs[i]->id];
    return has;
}

typedef struct reads {
    void (*visit)(const struct reads *work, const fx_node *reader, const fx_value *value);
    const fx_slice *slice;
    const fx_node *finished;
    fx_tensor *tensors;
    fx_pool *pool;
} reads;

static void visit_reads(fx_node *node, void *context) {
    const reads *work = context;
    if (!fx_slice_has_node(work->slice, node))
        return;
    for (int i = 0; i < node->input_count; i++)
        work->visit(work, node, node->inputs[i]);
    for (int k = 0; k < 2 && node->inner[k]; k++)
        for (int i = 0; i < node->inner[k]->results.count; i++)
            work->visit(work, node, node->inner[k]->results.items[i]);
}

static void note_read(const reads *work, const fx_node *reader, const fx_value *value) {
    while (reader->region->depth > value->node->region->depth)
        reader = reader->region->owner;
    work->slice->last_reader[value->id] = reader;
}

fx_slice fx_slice_for(fx_arena *arena, const fx_graph *graph, const fx_readings *readings) {
    slicing work = {.arena = arena,
                    .readings = readings,
                    .slice.has = FX_NEW(arena, bool, graph->values.count),
                    .slice.last_reader = FX_NEW(arena, const fx_node *, graph->values.count)};
    for (int i = 0; i < readings->count; i++) {
        const fx_leaf *leaf = readings->items[i]->atom->source;
        if (leaf)
            include(&work, leaf->value);
    }
    fx_region_walk(&graph->root, include_counted_loop, &work);
    while (work.pending.count)
        include_sources(&work, work.pending.items[--work.pending.count]);
    fx_region_walk(&graph->root, visit_reads, &(reads){.visit = note_read, .slice = &work.slice});
    return work.slice;
}

static void release_if_last(const reads *work, const fx_node *reader, const fx_value *value) {
    if (work->slice->last_reader[value->id] == work->finished)
        fx_tensor_release(&work->tensors[value->id], work->pool);
}

void fx_slice_release(const fx_slice *slice, const fx_node *node, fx_tensor *tensors, fx_pool *pool) {
    reads work = {.visit = release_if_last, .slice = slice, .finished = node, .tensors = tensors, .pool = pool};
    for (int k = 0; k < 2 && node->inner[k]; k++)
        fx_region_walk(node->inner[k], visit_reads, &work);
    visit_reads((fx_node *)node, &work);
    for (int i = 0; i < node->output_count; i++)
        if (!slice->last_reader[node->outputs[i]->id])
            fx_tensor_release(&tensors[node->outputs[i]->id], pool);
}
