#include "tf/saved_model.h"

#include "base/file.h"
#include "base/watch.h"
#include "tf/format/debug_info.h"
#include "tf/format/model_file.h"

static fx_names tags_of(const FxPb__MetaGraph *meta) {
    const FxPb__MetaInfo *info = meta->meta_info_def;
    return info ? (fx_names){info->n_tags, (const char *const *)info->tags} : (fx_names){0};
}

static bool has_all(fx_names tags, fx_names wanted) {
    for (size_t i = 0; i < wanted.count; i++) {
        size_t k = 0;
        while (k < tags.count && strcmp(tags.items[k], wanted.items[i]) != 0)
            k++;
        if (k == tags.count)
            return false;
    }
    return true;
}

static const FxPb__MetaGraph *find_graph(const fx_model_file *file, fx_names tags) {
    for (size_t i = 0; i < file->meta_count; i++)
        if (has_all(tags_of(file->metas[i]), tags) && has_all(tags, tags_of(file->metas[i])))
            return file->metas[i];
    return NULL;
}

static void add_tags(fx_text *text, fx_names tags) {
    fx_text_add(text, "[");
    for (size_t i = 0; i < tags.count; i++)
        fx_text_add(text, "%s%s", i ? ", " : "", tags.items[i]);
    fx_text_add(text, "]");
}

/* By default: the only one, the one for serving, or the one with no tags, which a TF Hub module has for inference. */
static const FxPb__MetaGraph *choose_graph(fx_arena *arena, const fx_model_file *file, int count,
                                           const char *const *names) {
    static const char *const serve[] = {"serve"};
    fx_names tags = count < 0 ? (fx_names){1, serve} : (fx_names){(size_t)count, names};
    const FxPb__MetaGraph *found = find_graph(file, tags);
    if (!found && count < 0)
        found = file->meta_count == 1 ? file->metas[0] : find_graph(file, (fx_names){0});
    if (found)
        return found;
    fx_text text = {0};
    add_tags(&text, tags);
    for (size_t i = 0; i < file->meta_count; i++) {
        fx_text_add(&text, "%s", i ? ", " : ". It has: ");
        add_tags(&text, tags_of(file->metas[i]));
    }
    fx_raise(fx_because(FX_NO_SUCH_ENTRY,
                        fx_reject("the model has no graph with the tags %s", fx_arena_text(arena, &text))));
}

typedef struct {
    fx_tf_model *model;
    const FxPb__Graph *definition;
} indexing;

static void index_graph(void *context) {
    const indexing *work = context;
    fx_tf_graph_append(work->model->session.arena, &work->model->graph, work->definition);
}

/* A model runs without its lines, so a file that cannot be read only leaves them out. */
static void read_lines(fx_arena *arena, const char *folder, fx_tf_session *session) {
    const char *path = fx_join_path(arena, folder, "debug/saved_model_debug_info.pb");
    if (!fx_is_file(path))
        return;
    char *data;
    size_t size;
    fx_status status = fx_read_file(path, &data, &size);
    if (!status) {
        status = fx_read_source_lines(arena, data, size, &session->lines);
        fx_free(data);
    }
    if (fx_is_fatal(status))
        fx_raise(status);
    fx_status_free(status);
}

fx_tf_model *fx_tf_read_model(fx_arena *arena, const char *path, int tag_count, const char *const *tags,
                              bool whole_graph) {
    fx_large_tensors apart = {0};
    fx_model_file file = fx_read_model_file(arena, path, whole_graph ? NULL : &apart);
    fx_tf_model *model = FX_NEW(arena, fx_tf_model, 1);
    model->session = (fx_tf_session){.arena = arena,
                                     .graph = &model->graph,
                                     .folder = fx_absolute_path(arena, file.folder),
                                     .state.weights.arena = arena,
                                     .large_tensors = apart};
    model->path = file.path;
    model->checkpoint = file.checkpoint;
    if (!file.graph) {
        model->meta = choose_graph(arena, &file, tag_count, tags);
        model->signatures = fx_tf_read_signatures(arena, model->meta);
        read_lines(arena, file.folder, &model->session);
    } else if (tag_count > 0) {
        fx_raise(fx_reject("'%s' is a GraphDef, which has no tags", path));
    }
    fx_status status = fx_guard(index_graph, &(indexing){model, file.graph ? file.graph : model->meta->graph_def});
    if (fx_status_code(status) == FX_INVALID_MODEL)
        status = fx_because(FX_DAMAGED_FILE, fx_in_context(status, "'%s' is corrupt", file.path));
    fx_check(status);
    return model;
}

const FxPb__Collection *fx_tf_find_collection(const FxPb__MetaGraph *meta, const char *name) {
    for (size_t i = meta->n_collection_def; i--;)
        if (!strcmp(meta->collection_def[i]->key, name))
            return meta->collection_def[i]->value;
    return NULL;
}
