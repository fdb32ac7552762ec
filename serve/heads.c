/* Signatures for Classify and Regress, which take tf.Examples and have outputs of fixed names. */
#include "job.h"

void open_head(job *call, method kind, fx_string signature, fx_tensor *examples) {
    open_signature_of(call, signature);
    const route *way = call->route;
    const char *name = call->signature->name, *verb = kind == CLASSIFY ? "classify" : "regress";
    if (way->input_count != 1 || fx_spec_dtype(fx_signature_input(way->signature, 0)) != FX_STRING)
        refuse(&call->space, CODE_INVALID_ARGUMENT,
               "the signature '%s' cannot %s, since it does not take just one input of tf.Examples. Use predict", name,
               verb);
    if (kind == CLASSIFY ? output_index(way, "classes") < 0 && output_index(way, "scores") < 0
                         : output_index(way, "outputs") < 0)
        refuse(&call->space, CODE_FAILED_PRECONDITION, "the signature '%s' cannot %s, since it has no output %s", name,
               verb, kind == CLASSIFY ? "'classes' or 'scores'" : "'outputs'");
    call->inputs[0] = examples;
}

/* Its elements, or NULL if there is no such output. A vector counts as one column. */
static const void *matrix_named(job *call, const char *name, fx_dtype dtype, int least_rank, head_results *results) {
    const int index = output_index(call->route, name);
    if (index < 0)
        return NULL;
    const fx_tensor *output = call->outputs[index];
    const int rank = fx_tensor_rank(output);
    const int64_t *shape = fx_tensor_shape(output);
    if (fx_tensor_dtype(output) != dtype)
        refuse(&call->space, CODE_INVALID_ARGUMENT, "the output '%s' must be %s, but the model gives %s", name,
               fx_dtype_name(dtype), fx_dtype_name(fx_tensor_dtype(output)));
    if (rank < least_rank || rank > 2 || (size_t)shape[0] != results->examples)
        refuse(&call->space, CODE_INVALID_ARGUMENT,
               "the output '%s' must be a matrix with a row for each of the %zu examples", name, results->examples);
    const size_t columns = rank == 2 ? (size_t)shape[1] : 1;
    if (results->classes != SIZE_MAX && results->classes != columns)
        refuse(&call->space, CODE_INVALID_ARGUMENT, "the output '%s' must have %zu columns, but the model gives %zu",
               name, results->classes, columns);
    results->classes = columns;
    return fx_tensor_data(output);
}

head_results results_of_head(job *call, method kind) {
    head_results results = {(size_t)fx_tensor_count(call->inputs[0]), kind == CLASSIFY ? SIZE_MAX : 1};
    if (kind == CLASSIFY) {
        results.labels = matrix_named(call, "classes", FX_STRING, 2, &results);
        results.scores = matrix_named(call, "scores", FX_FLOAT32, 2, &results);
    } else {
        results.scores = matrix_named(call, "outputs", FX_FLOAT32, 1, &results);
    }
    return results;
}
