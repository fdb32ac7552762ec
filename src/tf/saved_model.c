#include "tf/saved_model.h"

#include "base/file.h"
#include "tf/diagnose.h"

static bool has_tag(const FxPb__MetaGraph *meta, const char *tag) {
    for (size_t i = 0; meta->meta_info_def && i < meta->meta_info_def->n_tags; i++)
        if (!strcmp(meta->meta_info_def->tags[i], tag))
            return true;
    return false;
}

static bool has_just(const FxPb__MetaGraph *meta, int count, const char *const *tags) {
    bool same = (meta->meta_info_def ? meta->meta_info_def->n_tags : 0) == (size_t)count;
    for (int i = 0; same && i < count; i++)
        same = has_tag(meta, tags[i]);
    return same;
}

static const char *tags_text(fx_arena *arena, size_t count, const char *const *tags) {
    fx_text text = {0};
    for (size_t i = 0; i < count; i++)
        fx_text_add_item(&text, tags[i]);
    return fx_arena_format(arena, "[%s]", fx_arena_text(arena, &text));
}

static const FxPb__MetaGraph *choose_graph(fx_arena *arena, const FxPb__SavedModel *saved, int count,
                                           const char *const *tags) {
    static const char *const serve[] = {"serve"};
    if (count < 0 && saved->n_meta_graphs == 1)
        return saved->meta_graphs[0];
    if (count < 0) {
        count = 1;
        tags = serve;
    }
    const char *known = "";
    for (size_t i = 0; i < saved->n_meta_graphs; i++) {
        const FxPb__MetaInfo *info = saved->meta_graphs[i]->meta_info_def;
        if (has_just(saved->meta_graphs[i], count, tags))
            return saved->meta_graphs[i];
        known =
            fx_arena_format(arena, "%s%s%s", known, i ? ", " : "",
                            tags_text(arena, info ? info->n_tags : 0, info ? (const char *const *)info->tags : NULL));
    }
    fx_raise(arena, fx_reject("the model has no graph with the tags %s. It has: %s",
                              tags_text(arena, (size_t)count, tags), known));
}

/* Many files parse as a message by accident, but not with nodes that have names and ops. */
static bool is_graph(const FxPb__Graph *graph) {
    return graph && graph->n_node && *graph->node[0]->name && *graph->node[0]->op;
}

static bool is_saved_model(const FxPb__SavedModel *saved) {
    bool sound = saved && saved->n_meta_graphs;
    for (size_t i = 0; sound && i < saved->n_meta_graphs; i++)
        sound = is_graph(saved->meta_graphs[i]->graph_def);
    return sound;
}

typedef struct {
    fx_arena *arena;
    const char *path;
    char *data;
    size_t size;
    const FxPb__SavedModel *saved;
    const FxPb__Graph *graph;
} model_file;

static void parse_file(void *context) {
    model_file *file = context;
    /* A GraphDef starts with a node, which is never how a SavedModel starts, whatever the file's name. */
    enum { NODE_FIELD = 0x0a };
    if (file->data[0] != NODE_FIELD)
        file->saved = fx_pb_parse(file->arena, &fx_pb__saved_model__descriptor, file->data, file->size);
    if (is_saved_model(file->saved))
        return;
    file->saved = NULL;
    file->graph = fx_pb_parse(file->arena, &fx_pb__graph__descriptor, file->data, file->size);
    if (!is_graph(file->graph))
        fx_raise(file->arena, fx_diagnose_file(file->path, file->data, file->size));
}

fx_tf_model *fx_tf_read_model(fx_arena *arena, const char *path, int tag_count, const char *const *tags) {
    model_file file = {arena, fx_is_folder(path) ? fx_arena_format(arena, "%s/saved_model.pb", path) : path};
    if (file.path != path && !fx_is_file(file.path))
        fx_raise(arena, fx_diagnose_folder(path));
    fx_check(arena, fx_read_file(file.path, &file.data, &file.size));
    fx_status status = fx_guard(arena, parse_file, &file);
    fx_free(file.data);
    fx_check(arena, status);

    fx_tf_model *model = FX_NEW(arena, fx_tf_model, 1);
    const char *slash = strrchr(file.path, '/');
    const char *folder = slash ? fx_arena_string(arena, file.path, (size_t)(slash - file.path)) : ".";
    model->session = (fx_tf_session){.arena = arena, .graph = &model->graph, .folder = folder};
    if (file.saved) {
        model->meta = choose_graph(arena, file.saved, tag_count, tags);
        model->signatures = fx_tf_read_signatures(arena, model->meta);
    } else if (tag_count > 0) {
        fx_raise(arena, fx_reject("'%s' is a GraphDef, which has no tags", path));
    }
    fx_tf_graph_append(arena, &model->graph, file.saved ? model->meta->graph_def : file.graph);
    return model;
}
