#include <inttypes.h>
#include <math.h>

#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/ragged/primitives.h"

static fx_status checked_lengths_run(fx_call *call) {
    FX_TRY(fx_check_splits(call->inputs[1], fx_tensor_integer(call->inputs[2], 0)));
    return fx_run_view(call);
}

static fx_status splits_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    const int64_t *lengths = call->inputs[0]->data, most = out->dtype == FX_INT32 ? INT32_MAX : FX_MAX_AXIS;
    fx_set_integer(out->data, out->dtype, 0, 0);
    for (int64_t row = 0, total = 0; row < out->count - 1; row++) {
        if (lengths[row] < 0 || lengths[row] > most - total)
            return fx_reject("row %" PRId64 " cannot have %" PRId64 " values after %" PRId64 " others, with %s splits",
                             row, lengths[row], total, fx_dtype_name(out->dtype));
        total += lengths[row];
        fx_set_integer(out->data, out->dtype, row + 1, total);
    }
    return FX_OK;
}

static fx_status lengths_of_ids_run(fx_call *call) {
    const fx_tensor *ids = call->inputs[0], *out = call->outputs[0];
    FX_TRY(fx_check_indices(ids, "row_ids", 0, out->count));
    int64_t *lengths = memset(out->data, 0, fx_tensor_bytes(out));
    for (int64_t i = 0, last = 0; i < ids->count; i++) {
        int64_t row = fx_tensor_integer(ids, i);
        if (row < last)
            return fx_reject("the rows must be sorted, but row_ids[%" PRId64 "] = %" PRId64 " comes after %" PRId64, i,
                             row, last);
        lengths[last = row]++;
    }
    return FX_OK;
}

static fx_status longest_run(fx_call *call) {
    const fx_tensor *lengths = call->inputs[0];
    int64_t least, greatest = 0;
    if (lengths->count)
        fx_index_extremes(lengths->data, FX_INT64, lengths->count, &least, &greatest);
    *(int64_t *)call->outputs[0]->data = fx_max(greatest, 0);
    return FX_OK;
}

/* Writes the items from `begin` up to `end` of one level as one axis of the output, and pads what is left of it. */
static void pad_axis(const fx_call *call, int axis, char *out, int64_t begin, int64_t end) {
    const fx_shape *shape = &call->outputs[0]->shape;
    const int depth = call->input_count - FX_DENSE_SPLITS;
    const size_t value_bytes = fx_tensor_bytes(call->inputs[FX_DENSE_FILL]);
    const int64_t kept = fx_min(end - begin, shape->dims[axis]), width = fx_shape_product(shape, axis + 1, depth + 1);
    const size_t item_bytes = (size_t)width * value_bytes;
    if (axis == depth && kept)
        fx_copy_bytes(out, (const char *)call->inputs[FX_DENSE_VALUES]->data + (size_t)begin * item_bytes,
                      (size_t)kept * item_bytes);
    for (int64_t i = 0; axis < depth && i < kept; i++) {
        const fx_tensor *splits = call->inputs[FX_DENSE_SPLITS + axis];
        pad_axis(call, axis + 1, out + (size_t)i * item_bytes, fx_tensor_integer(splits, begin + i),
                 fx_tensor_integer(splits, begin + i + 1));
    }
    if (kept < shape->dims[axis])
        fx_fill(out + (size_t)kept * item_bytes, call->inputs[FX_DENSE_FILL]->data, value_bytes,
                (shape->dims[axis] - kept) * width);
}

static fx_status to_dense_run(fx_call *call) {
    int64_t count = call->inputs[FX_DENSE_VALUES]->shape.dims[0];
    for (int input = call->input_count; input-- > FX_DENSE_SPLITS; count = call->inputs[input]->count - 1)
        FX_TRY(fx_check_splits(call->inputs[input], count));
    if (call->outputs[0]->count)
        pad_axis(call, 0, call->outputs[0]->data, 0, count);
    return FX_OK;
}

static int64_t integer_of_row(const fx_tensor *x, int64_t row) {
    return fx_tensor_integer(x, x->shape.rank ? row : 0);
}

static double real_of_row(const fx_tensor *x, int64_t row) {
    int64_t index = x->shape.rank ? row : 0;
    return x->dtype == FX_FLOAT32 ? ((const float *)x->data)[index] : ((const double *)x->data)[index];
}

/* Each gives -1 for a range with no end, or one too long for an axis. */
static int64_t integer_length(int64_t start, int64_t limit, int64_t delta) {
    if (delta == 0 || (delta > 0 ? limit <= start : limit >= start))
        return delta ? 0 : -1;
    uint64_t span = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t length = delta == 1 ? span : (span - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;
    return length <= FX_MAX_AXIS ? (int64_t)length : -1;
}

static int64_t real_length(double start, double limit, double delta, bool single) {
    if (delta == 0 || (delta > 0 ? limit < start : limit > start))
        return delta == 0 ? -1 : 0;
    double length = ceil(fabs(single ? (float)(limit - start) / (float)delta : (limit - start) / delta));
    return length <= (double)FX_MAX_AXIS ? (int64_t)length : -1;
}

static fx_status range_lengths_run(fx_call *call) {
    const fx_tensor *starts = call->inputs[0], *limits = call->inputs[1], *deltas = call->inputs[2];
    int64_t *lengths = call->outputs[0]->data;
    for (int64_t row = 0; row < call->outputs[0]->count; row++) {
        lengths[row] =
            fx_is_index(starts->dtype)
                ? integer_length(integer_of_row(starts, row), integer_of_row(limits, row), integer_of_row(deltas, row))
                : real_length(real_of_row(starts, row), real_of_row(limits, row), real_of_row(deltas, row),
                              starts->dtype == FX_FLOAT32);
        if (lengths[row] < 0)
            return fx_reject("range %" PRId64 " has a delta of 0, or is too long", row);
    }
    return FX_OK;
}

/* Floats add the delta over and over, as TensorFlow's do, so that they round alike. Integers wrap past the last. */
#define WRITE_RANGES(type, of_row)                                                                                     \
    for (int64_t row = 0, at = 0; row < call->inputs[2]->count; row++) {                                               \
        type value = (type)of_row(call->inputs[0], row), delta = (type)of_row(call->inputs[1], row);                   \
        for (int64_t end = at + lengths[row]; at < end; value += delta)                                                \
            ((type *)out)[at++] = value;                                                                               \
    }

/* Ranges that stay at their start, as the ids of rows do. Whole blocks are stored, and the next row overwrites the
 * excess, so that short rows take no branch that depends on their length. */
static void repeat_starts(const fx_tensor *out, const fx_tensor *starts, const fx_tensor *lengths) {
    enum { LANES = 4, BLOCK = 4 * LANES };
    uint32_t *words = out->data;
    for (int64_t row = 0, end = 0, rows = lengths->count, total = out->count; row < rows; row++) {
        const uint32_t word = (uint32_t)integer_of_row(starts, row);
        const uint32_t __attribute__((vector_size(LANES * sizeof word))) copies = {word, word, word, word};
        int64_t at = end;
        end += ((const int64_t *)lengths->data)[row];
        for (; at < end && at + BLOCK <= total; at += BLOCK)
            for (int64_t lane = 0; lane < BLOCK; lane += LANES)
                memcpy(words + at + lane, &copies, sizeof copies);
        for (; at < end; at++)
            words[at] = word;
    }
}

static fx_status ranges_run(fx_call *call) {
    const fx_tensor *deltas = call->inputs[1];
    if (deltas->dtype == FX_INT32 && !deltas->shape.rank && !fx_tensor_integer(deltas, 0)) {
        repeat_starts(call->outputs[0], call->inputs[0], call->inputs[2]);
        return FX_OK;
    }
    const int64_t *lengths = call->inputs[2]->data;
    void *out = call->outputs[0]->data;
    switch (call->outputs[0]->dtype) {
    case FX_INT32: WRITE_RANGES(uint32_t, integer_of_row) break;
    case FX_INT64: WRITE_RANGES(uint64_t, integer_of_row) break;
    case FX_FLOAT32: WRITE_RANGES(float, real_of_row) break;
    default: WRITE_RANGES(double, real_of_row)
    }
    return FX_OK;
}

const fx_kernel fx_cpu_ragged_kernels[] = {{&fx_op_checked_lengths, checked_lengths_run, .allocates = true},
                                           {&fx_op_splits_of_lengths, splits_run},
                                           {&fx_op_lengths_of_ids, lengths_of_ids_run},
                                           {&fx_op_longest, longest_run},
                                           {&fx_op_ragged_to_dense, to_dense_run},
                                           {&fx_op_range_lengths, range_lengths_run},
                                           {&fx_op_ranges, ranges_run},
                                           {0}};
