/* The JSON of TensorFlow Serving's REST API: request bodies to tensors, and tensors to replies. */
#pragma once

#include "workspace.h"

typedef struct request_body request_body;

typedef enum { FORM_ROWS, FORM_COLUMNS } predict_form; /* "instances" and "inputs" */

/* The text must outlive the body and its tensors, and a NUL must follow it. It may be changed. */
const request_body *read_body(workspace *space, char *text, size_t size);

/* Its "signature_name", which is empty if it has none. */
fx_string body_signature(const request_body *body);

/* Stores a tensor of the right dtype for each input that the body gives, in the signature's order. */
predict_form read_predict_inputs(workspace *space, const request_body *body, const fx_signature *signature,
                                 fx_tensor **inputs);

/* A vector of serialised tf.Examples, from "examples" and "context". */
fx_tensor *read_examples(workspace *space, const request_body *body);

/* {"predictions": ...} or {"outputs": ...} */
void put_predictions(workspace *space, byte_buffer *out, predict_form form, size_t count, const char *const *names,
                     fx_tensor *const *outputs);

/* With its quotes. A byte that is not UTF-8 is written as the text \xff. */
void put_json_string(workspace *space, byte_buffer *out, fx_string text);

/* The fewest digits that read back as the same float32, with ".0" after a whole number; or NaN or Infinity. */
void put_json_float(workspace *space, byte_buffer *out, float value);
