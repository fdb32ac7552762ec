#include "order.h"

fx_tf_route fx_compat_route(const TF_Operation *operation) {
    return fx_tf_row_route(fx_tf_find_op(operation->def->op));
}

bool fx_compat_is_back_edge(const TF_Operation *source, const TF_Operation *consumer) {
    return fx_compat_route(source) == FX_TF_NEXT_ITERATION && fx_compat_route(consumer) == FX_TF_MERGE;
}

/* Each operation that still waits has a source that does, so going back for long enough ends inside a cycle. */
static _Noreturn void refuse_cycle(const TF_Graph *graph, int first, int *waits) {
    int at = first;
    while (!waits[at - first])
        at++;
    while (waits[at - first] > 0) {
        const TF_Operation *operation = graph->operations.items[at];
        waits[at - first] = -1;
        for (int i = 0; i < fx_compat_source_count(operation); i++) {
            const TF_Operation *source = fx_compat_source(operation, i).oper;
            if (source->index >= first && waits[source->index - first] && !fx_compat_is_back_edge(source, operation))
                at = source->index;
        }
    }
    const FxPb__Node *node = graph->operations.items[at]->def;
    fx_raise(fx_reject("the graph has a cycle through %s '%s'", node->op, node->name));
}

TF_Operation **fx_compat_order(fx_arena *arena, const TF_Graph *graph, int first) {
    TF_Operation *const *operations = graph->operations.items;
    const int count = graph->operations.count - first;
    TF_Operation **order = FX_NEW(arena, TF_Operation *, count);
    int *waits = FX_NEW(arena, int, count), placed = 0;
    for (int i = 0; i < count; i++) {
        TF_Operation *operation = operations[first + i];
        for (int k = 0; k < fx_compat_source_count(operation); k++) {
            const TF_Operation *source = fx_compat_source(operation, k).oper;
            waits[i] += source->index >= first && !fx_compat_is_back_edge(source, operation);
        }
        if (!waits[i])
            order[placed++] = operation;
    }
    for (int i = 0; i < placed; i++) {
        for (int k = 0; k < order[i]->consumers.count; k++) {
            TF_Operation *consumer = order[i]->consumers.items[k].oper;
            if (!fx_compat_is_back_edge(order[i], consumer) && !--waits[consumer->index - first])
                order[placed++] = consumer;
        }
    }
    if (placed < count)
        refuse_cycle(graph, first, waits);
    return order;
}

static int depth_of(const int *depths, const TF_Operation *operation) {
    int depth = 0;
    bool routes_a_loop = false;
    for (int i = 0; i < fx_compat_source_count(operation); i++) {
        const TF_Operation *source = fx_compat_source(operation, i).oper;
        routes_a_loop |= fx_compat_is_back_edge(source, operation) || fx_compat_route(source) == FX_TF_LOOP_CONDITION;
        depth = (int)fx_max(depth, depths[source->index]);
    }
    switch (routes_a_loop ? FX_TF_ORDINARY : fx_compat_route(operation)) {
    case FX_TF_ENTER:
    case FX_TF_SWITCH: return depth + 1;
    case FX_TF_EXIT:
    case FX_TF_MERGE: return (int)fx_max(depth - 1, 0);
    default: return depth;
    }
}

int *fx_compat_depths(fx_arena *arena, TF_Operation *const *order, int count) {
    int *depths = FX_NEW(arena, int, count);
    for (int i = 0; i < count; i++)
        depths[order[i]->index] = depth_of(depths, order[i]);
    return depths;
}

typedef struct {
    fx_arena arena;
    const TF_Graph *graph;
} checking;

static void order_all(void *context) {
    checking *work = context;
    fx_compat_order(&work->arena, work->graph, 0);
}

void fx_compat_expect_no_cycle(const TF_Graph *graph) {
    checking work = {.graph = graph};
    fx_status failure = graph->edit_count ? fx_guard(order_all, &work) : FX_OK;
    fx_arena_clear(&work.arena);
    fx_check(failure);
}
