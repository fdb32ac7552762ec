#include "api/options.h"

#include <stdlib.h>

#include "cpu/cpu.h"
#include "cuda/cuda.h"
#include "front/ports.h"

static const fx_options defaults = {.weights = FX_FLOAT32, .tag_count = -1};

const fx_options *fx_options_or_defaults(const fx_options *options) {
    return options ? options : &defaults;
}

fx_status fx_make_bounds(const fx_options *options, fx_bounds *bounds) {
    *bounds = options->bounds;
    if (options->memory_limit && !(bounds->budget = fx_budget_new(options->memory_limit)))
        return fx_out_of_memory();
    return FX_OK;
}

fx_status fx_options_new(fx_options **options) {
    fx_options *fresh = fx_allocate(sizeof *fresh);
    if (!fresh)
        return fx_out_of_memory();
    *fresh = defaults;
    *options = fresh;
    return FX_OK;
}

void fx_options_set_threads(fx_options *options, int count) {
    options->threads = count;
}

fx_status fx_options_set_device(fx_options *options, const char *name) {
    static const char prefix[] = "cuda:";
    const char *number = strncmp(name, prefix, strlen(prefix)) ? "" : name + strlen(prefix);
    const size_t digits = strspn(number, "0123456789");
    if (!strcmp(name, "cpu"))
        options->device = FX_HOST;
    else if (!strcmp(name, "cuda") || (digits && digits < 4 && !number[digits]))
        options->device = fx_device_number((int)strtol(number, NULL, 10));
    else
        return fx_reject("the device must be 'cpu', 'cuda' or such as 'cuda:1', not '%s'", name);
    return FX_OK;
}

fx_status fx_options_set_weights(fx_options *options, const char *name) {
    static const fx_dtype choices[] = {FX_FLOAT32, FX_BFLOAT16, FX_INT8};
    for (size_t i = 0; name && i < FX_COUNT(choices); i++) {
        if (!strcmp(name, fx_dtype_name(choices[i]))) {
            options->weights = choices[i];
            return FX_OK;
        }
    }
    return fx_reject("the weights must be 'float32', 'bfloat16' or 'int8', not '%s'", name ? name : "");
}

fx_status fx_backend_for(int device, const fx_backend **backend) {
    const fx_device *gpu = NULL;
    FX_TRY(device ? fx_cuda_device(device, &gpu) : FX_OK);
    *backend = gpu ? &gpu->backend : &fx_cpu;
    return FX_OK;
}

fx_status fx_check_input_device(const fx_backend *backend, const char *name, const fx_tensor *input) {
    if (!input->device || (backend->host && input->device == fx_device_of(backend)->number))
        return FX_OK;
    return fx_reject("the input '%s' is on cuda:%d, but the device that was chosen to run it is %s", name,
                     fx_tensor_gpu(input), backend->host ? backend->name : "cpu");
}

void fx_options_set_memory_limit(fx_options *options, size_t bytes) {
    options->memory_limit = bytes;
}

void fx_options_set_time_limit(fx_options *options, double seconds) {
    options->bounds.seconds = seconds;
}

void fx_options_set_cancel(fx_options *options, fx_cancel cancel, void *context) {
    options->bounds.cancel = cancel;
    options->bounds.context = context;
}

typedef struct {
    fx_options *options;
    fx_names tags;
} tagging;

static void copy_tags(void *context) {
    const tagging *work = context;
    work->options->tags = fx_copy_names(&work->options->arena, work->tags).items;
    work->options->tag_count = (int)work->tags.count;
}

fx_status fx_options_set_tags(fx_options *options, size_t count, const char *const *tags) {
    return fx_guard(copy_tags, &(tagging){options, {count, tags}});
}

void fx_options_free(fx_options *options) {
    if (options)
        fx_arena_clear(&options->arena);
    fx_free(options);
}
