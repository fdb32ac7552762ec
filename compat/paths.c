#include "paths.h"

#include "tf/lower/row.h"

typedef FX_VECTOR(TF_Operation *) operations;

int fx_compat_place_of(fx_edges tensors, TF_Output tensor) {
    for (int i = 0; i < tensors.count; i++)
        if (tensors.items[i].oper == tensor.oper && tensors.items[i].index == tensor.index)
            return i;
    return -1;
}

static fx_tf_route route_of(const TF_Operation *operation) {
    return fx_tf_row_route(fx_tf_find_op(operation->def->op));
}

/* NULL past the last. */
static TF_Operation *source_at(const TF_Operation *operation, int index) {
    return index < fx_compat_source_count(operation) ? fx_compat_source(operation, index).oper : NULL;
}

static int depth_of(const int *depths, const TF_Operation *operation) {
    int depth = 0;
    bool of_loop = false;
    for (int i = 0; source_at(operation, i); i++) {
        const fx_tf_route route = route_of(source_at(operation, i));
        of_loop |= i < operation->inputs.count && (route == FX_TF_NEXT_ITERATION || route == FX_TF_LOOP_CONDITION);
        if (route != FX_TF_NEXT_ITERATION)
            depth = (int)fx_max(depth, depths[source_at(operation, i)->index]);
    }
    const fx_tf_route route = route_of(operation);
    if (route == FX_TF_ENTER || (route == FX_TF_SWITCH && !of_loop))
        return depth + 1;
    return depth && (route == FX_TF_EXIT || (route == FX_TF_MERGE && !of_loop)) ? depth - 1 : depth;
}

/* An edge that closes a loop is followed last, so that each operation comes after those that it takes its depth from.
 */
static void find_depths(const fx_ancestry *ancestry) {
    fx_arena *arena = ancestry->arena;
    int *next = FX_NEW(arena, int, ancestry->graph->operations.count); /* 1 more than the source to visit next */
    operations roots = {0}, stack = {0};
    for (int i = 0; i < ancestry->results.count; i++)
        FX_PUSH(arena, roots, ancestry->results.items[i].oper);
    while (roots.count || stack.count) {
        const TF_Operation *top = stack.count ? stack.items[stack.count - 1] : NULL;
        TF_Operation *source = top ? source_at(top, next[top->index]++ - 1) : roots.items[--roots.count];
        if (!source) {
            ancestry->depths[top->index] = depth_of(ancestry->depths, top);
            stack.count--;
        } else if (top && route_of(source) == FX_TF_NEXT_ITERATION) {
            FX_PUSH(arena, roots, source);
        } else if (!next[source->index]) {
            next[source->index] = 1;
            FX_PUSH(arena, stack, source);
        }
    }
}

static void mark(fx_arena *arena, bool *marks, operations *pending, TF_Operation *operation) {
    if (!marks[operation->index])
        FX_PUSH(arena, *pending, operation);
    marks[operation->index] = true;
}

fx_ancestry fx_compat_ancestry(fx_arena *arena, TF_Graph *graph, fx_edges results) {
    const int count = graph->operations.count;
    const fx_ancestry ancestry = {arena, graph, results, count, FX_NEW(arena, int, count), FX_NEW(arena, bool, count)};
    find_depths(&ancestry);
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
