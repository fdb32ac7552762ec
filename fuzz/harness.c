#include "harness.h"

#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PORTS = 32, MOST_EXPLAINED = 8, MOST_ELEMENTS = 4096, MEMORY_LIMIT = 8 << 20 };

bool succeeded(fx_status status) {
    bool sound = !status;
    /* Not strstr, from which the fuzzer would learn to give a node this name. */
    if (status && !fnmatch("*a formula is wrong*", fx_status_message(status), 0)) {
        fprintf(stderr, "%s\n", fx_status_message(status));
        abort();
    }
    fx_status_free(status);
    return sound;
}

static bool always(void *unused) {
    return true;
}

const fx_options *fuzz_options(void) {
    static fx_options *options;
    if (!options && succeeded(fx_options_new(&options))) {
        fx_options_set_threads(options, 1);
        fx_options_set_memory_limit(options, MEMORY_LIMIT);
        fx_options_set_time_limit(options, 2);
        fx_options_set_cancel(options, always, NULL);
    }
    return options;
}

static char folder[PATH_MAX / 2];

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

const char *write_scratch(const char *name, const void *data, size_t size) {
    static char path[PATH_MAX];
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/flexor-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
        if (!mkdtemp(folder) || atexit(remove_folder))
            abort();
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    remove(path); /* Cutting a file short makes some file systems write it out. */
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file))
        abort();
    return path;
}

static void read_bytes(const char *bytes, size_t size) {
    static char sink[4096];
    for (size_t at = 0; at < size; at += sizeof sink)
        memcpy(sink, bytes + at, size - at < sizeof sink ? size - at : sizeof sink);
    __asm__ volatile("" : : "r"(sink) : "memory");
}

void consume(size_t count, fx_tensor **outputs) {
    for (size_t i = 0; i < count; i++) {
        const fx_string *strings = outputs[i]->dtype == FX_STRING ? outputs[i]->data : NULL;
        read_bytes(outputs[i]->data, fx_tensor_bytes(outputs[i]));
        for (int64_t k = 0; strings && k < outputs[i]->count; k++)
            read_bytes(strings[k].data, strings[k].size);
        fx_tensor_free(outputs[i]);
    }
}

/* Zeros, with 2 for each size that is free. */
static fx_tensor *made_up(const fx_spec *spec) {
    static const fx_string zeros[MOST_ELEMENTS];
    int64_t shape[FX_MAX_RANK];
    int rank = (int)fx_max(fx_spec_rank(spec), 0);
    for (int axis = 0; axis < rank; axis++)
        if (!fx_formula_value(fx_spec_size(spec, axis), &shape[axis]))
            shape[axis] = 2;
    fx_tensor *tensor = NULL;
    if (succeeded(fx_tensor_wrap(fx_spec_dtype(spec), rank, shape, zeros, &tensor)) && tensor->count <= MOST_ELEMENTS)
        return tensor;
    fx_tensor_free(tensor);
    return NULL;
}

static void read_report(fx_signature *signature) {
    const fx_report *report;
    if (!succeeded(fx_signature_report(signature, &report)))
        return;
    size_t count = 0, causes;
    while (fx_report_tensor(report, count))
        count++;
    const fx_cause *first;
    for (size_t i = count > MOST_EXPLAINED ? count - MOST_EXPLAINED : 0; i < count; i++)
        if (fx_spec_rank(fx_report_tensor(report, i)) > 0)
            succeeded(fx_report_why(report, i, 0, &first, &causes));
}

static void read_finding(void *unused, fx_finding_kind kind, const fx_finding *finding) {
    if (!strlen(finding->text))
        abort();
}

void exercise(fx_signature *signature, fx_tensor *const *inputs) {
    fx_tensor *own[MOST_PORTS] = {0}, *outputs[MOST_PORTS];
    size_t input_count = 0, output_count = 0;
    while (fx_signature_input(signature, input_count))
        input_count++;
    while (fx_signature_output(signature, output_count))
        output_count++;
    read_report(signature);
    succeeded(fx_signature_is_pure(signature, &(bool){0}));
    succeeded(fx_signature_batch_obstacle(signature, &(const char *){NULL}));
    if (input_count > MOST_PORTS || output_count > MOST_PORTS)
        return;
    for (size_t i = 0; !inputs && i < input_count; i++)
        own[i] = made_up(fx_signature_input(signature, i));
    const fx_report *report;
    if (succeeded(fx_signature_report(signature, &report)))
        succeeded(fx_report_check(report, inputs ? inputs : own, read_finding, NULL));
    for (int run = 0; run < 2 && succeeded(fx_signature_run(signature, inputs ? inputs : own, outputs)); run++)
        consume(output_count, outputs);
    for (size_t i = 0; i < input_count; i++)
        fx_tensor_free(own[i]);
}

void exercise_file(const uint8_t *data, size_t size) {
    fx_model *model;
    fx_signature *signature;
    if (!succeeded(fx_model_load(write_scratch("model", data, size), fuzz_options(), &model)))
        return;
    for (size_t i = 0; i == 0 || (i < 3 && fx_model_signature_name(model, i)); i++)
        if (succeeded(fx_model_signature(model, fx_model_signature_name(model, i), &signature)))
            exercise(signature, NULL);
    fx_model_free(model);
}
