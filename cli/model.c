/* Opens the signature that the arguments ask for. */
#include <fnmatch.h>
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

bool is_input(const fx_signature *signature, const char *name, size_t *index) {
    fx_status unknown = fx_signature_find_input(signature, name, index);
    const bool found = !unknown;
    fx_status_free(unknown);
    return found;
}

/* Whether a tensor is another, or is made from it by way of first operands, as by a Reshape. */
static bool comes_from(const fx_report *report, size_t tensor, size_t source) {
    for (size_t operand; tensor > source && fx_report_operand(report, tensor, 0, &operand) && operand < tensor;) {
        if (!strcmp(fx_report_op(report, tensor), "DecodeJSONExample"))
            return false;
        tensor = operand;
    }
    return tensor == source;
}

bool parses_examples(fx_signature *signature, size_t input) {
    const fx_spec *spec = fx_signature_input(signature, input);
    const fx_report *report;
    size_t source;
    if (fx_spec_dtype(spec) != FX_STRING || fx_signature_report(signature, &report) ||
        fx_report_find_tensor(report, fx_spec_name(spec), &source))
        return false;
    for (size_t i = source; fx_report_tensor(report, i); i++)
        if (!fnmatch("Parse*Example*", fx_report_op(report, i), 0) && comes_from(report, i, source))
            return true;
    return false;
}

/* A trace is chosen by all its inputs, so those that records will give are added with no value. */
static void add_open_inputs(const fx_signature *signature, input_list *list) {
    const fx_spec *spec;
    for (size_t i = 0; (spec = fx_signature_input(signature, i)); i++) {
        bool is_given = fx_signature_default(signature, i);
        for (size_t k = 0, index; k < list->count; k++)
            is_given |= is_input(signature, list->items[k].name, &index) && index == i;
        if (!is_given)
            add_input(list, (given_input){fx_spec_name(spec)});
    }
}

/* An input that the signature lacks may be some tensor of the graph. The inputs are then just those that are given. */
static fx_status select_signature(opened *way, const request *asked, input_list *list) {
    const words *outputs = &asked->outputs;
    fx_status status =
        fx_model_select(way->model, way->signature_name, 0, NULL, outputs->count, outputs->items, &way->signature);
    if (status)
        return status;
    if (fx_signature_trace(way->signature)) {
        if (asked->record_files.count)
            add_open_inputs(way->signature, list);
        return list->count ? choose_trace(&way->signature, list) : FX_OK;
    }
    fx_status unknown = FX_OK;
    words names = {0};
    for (size_t i = 0, index; i < list->count; i++) {
        add_word(&names, list->items[i].name);
        unknown = unknown ? unknown : fx_signature_find_input(way->signature, list->items[i].name, &index);
    }
    if (unknown && fx_model_select(way->model, way->signature_name, names.count, names.items, outputs->count,
                                   outputs->items, &way->signature))
        return unknown;
    return FX_OK;
}

/* A model may have an input of its own named "inputs", so JSON is a request body only where it cannot be inputs. */
static void select_for_inputs(opened *way, const request *asked, input_list *list) {
    if (!list->body || !is_plainly_body(list->body)) {
        fx_status refusal = select_signature(way, asked, list);
        if (!refusal)
            return;
        if (!list->body || (way->signature && is_input(way->signature, body_key(list->body), &(size_t){0})))
            must(refusal);
    }
    way->signature_name = unpack_body(way->model, asked->signature, list);
    must(select_signature(way, asked, list));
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
    input_list list = read_inputs(asked);
    opened way = {model, asked->signature};
    select_for_inputs(&way, asked, &list);
    const given_input *given = list.items;
    const size_t count = list.count;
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
        way.inputs[index] = fit_input(&given[i], way.signature, index);
        if (suppose_values)
            what_ifs[supposed++] = (fx_what_if){given[i].name, .value = way.inputs[index]};
    }
    if (supposed)
        must(fx_signature_suppose(way.signature, supposed, what_ifs, &way.signature));
    free(what_ifs);
    return way;
}
