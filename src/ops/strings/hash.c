#include "ops/strings/primitives.h"

static fx_status hash_shape(fx_call *call) {
    fx_dim key[2];
    if (call->input_count > 1)
        FX_TRY(fx_input_vector(call, 1, 2, "the key", key));
    return fx_shape_as_input(call);
}

const fx_op fx_op_hash = {.name = "hash", .attribute_size = sizeof(fx_hashing), .shape = hash_shape};

fx_value *op_hash(fx_builder *b, fx_value *x, fx_hashing hashing, fx_value *key) {
    if (x->dtype != FX_STRING && (!hashing.number_bytes || hashing.number_bytes > fx_dtype_sizes[x->dtype]))
        fx_expect_dtype(b, x, FX_STRING);
    if (key)
        fx_expect_dtype(b, key, FX_INT64);
    return fx_emit(b, &fx_op_hash, &hashing, FX_INT64, key ? 2 : 1, (fx_value *[]){x, key});
}

static fx_status fingerprint_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the data"));
    return fx_set_output(call, 0, &(fx_shape){2, {fx_input_shape(call, 0)->dims[0], sizeof(uint64_t)}});
}

const fx_op fx_op_fingerprint = {.name = "fingerprint", .attribute_size = sizeof(bool), .shape = fingerprint_shape};

fx_value *op_fingerprint(fx_builder *b, fx_value *x) {
    fx_expect_dense(b, x);
    const bool of_strings = x->dtype == FX_STRING;
    if (of_strings)
        x = op_hash(b, x, (fx_hashing){FX_FINGERPRINT}, NULL);
    return fx_emit(b, &fx_op_fingerprint, &of_strings, FX_UINT8, FX_VALUES(x));
}

/* ---- Crosses ---- */

static fx_status cross_shape(fx_call *call) {
    fx_dim rows = FX_DIM_NONE;
    for (int i = 0; i < call->input_count; i++) {
        const bool of_column = i < 2 * *(const int *)call->attributes;
        FX_TRY(fx_require_rank(call, i, of_column, of_column ? "each column's values" : "each setting"));
        if (i == 1)
            rows = fx_input_shape(call, i)->dims[0];
        if (of_column && i % 2 && !fx_merge_size(call, &rows, fx_input_shape(call, i)->dims[0]))
            return fx_reject("column %d has %s rows, and the first has %s", i / 2,
                             FX_DIM(fx_input_shape(call, i)->dims[0]), FX_DIM(rows));
    }
    return fx_set_row_outputs(call, rows, "crosses");
}

const fx_op fx_op_cross = {.name = "cross",
                           .flags = FX_DATA_SIZED,
                           .attribute_size = sizeof(int),
                           .shape = cross_shape,
                           .measure = fx_measure_of_rows};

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
    return fx_emit_rows(b, &fx_op_cross, &count, dtype, inputs.count, inputs.items);
}

fx_rows op_cross_strings(fx_builder *b, int count, const fx_rows *columns, fx_value *separator) {
    return emit_cross(b, FX_STRING, count, columns, (fx_value *[]){separator, NULL});
}

fx_rows op_cross_hashes(fx_builder *b, int count, const fx_rows *columns, fx_value *seed, fx_value *buckets) {
    return emit_cross(b, FX_INT64, count, columns, (fx_value *[]){buckets, seed});
}
