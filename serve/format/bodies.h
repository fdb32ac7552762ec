/* The JSON of TensorFlow Serving's REST API: request bodies to tensors, and tensors to replies. */
#pragma once

#include "json.h"
#include "json_writer.h"

typedef struct request_body request_body;

typedef enum { FORM_ROWS, FORM_COLUMNS } predict_form; /* "instances" and "inputs" */

/* The text must outlive the body and its tensors, and a NUL must follow it. It may be changed. */
const request_body *read_body(workspace *space, char *text, size_t size);

/* From JSON that is parsed already. See json_tensors.h for `lenient`. */
const request_body *body_of(workspace *space, const json_node *root, bool lenient);

/* Its "signature_name", which is empty if it has none. A NUL follows it. */
fx_string body_signature(const request_body *body);

/* Stores a tensor of the right dtype for each input that the body gives, in the signature's order, and NULL for the
 * others. */
predict_form read_predict_inputs(workspace *space, const request_body *body, const fx_signature *signature,
                                 fx_tensor **inputs);

/* A vector of serialised tf.Examples, from "examples" and "context". */
fx_tensor *read_examples(workspace *space, const request_body *body);

/* {"predictions": ...} or {"outputs": ...} */
void put_predictions(workspace *space, byte_buffer *out, predict_form form, size_t count, const char *const *names,
                     fx_tensor *const *outputs);
