/* Runs a SavedModel's own restore op and initialisers, each as a program that is used once. What they would do with
 * unsupported ops is left out, so it matters only to a signature that needs the state. */
#include "exec/faults.h"
#include "exec/program.h"
#include "tf/lower.h"
#include "tf/saved_model.h"

typedef struct {
    fx_tf_model *model;
    void (*lower)(const fx_tf_model *model, fx_lowering *lowering);
    fx_graph *graph;
} stage;

static const FxPb__Collection *find_collection(const FxPb__MetaGraph *meta, const char *name) {
    for (size_t i = 0; i < meta->n_collection_def; i++)
        if (!strcmp(meta->collection_def[i]->key, name))
            return meta->collection_def[i]->value;
    return NULL;
}

static void feed_text(fx_lowering *lowering, const char *tensor, const char *text) {
    fx_string string = {text, strlen(text)};
    if (fx_tf_parse_edge(&lowering->session->graph->body, tensor).source)
        fx_lower_feed(lowering, tensor, fx_constant_data(lowering->builder, FX_STRING, &(fx_shape){0}, &string));
}

static void feed_asset(const fx_tf_model *model, fx_lowering *lowering, const FxPb__Asset *asset) {
    if (asset && asset->tensor_info)
        feed_text(lowering, asset->tensor_info->name,
                  fx_arena_format(lowering->builder->arena, "%s/assets/%s", model->session.folder, asset->filename));
}

static void feed_assets(const fx_tf_model *model, fx_lowering *lowering) {
    const FxPb__Collection *older = find_collection(model->meta, "saved_model_assets");
    for (size_t i = 0; older && older->any_list && i < older->any_list->n_value; i++) {
        ProtobufCBinaryData bytes = older->any_list->value[i]->value;
        feed_asset(model, lowering,
                   fx_pb_parse(lowering->builder->arena, &fx_pb__asset__descriptor, bytes.data, bytes.len));
    }
    for (size_t i = 0; i < model->meta->n_asset_file_def; i++)
        feed_asset(model, lowering, model->meta->asset_file_def[i]);
}

static bool has_variables(const fx_tf_graph *graph) {
    for (int i = 0; i < graph->body.entries.count; i++) {
        const char *op = graph->body.entries.items[i]->def->op;
        if (!strcmp(op, "VarHandleOp") || !strcmp(op, "VariableV2") || !strcmp(op, "Variable"))
            return true;
    }
    return false;
}

static void lower_restore(const fx_tf_model *model, fx_lowering *lowering) {
    fx_arena *arena = lowering->builder->arena;
    const FxPb__Saver *saver = model->meta->saver_def;
    const char *prefix = fx_arena_format(arena, "%s/variables/variables", model->session.folder);
    if (!saver || !*saver->restore_op_name ||
        (!fx_is_file(fx_arena_format(arena, "%s.index", prefix)) && !has_variables(&model->graph)))
        return;
    lowering->checkpoint = fx_checkpoint_open(arena, prefix);
    feed_text(lowering, saver->filename_tensor_name, prefix);
    fx_lower_target(lowering, saver->restore_op_name);
}

static void lower_initialisers(const fx_tf_model *model, fx_lowering *lowering) {
    static const char *const collections[] = {"saved_model_main_op", "legacy_init_op", "table_initializer"};
    for (size_t i = 0; i < model->meta->n_signature_def; i++) {
        const FxPb__NamedSignature *named = model->meta->signature_def[i];
        if (!strcmp(named->key, "__saved_model_init_op") && named->value && named->value->n_outputs &&
            named->value->outputs[0]->value) {
            fx_lower_target(lowering, named->value->outputs[0]->value->name);
            return;
        }
    }
    for (size_t i = 0; i < FX_COUNT(collections); i++) {
        const FxPb__Collection *collection = find_collection(model->meta, collections[i]);
        if (collection && collection->node_list && collection->node_list->n_value) {
            for (size_t k = 0; k < collection->node_list->n_value; k++)
                fx_lower_target(lowering, collection->node_list->value[k]);
            return;
        }
    }
}

static void run_stage(void *context) {
    const stage *work = context;
    fx_lowering *lowering = fx_lowering_new(fx_builder_new(work->graph, FX_STRICT), &work->model->session);
    lowering->setting_up = true;
    feed_assets(work->model, lowering);
    work->lower(work->model, lowering);
    fx_drop_unsupported_effects(work->graph);
    fx_graph_mark(work->graph);
    fx_refuse_faults(work->graph, false);
    fx_check(&work->graph->arena, fx_program_run(fx_compile(work->graph), 1, NULL, NULL));
}

fx_status fx_tf_set_up(fx_tf_model *model) {
    stage stages[] = {{model, lower_restore, NULL}, {model, lower_initialisers, NULL}};
    for (stage *work = stages; model->meta && work < stages + FX_COUNT(stages); work++) {
        if (!(work->graph = fx_graph_new()))
            return fx_out_of_memory();
        fx_status status = fx_tf_guard(&model->session, work->graph, run_stage, work);
        fx_graph_free(work->graph);
        FX_TRY(status);
    }
    return FX_OK;
}
