#include "api/model.h"

fx_status fx_options_new(fx_options **options) {
    fx_options *fresh = fx_allocate_zeroed(1, sizeof *fresh);
    if (!fresh)
        return fx_out_of_memory();
    fresh->tag_count = -1;
    *options = fresh;
    return FX_OK;
}

void fx_options_set_threads(fx_options *options, int count) {
    options->threads = count;
}

typedef struct {
    fx_options *options;
    fx_names tags;
} tagging;

static void copy_tags(void *context) {
    const tagging *work = context;
    const char **tags = FX_NEW(&work->options->arena, const char *, work->tags.count);
    for (size_t i = 0; i < work->tags.count; i++)
        tags[i] = fx_arena_format(&work->options->arena, "%s", work->tags.items[i]);
    work->options->tags = tags;
    work->options->tag_count = (int)work->tags.count;
}

fx_status fx_options_set_tags(fx_options *options, size_t count, const char *const *tags) {
    return fx_guard(&options->arena, copy_tags, &(tagging){options, {count, tags}});
}

void fx_options_free(fx_options *options) {
    if (options)
        fx_arena_clear(&options->arena);
    fx_free(options);
}
