#include "paths.h"

#include "order.h"

typedef FX_VECTOR(TF_Operation *) operations;

int fx_compat_place_of(fx_edges tensors, TF_Output tensor) {
    for (int i = 0; i < tensors.count; i++)
        if (tensors.items[i].oper == tensor.oper && tensors.items[i].index == tensor.index)
            return i;
    return -1;
}

static void mark(fx_arena *arena, bool *marks, operations *pending, TF_Operation *operation) {
    if (!marks[operation->index])
        FX_PUSH(arena, *pending, operation);
    marks[operation->index] = true;
}

fx_ancestry fx_compat_ancestry(fx_arena *arena, TF_Graph *graph, fx_edges results) {
    const int count = graph->operations.count;
    const fx_ancestry ancestry = {arena,
                                  graph,
                                  results,
                                  count,
                                  fx_compat_depths(arena, fx_compat_order(arena, graph, 0), count),
                                  FX_NEW(arena, bool, count)};
    operations pending = {0};
    for (int i = 0; i < results.count; i++)
        mark(arena, ancestry.gives_data, &pending, results.items[i].oper);
    while (pending.count) {
        const TF_Operation *operation = pending.items[--pending.count];
        for (int i = 0; i < operation->inputs.count; i++)
            mark(arena, ancestry.gives_data, &pending, operation->inputs.items[i].oper);
    }
    return ancestry;
}

/* A variant may be a list of floats, and an unknown type anything. */
static bool can_vary(TF_Output tensor) {
    const int32_t type = (int32_t)fx_compat_facts(tensor)->type;
    return !type || type == FX_PB__DATA_TYPE__DT_VARIANT || fx_is_float(fx_part_dtype(fx_pb_dtype(type)));
}

static bool varies(const bool *varied, fx_edges sources, TF_Output tensor) {
    return (varied[tensor.oper->index] || fx_compat_place_of(sources, tensor) >= 0) && can_vary(tensor);
}

bool *fx_compat_varied(const fx_ancestry *ancestry, fx_edges sources) {
    bool *varied = FX_NEW(ancestry->arena, bool, ancestry->graph->operations.count);
    operations pending = {0};
    for (int i = 0; i < sources.count; i++)
        FX_PUSH(ancestry->arena, pending, sources.items[i].oper);
    while (pending.count) {
        const TF_Operation *operation = pending.items[--pending.count];
        for (int i = 0; i < operation->consumers.count; i++) {
            const TF_Input use = operation->consumers.items[i];
            if (use.index >= 0 && use.oper->index < ancestry->count && ancestry->gives_data[use.oper->index] &&
                strcmp(use.oper->def->op, "StopGradient") != 0 &&
                varies(varied, sources, use.oper->inputs.items[use.index]))
                mark(ancestry->arena, varied, &pending, use.oper);
        }
    }
    return varied;
}

fx_paths fx_compat_paths(const fx_ancestry *ancestry, fx_edges sources) {
    fx_arena *arena = ancestry->arena;
    const int count = ancestry->graph->operations.count;
    const bool *varied = fx_compat_varied(ancestry, sources);
    bool *taken = FX_NEW(arena, bool, count), *is_read = FX_NEW(arena, bool, sources.count);
    fx_paths paths = {0};
    fx_edges wanted = {0}, others = {0};
    fx_table seen = {0};
    for (int i = 0; i < ancestry->results.count; i++) {
        if (varies(varied, sources, ancestry->results.items[i])) {
            FX_PUSH(arena, paths.reached, i);
            FX_PUSH(arena, wanted, ancestry->results.items[i]);
        }
    }
    while (wanted.count) {
        const TF_Output tensor = wanted.items[--wanted.count];
        const TF_Operation *operation = tensor.oper;
        const bool is_data = tensor.index >= 0, is_varied = is_data && varies(varied, sources, tensor);
        const char *name = fx_compat_edge_name(arena, operation->def->name, tensor.index);
        if (is_varied && !varied[operation->index]) {
            is_read[fx_compat_place_of(sources, tensor)] = true;
        } else if (!is_varied && !ancestry->depths[operation->index]) {
            if (is_data && !fx_table_named(&seen, name))
                FX_PUSH(arena, others, tensor);
            fx_table_name(arena, &seen, name, &seen);
        } else if (!taken[operation->index]) {
            taken[operation->index] = true;
            for (int i = 0; i < fx_compat_source_count(operation); i++)
                FX_PUSH(arena, wanted, fx_compat_source(operation, i));
        }
    }
    for (int i = 0; i < count; i++)
        if (taken[i])
            FX_PUSH(arena, paths.operations, ancestry->graph->operations.items[i]);
    for (int i = 0; i < sources.count; i++)
        if (is_read[i])
            FX_PUSH(arena, paths.inputs, sources.items[i]);
    paths.source_count = paths.inputs.count;
    for (int i = 0; i < others.count; i++)
        FX_PUSH(arena, paths.inputs, others.items[i]);
    return paths;
}
