/* Requests to TensorFlow Serving, as the inputs of a command. */
#include "command.h"
#include "format/base64.h"
#include "format/bodies.h"
#include "format/columns.h"
#include "format/input_finder.h"

const char *body_key(const json_node *object) {
    static const char *const keys[] = {"instances", "inputs", "examples"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (find_member(object, keys[i]))
            return keys[i];
    return NULL;
}

static bool has_names(const json_node *json) {
    return json && json->kind == NODE_OBJECT && !is_base64(json);
}

bool is_plainly_body(const json_node *object) {
    const json_node *rows = find_member(object, "instances");
    return find_member(object, "signature_name") || has_names(find_member(object, "context")) ||
           has_names(find_member(object, "inputs")) ||
           (rows && rows->kind == NODE_LIST && rows->size && has_names(rows + 1));
}

static void read_body_examples(const request_body *body, const fx_signature *signature, const bool *is_given,
                               fx_tensor **inputs) {
    const fx_tensor *examples = read_examples(&lasting, body);
    input_finder finder = new_finder(&lasting, signature);
    finder.supplied = is_given;
    size_t index;
    if (!find_only_input(&finder, &index))
        quit(EXIT_FAULT, "\"examples\" are for one input, so give any others with --input. The model's are: %s",
             list_inputs(&finder));
    inputs[index] = shape_strings(&lasting, fx_signature_input(signature, index), (size_t)fx_tensor_count(examples),
                                  fx_tensor_data(examples), true);
}

const char *unpack_body(fx_model *model, const char *asked_signature, input_list *list) {
    const request_body *body = body_of(&lasting, list->body, true);
    const char *name = asked_signature || !body_signature(body).size ? asked_signature : body_signature(body).data;
    fx_signature *signature;
    must(fx_model_signature(model, name, &signature));
    const size_t count = new_finder(&lasting, signature).input_count;

    bool *is_given = NEW(&lasting, bool, count);
    size_t kept = 0;
    for (size_t i = 0, index; i < list->count; i++) {
        if (list->items[i].is_of_body)
            continue;
        if (is_input(signature, list->items[i].name, &index))
            is_given[index] = true;
        list->items[kept++] = list->items[i];
    }
    list->count = kept;

    fx_tensor **inputs = NEW(&lasting, fx_tensor *, count);
    if (strcmp(body_key(list->body), "examples") != 0)
        read_predict_inputs(&lasting, body, signature, inputs);
    else
        read_body_examples(body, signature, is_given, inputs);
    for (size_t i = 0; i < count; i++) {
        const fx_spec *spec = fx_signature_input(signature, i);
        if (inputs[i] && !is_given[i])
            add_input(list, (given_input){fx_spec_name(spec), .array = as_column(&lasting, inputs[i], spec)});
    }
    return name;
}
