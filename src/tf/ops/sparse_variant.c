/* Sparse tensors as variants, which is how tf.map_fn carries them. Each is three strings, one for each part. */
#include "ops/ragged.h"
#include "tf/ops/sparse.h"

static void expect_variant(fx_builder *b, const fx_tf_node *n, const char *attribute) {
    if (fx_tf_dtype(n, attribute) != FX_LIST)
        fx_build_fail(b, FX_UNSUPPORTED, "it is supported on variants, and not on strings");
}

/* The variant is whether the first axis is a batch, of which each row is encoded by itself. */
static fx_value *serialize(fx_builder *b, fx_tf_node *n) {
    expect_variant(b, n, "out_type");
    fx_sparse x = fx_tf_sparse_input(b, n, 0);
    fx_value *zero = fx_integer(b, 0), *one = fx_integer(b, 1), *lengths = op_shape(b, x.values, FX_INT64);
    if (n->op->variant) {
        x = fx_tf_sparse_min_rank(b, x, 2);
        fx_value *indices = op_sparse_check(b, x.indices, x.shape, true);
        lengths = op_lengths_of_ids(b, op_take(b, indices, 1, zero), op_take(b, x.shape, 0, zero));
        x = (fx_sparse){op_slice_axis(b, indices, 1, one, NULL), x.values, op_slice_axis(b, x.shape, 0, one, NULL)};
    }
    fx_value *splits = op_splits_of_lengths(b, lengths, FX_INT64);
    fx_value *whole = op_stack(b, 0, FX_VALUES(zero, op_size(b, x.shape, 0)));
    fx_value *shapes = op_broadcast(b, op_encode_pieces(b, 1, &x.shape, &whole), op_shape(b, lengths, FX_INT64));
    fx_value *parts[] = {op_encode_pieces(b, 1, &x.indices, &splits), op_encode_pieces(b, 1, &x.values, &splits),
                         shapes};
    return n->op->variant ? op_stack(b, 1, 3, parts) : op_concat(b, 0, 3, parts);
}

/* The axes before the last become the first of the result, whose other sizes are the greatest that any item has. */
static fx_value *deserialize(fx_builder *b, fx_tf_node *n) {
    expect_variant(b, n, "Tserialized");
    const fx_shape vector = fx_shape_of_rank(1), matrix = fx_shape_of_rank(2);
    fx_value **parts = op_unstack(b, n->in[0], -1, 3), *batch = op_shape(b, parts[0], FX_INT64);
    fx_value **indices = op_decode_pieces(b, parts[0], 0, 1, FX_INT64, &matrix),
             *count = op_shape(b, indices[1], FX_INT64);
    count = op_checked(b, count, op_less(b, fx_integer(b, 0), count), "the number of sparse tensors must be positive",
                       count);
    fx_value *values = op_decode_pieces(b, parts[1], 0, 1, fx_tf_dtype(n, "dtype"), &vector)[0];
    fx_value *shapes = op_reshape(b, op_decode_pieces(b, parts[2], 0, 1, FX_INT64, &vector)[0],
                                  FX_VALUES(count, op_size(b, indices[0], 1)));
    fx_value *outer = op_sparse_reshape(b, op_expand_dims(b, op_row_ids(b, indices[1]), 1), count, batch)[0];
    fx_value *shape = op_concat(b, 0, FX_VALUES(batch, op_reduce(b, FX_MAX, shapes, fx_one_axis(0), false)));
    return fx_tf_give_sparse(n, op_sparse(b, op_concat(b, 1, FX_VALUES(outer, indices[0])), values, shape));
}

static fx_tf_defaults as_strings = {DTYPE("out_type", FX_STRING), {0}};

const fx_tf_op fx_tf_sparse_variant_ops[] = {
    {"DeserializeSparse", deserialize, 1, .defaults = DEFAULTS(DTYPE("Tserialized", FX_STRING)),
     .ports = PORTS({"sparse_indices"}, {"sparse_values"}, {"sparse_shape"})},
    {"SerializeManySparse", serialize, 3, true, .defaults = as_strings, .port = "serialized_sparse"},
    {"SerializeSparse", serialize, 3, false, .defaults = as_strings, .port = "serialized_sparse"},
    {0},
};
