#include "tf/format/model_file.h"

#include "base/file.h"
#include "tf/format/checkpoint.h"
#include "tf/format/diagnose.h"
#include "tf/format/text_format.h"

/* NULL if the folder has none. */
static const char *saved_model_in(fx_arena *arena, const char *folder) {
    static const char *const names[] = {"saved_model.pb", "saved_model.pbtxt"};
    for (size_t i = 0; i < FX_COUNT(names); i++)
        if (fx_exists(fx_join_path(arena, folder, names[i])))
            return fx_join_path(arena, folder, names[i]);
    return NULL;
}

/* The file that a path stands for, or NULL if it stands for no other. */
static const char *file_meant_by(fx_arena *arena, const char *path) {
    const char *saved = fx_is_folder(path) ? saved_model_in(arena, path) : NULL;
    if (saved)
        return saved;
    const char *prefix = fx_checkpoint_prefix(arena, path), *meta = fx_arena_format(arena, "%s.meta", prefix);
    return (prefix != path || !fx_is_file(path)) && fx_is_file(meta) ? meta : NULL;
}

static const char *locate(fx_arena *arena, const char *path) {
    const char *meant = file_meant_by(arena, path), *prefix = fx_checkpoint_prefix(arena, path);
    if (meant)
        return meant;
    if (fx_is_folder(path))
        fx_refuse_folder(arena, path);
    if (!fx_exists(path) && fx_is_file(fx_arena_format(arena, "%s.index", prefix)))
        fx_raise(fx_diagnose_lone_checkpoint(prefix));
    return path;
}

/* Compares numbers of any length. Of "7" and "007", the first is later, whatever order the folder has. */
static bool is_later(const char *version, const char *other) {
    const char *digits = version + strspn(version, "0"), *others = other + strspn(other, "0");
    if (strlen(digits) != strlen(others))
        return strlen(digits) > strlen(others);
    const int order = strcmp(digits, others);
    return order ? order > 0 : strlen(version) < strlen(other);
}

typedef struct {
    fx_arena *arena;
    const char *folder;
} refusing;

static void refuse_version(void *context) {
    const refusing *work = context;
    fx_refuse_folder(work->arena, work->folder);
}

const char *fx_pick_version(fx_arena *arena, const char *path) {
    if (!fx_is_folder(path) || file_meant_by(arena, path))
        return NULL;
    const fx_paths names = fx_list_folder(arena, path);
    const char *latest = NULL;
    /* A link that leads nowhere counts, so that it is reported and does not bring back an older version. */
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!name[strspn(name, "0123456789")] && !fx_is_file(fx_join_path(arena, path, name)) &&
            (!latest || is_later(name, latest)))
            latest = name;
    }
    refusing work = {arena, latest ? fx_join_path(arena, path, latest) : NULL};
    if (latest && !saved_model_in(arena, work.folder))
        fx_raise(fx_in_context(fx_guard(refuse_version, &work), FX_IN_LATEST_VERSION, work.folder));
    return latest;
}

/* Many files parse as a message by accident, but not with nodes that have names and ops. */
static bool is_graph(const void *message) {
    const FxPb__Graph *graph = message;
    return graph && graph->n_node && *graph->node[0]->name && *graph->node[0]->op;
}

static bool is_meta_graph(const void *message) {
    return message && is_graph(((const FxPb__MetaGraph *)message)->graph_def);
}

static bool is_saved_model(const void *message) {
    const FxPb__SavedModel *saved = message;
    bool sound = saved && saved->n_meta_graphs;
    for (size_t i = 0; sound && i < saved->n_meta_graphs; i++)
        sound = is_meta_graph(saved->meta_graphs[i]);
    return sound;
}

/* In the order in which they are tried. Each fails early on those after it. */
static const struct {
    const ProtobufCMessageDescriptor *type;
    bool (*is_sound)(const void *message);
} kinds[] = {{&fx_pb__saved_model__descriptor, is_saved_model},
             {&fx_pb__graph__descriptor, is_graph},
             {&fx_pb__meta_graph__descriptor, is_meta_graph}};

typedef struct {
    fx_arena *arena;
    const char *path;
    char *data;
    size_t size;
    ProtobufCMessage *message;
} parsing;

static void parse(void *context) {
    parsing *work = context;
    for (size_t i = 0; i < FX_COUNT(kinds); i++)
        if (kinds[i].is_sound(work->message = fx_pb_parse(work->arena, kinds[i].type, work->data, work->size)))
            return;
    for (size_t i = 0; i < FX_COUNT(kinds); i++) {
        if (!fx_pb_text_is(kinds[i].type, work->data, work->size))
            continue;
        work->message = fx_pb_parse_text(work->arena, kinds[i].type, work->path, work->data, work->size);
        if (kinds[i].is_sound(work->message))
            return;
    }
    fx_raise(fx_diagnose_file(work->path, work->data, work->size));
}

/* "model.ckpt" for "model.ckpt.meta", and for "model.ckpt.meta.txt". */
static const char *checkpoint_beside(fx_arena *arena, const char *path) {
    const char *end = path + strlen(path);
    for (const char *at = fx_base_name(path); (at = strstr(at, ".meta")); at++)
        end = at;
    return fx_arena_string(arena, path, (size_t)(end - path));
}

fx_model_file fx_read_model_file(fx_arena *arena, const char *path, fx_large_tensors *apart) {
    parsing work = {arena, locate(arena, path)};
    for (size_t i = 0; apart && !work.message && i < FX_COUNT(kinds); i++)
        work.message = fx_parse_with_tensors_apart(arena, work.path, kinds[i].type, kinds[i].is_sound, apart);
    if (!work.message) {
        fx_check(fx_read_file(work.path, &work.data, &work.size));
        fx_status status = fx_guard(parse, &work);
        fx_free(work.data);
        fx_check(status);
    }

    fx_model_file file = {work.path, fx_folder_of(arena, work.path)};
    if (work.message->descriptor == &fx_pb__graph__descriptor) {
        file.graph = (const FxPb__Graph *)work.message;
    } else if (work.message->descriptor == &fx_pb__meta_graph__descriptor) {
        file.meta_count = 1;
        file.metas = fx_arena_copy(arena, &work.message, sizeof(FxPb__MetaGraph *));
        file.checkpoint = checkpoint_beside(arena, file.path);
    } else {
        const FxPb__SavedModel *saved = (const FxPb__SavedModel *)work.message;
        file.meta_count = saved->n_meta_graphs;
        file.metas = saved->meta_graphs;
        file.checkpoint = fx_join_path(arena, file.folder, "variables/variables");
    }
    return file;
}
