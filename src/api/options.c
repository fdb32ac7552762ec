#include "api/options.h"

#include "front/ports.h"

static const fx_options defaults = {.tag_count = -1};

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
