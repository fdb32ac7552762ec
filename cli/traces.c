/* Picks the trace of a function that takes the given inputs, and lists a model's functions. */
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "format/json_tensors.h"

enum { MOST_SHOWN_FUNCTIONS = 20 };

/* Python's own words for constants serve too. Text that is no JSON is a string, and so is Serving's Inf. */
static const json_node *json_of_text(const char *text) {
    const char *spelled = !strcmp(text, "True")    ? "true"
                          : !strcmp(text, "False") ? "false"
                          : !strcmp(text, "None")  ? "null"
                                                   : text;
    const json_node *json = parse_json(&lasting, string_of(spelled), &(json_fault){0});
    return json && json->kind != NODE_OBJECT && !has_ending(text, "inf") ? json : string_node(text);
}

/* The first of bool, int32, uint64, float32 and string that all its leaves could be. Unknown if it has none. */
static fx_dtype dtype_of_json(const json_node *json) {
    static const fx_dtype of_leaf[] = {
        [NODE_NULL] = FX_FLOAT32, [NODE_BOOLEAN] = FX_BOOL,  [NODE_INTEGER] = FX_INT32, [NODE_UNSIGNED] = FX_UINT64,
        [NODE_REAL] = FX_FLOAT32, [NODE_STRING] = FX_STRING, [NODE_OBJECT] = FX_STRING};
    if (json->kind != NODE_LIST)
        return of_leaf[json->kind];
    fx_dtype dtype = FX_UNKNOWN_DTYPE;
    EACH_ITEM(item, json) {
        const fx_dtype own = dtype_of_json(item);
        /* Among numbers, a string is one such as "NaN". */
        const bool mixes = dtype && own && (dtype == FX_STRING) != (own == FX_STRING);
        dtype = mixes ? FX_FLOAT32 : own > dtype ? own : dtype;
    }
    return dtype;
}

static fx_call_argument argument_for(const given_input *given) {
    if (!given->array && !given->json)
        return (fx_call_argument){given->name, given->files ? FX_STRING : FX_UNKNOWN_DTYPE, .rank = -1};
    if (given->json && given->json->kind == NODE_NULL)
        return (fx_call_argument){given->name, .rank = -1, .is_none = true};
    const fx_dtype dtype = given->array ? fx_tensor_dtype(given->array) : dtype_of_json(given->json),
                   widest = dtype == FX_FLOAT32           ? FX_FLOAT64
                            : !dtype || dtype == FX_INT32 ? FX_INT64
                                                          : dtype;
    const fx_tensor *value =
        given->array ? given->array
                     : read_tensor(&lasting, (json_target){given->name, widest, .lenient = true}, given->json);
    /* An empty list cannot show the sizes within it. */
    const bool hides_rank = !given->array && !fx_tensor_count(value);
    return (fx_call_argument){
        given->name, dtype, FX_CAST_NUMBER, hides_rank ? -1 : fx_tensor_rank(value), fx_tensor_shape(value), value};
}

/* With `as_text`, a bare number or word is text, as it is for an input of strings. A failure changes nothing. */
static fx_status try_choosing(fx_signature **signature, input_list *list, bool as_text) {
    fx_call_argument *arguments = NEW(&lasting, fx_call_argument, list->count);
    given_input *parsed = NEW(&lasting, given_input, list->count);
    bool *is_constant = NEW(&lasting, bool, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const char *text = list->items[i].text;
        parsed[i] = list->items[i];
        if (text)
            parsed[i].json = as_text && (!*text || !strchr("[\"", *text)) ? string_node(text) : json_of_text(text);
        arguments[i] = argument_for(&parsed[i]);
        if (text && *text == '{') /* It is a string either way, and the trace shows which. */
            parsed[i].json = NULL;
    }
    fx_status status = fx_signature_choose(*signature, list->count, arguments, signature, is_constant);
    if (status)
        return status;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!is_constant[i])
            list->items[kept++] = parsed[i];
    list->count = kept;
    return FX_OK;
}

fx_status choose_trace(fx_signature **signature, input_list *list) {
    fx_status refusal = try_choosing(signature, list, false);
    return refusal && try_choosing(signature, list, true) ? refusal : FX_OK;
}

json_t *functions_json(fx_model *model) {
    json_t *functions = have(json_array()), *traces = NULL;
    const fx_trace *trace, *last = NULL;
    for (size_t i = 0;; i++, last = trace) {
        fx_status failure = fx_model_trace(model, i, &trace);
        if (failure && !fx_model_signature_name(model, 0))
            must(failure);
        if (failure) /* Its signatures do without them. */
            fprintf(stderr, "flexor: its functions cannot be listed: %s\n", fx_status_message(failure));
        if (failure || !trace)
            return functions;
        if (!last || strcmp(last->function, trace->function) != 0)
            json_array_append_new(functions, json_pack("{soso}", "name", json_text(trace->function), "traces",
                                                       traces = have(json_array())));
        json_array_append_new(traces,
                              json_pack("{soso}", "name", json_text(trace->name), "text", json_text(trace->text)));
    }
}

static const char *text_in(const json_t *object, const char *key) {
    return harmless(json_string_value(json_object_get(object, key)));
}

void print_functions(const json_t *functions) {
    const size_t count = json_array_size(functions);
    printf("functions, for --signature:\n");
    for (size_t i = 0; i < count && i < MOST_SHOWN_FUNCTIONS; i++) {
        const json_t *function = json_array_get(functions, i), *traces = json_object_get(function, "traces");
        printf("  %s\n", text_in(function, "name"));
        for (size_t k = 0; k < json_array_size(traces); k++)
            printf("    %s\n", text_in(json_array_get(traces, k), "text"));
    }
    if (count > MOST_SHOWN_FUNCTIONS)
        printf("  and %zu more, which --json lists\n", count - MOST_SHOWN_FUNCTIONS);
}
