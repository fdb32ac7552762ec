#include "cpu/kernel/hash.h"
#include "base/threads.h"
#include "cpu/ops/strings.h"

static void hash_range(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_hashing *how = call->attributes;
    const fx_tensor *x = call->inputs[0];
    for (int64_t i = begin; i < end; i++) {
        fx_string bytes = x->dtype == FX_STRING
                              ? fx_strings_of(x)[i]
                              : (fx_string){(const char *)x->data + (size_t)i * fx_element_size(x), how->number_bytes};
        if (fx_must_stop_at(0, bytes.size))
            return;
        uint64_t hash = how->hasher == FX_FINGERPRINT   ? fx_fingerprint(bytes.data, bytes.size)
                        : how->hasher == FX_MURMUR_HASH ? fx_murmur_hash(bytes.data, bytes.size)
                                                        : fx_sip_hash(call->inputs[1]->data, bytes.data, bytes.size);
        ((uint64_t *)call->outputs[0]->data)[i] = how->buckets ? hash % how->buckets : hash;
    }
}

static fx_status hash_run(fx_call *call) {
    enum { HASH_COST = 128 };
    fx_parallel_ranges(call->runtime->threads, call->outputs[0]->count, HASH_COST, hash_range, call);
    return FX_OK;
}

static fx_status fingerprint_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0];
    const int64_t width = fx_shape_product(&x->shape, 1, x->shape.rank);
    const size_t size = (size_t)width * fx_element_size(x);
    for (int64_t i = 0; i < x->shape.dims[0]; i++) {
        fx_string bytes = {(const char *)x->data + (size_t)i * size, size};
        const bool hashed = *(const bool *)call->attributes && width == 1;
        ((uint64_t *)call->outputs[0]->data)[i] =
            hashed ? ((const uint64_t *)x->data)[i] : fx_fingerprint(bytes.data, bytes.size);
    }
    return FX_OK;
}

/* ---- Crosses ---- */

static int column_count(const fx_call *call) {
    return *(const int *)call->attributes;
}

/* A column's values in the current row, and the one that is picked. */
typedef struct {
    int64_t begin, end, at;
} digit;

typedef struct {
    int64_t next_row, left;
    digit digits[];
} odometer;

static void next_cross(const fx_call *call, odometer *picks) {
    for (int i = column_count(call); picks->left && i--;) {
        digit *column = &picks->digits[i];
        if (++column->at < column->end)
            break;
        column->at = column->begin;
    }
    for (; !picks->left; picks->next_row++) {
        picks->left = fx_tensor_integer(call->outputs[1], picks->next_row);
        for (int i = 0; i < column_count(call); i++) {
            int64_t begin = picks->digits[i].end;
            picks->digits[i] =
                (digit){begin, begin + fx_tensor_integer(call->inputs[2 * i + 1], picks->next_row), begin};
        }
    }
    picks->left--;
}

static fx_status write_cross(const fx_call *call, int64_t index, fx_spool *out, void *context) {
    odometer *picks = context;
    next_cross(call, picks);
    for (int i = 0; i < column_count(call); i++) {
        if (i)
            fx_spool_add_string(out, fx_input_string(call, call->input_count - 1, 0));
        fx_spool_add_string(out, fx_input_string(call, 2 * i, picks->digits[i].at));
    }
    return FX_OK;
}

static fx_status hash_crosses(const fx_call *call, odometer *picks) {
    const int columns = column_count(call), settings = 2 * columns;
    const bool seeded = call->input_count > settings + 1;
    const int64_t buckets = fx_tensor_integer(call->inputs[settings], 0);
    const uint64_t seed = seeded ? *(const uint64_t *)call->inputs[settings + 1]->data : 0;
    for (int64_t index = 0; index < call->outputs[0]->count; index++) {
        FX_TRY(fx_poll_at(index, 0));
        uint64_t joined = seed;
        next_cross(call, picks);
        for (int i = 0, input = 0; i < columns; i++, input += 2) {
            uint64_t own = ((const uint64_t *)call->inputs[input]->data)[picks->digits[i].at];
            joined = i || seeded ? fx_join_fingerprints(joined, own) : own;
        }
        ((uint64_t *)call->outputs[0]->data)[index] = joined % (uint64_t)(buckets > 0 ? buckets : INT64_MAX);
    }
    return FX_OK;
}

/* A count that is too large stops just past the limit, and is refused as a shape. */
static int64_t count_crosses(const fx_call *call) {
    int64_t total = 0;
    for (int64_t row = 0; row < call->outputs[1]->count; row++) {
        int64_t count = 1;
        for (int i = 0; i < column_count(call); i++)
            if (__builtin_mul_overflow(count, fx_tensor_integer(call->inputs[2 * i + 1], row), &count) ||
                count > FX_MAX_AXIS)
                count = FX_MAX_AXIS + 1;
        ((int64_t *)call->outputs[1]->data)[row] = count;
        total = fx_min(total + count, FX_MAX_AXIS + 1);
    }
    return total;
}

static fx_status cross_run(fx_call *call) {
    for (int i = 0; i < 2 * column_count(call); i += 2)
        FX_TRY(fx_check_lengths(call->inputs[i + 1], call->inputs[i]->count));
    FX_TRY(fx_create_output(call, 1, &call->inputs[1]->shape));
    FX_TRY(fx_create_output(call, 0, &(fx_shape){1, {count_crosses(call)}}));
    odometer *picks = fx_allocate_zeroed(1, sizeof *picks + (size_t)column_count(call) * sizeof(digit));
    if (!picks)
        return fx_out_of_memory();
    fx_status status =
        call->outputs[0]->dtype == FX_STRING ? fx_write_strings(call, write_cross, picks) : hash_crosses(call, picks);
    fx_free(picks);
    return status;
}

const fx_kernel fx_cpu_hash_kernels[] = {
    {&fx_op_hash, hash_run}, {&fx_op_fingerprint, fingerprint_run}, {&fx_op_cross, cross_run}, {0}};
