#include "bodies.h"

#include <inttypes.h>

#include "examples.h"
#include "input_finder.h"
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

static void read_rows(input_finder *finder, const json_node *instances, bool lenient, fx_tensor **inputs) {
    workspace *space = finder->space;
    require_items(space, "instances", instances);
    tensor_reader **readers = NEW(space, tensor_reader *, finder->input_count);
    EACH_ITEM(instance, instances) {
        finder->instance++;
        find_values(finder, instance);
        for (size_t i = 0; i < finder->input_count; i++) {
            const json_node *value = finder->values[i];
            const fx_spec *spec = fx_signature_input(finder->signature, i);
            if (value && !finder->instance)
                readers[i] = start_instances(space, target_of(spec, lenient));
            if (!value != !readers[i])
                refuse(space, CODE_INVALID_ARGUMENT, "instances[%" PRId64 "] %s the input '%s', unlike the first",
                       finder->instance, value ? "has" : "lacks", fx_spec_name(spec));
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
    input_finder finder = new_finder(space, signature);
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
