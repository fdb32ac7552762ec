#include <inttypes.h>
#include <string.h>

#include "base/stop.h"
#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/sparse/primitives.h"

/* Whether one entry's indices come before (< 0) or after (> 0) another's, in row-major order. */
static inline int compare_entries(const int64_t *a, const int64_t *b, int64_t rank) {
    for (int64_t axis = 0; axis < rank; axis++)
        if (a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    return 0;
}

static fx_status reshape_run(fx_call *call) {
    const fx_sparse_reshape_plan *plan = call->plan;
    const int64_t *in = call->inputs[0]->data, entries = call->inputs[0]->shape.dims[0];
    int64_t *out = call->outputs[0]->data;
    memcpy(call->outputs[1]->data, plan->to.dims, fx_tensor_bytes(call->outputs[1]));
    if (entries && !fx_shape_count(&plan->to))
        return fx_reject("a sparse tensor of %s cannot have entries", FX_SHAPE(&plan->from));
    if (entries && fx_shape_same(&plan->from, &plan->to)) {
        memcpy(out, in, fx_tensor_bytes(call->outputs[0]));
        return FX_OK;
    }
    for (int64_t entry = 0; plan->to.rank && entry < entries; entry++, in += plan->from.rank, out += plan->to.rank) {
        uint64_t place = 0;
        for (int axis = 0; axis < plan->from.rank; axis++)
            place = place * (uint64_t)plan->from.dims[axis] + (uint64_t)in[axis];
        int64_t rest = (int64_t)place;
        for (int axis = plan->to.rank - 1; axis > 0; axis--) {
            const int64_t size = plan->to.dims[axis], within = rest % size;
            rest /= size;
            out[axis] = within;
        }
        out[0] = rest;
    }
    return FX_OK;
}

/* `next` starts as each row's number of entries, and becomes where its next one goes. */
static fx_status place_entries(fx_call *call, int64_t *next, int64_t rows) {
    const int64_t *indices = call->inputs[0]->data, entries = call->inputs[1]->count, rank = call->inputs[2]->count;
    const size_t size = fx_element_size(call->inputs[1]);
    int64_t total = entries;
    for (int64_t row = 0; row < rows; row++)
        total += !next[row];
    FX_TRY(fx_create_output(call, 0, &(fx_shape){2, {total, rank}}));
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {total}}));
    FX_TRY(fx_create_output(call, 2, &(fx_shape){1, {rows}}));
    FX_TRY(fx_create_output(call, 3, &(fx_shape){1, {entries}}));
    int64_t *new_indices = memset(call->outputs[0]->data, 0, fx_tensor_bytes(call->outputs[0])),
            *went = call->outputs[3]->data;
    char *values = call->outputs[1]->data;
    for (int64_t row = 0, start = 0; row < rows; row++) {
        int64_t count = next[row];
        ((uint8_t *)call->outputs[2]->data)[row] = !count;
        if (!count) {
            new_indices[start * rank] = row;
            fx_copy_bytes(values + (size_t)start * size, call->inputs[3]->data, size);
        }
        next[row] = start;
        start += fx_max(count, 1);
    }
    for (int64_t entry = 0; entry < entries; entry++) {
        int64_t place = went[entry] = next[indices[entry * rank]]++;
        fx_copy_bytes(new_indices + place * rank, indices + entry * rank, (size_t)rank * sizeof *indices);
        fx_copy_bytes(values + (size_t)place * size, (const char *)call->inputs[1]->data + (size_t)entry * size, size);
    }
    return FX_OK;
}

static fx_status fill_run(fx_call *call) {
    const int64_t *indices = call->inputs[0]->data, rows = fx_tensor_integer(call->inputs[2], 0),
                  rank = call->inputs[2]->count;
    fx_buffer *scratch = fx_buffer_new(&call->runtime->pool, (size_t)rows * sizeof(int64_t));
    if (!scratch)
        return fx_out_of_memory();
    int64_t *counts = memset(scratch->data, 0, (size_t)rows * sizeof(int64_t));
    fx_status status = FX_OK;
    for (int64_t entry = 0; !status && entry < call->inputs[1]->count; entry++) {
        int64_t row = indices[entry * rank];
        if (row >= 0 && row < rows)
            counts[row]++;
        else
            status = fx_reject("indices[%" PRId64 ", 0] = %" PRId64 " is not in [0, %" PRId64 ")", entry, row, rows);
    }
    if (!status)
        status = place_entries(call, counts, rows);
    fx_buffer_release(scratch, &call->runtime->pool);
    return status;
}

/* Fails on the first entry that lies outside the shape, or with `ordered` does not come after the one before it. */
static fx_status check_entries(const fx_tensor *indices, const int64_t *sizes, bool ordered) {
    /* Entries with no coordinates take no memory, so may be countless, but the first two tell all. */
    const int64_t rank = indices->shape.dims[1], *at = indices->data;
    const int64_t entries = rank ? indices->shape.dims[0] : fx_min(indices->shape.dims[0], 2);
    for (int64_t entry = 0; entry < entries; entry++, at += rank) {
        for (int64_t axis = 0; axis < rank; axis++)
            if (at[axis] < 0 || at[axis] >= sizes[axis])
                return fx_reject("indices[%" PRId64 ", %" PRId64 "] = %" PRId64 " is not in [0, %" PRId64 ")", entry,
                                 axis, at[axis], sizes[axis]);
        int order = ordered && entry ? compare_entries(at - rank, at, rank) : -1;
        if (order >= 0)
            return fx_reject("indices[%" PRId64 "] %s indices[%" PRId64 "], and entries must be in row-major order",
                             entry, order ? "belongs before" : "repeats", entry - 1);
    }
    return FX_OK;
}

static fx_status check_run(fx_call *call) {
    FX_TRY(check_entries(call->inputs[0], call->inputs[1]->data, *(const bool *)call->attributes));
    return fx_run_view(call);
}

static fx_status to_dense_run(fx_call *call) {
    const fx_tensor *indices = call->inputs[0], *values = call->inputs[1], *out = call->outputs[0];
    const size_t size = fx_element_size(out), step = values->shape.rank ? size : 0;
    const int64_t *at = indices->data;
    FX_TRY(check_entries(indices, out->shape.dims, *(const bool *)call->attributes));
    fx_fill_parallel(out->data, call->inputs[3]->data, size, out->count, call->runtime->threads);
    const int64_t entries = indices->shape.dims[0];
    for (int64_t entry = out->shape.rank ? 0 : fx_max(entries - 1, 0); entry < entries; entry++) {
        int64_t place = 0;
        for (int axis = 0; axis < out->shape.rank; axis++)
            place = place * out->shape.dims[axis] + *at++;
        fx_copy_bytes((char *)out->data + (size_t)place * size, (const char *)values->data + (size_t)entry * step,
                      size);
    }
    return FX_OK;
}

/* ---- Order. Coordinates are compared one by one, since no integer may count all elements of the shape. ---- */

typedef struct {
    const int64_t *indices;
    const fx_string *strings;
    int64_t count, rank;
} entry_keys;

/* The indices are the first input, and any strings the second. */
static entry_keys keys_of(const fx_call *call) {
    const fx_tensor *indices = call->inputs[0];
    return (entry_keys){indices->data, call->input_count > 1 ? call->inputs[1]->data : NULL, indices->shape.dims[0],
                        indices->shape.dims[1]};
}

static inline int compare(const entry_keys *keys, int64_t i, int64_t j) {
    int order = compare_entries(keys->indices + i * keys->rank, keys->indices + j * keys->rank, keys->rank);
    if (order || !keys->strings)
        return order;
    const fx_string a = keys->strings[i], b = keys->strings[j];
    if (fx_must_stop_at(0, a.size))
        return 0;
    order = a.size && b.size ? memcmp(a.data, b.data, a.size < b.size ? a.size : b.size) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int64_t end_of_run(const entry_keys *keys, const int64_t *order, int64_t begin) {
    int64_t end = fx_min(begin + 1, keys->count);
    while (end < keys->count && compare(keys, order[end - 1], order[end]) <= 0)
        end++;
    return end;
}

/* Merges the runs that are already in order, so that one sorted tensor, or a few joined, take linear time. */
static fx_status sort_entries(const entry_keys *keys, int64_t *order, fx_pool *pool) {
    for (int64_t i = 0; i < keys->count; i++)
        order[i] = i;
    if (end_of_run(keys, order, 0) == keys->count)
        return FX_OK;
    fx_buffer *scratch = fx_buffer_new(pool, (size_t)(2 * keys->count + 2) * sizeof *order);
    if (!scratch)
        return fx_out_of_memory();
    int64_t *from = order, *to = (void *)scratch->data, *starts = to + keys->count, runs = 0;
    for (starts[0] = 0; starts[runs] < keys->count; runs++)
        starts[runs + 1] = end_of_run(keys, order, starts[runs]);
    for (; runs > 1; runs = (runs + 1) / 2) {
        starts[runs + 1] = starts[runs] = keys->count;
        for (int64_t run = 0; run < runs; run += 2) {
            const int64_t middle = starts[run + 1], end = starts[run + 2];
            int64_t at = starts[run / 2] = starts[run], left = at, right = middle;
            while (left < middle && right < end)
                to[at++] = compare(keys, from[left], from[right]) <= 0 ? from[left++] : from[right++];
            memcpy(to + at, from + (left < middle ? left : right), (size_t)(end - at) * sizeof *to);
        }
        int64_t *merged = to;
        to = from;
        from = merged;
    }
    if (from != order)
        memcpy(order, from, (size_t)keys->count * sizeof *order);
    fx_buffer_release(scratch, pool);
    return FX_OK;
}

static fx_status order_run(fx_call *call) {
    const entry_keys keys = keys_of(call);
    return sort_entries(&keys, call->outputs[0]->data, &call->runtime->pool);
}

/* The order is thinned out, in place, to the first of each group. */
static fx_status groups_run(fx_call *call) {
    const entry_keys keys = keys_of(call);
    const fx_shape shape = {1, {keys.count}};
    FX_TRY(fx_create_output(call, 0, &shape));
    FX_TRY(fx_create_output(call, 1, &shape));
    int64_t *ids = call->outputs[0]->data, *order = call->outputs[1]->data, groups = 0;
    FX_TRY(sort_entries(&keys, order, &call->runtime->pool));
    for (int64_t i = 0; i < keys.count; i++) {
        if (!groups || compare(&keys, order[groups - 1], order[i]))
            order[groups++] = order[i];
        ids[order[i]] = groups - 1;
    }
    return fx_tensor_set_shape(call->outputs[1], &(fx_shape){1, {groups}});
}

const fx_kernel fx_cpu_sparse_kernels[] = {
    {&fx_op_sparse_reshape, reshape_run},
    {&fx_op_sparse_fill_empty_rows, fill_run},
    {&fx_op_sparse_check, check_run, .allocates = true},
    {&fx_op_sparse_to_dense, to_dense_run},
    {&fx_op_sparse_order, order_run},
    {&fx_op_sparse_groups, groups_run},
    {0},
};
