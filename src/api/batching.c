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
} request;

static void judge(void *context) {
    request *asked = context;
    fx_signature *signature = asked->signature;
    fx_model *model = signature->model;
    if (!signature->batching || signature->batching->version != model->source.state->version) {
        fx_graph *graph = asked->graph = fx_graph_new();
        if (!graph)
            fx_raise(fx_out_of_memory());
        graph->weights = &model->source.state->weights;
        fx_lower_signature(signature, graph, FX_STRICT, NULL, NULL);
        const char **names = FX_NEW(&graph->arena, const char *, signature->ports.outputs.count);
        for (int i = 0; i < signature->ports.outputs.count; i++)
            names[i] = signature->ports.outputs.items[i].name;
        const char *found = fx_find_batch_obstacle(graph, names);
        const struct fx_batch_verdict verdict = {found ? fx_arena_format(&model->arena, "%s", found) : NULL,
                                                 model->source.state->version};
        signature->batching = fx_arena_copy(&model->arena, &verdict, sizeof verdict);
    }
    asked->obstacle = signature->batching->obstacle;
}

static void judge_and_free(void *context) {
    request *asked = context;
    fx_status status = fx_guard(judge, asked);
    fx_graph_free(asked->graph);
    asked->graph = NULL;
    fx_check(status);
}

fx_status fx_signature_batch_obstacle(fx_signature *signature, const char **obstacle) {
    request asked = {signature};
    FX_TRY(fx_model_build(signature->model, judge_and_free, &asked));
    *obstacle = asked.obstacle;
    return FX_OK;
}

static void note_change(fx_node *node, void *found) {
    *(bool *)found |= node->need == FX_NEEDED && fx_changes_state(node);
}

bool fx_signature_is_pure(const fx_signature *signature) {
    bool changes = false;
    fx_region_walk(&signature->graph->root, note_change, &changes);
    return !changes;
}
