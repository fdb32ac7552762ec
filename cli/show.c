/* flexor show, and flexor ops */
#include <ctype.h>
#include <string.h>

#include "command.h"

typedef const fx_spec *(*spec_at)(const fx_signature *signature, size_t index);

/* One word of a shell's command. */
static const char *quoted(const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@";
    if (*word && !word[strspn(word, plain)])
        return word;
    char *text = "'";
    for (; *word; word++)
        text = *word == '\'' ? formatted("%s'\\''", text) : formatted("%s%c", text, *word);
    return formatted("%s'", text);
}

static const char *file_for(const char *input) {
    char *file = formatted("%.*s.npy", (int)strlen(input) - (has_ending(input, ":0") ? 2 : 0), input);
    for (char *at = file; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            *at = '_';
    return file;
}

static const char *command_for(const request *asked, const fx_signature *signature, bool is_default) {
    char *text = formatted("flexor run %s", quoted(asked->model)), *tags = "";
    for (size_t i = 0; i < asked->tags.count; i++)
        tags = formatted("%s%s%s", tags, i ? "," : "", asked->tags.items[i]);
    if (asked->tags.items)
        text = formatted("%s --tags %s", text, quoted(tags));
    if (!is_default)
        text = formatted("%s --signature %s", text, quoted(asked->signature));
    for (size_t i = 0; i < asked->outputs.count; i++)
        text = formatted("%s --output %s", text, quoted(asked->outputs.items[i]));
    const fx_spec *input;
    for (size_t i = 0; (input = fx_signature_input(signature, i)); i++)
        if (!fx_signature_default(signature, i))
            text = formatted("%s --input %s", text,
                             quoted(formatted("%s=%s", fx_spec_name(input), file_for(fx_spec_name(input)))));
    return text;
}

static bool is_optional(const fx_signature *signature, spec_at at, size_t index) {
    return at == fx_signature_input && fx_signature_default(signature, index);
}

static json_t *ends_json(const fx_signature *signature, spec_at at) {
    json_t *list = have(json_array());
    for (size_t i = 0; at(signature, i); i++) {
        json_t *end = spec_json(at(signature, i));
        json_object_set_new(end, "tensor", json_text(fx_spec_tensor(at(signature, i))));
        if (is_optional(signature, at, i))
            json_object_set_new(end, "optional", json_true());
        json_array_append_new(list, end);
    }
    return list;
}

static void print_ends(const char *heading, const fx_signature *signature, spec_at at) {
    const fx_spec *spec;
    size_t width = 0;
    for (size_t i = 0; (spec = at(signature, i)); i++)
        width = strlen(harmless(fx_spec_name(spec))) > width ? strlen(harmless(fx_spec_name(spec))) : width;
    printf("  %s%s\n", heading, width ? "" : " none");
    for (size_t i = 0; (spec = at(signature, i)); i++) {
        printf("    %-*s  %s %s", (int)width, harmless(fx_spec_name(spec)), fx_dtype_name(fx_spec_dtype(spec)),
               shape_text(spec));
        printf("%s", is_optional(signature, at, i) ? ", optional" : "");
        if (strcmp(fx_spec_tensor(spec), fx_spec_name(spec)) != 0)
            printf("  (tensor %s)", harmless(fx_spec_tensor(spec)));
        putchar('\n');
    }
}

/* Adds it to the list, or prints it. */
static void show_signature(const request *asked, const fx_signature *signature, bool is_default, json_t *list) {
    const char *command = command_for(asked, signature, is_default);
    if (asked->json) {
        json_array_append_new(list,
                              json_pack("{sosososo}", "name", json_text(asked->signature), "inputs",
                                        ends_json(signature, fx_signature_input), "outputs",
                                        ends_json(signature, fx_signature_output), "command", json_text(command)));
        return;
    }
    if (fx_signature_trace(signature))
        printf("function %s%s\n", harmless(asked->signature), harmless(fx_signature_trace(signature)->text));
    else if (asked->signature)
        printf("signature %s\n", harmless(asked->signature));
    else
        printf("graph, from its placeholders to %s\n",
               asked->outputs.count ? "the chosen tensors" : "the tensors that nothing consumes");
    print_ends("inputs:", signature, fx_signature_input);
    print_ends("outputs:", signature, fx_signature_output);
    printf("  to run it:\n    %s\n", harmless(command));
}

static void show_declared(fx_model *model, const request *asked, bool all, json_t *list) {
    bool several = fx_model_signature_name(model, 1);
    for (size_t i = 0; i == 0 || (all && fx_model_signature_name(model, i)); i++) {
        request one = *asked;
        if (all || (!several && !one.signature))
            one.signature = fx_model_signature_name(model, i);
        const opened way = open_signature(model, &one, true);
        const fx_signature *signature = way.signature;
        one.signature = way.signature_name;
        const fx_trace *trace = fx_signature_trace(signature);
        bool is_default = !trace && (!several || !one.signature || !strcmp(one.signature, "serving_default"));
        one.signature = trace ? trace->name : several && !one.signature ? "serving_default" : one.signature;
        printf("%s", i && !asked->json ? "\n" : "");
        show_signature(&one, signature, is_default, list);
    }
}

/* Each trace that can be opened. Returns how many there are. */
static size_t show_function(fx_model *model, const request *asked, const char *function, json_t *list) {
    size_t shown = 0;
    const fx_trace *trace;
    for (size_t i = 0; must(fx_model_trace(model, i, &trace)), trace; i++) {
        fx_signature *signature;
        if (strcmp(trace->function, function) != 0 || fx_model_signature(model, trace->name, &signature))
            continue;
        request one = *asked;
        one.signature = trace->name;
        printf("%s", shown++ && !asked->json ? "\n" : "");
        show_signature(&one, signature, false, list);
    }
    return shown;
}

/* With no name, that is all signatures, or else the obvious function, if there is one. Returns whether it shows any. */
static bool show_whole(fx_model *model, const request *asked, bool has_functions, json_t *list) {
    fx_signature *signature = NULL;
    if (asked->signature || (has_functions && !fx_model_signature_name(model, 0))) {
        fx_status refusal = fx_model_signature(model, asked->signature, &signature);
        if (refusal && !asked->signature && fx_status_code(refusal) != FX_INVALID_MODEL)
            return false;
        must(refusal);
    }
    const fx_trace *trace = signature ? fx_signature_trace(signature) : NULL;
    if (!trace || !show_function(model, asked, asked->signature ? asked->signature : trace->function, list))
        show_declared(model, asked, !asked->signature, list);
    return true;
}

int show_command(const request *asked) {
    fx_model *model = load_model(asked);
    /* Names of inputs and outputs mean something only within one signature. */
    const bool whole = !asked->outputs.count && !asked->shapes.count && !gives_inputs(asked);
    json_t *list = have(json_array()),
           *functions = whole && !asked->signature ? functions_json(model) : have(json_array());
    bool has_shown = true;
    if (whole)
        has_shown = show_whole(model, asked, json_array_size(functions), list);
    else
        show_declared(model, asked, false, list);
    if (asked->json) {
        print_json(json_pack("{soso}", "signatures", list, "functions", functions));
    } else if (json_array_size(functions)) {
        printf("%s", has_shown ? "\n" : "");
        print_functions(functions);
    }
    return 0;
}

int ops_command(const request *asked) {
    json_t *list = have(json_array());
    for (size_t i = 0; fx_supported_op(i); i++)
        if (asked->json)
            json_array_append_new(list, json_string(fx_supported_op(i)));
        else
            puts(fx_supported_op(i));
    if (asked->json)
        print_json(json_pack("{so}", "ops", list));
    return 0;
}
