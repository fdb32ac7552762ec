/* Opens the signature that the arguments ask for. */
#include <stdlib.h>
#include <string.h>

#include "command.h"

fx_model *load_model(const request *asked) {
    fx_options *options;
    fx_model *model;
    must(fx_options_new(&options));
    fx_options_set_threads(options, asked->threads);
    fx_options_set_memory_limit(options, asked->memory_limit);
    fx_options_set_time_limit(options, asked->time_limit);
    fx_status unknown = asked->device ? fx_options_set_device(options, asked->device) : FX_OK;
    if (!unknown && asked->weights)
        unknown = fx_options_set_weights(options, asked->weights);
    if (unknown)
        quit(EXIT_USAGE, "%s", fx_status_message(unknown));
    if (asked->tags.items)
        must(fx_options_set_tags(options, asked->tags.count, asked->tags.items));
    must(fx_model_load(asked->model, options, &model));
    fx_options_free(options);
    return model;
}

/* An input that the signature lacks may be some tensor of the graph. The inputs are then just those that are given. */
static fx_signature *select_signature(fx_model *model, const request *asked, size_t *count, given_input *given) {
    fx_signature *signature;
    must(fx_model_select(model, asked->signature, 0, NULL, asked->outputs.count, asked->outputs.items, &signature));
    if (fx_signature_trace(signature))
        return *count ? choose_trace(signature, count, given) : signature;
    fx_status unknown = FX_OK;
    words names = {0};
    for (size_t i = 0, index; i < *count; i++) {
        add_word(&names, given[i].name);
        unknown = unknown ? unknown : fx_signature_find_input(signature, given[i].name, &index);
    }
    if (unknown && fx_model_select(model, asked->signature, names.count, names.items, asked->outputs.count,
                                   asked->outputs.items, &signature))
        must(unknown);
    return signature;
}

/* NAME=batch,12 or NAME=[batch, 12]. The sizes have no equals sign, and the name may. */
static fx_what_if read_shape(const char *argument) {
    char *name = formatted("%s", argument), *sizes = strrchr(name, '=');
    *sizes++ = '\0';
    if ((*sizes == '[' && has_ending(sizes, "]")) || (*sizes == '(' && has_ending(sizes, ")")))
        sizes = formatted("%.*s", (int)strlen(sizes) - 2, sizes + 1);
    words list = {0};
    add_words(&list, sizes);
    return (fx_what_if){name, (int)list.count, list.items};
}

opened open_signature(fx_model *model, const request *asked, bool suppose_values) {
    given_input *given;
    size_t count = read_inputs(asked, &given);
    opened way = {model, select_signature(model, asked, &count, given)};
    fx_what_if *what_ifs = have(calloc(asked->shapes.count + count + 1, sizeof *what_ifs));
    size_t supposed = 0;
    for (; supposed < asked->shapes.count; supposed++)
        what_ifs[supposed] = read_shape(asked->shapes.items[supposed]);
    /* The shapes may pick another of a function's traces, which has inputs of its own. */
    if (supposed && fx_signature_trace(way.signature)) {
        must(fx_signature_suppose(way.signature, supposed, what_ifs, &way.signature));
        supposed = 0;
    }
    while (fx_signature_input(way.signature, way.input_count))
        way.input_count++;
    while (fx_signature_output(way.signature, way.output_count))
        way.output_count++;
    way.inputs = have(calloc(way.input_count + 1, sizeof(fx_tensor *)));
    for (size_t i = 0, index; i < count; i++) {
        must(fx_signature_find_input(way.signature, given[i].name, &index));
        if (way.inputs[index])
            quit(EXIT_USAGE, "the input '%s' is given twice", given[i].name);
        way.inputs[index] = fit_input(&given[i], fx_signature_input(way.signature, index));
        if (suppose_values)
            what_ifs[supposed++] = (fx_what_if){given[i].name, .value = way.inputs[index]};
    }
    if (supposed)
        must(fx_signature_suppose(way.signature, supposed, what_ifs, &way.signature));
    free(what_ifs);
    return way;
}
