/* Hash buckets, fingerprints and crosses. */
#include "ops/hash.h"

#include <inttypes.h>

#include "ops/ragged.h"
#include "tensor/strings.h"
#include "tf/ops/text.h"

static fx_value *bucket(fx_builder *b, fx_tf_node *n) {
    const int64_t buckets = fx_tf_int(n, "num_buckets");
    const FxPb__List *key = n->op->variant == FX_SIP_HASH ? fx_tf_list(n, "key", FX_TF_INT) : NULL;
    if (buckets < 1)
        fx_build_fail(b, FX_INVALID_MODEL, "it has %" PRId64 " buckets", buckets);
    return op_hash(b, n->in[0], (fx_hashing){n->op->variant, (uint64_t)buckets},
                   key ? fx_integers(b, (int)key->n_i, key->i) : NULL);
}

static fx_value *fingerprint(fx_builder *b, fx_tf_node *n) {
    static const char only[] = "farmhash64";
    fx_expect_dtype(b, n->in[1], FX_STRING);
    const fx_tensor *method = fx_known(b, n->in[1], "method");
    if (method->shape.rank || !fx_same_string(*(const fx_string *)method->data, (fx_string){only, sizeof only - 1}))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its method must be '%s'", only);
    return op_fingerprint(b, n->in[0]);
}

/* ---- Crosses ---- */

/* How many columns of each kind there are. Their inputs come in this order, each part of a kind as one list. */
typedef struct {
    int ragged, sparse, dense;
} kinds;

static kinds count_columns(fx_builder *b, const fx_tf_node *n, size_t ragged, const char *sparse_types, int settings) {
    size_t sparse = fx_tf_list(n, sparse_types, FX_TF_TYPE)->n_type,
           dense = fx_tf_list(n, "dense_types", FX_TF_TYPE)->n_type;
    if (2 * ragged + 3 * sparse + dense + (size_t)settings != (size_t)n->input_count)
        fx_build_fail(b, FX_INVALID_MODEL, "its %d inputs do not match its lists of dtypes", n->input_count);
    return (kinds){(int)ragged, (int)sparse, (int)dense};
}

static fx_rows sparse_column(fx_builder *b, fx_value *indices, fx_value *values, fx_value *shape) {
    fx_value *first = fx_integer(b, 0);
    indices = op_ensure_shape(b, indices, &(fx_shape){2, {FX_DIM_NONE, 2}});
    shape = op_ensure_shape(b, shape, &(fx_shape){1, {2}});
    return (fx_rows){values, op_lengths_of_ids(b, op_take(b, indices, 1, first), op_take(b, shape, 0, first))};
}

static fx_rows dense_column(fx_builder *b, fx_value *x) {
    x = op_ensure_rank(b, x, 2);
    return (fx_rows){op_flatten(b, x), op_broadcast(b, op_size(b, x, 1), op_expand_dims(b, op_size(b, x, 0), 0))};
}

/* The ragged columns, then the sparse ones, then the dense. */
static fx_rows *read_columns(fx_builder *b, const fx_tf_node *n, kinds count) {
    fx_rows *columns = FX_NEW(b->arena, fx_rows, count.ragged + count.sparse + count.dense), *next = columns;
    fx_value **in = n->in;
    for (int i = 0; i < count.ragged; i++, in++)
        *next++ = fx_tf_split_rows(b, in[0], in[count.ragged]);
    in += count.ragged;
    for (int i = 0; i < count.sparse; i++, in++)
        *next++ = sparse_column(b, in[0], in[count.sparse], in[count.sparse + count.sparse]);
    in += count.sparse + count.sparse;
    for (int i = 0; i < count.dense; i++)
        *next++ = dense_column(b, in[i]);
    for (fx_rows *column = columns; column < next; column++)
        if (column->values->dtype != FX_STRING)
            fx_expect_dtype(b, column->values, FX_INT64);
    return columns;
}

static fx_rows cross_as_text(fx_builder *b, int count, fx_rows *columns, fx_value *separator) {
    for (int i = 0; i < count; i++)
        if (columns[i].values->dtype != FX_STRING)
            columns[i].values = op_write_numbers(b, columns[i].values, FX_PLAIN_NUMBERS);
    return op_cross_strings(b, count, columns, separator);
}

/* For the ops whose attributes say how. An integer is its own hash. */
static fx_rows cross_by_attributes(fx_builder *b, const fx_tf_node *n, int count, fx_rows *columns, bool hashed) {
    if (!hashed)
        return cross_as_text(b, count, columns, op_string(b, (fx_string){"_X_", 3}));
    for (int i = 0; i < count; i++)
        if (columns[i].values->dtype == FX_STRING)
            columns[i].values = op_hash(b, columns[i].values, (fx_hashing){FX_FINGERPRINT}, NULL);
    return op_cross_hashes(b, count, columns, fx_integer(b, fx_tf_int(n, "hash_key")),
                           fx_integer(b, fx_tf_int(n, "num_buckets")));
}

static fx_value *sparse_cross(fx_builder *b, fx_tf_node *n) {
    kinds count = count_columns(b, n, 0, "sparse_types", n->op->variant);
    fx_rows *columns = read_columns(b, n, count);
    const int all = count.sparse + count.dense;
    fx_rows crosses = n->op->variant ? cross_as_text(b, all, columns, n->in[n->input_count - 1])
                                     : cross_by_attributes(b, n, all, columns, fx_tf_dtype(n, "out_type") == FX_INT64);
    return fx_tf_give(n, 3, fx_tf_sparse_rows(b, crosses));
}

/* TensorFlow hashes only the low half of an integer here, and a dense integer only with a strong hash. */
static fx_value *sparse_cross_hashed(fx_builder *b, fx_tf_node *n) {
    kinds count = count_columns(b, n, 0, "sparse_types", 3);
    fx_rows *columns = read_columns(b, n, count);
    fx_value **settings = n->in + n->input_count - 3;
    const bool strong = fx_known_integer(b, settings[1], "choice of hash");
    const fx_hashing hashing = {strong ? FX_SIP_HASH : FX_FINGERPRINT, 0, sizeof(int32_t)};
    for (int i = 0; i < count.sparse + count.dense; i++)
        if (strong || i < count.sparse || columns[i].values->dtype == FX_STRING)
            columns[i].values = op_hash(b, columns[i].values, hashing, settings[2]);
    fx_rows crosses = op_cross_hashes(b, count.sparse + count.dense, columns, NULL, settings[0]);
    return fx_tf_give(n, 3, fx_tf_sparse_rows(b, crosses));
}

static fx_value *ragged_cross(fx_builder *b, fx_tf_node *n) {
    static const char letters[] = "RSD";
    kinds count =
        count_columns(b, n, fx_tf_list(n, "ragged_values_types", FX_TF_TYPE)->n_type, "sparse_values_types", 0);
    const char *order = fx_tf_text(n, "input_order");
    const int all = count.ragged + count.sparse + count.dense, ends[] = {count.ragged, all - count.dense, all};
    int next[] = {0, ends[0], ends[1]};
    fx_rows *columns = read_columns(b, n, count), *ordered = FX_NEW(b->arena, fx_rows, all);
    for (int i = 0; i < all; i++) {
        const char *kind = strlen(order) == (size_t)all ? strchr(letters, order[i]) : NULL;
        if (!kind || next[kind - letters] == ends[kind - letters])
            fx_build_fail(b, FX_INVALID_MODEL, "the order '%s' does not match its inputs", order);
        ordered[i] = columns[next[kind - letters]++];
    }
    fx_rows crosses = cross_by_attributes(b, n, all, ordered, fx_tf_dtype(n, "out_values_type") == FX_INT64);
    fx_value *splits = op_splits_of_lengths(b, crosses.lengths, fx_tf_dtype(n, "out_row_splits_type"));
    return fx_tf_give(n, FX_VALUES(crosses.values, splits));
}

static fx_tf_ports cross_ports = {{"output_indices"}, {"output_values"}, {"output_shape"}, {0}};

const fx_tf_op fx_tf_hash_ops[] = {
    {"Fingerprint", fingerprint, 2, .port = "fingerprint"},
    {"RaggedCross", ragged_cross, FX_TF_AT_LEAST(0), .ports = PORTS({"output_values"}, {"output_row_splits"})},
    {"SparseCross", sparse_cross, FX_TF_AT_LEAST(0), .ports = cross_ports},
    {"SparseCrossHashed", sparse_cross_hashed, FX_TF_AT_LEAST(3), .ports = cross_ports},
    {"SparseCrossV2", sparse_cross, FX_TF_AT_LEAST(1), 1, .ports = cross_ports},
    {"StringToHashBucket", bucket, 1, FX_MURMUR_HASH},
    {"StringToHashBucketFast", bucket, 1, FX_FINGERPRINT},
    {"StringToHashBucketStrong", bucket, 1, FX_SIP_HASH},
    {0},
};
