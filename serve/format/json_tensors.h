/* Tensors from nested lists. They last as long as the workspace and the JSON's text. */
#pragma once

#include "json.h"

/* What a tensor is read for. */
typedef struct {
    const char *name;
    fx_dtype dtype;
    const fx_spec *spec; /* or NULL. It gives the sizes within an empty list, and tells complex pairs from an axis */

    /* Takes what Serving refuses: numbers in strings, booleans and numbers for each other, and an object of features
     * for a string, which becomes a serialised tf.Example. */
    bool lenient;
} json_target;

json_target target_of(const fx_spec *spec, bool lenient);

fx_tensor *read_tensor(workspace *space, json_target target, const json_node *json);

/* With a first axis of 1 that the JSON does not show. */
fx_tensor *read_row(workspace *space, json_target target, const json_node *json);

/* A tensor whose first axis grows by one for each of Serving's "instances". It needs at least one. */
typedef struct tensor_reader tensor_reader;

tensor_reader *start_instances(workspace *space, json_target target);
void add_instance(tensor_reader *reader, const json_node *json);
fx_tensor *finish_tensor(tensor_reader *reader);
