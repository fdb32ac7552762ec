#include <flexor/save.h>

#include "api/scope.h"
#include "api/tensor.h"
#include "tf/tf.h"

fx_status fx_scope_save(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                        const char *const *output_names, fx_output *const *outputs, const char *folder) {
    fx_graph *graph;
    FX_TRY(fx_scope_graph(scope, input_count, inputs, output_count, outputs, &graph));
    fx_status status = fx_tf_save_graph(graph, output_names, folder);
    fx_graph_free(graph);
    return status;
}

fx_status fx_scope_graph_def(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                             fx_output *const *outputs, fx_tensor **graph_def) {
    fx_graph *graph;
    fx_tensor bytes;
    FX_TRY(fx_scope_graph(scope, input_count, inputs, output_count, outputs, &graph));
    fx_status status = fx_tf_graph_def(graph, &bytes);
    if (!status)
        status = fx_tensor_hand_out_copy(&bytes, graph_def);
    fx_graph_free(graph);
    return status;
}

fx_status fx_checkpoint_save(const char *prefix, size_t count, const char *const *keys, fx_tensor *const *tensors) {
    return fx_tf_save_checkpoint(prefix, count, keys, tensors);
}

static fx_status take_copy(size_t index, const fx_tensor *tensor, void *tensors) {
    return fx_tensor_hand_out_copy(tensor, (fx_tensor **)tensors + index);
}

fx_status fx_checkpoint_load(const char *prefix, size_t count, const char *const *keys, fx_tensor **tensors) {
    for (size_t i = 0; i < count; i++)
        tensors[i] = NULL;
    fx_status status = fx_tf_load_checkpoint(prefix, count, keys, take_copy, (void *)tensors);
    for (size_t i = 0; status && i < count; i++) {
        fx_tensor_free(tensors[i]);
        tensors[i] = NULL;
    }
    return status;
}
