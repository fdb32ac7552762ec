/* Ordering the entries of sparse tensors, and finding equal ones. Coordinates are compared one by one, since a dense
 * shape may have more elements than any integer can count. */
#include <string.h>

#include "base/stop.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sparse.h"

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
    int order = fx_compare_entries(keys->indices + i * keys->rank, keys->indices + j * keys->rank, keys->rank);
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

static fx_status order_shape(fx_call *call) {
    fx_shape shape = {1, {fx_input_shape(call, 0)->dims[0]}};
    if (call->input_count > 1 && !fx_merge_axes(call, &shape, 0, fx_input_shape(call, 1), 0, 1))
        return fx_reject("indices of %s do not suit values of %s", FX_SHAPE(fx_input_shape(call, 0)),
                         FX_SHAPE(fx_input_shape(call, 1)));
    return fx_set_output(call, 0, &shape);
}

static fx_status order_run(fx_call *call) {
    const entry_keys keys = keys_of(call);
    return sort_entries(&keys, call->outputs[0]->data, &call->runtime->pool);
}

const fx_op fx_op_sparse_order = {"sparse_order", 0, 0, 0, order_shape, order_run};

static fx_status groups_shape(fx_call *call) {
    const fx_dim entries = fx_input_shape(call, 0)->dims[0];
    FX_TRY(order_shape(call));
    return fx_set_output(call, 1,
                         &(fx_shape){1, {fx_data_size(call, 1, 0, "distinct", fx_dim_min(entries, 1), entries)}});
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

const fx_op fx_op_sparse_groups = {"sparse_groups", FX_DATA_SIZED, 0, 0, groups_shape, groups_run};

static fx_value **emit_on_keys(fx_builder *b, const fx_op *op, int outputs, fx_value *indices, fx_value *strings) {
    fx_value *inputs[2] = {op_ensure_rank(b, op_int64(b, indices), 2)};
    if (strings) {
        fx_expect_dtype(b, strings, FX_STRING);
        inputs[1] = op_ensure_rank(b, strings, 1);
    }
    return fx_emit_many(b, op, NULL, outputs, (fx_dtype[]){FX_INT64, FX_INT64}, strings ? 2 : 1, inputs);
}

fx_value *op_sparse_order(fx_builder *b, fx_value *indices, fx_value *strings) {
    return emit_on_keys(b, &fx_op_sparse_order, 1, indices, strings)[0];
}

fx_groups op_sparse_groups(fx_builder *b, fx_value *indices, fx_value *strings) {
    fx_value **outputs = emit_on_keys(b, &fx_op_sparse_groups, 2, indices, strings);
    return (fx_groups){.ids = outputs[0], .firsts = outputs[1]};
}

fx_value *op_reduce_groups(fx_builder *b, fx_reduction reduction, fx_value *values, fx_groups groups) {
    return op_segment_reduce(
        b, (fx_segments){reduction, .data = values, .ids = groups.ids, .count = op_size(b, groups.firsts, 0)});
}

fx_sparse op_sparse_pick(fx_builder *b, fx_sparse x, fx_value *positions) {
    return (fx_sparse){op_gather(b, x.indices, positions, 0, 0), op_gather(b, x.values, positions, 0, 0), x.shape};
}

fx_sparse op_sparse_retain(fx_builder *b, fx_sparse x, fx_value *mask) {
    return op_sparse_pick(b, x, op_flatten(b, op_nonzero(b, mask)));
}
