#include "bodies.h"

#include <inttypes.h>
#include <string.h>

#include "base64.h"
#include "examples.h"
#include "json_tensors.h"

struct request_body {
    const json_node *root;
    fx_string signature;
    bool lenient;
};

const request_body *read_body(workspace *space, char *text, size_t size) {
    json_fault fault;
    const json_node *root = parse_nodes(space, text, size, &fault);
    if (!root)
        refuse(space, CODE_INVALID_ARGUMENT, "the body is not JSON: %s, at byte %zu of %zu", fault.text, fault.offset,
               size);
    return body_of(space, root, false);
}

const request_body *body_of(workspace *space, const json_node *root, bool lenient) {
    if (root->kind != NODE_OBJECT)
        refuse(space, CODE_INVALID_ARGUMENT, "the body must be a JSON object, such as {\"instances\": [...]}, not %s",
               describe_node(space, root));
    const json_node *name = find_member(root, "signature_name");
    if (name && name->kind != NODE_STRING)
        refuse(space, CODE_INVALID_ARGUMENT, "\"signature_name\" must be a string, not %s", describe_node(space, name));
    request_body *body = allot(space, 1, sizeof *body);
    *body = (request_body){root, name ? node_string(name) : (fx_string){"", 0}, lenient};
    return body;
}

fx_string body_signature(const request_body *body) {
    return body->signature;
}

static void require_items(workspace *space, const char *key, const json_node *list) {
    if (list->kind != NODE_LIST)
        refuse(space, CODE_INVALID_ARGUMENT, "\"%s\" must be a list, not %s", key, describe_node(space, list));
    if (!list->size)
        refuse(space, CODE_INVALID_ARGUMENT, "\"%s\" is empty", key);
}

/* ---- Predict ---- */

enum { NO_INSTANCE = -1 };
enum { MOST_OVERLOOKED_NAMES = 1000 }; /* each costs a search of the inputs */

typedef struct {
    workspace *space;
    const fx_signature *signature;
    size_t input_count;
    int64_t instance;
    const json_node **values; /* for each input, in the instance at hand; NULL where it has none */
} input_finder;

static const char *name_of(const input_finder *finder, size_t input) {
    return fx_spec_name(fx_signature_input(finder->signature, input));
}

static _Noreturn void refuse_names(const input_finder *finder, const char *fault) {
    if (finder->instance == NO_INSTANCE)
        refuse(finder->space, CODE_INVALID_ARGUMENT, "%s", fault);
    refuse(finder->space, CODE_INVALID_ARGUMENT, "instances[%" PRId64 "]: %s", finder->instance, fault);
}

static const char *list_inputs(const input_finder *finder) {
    byte_buffer *list = new_buffer(finder->space);
    for (size_t i = 0; i < finder->input_count; i++)
        put_format(finder->space, list, "%s%s", i ? ", " : "", name_of(finder, i));
    return list->size ? list->data : "none";
}

/* The input that a value with no name is for: the only one, or the only one with no default. */
static size_t only_input(const input_finder *finder) {
    size_t needed = 0, last = 0;
    for (size_t i = 0; i < finder->input_count; i++)
        if (finder->input_count == 1 || !fx_signature_default(finder->signature, i))
            needed++, last = i;
    if (needed != 1)
        refuse_names(finder, text_in_space(finder->space, "an object must give the inputs by name. They are: %s",
                                           list_inputs(finder)));
    return last;
}

static bool find_input(const input_finder *finder, const json_node *name, size_t *index) {
    if (strlen(name->text) != name->size)
        return false;
    fx_status status = fx_signature_find_input(finder->signature, name->text, index);
    const bool found = !status;
    fx_status_free(status);
    return found;
}

static void find_values(const input_finder *finder, const json_node *json) {
    memset((void *)finder->values, 0, finder->input_count * sizeof *finder->values);
    if (json->kind != NODE_OBJECT || is_base64(json)) {
        finder->values[only_input(finder)] = json;
        return;
    }
    workspace *space = finder->space;
    const json_node *unknown = NULL;
    size_t found = 0, overlooked = 0, index;
    EACH_NAME(name, json) {
        if (!find_input(finder, name, &index)) {
            unknown = unknown ? unknown : name;
            if (++overlooked > MOST_OVERLOOKED_NAMES)
                break;
        } else if (finder->values[index]) {
            refuse_names(finder, text_in_space(space, "the input '%s' is given twice", name_of(finder, index)));
        } else {
            finder->values[index] = name + 1;
            found++;
        }
    }
    /* In column form, Serving overlooks other names if it has every input. */
    if (unknown &&
        (finder->instance != NO_INSTANCE || found < finder->input_count || overlooked > MOST_OVERLOOKED_NAMES))
        refuse_names(finder, text_in_space(space, "the model has no input '%s'. Its inputs are: %s",
                                           brief_text(space, unknown), list_inputs(finder)));
}

static void read_rows(input_finder *finder, const json_node *instances, bool lenient, fx_tensor **inputs) {
    workspace *space = finder->space;
    require_items(space, "instances", instances);
    tensor_reader **readers = NEW(space, tensor_reader *, finder->input_count);
    EACH_ITEM(instance, instances) {
        finder->instance++;
        find_values(finder, instance);
        for (size_t i = 0; i < finder->input_count; i++) {
            const json_node *value = finder->values[i];
            if (value && !finder->instance)
                readers[i] = start_instances(space, target_of(fx_signature_input(finder->signature, i), lenient));
            if (!value != !readers[i])
                refuse_names(finder, text_in_space(space, "it %s the input '%s', unlike the first",
                                                   value ? "has" : "lacks", name_of(finder, i)));
            if (value)
                add_instance(readers[i], value);
        }
    }
    for (size_t i = 0; i < finder->input_count; i++)
        inputs[i] = readers[i] ? finish_tensor(readers[i]) : NULL;
}

predict_form read_predict_inputs(workspace *space, const request_body *body, const fx_signature *signature,
                                 fx_tensor **inputs) {
    const json_node *rows = find_member(body->root, "instances"), *columns = find_member(body->root, "inputs");
    if (!rows == !columns)
        refuse(space, CODE_INVALID_ARGUMENT, "the body must have either \"instances\" or \"inputs\", and has %s",
               rows ? "both" : "neither");
    input_finder finder = {space, signature, .instance = NO_INSTANCE};
    while (fx_signature_input(signature, finder.input_count))
        finder.input_count++;
    finder.values = NEW(space, const json_node *, finder.input_count);
    if (rows) {
        read_rows(&finder, rows, body->lenient, inputs);
        return FORM_ROWS;
    }
    find_values(&finder, columns);
    for (size_t i = 0; i < finder.input_count; i++) {
        const json_node *value = finder.values[i];
        inputs[i] =
            value ? read_tensor(space, target_of(fx_signature_input(signature, i), body->lenient), value) : NULL;
    }
    return FORM_COLUMNS;
}

static int64_t count_rows(workspace *space, size_t count, const char *const *names, fx_tensor *const *outputs) {
    static const char advice[] = "Send \"inputs\" in place of \"instances\" to get the outputs whole";
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        if (!fx_tensor_rank(outputs[i]))
            refuse(space, CODE_INVALID_ARGUMENT, "the output '%s' is a scalar, and so has no rows. %s", names[i],
                   advice);
        const int64_t own = fx_tensor_shape(outputs[i])[0];
        if (i && own != rows)
            refuse(space, CODE_INVALID_ARGUMENT, "the output '%s' has %" PRId64 " rows, and '%s' has %" PRId64 ". %s",
                   names[i], own, names[0], rows, advice);
        rows = own;
    }
    return rows;
}

void put_predictions(workspace *space, byte_buffer *out, predict_form form, size_t count, const char *const *names,
                     fx_tensor *const *outputs) {
    const int64_t rows = form == FORM_ROWS ? count_rows(space, count, names, outputs) : 0;
    const json_output *prepared = prepare_outputs(space, count, names, outputs);
    put_text(space, out, form == FORM_ROWS ? "{\"predictions\": " : "{\"outputs\": ");
    if (form == FORM_COLUMNS || count == 1) {
        put_outputs(space, out, count, prepared, ALL_ROWS, false);
    } else {
        put_text(space, out, "[");
        for (int64_t row = 0; row < rows; row++) {
            put_text(space, out, row ? ", " : "");
            put_outputs(space, out, count, prepared, row, true);
        }
        put_text(space, out, "]");
    }
    put_text(space, out, "}");
}

/* ---- Classify and regress ---- */

fx_tensor *read_examples(workspace *space, const request_body *body) {
    const json_node *list = find_member(body->root, "examples"), *context = find_member(body->root, "context");
    if (!list)
        refuse(space, CODE_INVALID_ARGUMENT, "the body must have \"examples\", a list of objects of features");
    require_items(space, "examples", list);
    byte_buffer *shared = new_buffer(space), *all = new_buffer(space);
    if (context)
        put_example(space, shared, context, "context", -1);
    fx_string *strings = allot(space, list->size, sizeof *strings);
    int64_t count = 0;
    /* Messages that are joined are read as one, in which a later feature replaces an earlier one of its name. */
    EACH_ITEM(example, list) {
        const size_t start = all->size;
        put_bytes(space, all, shared->data, shared->size);
        put_example(space, all, example, "examples", count);
        strings[count++].size = all->size - start;
    }
    const char *next = all->size ? all->data : "";
    for (int64_t i = 0; i < count; next += strings[i++].size)
        strings[i].data = next;
    return wrap_tensor(space, FX_STRING, 1, &count, strings);
}
