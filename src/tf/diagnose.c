#include "tf/diagnose.h"

#include <dirent.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

#define EXPORT_KERAS "Load it with Keras, call model.export(\"folder\"), and give Flexor that folder"
#define USE_ORIGINAL "Give Flexor the SavedModel or frozen graph that it was converted from"

static bool has_at(const char *data, size_t size, size_t offset, const char *mark) {
    return size >= offset + strlen(mark) && !memcmp(data + offset, mark, strlen(mark));
}

static bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) && !strcmp(text + strlen(text) - strlen(ending), ending);
}

fx_status fx_refuse_lfs_pointer(const char *path, const char *data, size_t size) {
    if (!has_at(data, size, 0, "version https://git-lfs"))
        return FX_OK;
    return fx_fail(FX_INVALID_MODEL, "'%s' is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it",
                   path);
}

fx_status fx_diagnose_file(const char *path, const char *data, size_t size) {
    const struct {
        bool matches;
        const char *kind, *advice;
    } kinds[] = {
        {size == 0, "empty", "Copy or download it again"},
        {has_at(data, size, 0, "\x89HDF") || ends_with(path, ".h5"), "a Keras HDF5 (.h5) file", EXPORT_KERAS},
        {ends_with(path, ".keras") || (has_at(data, size, 0, "PK\3\4") && memmem(data, size, "model.weights.h5", 16)),
         "a Keras archive (.keras)", EXPORT_KERAS},
        {has_at(data, size, 4, "TFL3") || ends_with(path, ".tflite"), "a TensorFlow Lite (.tflite) model",
         USE_ORIGINAL},
        /* An ONNX model starts with its version, which is past the 1 that a SavedModel starts with. */
        {ends_with(path, ".onnx") || (size > 2 && data[0] == 8 && data[1] > 2 && data[1] < 32), "an ONNX (.onnx) model",
         USE_ORIGINAL},
        {has_at(data, size, 0, "PK\3\4") || has_at(data, size, 0, "\x1f\x8b") || has_at(data, size, 257, "ustar"),
         "an archive", "Unpack it, and give Flexor the folder that holds saved_model.pb"},
        {ends_with(path, ".index") || strstr(path, ".data-0"), "part of a checkpoint, which holds no graph",
         "Give Flexor a SavedModel's folder"},
        {ends_with(path, "keras_metadata.pb") || ends_with(path, "fingerprint.pb"), "a SavedModel's side file",
         "Give Flexor the folder that it is in"},
    };
    FX_TRY(fx_refuse_lfs_pointer(path, data, size));
    for (size_t i = 0; i < FX_COUNT(kinds); i++)
        if (kinds[i].matches)
            return fx_fail(FX_INVALID_MODEL, "'%s' is %s. %s", path, kinds[i].kind, kinds[i].advice);
    return fx_fail(FX_INVALID_MODEL,
                   "'%s' is cut off, corrupt, or not a TensorFlow model: its %zu bytes are neither a SavedModel nor a "
                   "GraphDef. Copy or download it again",
                   path, size);
}

fx_status fx_diagnose_folder(const char *path) {
    fx_text near = {0};
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        fx_text inner = {0};
        fx_text_add(&inner, "%s/%s/saved_model.pb", path, entry->d_name);
        if (fx_is_file(fx_text_string(&inner)) || ends_with(entry->d_name, ".pb"))
            fx_text_add(&near, "%s'%s/%s'", near.length ? " or " : ". Did you mean ", path, entry->d_name);
        fx_text_free(&inner);
    }
    if (folder)
        closedir(folder);
    fx_status failure = fx_fail(FX_NOT_FOUND, "'%s' is not a SavedModel: it has no saved_model.pb%s%s", path,
                                fx_text_string(&near), near.length ? "?" : "");
    fx_text_free(&near);
    return failure;
}
