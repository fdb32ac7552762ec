/* What the ops on strings share, in their rules and runs. */
#pragma once

#include "base/stop.h"
#include "cpu/kernel/numeral.h"
#include "ops/strings.h"

static inline fx_string *fx_strings_of(const fx_tensor *tensor) {
    return tensor->data;
}

/* Element `index` of an input. */
static inline fx_string fx_input_string(const fx_call *call, int input, int64_t index) {
    return fx_strings_of(call->inputs[input])[index];
}

/* Polls before a pass over element `index` of the first input. */
static inline fx_status fx_poll_string(const fx_call *call, int64_t index) {
    return fx_poll_at(index, fx_input_string(call, 0, index).size);
}

/* Fills an output of strings, which has its memory, by calling `write` to add each one's bytes in turn. */
typedef fx_status (*fx_string_writer)(const fx_call *call, int64_t index, fx_spool *out, void *context);
fx_status fx_write_strings(fx_call *call, int output, fx_string_writer write, void *context);

/* Points strings at copies of their bytes that last for the run. */
fx_status fx_keep_strings(fx_call *call, fx_string *strings, int64_t count);

/* Makes an output the vector of elements that some bytes hold, and frees those. */
fx_status fx_output_spool(fx_call *call, int output, fx_spool *elements);

/* Which element of an input goes with one of the output that it is broadcast to. */
int64_t fx_broadcast_index(const fx_tensor *input, const fx_tensor *output, int64_t index);

/* The measure of an op whose output 1 has the lengths of the rows that its output 0 is cut into. */
fx_dim fx_measure_of_rows(fx_builder *b, fx_value *output, fx_aspect measure);

/* The end of such an op's rule. `measure` names the count of values. */
fx_status fx_set_row_outputs(fx_call *call, fx_dim rows, const char *measure);

/* fx_emit, once every input is known to be a string. */
fx_value *fx_emit_on_strings(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int count,
                             fx_value *const *inputs);

/* fx_emit, for an op whose two outputs are rows. */
fx_rows fx_emit_rows(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int count,
                     fx_value *const *inputs);

/* Fails unless int64 lengths cut `count` values into rows. */
fx_status fx_check_lengths(const fx_tensor *lengths, int64_t count);
