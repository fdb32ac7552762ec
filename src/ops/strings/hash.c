#include "ops/hash.h"

#include "base/threads.h"
#include "cpu/kernel/hash.h"
#include "ops/strings/string_run.h"

static fx_status hash_shape(fx_call *call) {
    fx_dim key[2];
    if (call->input_count > 1)
        FX_TRY(fx_input_vector(call, 1, 2, "the key", key));
    return fx_shape_as_input(call);
}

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

static const fx_op hash = {"hash", 0, sizeof(fx_hashing), 0, hash_shape, hash_run};

fx_value *op_hash(fx_builder *b, fx_value *x, fx_hashing hashing, fx_value *key) {
    if (x->dtype != FX_STRING && (!hashing.number_bytes || hashing.number_bytes > fx_dtype_sizes[x->dtype]))
        fx_expect_dtype(b, x, FX_STRING);
    if (key)
        fx_expect_dtype(b, key, FX_INT64);
    return fx_emit(b, &hash, &hashing, FX_INT64, key ? 2 : 1, (fx_value *[]){x, key});
}

static fx_status fingerprint_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the data"));
    return fx_set_output(call, 0, &(fx_shape){2, {fx_input_shape(call, 0)->dims[0], sizeof(uint64_t)}});
}

/* The attribute says whether the input holds the fingerprints of strings. */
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

static const fx_op fingerprint = {"fingerprint", 0, sizeof(bool), 0, fingerprint_shape, fingerprint_run};

fx_value *op_fingerprint(fx_builder *b, fx_value *x) {
    fx_expect_dense(b, x);
    const bool of_strings = x->dtype == FX_STRING;
    if (of_strings)
        x = op_hash(b, x, (fx_hashing){FX_FINGERPRINT}, NULL);
    return fx_emit(b, &fingerprint, &of_strings, FX_UINT8, FX_VALUES(x));
}

/* ---- Crosses. The inputs are each column's values and lengths, and then the separator, or the buckets and seed. ----
 */

static int column_count(const fx_call *call) {
    return *(const int *)call->attributes;
}

static fx_status cross_shape(fx_call *call) {
    fx_dim rows = FX_DIM_NONE;
    for (int i = 0; i < call->input_count; i++) {
        const bool of_column = i < 2 * column_count(call);
        FX_TRY(fx_require_rank(call, i, of_column, of_column ? "each column's values" : "each setting"));
        if (i == 1)
            rows = fx_input_shape(call, i)->dims[0];
        if (of_column && i % 2 && !fx_merge_size(call, &rows, fx_input_shape(call, i)->dims[0]))
            return fx_reject("column %d has %s rows, and the first has %s", i / 2,
                             FX_DIM(fx_input_shape(call, i)->dims[0]), FX_DIM(rows));
    }
    return fx_set_row_outputs(call, rows, "crosses");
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
    fx_status status = call->outputs[0]->dtype == FX_STRING ? fx_write_strings(call, 0, write_cross, picks)
                                                            : hash_crosses(call, picks);
    fx_free(picks);
    return status;
}

static const fx_op cross = {
    "cross", FX_DATA_SIZED, sizeof(int), 0, cross_shape, cross_run, .measure = fx_measure_of_rows};

static fx_rows emit_cross(fx_builder *b, fx_dtype dtype, int count, const fx_rows *columns,
                          fx_value *const settings[2]) {
    fx_values inputs = {0};
    if (!count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it has nothing to cross");
    for (int i = 0; i < count; i++) {
        fx_expect_dtype(b, columns[i].values, dtype);
        fx_expect_dtype(b, columns[i].lengths, FX_INT64);
        FX_PUSH(b->arena, inputs, columns[i].values);
        FX_PUSH(b->arena, inputs, columns[i].lengths);
    }
    for (int i = 0; i < 2 && settings[i]; i++) {
        fx_expect_dtype(b, settings[i], dtype);
        FX_PUSH(b->arena, inputs, settings[i]);
    }
    return fx_emit_rows(b, &cross, &count, dtype, inputs.count, inputs.items);
}

fx_rows op_cross_strings(fx_builder *b, int count, const fx_rows *columns, fx_value *separator) {
    return emit_cross(b, FX_STRING, count, columns, (fx_value *[]){separator, NULL});
}

fx_rows op_cross_hashes(fx_builder *b, int count, const fx_rows *columns, fx_value *seed, fx_value *buckets) {
    return emit_cross(b, FX_INT64, count, columns, (fx_value *[]){buckets, seed});
}
