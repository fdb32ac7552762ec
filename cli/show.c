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
        text = formatted("%s --input %s", text,
                         quoted(formatted("%s=%s", fx_spec_name(input), file_for(fx_spec_name(input)))));
    return text;
}

static json_t *ends_json(const fx_signature *signature, spec_at at) {
    json_t *list = have(json_array());
    for (size_t i = 0; at(signature, i); i++) {
        json_t *end = spec_json(at(signature, i));
        json_object_set_new(end, "tensor", json_text(fx_spec_tensor(at(signature, i))));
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
    if (asked->signature)
        printf("signature %s\n", harmless(asked->signature));
    else
        printf("graph, from its placeholders to %s\n",
               asked->outputs.count ? "the chosen tensors" : "the tensors that nothing consumes");
    print_ends("inputs:", signature, fx_signature_input);
    print_ends("outputs:", signature, fx_signature_output);
    printf("  to run it:\n    %s\n", harmless(command));
}

int show_command(const request *asked) {
    fx_model *model = load_model(asked);
    json_t *list = have(json_array());
    bool several = fx_model_signature_name(model, 1);
    /* Names of inputs and outputs mean something only within one signature. */
    bool all = !asked->signature && !asked->outputs.count && !asked->shapes.count && !asked->inputs.count &&
               !asked->input_files.count;
    for (size_t i = 0; i == 0 || (all && fx_model_signature_name(model, i)); i++) {
        request one = *asked;
        if (all || (!several && !one.signature))
            one.signature = fx_model_signature_name(model, i);
        bool is_default = !several || !one.signature || !strcmp(one.signature, "serving_default");
        const fx_signature *signature = open_signature(model, &one, true).signature;
        one.signature = several && !one.signature ? "serving_default" : one.signature;
        printf("%s", i && !asked->json ? "\n" : "");
        show_signature(&one, signature, is_default, list);
    }
    if (asked->json)
        print_json(json_pack("{so}", "signatures", list));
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
