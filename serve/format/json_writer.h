/* Values and tensors as JSON. */
#pragma once

#include "workspace.h"

/* With its quotes. A byte that is not UTF-8 is written as the text \xff. */
void put_json_string(workspace *space, byte_buffer *out, fx_string text);

/* The fewest digits that read back as the same float32, with ".0" after a whole number; or NaN or Infinity. */
void put_json_float(workspace *space, byte_buffer *out, float value);

/* The same for either width, into MOST_NUMBER_BYTES. It returns the end. */
char *spell_real(char *room, double value, bool is_float32);

/* An output that is ready to be written. */
typedef struct {
    const char *name;
    const fx_tensor *tensor;
    bool as_base64;
    bool has_rows; /* true, unless the caller wants all of it in place of each row */
} json_output;

/* Strings are written as base64 if their name ends in "_bytes". A tensor with more empty lists than the workspace has
 * room to write is refused here. */
json_output *prepare_outputs(workspace *space, size_t count, const char *const *names, fx_tensor *const *tensors);

enum { ALL_ROWS = -1 };

/* One row of each output, or all of it. Unless it is `named`, the only output is written with no object round it. A
 * complex number is a pair. */
void put_outputs(workspace *space, byte_buffer *out, size_t count, const json_output *outputs, int64_t row, bool named);
