/* Reads the inputs that --input, --inputs and --bytes give. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "command.h"
#include "format/base64.h"
#include "format/gzip.h"
#include "format/json_tensors.h"
#include "npy.h"

#define LFS_MARK "version https://git-lfs"

bool gives_inputs(const request *asked) {
    return asked->inputs.count || asked->input_files.count || asked->byte_files.count;
}

void add_input(input_list *list, given_input input) {
    list->items = have(realloc(list->items, (list->count + 1) * sizeof input));
    list->items[list->count++] = input;
}

/* So that --input can change one array of --inputs. */
static void replace_input(input_list *list, size_t replaceable, given_input input) {
    for (size_t i = 0; i < replaceable; i++)
        if (!strcmp(list->items[i].name, input.name)) {
            list->items[i] = input;
            return;
        }
    add_input(list, input);
}

static char *read_stream(FILE *file, const char *path, size_t *size) {
    char *bytes, block[65536];
    FILE *memory = have(open_memstream(&bytes, size));
    for (size_t count; (count = fread(block, 1, sizeof block, file));)
        fwrite(block, 1, count, memory);
    if (ferror(file) || fclose(memory))
        quit(EXIT_FAULT, "cannot read '%s': %m", path);
    return bytes;
}

/* Standard input is kept, since a command may open its model several times. */
static char *copy_standard_input(size_t *size) {
    static fx_string kept;
    if (!kept.data)
        kept.data = read_stream(stdin, "-", &kept.size);
    *size = kept.size;
    return memcpy(have(malloc(kept.size + 1)), kept.data, kept.size + 1);
}

static char *read_file(const char *path, size_t *size) {
    if (!strcmp(path, "-"))
        return copy_standard_input(size);
    FILE *file = fopen(path, "rb");
    if (!file)
        quit(EXIT_FAULT, "cannot read '%s': %m", path);
    char *bytes = read_stream(file, path, size);
    fclose(file);
    if (!strncmp(bytes, LFS_MARK, strlen(LFS_MARK)))
        quit(EXIT_FAULT, "'%s' is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it", path);
    return bytes;
}

/* Frees the bytes. */
static fx_tensor *parse_array(const char *place, char *bytes, size_t size) {
    npy_array array;
    fx_tensor *tensor;
    const char *fault = npy_parse(bytes, size, &array);
    fx_status status = fault ? FX_OK : fx_tensor_wrap(array.dtype, array.rank, array.shape, array.data, &tensor);
    if (fault || status)
        quit(EXIT_FAULT, "cannot read %s: %s", place, fault ? fault : fx_status_message(status));
    free(bytes);
    return tensor;
}

static const json_node *read_json(const char *path) {
    fx_string text;
    char *bytes = read_file(path, &text.size);
    text.data = bytes;
    if (has_ending(path, ".gz"))
        text.data = decompress(&lasting, text, UINT32_MAX, &text.size);
    json_fault fault;
    const json_node *json = parse_json(&lasting, text, &fault);
    if (!json) {
        size_t line = 1;
        for (size_t at = 0; at < fault.offset; at++)
            line += text.data[at] == '\n';
        const bool has_more_lines = fault.is_after_value && fault.offset && text.data[fault.offset - 1] == '\n';
        quit(EXIT_FAULT, "cannot read '%s' as JSON, which is UTF-8 and has no comments: line %zu: %s%s", path, line,
             fault.text, has_more_lines ? ". For JSON Lines, use --records" : "");
    }
    free(bytes);
    return json;
}

static void read_archive(const char *path, input_list *list) {
    int code;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    if (!archive) {
        if (code == ZIP_ER_NOZIP)
            free(read_file(path, &(size_t){0})); /* which may tell what it is */
        zip_error_t error;
        zip_error_init_with_code(&error, code);
        quit(EXIT_FAULT, "cannot read '%s' as a .npz file: %s", path, zip_error_strerror(&error));
    }
    for (zip_uint64_t i = 0; i < (zip_uint64_t)zip_get_num_entries(archive, 0); i++) {
        zip_stat_t about;
        zip_file_t *member = zip_stat_index(archive, i, 0, &about) ? NULL : zip_fopen_index(archive, i, 0);
        if (!member)
            quit(EXIT_FAULT, "cannot read '%s': %s", path, zip_strerror(archive));
        const char *place = formatted("'%s' in '%s'", about.name, path);
        char *bytes = have(about.size < INT64_MAX ? malloc(about.size + 1) : NULL);
        /* Reading past the end is what verifies the checksum. */
        if (zip_fread(member, bytes, about.size) != (zip_int64_t)about.size || zip_fread(member, bytes + about.size, 1))
            quit(EXIT_FAULT, "cannot read %s: it is damaged (%s)", place, zip_file_strerror(member));
        const char *name =
            formatted("%.*s", (int)strlen(about.name) - (has_ending(about.name, ".npy") ? 4 : 0), about.name);
        add_input(list, (given_input){name, .array = parse_array(place, bytes, about.size)});
        zip_fclose(member);
    }
    zip_discard(archive);
}

static void read_object(const char *path, input_list *list) {
    const json_node *object = read_json(path);
    if (object->kind != NODE_OBJECT)
        quit(EXIT_FAULT, "'%s' must hold an object, with a member for each input, or \"instances\"", path);
    const bool may_be_body = !list->body && body_key(object);
    if (may_be_body)
        list->body = object;
    EACH_NAME(name, object)
        add_input(list, (given_input){name->text, .json = name + 1, .is_of_body = may_be_body});
}

static const char *name_in(const char *argument) {
    return formatted("%.*s", (int)strcspn(argument, "="), argument);
}

static given_input read_argument(const char *argument) {
    const char *text = strchr(argument, '=') + 1;
    given_input input = {name_in(argument)};
    size_t size;
    if (has_ending(text, ".npy") || has_ending(text, ".npz")) {
        char *bytes = read_file(text, &size);
        input.array = parse_array(formatted("'%s'", text), bytes, size);
    } else if (has_ending(text, ".json")) {
        input.json = read_json(text);
    } else {
        input.text = text;
    }
    return input;
}

/* The files of one name make a batch. */
static input_list read_byte_files(const words *arguments) {
    input_list list = {0};
    for (size_t i = 0; i < arguments->count; i++) {
        const char *name = name_in(arguments->items[i]);
        size_t index = 0;
        while (index < list.count && strcmp(list.items[index].name, name) != 0)
            index++;
        if (index == list.count)
            add_input(&list, (given_input){name, .files = NEW(&lasting, fx_string, arguments->count)});
        fx_string *file = &list.items[index].files[list.items[index].file_count++];
        file->data = read_file(strchr(arguments->items[i], '=') + 1, &file->size);
    }
    return list;
}

input_list read_inputs(const request *asked) {
    input_list list = {0};
    for (size_t i = 0; i < asked->input_files.count; i++) {
        const char *path = asked->input_files.items[i];
        const bool is_json = has_ending(path, ".json") || has_ending(path, ".json.gz") || !strcmp(path, "-");
        (is_json ? read_object : read_archive)(path, &list);
    }
    const size_t from_files = list.count;
    for (size_t i = 0; i < asked->inputs.count; i++)
        replace_input(&list, from_files, read_argument(asked->inputs.items[i]));
    const input_list batches = read_byte_files(&asked->byte_files);
    for (size_t i = 0; i < batches.count; i++)
        replace_input(&list, from_files, batches.items[i]);
    free(batches.items);
    return list;
}

/* A bare word is text. For an input of strings, so is a bare number, and so is an object unless it is {"b64": ...} or
 * the model parses a tf.Example. */
static const json_node *parse_text(const char *text, fx_signature *signature, size_t index) {
    const fx_spec *spec = fx_signature_input(signature, index);
    const bool bare = !*text || !strchr("[\"", *text), strings = fx_spec_dtype(spec) == FX_STRING;
    json_fault fault;
    const json_node *json = parse_json(&lasting, string_of(text), &fault);
    if (bare && strings) {
        const bool is_object = json && json->kind == NODE_OBJECT;
        return is_object && (is_base64(json) || parses_examples(signature, index)) ? json : string_node(text);
    }
    if (json || (bare && access(text, F_OK)))
        return json ? json : string_node(text);
    quit(EXIT_FAULT, "the input '%s' is neither a .npy or .json file nor JSON: %s, at byte %zu", fx_spec_name(spec),
         fault.text, fault.offset);
}

fx_tensor *shape_strings(workspace *space, const fx_spec *spec, size_t count, const fx_string *strings, bool batched) {
    const char *name = fx_spec_name(spec);
    if (fx_spec_dtype(spec) != FX_STRING)
        refuse(space, CODE_INVALID_ARGUMENT, "the input '%s' is %s, and only an input of strings takes bytes", name,
               fx_dtype_name(fx_spec_dtype(spec)));
    const int rank = fx_spec_rank(spec) < 0 ? batched || count > 1 : fx_spec_rank(spec);
    if (!rank && count > 1)
        refuse(space, CODE_INVALID_ARGUMENT, "the input '%s' is a single string, and is given %zu", name, count);
    int64_t *shape = NEW(space, int64_t, rank), left = (int64_t)count;
    for (int axis = 0; axis < rank; axis++) {
        int64_t declared;
        const bool is_one = axis + 1 < rank && fx_formula_value(fx_spec_size(spec, axis), &declared) && declared == 1;
        shape[axis] = is_one ? 1 : left;
        left /= shape[axis];
    }
    return wrap_tensor(space, FX_STRING, rank, shape, strings);
}

fx_tensor *fit_input(const given_input *given, fx_signature *signature, size_t index) {
    const fx_spec *spec = fx_signature_input(signature, index);
    if (given->files)
        return shape_strings(&lasting, spec, given->file_count, given->files, false);
    if (given->json || given->text)
        return read_tensor(&lasting, target_of(spec, true),
                           given->json ? given->json : parse_text(given->text, signature, index));
    fx_tensor *tensor = given->array, *cast;
    if (!tensor || fx_tensor_dtype(tensor) == fx_spec_dtype(spec))
        return tensor;
    fx_status status = fx_tensor_cast(tensor, fx_spec_dtype(spec), &cast);
    if (status)
        quit(EXIT_FAULT, "the input '%s' must be %s, and is %s: %s", fx_spec_name(spec),
             fx_dtype_name(fx_spec_dtype(spec)), fx_dtype_name(fx_tensor_dtype(tensor)), fx_status_message(status));
    return cast;
}
