#include <flexor/save.h>

#include "api/scope.h"
#include "api/tensor.h"
#include "tf/format/checkpoint.h"
#include "tf/format/checkpoint_writer.h"
#include "tf/save/model.h"

fx_status fx_scope_save(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                        const char *const *output_names, fx_output *const *outputs, const char *folder) {
    fx_graph *graph;
    FX_TRY(fx_scope_graph(scope, input_count, inputs, output_count, outputs, &graph));
    fx_status status = fx_save_graph(graph, output_names, folder);
    fx_graph_free(graph);
    return status;
}

fx_status fx_checkpoint_save(const char *prefix, size_t count, const char *const *keys, fx_tensor *const *tensors) {
    fx_checkpoint_item *items = fx_allocate_zeroed(count + 1, sizeof *items + sizeof(fx_tensor));
    if (!items)
        return fx_out_of_memory();
    fx_tensor *copies = (fx_tensor *)(items + count);
    fx_status status = FX_OK;
    for (size_t i = 0; !status && i < count; i++) {
        bool stray = fx_has_stray_booleans(tensors[i], 1);
        status = stray ? fx_tensor_copy(&copies[i], tensors[i], NULL) : FX_OK;
        items[i] = (fx_checkpoint_item){keys[i], "", stray ? &copies[i] : tensors[i]};
    }
    if (!status)
        status = fx_checkpoint_write(prefix, count, items);
    for (size_t i = 0; i < count; i++)
        fx_tensor_release(&copies[i], NULL);
    fx_free(items);
    return status;
}

typedef struct {
    fx_arena arena;
    const char *prefix;
    size_t count;
    const char *const *keys;
    fx_tensor **tensors;
} loading;

static void load(void *context) {
    loading *work = context;
    fx_checkpoint *checkpoint = fx_checkpoint_open(&work->arena, work->prefix);
    for (size_t i = 0; i < work->count; i++) {
        if (!*work->keys[i] || !fx_table_named(&checkpoint->entries, work->keys[i]))
            continue;
        fx_tensor copy;
        fx_check(fx_tensor_copy(&copy, fx_checkpoint_read(checkpoint, work->keys[i], ""), NULL));
        fx_check(fx_tensor_hand_out(&copy, &work->tensors[i]));
    }
}

fx_status fx_checkpoint_load(const char *prefix, size_t count, const char *const *keys, fx_tensor **tensors) {
    for (size_t i = 0; i < count; i++)
        tensors[i] = NULL;
    loading work = {.prefix = prefix, .count = count, .keys = keys, .tensors = tensors};
    fx_status status = fx_guard(load, &work);
    fx_arena_clear(&work.arena);
    for (size_t i = 0; status && i < count; i++) {
        fx_tensor_free(tensors[i]);
        tensors[i] = NULL;
    }
    return status;
}
