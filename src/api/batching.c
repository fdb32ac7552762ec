/* What a server asks before it joins calls, or makes one up. */
#include "api/model.h"
#include "report/batch.h"

struct fx_batch_verdict {
    const char *obstacle;
    int version; /* of the model, since the verdict may rest on the value of a variable that later changes */
};

typedef struct {
    fx_signature *signature;
    fx_graph *graph;
    const char *obstacle;
    bool changes;
} request;

static void lower(request *asked, int open_rank, bool as_one_batch) {
    const fx_signature *signature = asked->signature;
    fx_graph_free(asked->graph);
    fx_graph *graph = asked->graph = fx_graph_new();
    if (!graph)
        fx_raise(fx_out_of_memory());
    graph->weights = &signature->model->source.state->weights;
    graph->is_one_batch = as_one_batch;
    int *ranks = FX_NEW(&graph->arena, int, signature->ports.inputs.count);
    for (int i = 0; i < signature->ports.inputs.count; i++)
        ranks[i] = open_rank;
    fx_lower_signature(signature, graph, FX_STRICT, ranks, NULL);
}

/* For a body that lowers. The graph is freed under the model's lock. */
static void with_graph(void (*body)(void *context), request *asked) {
    fx_status status = fx_guard(body, asked);
    fx_graph_free(asked->graph);
    asked->graph = NULL;
    fx_check(status);
}

static bool always_fails(const fx_graph *graph) {
    for (int i = 0; i < graph->root.results.count; i++)
        if (graph->root.results.items[i]->unreachable)
            return true;
    return false;
}

static const char *obstacle_in_graph(const request *asked) {
    const fx_ports *outputs = &asked->signature->ports.outputs;
    const char **names = FX_NEW(&asked->graph->arena, const char *, outputs->count);
    for (int i = 0; i < outputs->count; i++)
        names[i] = outputs->items[i].name;
    return fx_find_batch_obstacle(asked->graph, names);
}

/* One input of any rank is tried with each. A rank with which no run succeeds needs no proof. */
static const char *find_obstacle(request *asked) {
    const fx_ports *inputs = &asked->signature->ports.inputs;
    int open = 0;
    for (int i = 0; i < inputs->count; i++)
        open += inputs->items[i].shape.rank < 0;
    bool can_run = false;
    for (int rank = 1; open == 1 && rank <= FX_MAX_RANK; rank++) {
        lower(asked, rank, true);
        if (always_fails(asked->graph))
            continue;
        const char *obstacle = obstacle_in_graph(asked);
        if (obstacle)
            return obstacle;
        can_run = true;
    }
    if (can_run)
        return NULL;
    lower(asked, FX_UNKNOWN_RANK, true);
    return obstacle_in_graph(asked);
}

static void judge(void *context) {
    request *asked = context;
    fx_model *model = asked->signature->model;
    const char *found = find_obstacle(asked);
    const struct fx_batch_verdict verdict = {found ? fx_arena_format(&model->arena, "%s", found) : NULL,
                                             model->source.state->version};
    asked->signature->batching = fx_arena_copy(&model->arena, &verdict, sizeof verdict);
    asked->obstacle = verdict.obstacle;
}

static void judge_unless_known(void *context) {
    request *asked = context;
    const struct fx_batch_verdict *known = asked->signature->batching;
    if (known && known->version == asked->signature->model->source.state->version) {
        asked->obstacle = known->obstacle;
        return;
    }
    with_graph(judge, asked);
}

fx_status fx_signature_batch_obstacle(fx_signature *signature, const char **obstacle) {
    request asked = {signature};
    FX_TRY(fx_model_build(signature->model, judge_unless_known, &asked));
    *obstacle = asked.obstacle;
    return FX_OK;
}

static void note_change(fx_node *node, void *found) {
    *(bool *)found |= node->need == FX_NEEDED && fx_changes_state(node);
}

/* The report's graph would not do: it leaves out degenerate inputs, and may have folded a variable that has changed. */
static void find_changes(void *context) {
    request *asked = context;
    lower(asked, FX_UNKNOWN_RANK, false);
    fx_region_walk(&asked->graph->root, note_change, &asked->changes);
}

static void judge_purity(void *asked) {
    with_graph(find_changes, asked);
}

fx_status fx_signature_is_pure(fx_signature *signature, bool *is_pure) {
    request asked = {signature};
    FX_TRY(fx_model_build(signature->model, judge_purity, &asked));
    *is_pure = !asked.changes;
    return FX_OK;
}
