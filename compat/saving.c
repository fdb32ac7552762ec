#include "saving.h"

#define FED_ONLY "a checkpoint's path must be one that the run is fed"

static fx_saving *saving_of(fx_builder *b, const fx_tf_node *n) {
    fx_saving *saving = n->lowering->observer;
    saving->wanted = true;
    if (b->region->parent)
        fx_build_fail(b, FX_UNSUPPORTED, "saving and restoring are not supported inside a branch or a loop");
    return saving;
}

static const char *text_at(fx_builder *b, const fx_value *value, int index, int count, const char *what) {
    const fx_tensor *strings = fx_known(b, value, what);
    if (strings->dtype != FX_STRING || strings->count != count)
        fx_build_fail(b, FX_INVALID_MODEL, "its %s must be %d strings", what, count);
    fx_string string = ((const fx_string *)strings->data)[index];
    return fx_arena_string(b->arena, string.data, string.size);
}

/* NULL unless the value is one of the paths. */
static const char *fed_path(fx_builder *b, const fx_saving *saving, const fx_value *value) {
    for (int i = 0; i < saving->paths.count; i++)
        if (saving->paths.items[i] == value)
            return text_at(b, value, 0, 1, "path");
    return NULL;
}

static const char *required_path(fx_builder *b, const fx_saving *saving, const fx_value *value) {
    const char *path = fed_path(b, saving, value);
    if (!path)
        fx_build_fail(b, FX_UNSUPPORTED, FED_ONLY);
    return path;
}

static fx_value *save(fx_builder *b, fx_tf_node *n) {
    fx_saving *saving = saving_of(b, n);
    const char *prefix = fed_path(b, saving, n->in[0]);
    for (int i = 0, count = n->input_count - 3; i < count; i++) {
        fx_checkpoint_item item = {text_at(b, n->in[1], i, count, "names"), text_at(b, n->in[2], i, count, "slices")};
        FX_PUSH(b->arena, saving->saved, (fx_saved){prefix, item, n->in[3 + i]});
    }
    return NULL;
}

static fx_value *merge(fx_builder *b, fx_tf_node *n) {
    fx_saving *saving = saving_of(b, n);
    const char *prefix = required_path(b, saving, n->in[1]);
    int merged = 0;
    for (int i = 0; i < saving->saved.count; i++) {
        fx_saved *saved = &saving->saved.items[i];
        merged += !saved->prefix;
        saved->prefix = saved->prefix ? saved->prefix : prefix;
    }
    if (!merged)
        fx_build_fail(b, FX_UNSUPPORTED, "it can merge only what the same run saves under a temporary name");
    return NULL;
}

static fx_value *restore(fx_builder *b, fx_tf_node *n) {
    fx_saving *saving = saving_of(b, n);
    const char *prefix = required_path(b, saving, n->in[0]);
    if (!saving->last_read || strcmp(saving->last_read->prefix, prefix) != 0)
        saving->last_read = fx_checkpoint_open(b->arena, prefix);
    n->lowering->checkpoint = saving->last_read;
    return fx_tf_find_op(n->def->op)->lower(b, n);
}

static const fx_tf_op rows[] = {
    {"MergeV2Checkpoints", merge, 2, .flags = FX_TF_HAS_EFFECT},
    {"RestoreV2", restore, 3, .ports = (fx_tf_ports){{"tensors", "dtypes"}, {0}}},
    {"SaveV2", save, FX_TF_AT_LEAST(3), .flags = FX_TF_HAS_EFFECT},
    {0},
};

bool fx_compat_is_saving_op(const char *type) {
    return fx_compat_has_row(rows, type);
}

void fx_saving_begin(fx_lowering *lowering, fx_saving *saving) {
    *saving = (fx_saving){0};
    lowering->observer = saving;
    fx_compat_add_rows(lowering, rows);
}

void fx_saving_end(fx_lowering *lowering, const fx_saving *saving) {
    fx_builder *b = lowering->builder;
    for (int i = 0; i < saving->saved.count; i++) {
        if (!saving->saved.items[i].prefix)
            fx_build_fail(b, FX_UNSUPPORTED, "SaveV2: " FED_ONLY);
        FX_PUSH(b->arena, b->graph->root.results, saving->saved.items[i].value);
    }
}

void fx_saving_write(fx_arena *arena, const fx_saving *saving, const fx_tensor *results) {
    const fx_saved *saved = saving->saved.items;
    fx_checkpoint_item *items = FX_NEW(arena, fx_checkpoint_item, saving->saved.count);
    fx_table written = {0};
    for (int first = 0; first < saving->saved.count; first++) {
        const char *prefix = saved[first].prefix;
        if (fx_table_named(&written, prefix))
            continue;
        fx_table_name(arena, &written, prefix, items);
        size_t count = 0;
        for (int i = first; i < saving->saved.count; i++)
            if (!strcmp(saved[i].prefix, prefix))
                items[count++] = (fx_checkpoint_item){saved[i].item.key, saved[i].item.slice, &results[i]};
        fx_check(fx_checkpoint_write(prefix, count, items));
    }
}
