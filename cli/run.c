/* flexor run */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

#include "command.h"
#include "npy.h"

static void write_array(FILE *file, const char *path, const char *name, const fx_tensor *tensor) {
    const char *fault = file ? npy_write(file, tensor) : NULL;
    if (fault)
        quit(EXIT_FAULT, "cannot save the output '%s': %s", name, fault);
    if (!file || ferror(file) || fclose(file))
        quit(EXIT_FAULT, "cannot write '%s': %m", path);
}

/* libzip writes beside the file and renames, so a failure leaves what was there. */
static void write_archive(const char *path, const opened *way, fx_tensor *const *outputs) {
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    if (!archive)
        quit(EXIT_FAULT, "cannot write '%s': %m", path);
    for (size_t i = 0; i < way->output_count; i++) {
        const char *name = fx_spec_name(fx_signature_output(way->signature, i));
        char *bytes;
        size_t size;
        write_array(open_memstream(&bytes, &size), path, name, outputs[i]);
        zip_int64_t index = zip_file_add(archive, formatted("%s.npy", name),
                                         have(zip_source_buffer(archive, bytes, size, 1)), ZIP_FL_OVERWRITE);
        if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0))
            quit(EXIT_FAULT, "cannot write '%s': %s", path, zip_strerror(archive));
    }
    if (zip_close(archive))
        quit(EXIT_FAULT, "cannot write '%s': %s", path, zip_strerror(archive));
}

static json_t *output_json(const char *name, const fx_tensor *tensor, bool with_values) {
    json_t *shape = have(json_array());
    for (int axis = 0; axis < fx_tensor_rank(tensor); axis++)
        json_array_append_new(shape, json_integer(fx_tensor_shape(tensor)[axis]));
    return have(json_pack("{sosssoso*}", "name", json_text(name), "dtype", fx_dtype_name(fx_tensor_dtype(tensor)),
                          "shape", shape, "values", with_values ? tensor_to_json(tensor) : NULL));
}

/* One run may replace an array that it has read, as a step replaces its state. Any other file would be lost. */
static void protect_files(const request *asked, const struct stat *target, const words *arguments, bool are_named) {
    for (size_t i = 0; i < arguments->count; i++) {
        const char *path = are_named ? strchr(arguments->items[i], '=') + 1 : arguments->items[i];
        if (!asked->record_files.count && (has_ending(path, ".npy") || has_ending(path, ".npz")))
            continue;
        struct stat own;
        if (!(strcmp(path, "-") ? stat(path, &own) : fstat(STDIN_FILENO, &own)) && own.st_dev == target->st_dev &&
            own.st_ino == target->st_ino)
            quit(EXIT_USAGE, "the output would overwrite the input '%s'", path);
    }
}

static void protect_inputs(const request *asked) {
    struct stat target;
    if ((asked->out ? stat(asked->out, &target) : fstat(STDOUT_FILENO, &target)) || !S_ISREG(target.st_mode))
        return;
    protect_files(asked, &target, &asked->record_files, false);
    protect_files(asked, &target, &asked->input_files, false);
    protect_files(asked, &target, &asked->byte_files, true);
    for (size_t i = 0; i < asked->inputs.count; i++)
        if (has_ending(asked->inputs.items[i], ".json") || has_ending(asked->inputs.items[i], ".npy"))
            protect_files(asked, &target, &(words){1, asked->inputs.items + i}, true);
}

int run_command(const request *asked) {
    if (asked->batch_size && !asked->record_files.count)
        quit(EXIT_USAGE, "--batch-size is for files of records");
    protect_inputs(asked);
    opened way = open_signature(load_model(asked), asked, false);
    if (asked->record_files.count) {
        score_records(asked, &way);
        return 0;
    }
    if (!gives_inputs(asked)) /* A function may still need its constants. */
        must(fx_signature_choose(way.signature, 0, NULL, &(fx_signature *){NULL}, NULL));
    bool single = asked->out && has_ending(asked->out, ".npy");
    if (single && way.output_count != 1)
        quit(EXIT_USAGE,
             "a .npy file holds one array, and there are %zu outputs. Save to a .npz file, or pick one with --output",
             way.output_count);
    must(fx_signature_prepare(way.signature));
    fx_tensor **outputs = have(calloc(way.output_count + 1, sizeof(fx_tensor *)));
    must(fx_signature_run(way.signature, way.inputs, outputs));
    if (single)
        write_array(fopen(asked->out, "wb"), asked->out, fx_spec_name(fx_signature_output(way.signature, 0)),
                    outputs[0]);
    else if (asked->out)
        write_archive(asked->out, &way, outputs);
    json_t *list = have(json_array());
    for (size_t i = 0; i < way.output_count; i++) {
        const char *name = fx_spec_name(fx_signature_output(way.signature, i));
        if (asked->json)
            json_array_append_new(list, output_json(name, outputs[i], !asked->out));
        else if (!asked->out)
            print_tensor(name, outputs[i]);
    }
    if (asked->json)
        print_json(json_pack("{so}", "outputs", list));
    return 0;
}
