#include "tf/format/diagnose.h"

#include "base/memory.h"
#include "tf/format/checkpoint.h"
#include "tf/format/sorted_table.h"

#define EXPORT_KERAS "Load it with Keras, call model.export(\"folder\"), and give Flexor that folder"
#define USE_ORIGINAL "Give Flexor the SavedModel or frozen graph that it was converted from"
#define OLD_CHECKPOINT "a checkpoint in the V1 format of TensorFlow 0.11 and before, which is not supported"
#define SAVE_AGAIN "Restore it in TensorFlow, and save it again with tf.compat.v1.train.Saver()"

enum { MOST_SUGGESTIONS = 8 };

static bool has_at(const char *data, size_t size, size_t offset, const char *mark) {
    return size >= offset + strlen(mark) && !memcmp(data + offset, mark, strlen(mark));
}

static bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) && !strcmp(text + strlen(text) - strlen(ending), ending);
}

static bool is_archive(const char *data, size_t size) {
    static const char *const marks[] = {"PK\3\4", "\x1f\x8b", "BZh", "\3757zXZ", "7z\xbc\xaf", "\x28\xb5\x2f\xfd"};
    bool found = has_at(data, size, 257, "ustar");
    for (size_t i = 0; i < FX_COUNT(marks); i++)
        found |= has_at(data, size, 0, marks[i]);
    return found;
}

static bool mentions(const char *data, size_t size, const char *word) {
    return memmem(data, size, word, strlen(word));
}

fx_status fx_diagnose_file(const char *path, const char *data, size_t size) {
    const char *name = fx_base_name(path), *text = data + strspn(data, " \r\n");
    bool is_zip = has_at(data, size, 0, "PK\3\4"), is_json = *text == '{';
    const struct {
        bool matches;
        const char *kind, *advice;
    } kinds[] = {
        {size == 0, "empty", FX_COPY_AGAIN},
        {!strncasecmp(text, "<!DOCTYPE html", strlen("<!DOCTYPE html")) || !strncasecmp(text, "<html", strlen("<html")),
         "a web page", "Download the file itself, not the page that shows it"},
        {has_at(data, size, 0, "\x89HDF") || ends_with(name, ".h5"), "a Keras HDF5 (.h5) file", EXPORT_KERAS},
        {ends_with(name, ".keras") || (is_zip && mentions(data, size, "model.weights.h5")), "a Keras archive (.keras)",
         EXPORT_KERAS},
        {is_json && mentions(data, size, "weightsManifest"), "a TensorFlow.js model", USE_ORIGINAL},
        {is_json && mentions(data, size, "class_name"), "the configuration of a Keras model", EXPORT_KERAS},
        {has_at(data, size, 4, "TFL3") || ends_with(name, ".tflite"), "a TensorFlow Lite (.tflite) model",
         USE_ORIGINAL},
        {ends_with(name, ".index") || strstr(name, ".data-0"), "part of a checkpoint, which holds no graph",
         "Give Flexor a SavedModel's folder, or put the checkpoint's .meta file beside it"},
        {fx_is_sorted_table(data, size), OLD_CHECKPOINT, SAVE_AGAIN},
        {has_at(data, size, 0, "model_checkpoint_path"), "a list of checkpoints",
         "Give Flexor the .meta file of one of them"},
        {!strcmp(name, "keras_metadata.pb") || !strcmp(name, "fingerprint.pb") || !strcmp(name, "tfhub_module.pb"),
         "a SavedModel's side file", "Give Flexor the folder that it is in"},
        /* An ONNX model starts with its version, which is past the 1 that a SavedModel starts with. */
        {ends_with(name, ".onnx") ||
             (size > 2 && data[0] == 8 && data[1] > 2 && data[1] < 32 && strcmp(name, "saved_model.pb") != 0),
         "an ONNX (.onnx) model", USE_ORIGINAL},
        {is_zip && mentions(data, size, "/data.pkl"), "a PyTorch file", "Flexor runs TensorFlow's graphs only"},
        {is_archive(data, size), "an archive", "Unpack it, and give Flexor the folder that holds saved_model.pb"},
        {has_at(data, size, 0, "\xff\xfe") || has_at(data, size, 0, "\xfe\xff"), "UTF-16 text", "Save it as UTF-8"},
    };
    for (size_t i = 0; i < FX_COUNT(kinds); i++)
        if (kinds[i].matches)
            return fx_fail(FX_INVALID_MODEL, "'%s' is %s. %s", path, kinds[i].kind, kinds[i].advice);
    return fx_because(
        FX_DAMAGED_FILE,
        fx_fail(FX_INVALID_MODEL,
                "'%s' is cut off, corrupt, or not a TensorFlow model: its %zu bytes are not a SavedModel, a GraphDef "
                "or a .meta graph. " FX_COPY_AGAIN,
                path, size));
}

fx_status fx_diagnose_lone_checkpoint(const char *prefix) {
    return fx_fail(FX_INVALID_MODEL,
                   "'%s' is a checkpoint, which holds no graph. Put its graph beside it as '%s.meta', or export a "
                   "SavedModel",
                   prefix, prefix);
}

static bool is_model(fx_arena *arena, const char *path) {
    return fx_is_file(fx_join_path(arena, path, "saved_model.pb")) ||
           fx_is_file(fx_join_path(arena, path, "saved_model.pbtxt")) || ends_with(path, ".pb") ||
           ends_with(path, ".pbtxt") || ends_with(path, ".meta");
}

/* For a folder with no model in it: what it has instead. */
static const char *other_contents(fx_arena *arena, fx_paths names) {
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (ends_with(name, ".h5") || ends_with(name, ".keras"))
            return fx_arena_format(arena, ". It holds the Keras file '%s'. " EXPORT_KERAS, name);
        if (ends_with(name, ".tflite") || ends_with(name, ".onnx"))
            return fx_arena_format(arena, ". It holds the converted model '%s'. " USE_ORIGINAL, name);
        if (!strcmp(name, "variables.index"))
            return ". It holds a SavedModel's variables. Give Flexor the folder that it is in";
        if (ends_with(name, ".index"))
            return ". It holds a checkpoint, but no graph. Export a SavedModel";
    }
    return names.count ? "" : ". It is empty";
}

void fx_refuse_folder(fx_arena *arena, const char *path) {
    fx_paths names = fx_list_folder(arena, path), models = {0};
    const char *latest = NULL, *advice = NULL;
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i], *inner = fx_join_path(arena, path, name);
        if (!is_model(arena, inner))
            continue;
        FX_PUSH(arena, models, inner);
        if (!name[strspn(name, "0123456789")])
            latest = inner;
    }
    if (latest) {
        advice = fx_arena_format(
            arena, ". It holds numbered versions, as for TensorFlow Serving. Give Flexor one; the latest is '%s'",
            latest);
    } else if (models.count) {
        fx_text text = {0};
        for (int i = 0; i < models.count && i < MOST_SUGGESTIONS; i++)
            fx_text_add(&text, "%s'%s'", i ? " or " : ". Did you mean ", models.items[i]);
        fx_text_add(&text, "?");
        advice = fx_arena_text(arena, &text);
    }
    fx_raise(fx_fail(FX_NOT_FOUND, "'%s' is not a SavedModel: it has no saved_model.pb%s", path,
                     advice ? advice : other_contents(arena, names)));
}

void fx_refuse_missing_checkpoint(fx_arena *arena, const char *prefix) {
    const char *folder = fx_folder_of(arena, prefix), *other = NULL;
    const char *old_shard = fx_arena_format(arena, "%s-00000-of-", fx_base_name(prefix));
    fx_paths names = fx_is_folder(folder) ? fx_list_folder(arena, folder) : (fx_paths){0};
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!strcmp(name, fx_base_name(prefix)) || !strncmp(name, old_shard, strlen(old_shard))) {
            char *data;
            size_t size;
            const char *path = fx_join_path(arena, folder, name);
            if (!fx_is_file(path))
                continue;
            fx_check(fx_read_file(path, &data, &size));
            fx_arena_own(arena, fx_free, data);
            if (fx_is_sorted_table(data, size))
                fx_raise(fx_fail(FX_UNSUPPORTED, "'%s' is " OLD_CHECKPOINT ". " SAVE_AGAIN, path));
        }
        other = ends_with(name, ".index") ? name : other;
    }
    fx_raise(fx_fail(FX_NOT_FOUND, "the model's variables are missing: there is no '%s.index'. %s", prefix,
                     other ? fx_arena_format(arena, "To use the checkpoint beside it, name the graph's file '%s.meta'",
                                             fx_checkpoint_prefix(arena, other))
                           : "Copy the checkpoint's .index and .data files there"));
}
