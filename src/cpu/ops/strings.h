/* What the kernels on strings share. */
#pragma once

#include "base/stop.h"
#include "graph/backend.h"
#include "ops/strings/primitives.h"
#include "tensor/numeral.h"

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

/* Fills the first output, which has its memory, by calling `write` to add each one's bytes in turn. */
typedef fx_status (*fx_string_writer)(const fx_call *call, int64_t index, fx_spool *out, void *context);
fx_status fx_write_strings(fx_call *call, fx_string_writer write, void *context);

/* Points strings at copies of their bytes that last for the run. */
fx_status fx_keep_strings(fx_call *call, fx_string *strings, int64_t count);

/* Makes an output the vector of elements that some bytes hold, and frees those. */
fx_status fx_output_spool(fx_call *call, int output, fx_spool *elements);

/* Which element of an input goes with one of the output that it is broadcast to. */
int64_t fx_broadcast_index(const fx_tensor *input, const fx_tensor *output, int64_t index);

/* Fails unless int64 lengths cut `count` values into rows. */
fx_status fx_check_lengths(const fx_tensor *lengths, int64_t count);
