/* Ragged tensors. */
#include "ops/ragged.h"

#include <inttypes.h>
#include <string.h>

#include "ops/sparse.h"
#include "tf/ops/families.h"

static void expect_depth(fx_builder *b, int64_t depth) {
    if (depth >= FX_MAX_RANK)
        fx_build_fail(b, FX_UNSUPPORTED, "its ragged rank is past the limit of %d", FX_MAX_RANK - 1);
}

static fx_value *flat_values(fx_builder *b, fx_value *values) {
    if (values->shape.rank == 0)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the values of a ragged tensor cannot be a scalar");
    return values;
}

/* The splits and values that start a node's inputs. */
static fx_ragged ragged_inputs(fx_builder *b, const fx_tf_node *n, int depth) {
    expect_depth(b, depth);
    fx_ragged x = {depth, .values = flat_values(b, n->in[depth])};
    for (int level = 0; level < depth; level++)
        x.splits[level] = op_ensure_rank(b, n->in[level], 1);
    return x;
}

static fx_value *row_count(fx_builder *b, fx_value *splits) {
    return op_sub(b, op_size(b, splits, 0), fx_integer(b, 1));
}

static fx_value *range(fx_builder *b, fx_tf_node *n) {
    fx_value *lengths = op_range_lengths(b, n->in[0], n->in[1], n->in[2]);
    fx_value *splits = op_splits_of_lengths(b, lengths, fx_tf_dtype(n, "Tsplits"));
    return fx_tf_give(n, FX_VALUES(splits, op_ranges(b, n->in[0], n->in[2], lengths)));
}

/* Gives the splits that make the first `count` + 1 axes of x out of one. */
static void give_uniform_splits(fx_builder *b, fx_tf_node *n, fx_value *x, int64_t count, fx_dtype dtype) {
    fx_axes outer = {0};
    for (int axis = 0; axis < count; axis++) {
        outer.at[outer.count++] = axis;
        fx_value *lengths =
            op_broadcast(b, op_size(b, x, axis + 1), op_expand_dims(b, op_count(b, x, outer, FX_INT64), 0));
        fx_tf_give(n, FX_VALUES(op_splits_of_lengths(b, lengths, dtype)));
    }
}

static fx_value *gather(fx_builder *b, fx_tf_node *n) {
    fx_ragged x = ragged_inputs(b, n, n->input_count - 2);
    const fx_dtype dtype = x.splits[0]->dtype;
    const int64_t uniform = fx_tf_axis_count(n, "OUTPUT_RAGGED_RANK") - x.depth;
    expect_depth(b, uniform);
    fx_value *indices =
        uniform ? op_ensure_rank(b, n->in[x.depth + 1], (int)fx_max(uniform, 0) + 1) : n->in[x.depth + 1];
    give_uniform_splits(b, n, indices, uniform, dtype);
    indices = op_flatten(b, indices);
    for (int level = 0; level < x.depth; level++) {
        fx_value *lengths = op_gather(b, op_ragged_lengths(b, &x, level), indices, 0, 0);
        fx_tf_give(n, FX_VALUES(op_splits_of_lengths(b, lengths, dtype)));
        indices = op_ranges(b, op_gather(b, x.splits[level], indices, 0, 0), fx_scalar(b, dtype, 1), lengths);
    }
    return fx_tf_give(n, FX_VALUES(op_gather(b, x.values, indices, 0, 0)));
}

static fx_value *to_sparse(fx_builder *b, fx_tf_node *n) {
    fx_ragged x = ragged_inputs(b, n, n->input_count - 1);
    fx_value *lengths[FX_MAX_RANK], *sizes[FX_MAX_RANK + 1] = {row_count(b, x.splits[0])},
                                                         *coordinates[FX_MAX_RANK + 1];
    for (int level = 0; level < x.depth; level++) {
        lengths[level] = op_ragged_lengths(b, &x, level);
        sizes[level + 1] = op_longest(b, lengths[level]);
    }
    fx_value *shape = op_stack(b, 0, x.depth + 1, sizes);
    /* Values that are not scalars are one more cut, into rows of one length, which is reshaped at the end. */
    const int cuts = x.depth + (x.values->shape.rank != 1);
    if (cuts > x.depth) {
        fx_value **parts = op_split(b, op_shape(b, x.values, FX_INT64), 0, 2, fx_integers(b, 2, (int64_t[]){1, -1}));
        sizes[cuts] = op_reduce(b, FX_PRODUCT, parts[1], fx_one_axis(0), false);
        lengths[x.depth] = op_broadcast(b, sizes[cuts], parts[0]);
        shape = op_concat(b, 0, FX_VALUES(shape, parts[1]));
    }
    for (int level = 0; level < cuts; level++) {
        fx_value *rows = op_row_ids(b, lengths[level]);
        for (int axis = 0; axis <= level; axis++)
            coordinates[axis] = level ? op_gather(b, coordinates[axis], rows, 0, 0) : rows;
        coordinates[level + 1] = op_column_ids(b, lengths[level]);
    }
    fx_value *values = op_flatten(b, x.values);
    fx_value *indices = op_ensure_size(b, op_stack(b, 1, cuts + 1, coordinates), 0, op_size(b, values, 0));
    if (x.values->shape.rank != 1 && x.values->shape.rank != 2)
        indices = op_sparse_reshape(b, indices, op_stack(b, 0, cuts + 1, sizes), shape)[0];
    return fx_tf_give(n, FX_VALUES(indices, values, shape));
}

static bool partition_is(const FxPb__List *types, int index, const char *type) {
    return types->s[index].len == strlen(type) && !memcmp(types->s[index].data, type, types->s[index].len);
}

/* Each partition is splits or row ids, and a number of rows may come before the first. */
static fx_ragged partitioned_values(fx_builder *b, const fx_tf_node *n) {
    const FxPb__List *types = fx_tf_list(n, "row_partition_types", FX_TF_STRING);
    fx_value **partitions = n->in + 3;
    const int count = n->input_count - 3;
    if (types->n_s != (size_t)count)
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d row partitions, and types for %zu", count, types->n_s);
    const int first = partition_is(types, 0, "FIRST_DIM_SIZE");
    expect_depth(b, count - first);
    fx_ragged x = {.values = flat_values(b, n->in[1])};
    for (int i = first; i < count; i++) {
        if (partition_is(types, i, "ROW_SPLITS")) {
            x.splits[x.depth++] = op_ensure_rank(b, partitions[i], 1);
        } else if (i && partition_is(types, i, "VALUE_ROWIDS")) {
            fx_value *above = partitions[i - 1], *rows = above;
            if (i > first)
                rows = partition_is(types, i - 1, "ROW_SPLITS") ? op_take(b, above, 0, fx_integer(b, -1))
                                                                : op_size(b, above, 0);
            x.splits[x.depth++] = op_splits_of_lengths(b, op_lengths_of_ids(b, partitions[i], rows), FX_INT64);
        } else {
            fx_build_fail(b, FX_INVALID_MODEL, "row partition %d cannot have the type %.*s", i, (int)types->s[i].len,
                          (const char *)types->s[i].data);
        }
    }
    if (!x.depth)
        fx_build_fail(b, FX_INVALID_MODEL, "it has no row partition");
    return x;
}

/* A wanted size, or where that is -1 the size that the input has. */
static fx_value *wanted_or(fx_builder *b, fx_value *wanted, fx_value *own) {
    fx_value *open = op_less(b, wanted, fx_integer(b, 0));
    if (open->constant)
        return fx_tensor_integer(open->constant, 0) ? own : wanted;
    return op_select(b, open, own, wanted);
}

static fx_value *to_tensor(fx_builder *b, fx_tf_node *n) {
    fx_ragged x = partitioned_values(b, n);
    fx_value *sizes[FX_MAX_RANK] = {row_count(b, x.splits[0])}, *wanted = op_int64(b, n->in[0]);
    for (int level = 0; level < x.depth; level++)
        sizes[level + 1] = op_longest(b, op_ragged_lengths(b, &x, level));
    /* A scalar, which is -1, asks for nothing. */
    if (fx_rank(b, wanted) > 0) {
        const int rank = x.depth + fx_rank(b, x.values);
        fx_value **each = op_unstack(b, op_ensure_rank(b, wanted, 1), 0, rank);
        for (int axis = 0; axis <= x.depth; axis++)
            sizes[axis] = wanted_or(b, each[axis], sizes[axis]);
        for (int axis = 1; x.depth + axis < rank; axis++)
            x.values =
                op_ensure_size(b, x.values, axis, wanted_or(b, each[x.depth + axis], op_size(b, x.values, axis)));
    }
    return op_ragged_to_dense(b, &x, op_stack(b, 0, x.depth + 1, sizes), n->in[2]);
}

static fx_value *fill_empty_rows(fx_builder *b, fx_tf_node *n) {
    fx_value *indices = op_expand_dims(b, op_ensure_rank(b, n->in[0], 1), 1);
    fx_value *shape = op_expand_dims(b, op_ensure_rank(b, n->in[2], 0), 0);
    fx_value **filled = op_sparse_fill_empty_rows(b, indices, n->in[1], shape, n->in[3]);
    return fx_tf_give(n, FX_VALUES(op_flatten(b, filled[0]), filled[1], filled[2], filled[3]));
}

/* A variant that holds a ragged tensor is a string with the lengths of each of its cuts, and then its values. */
static fx_value *to_variant(fx_builder *b, fx_tf_node *n) {
    const fx_ragged x = ragged_inputs(b, n, n->input_count - 1);
    const bool batched = fx_tf_bool(n, "batched_input");
    fx_value *tensors[FX_MAX_RANK], *splits[FX_MAX_RANK], *zero = fx_integer(b, 0);
    int count = 0;
    for (int level = batched && x.depth; level < x.depth; level++)
        tensors[count++] = op_ragged_lengths(b, &x, level);
    tensors[count++] = x.values;
    fx_value *rows = op_size(b, tensors[0], 0);
    if (!batched) {
        splits[0] = op_stack(b, 0, FX_VALUES(zero, rows));
    } else if (x.depth) {
        splits[0] = x.splits[0];
    } else {
        /* Each item is a slice, which loses the first axis. */
        fx_value *shape = op_shape(b, x.values, FX_INT64), *length = op_size(b, x.values, 1);
        tensors[0] = op_reshape(b, x.values,
                                FX_VALUES(op_mul(b, rows, length), op_slice_axis(b, shape, 0, fx_integer(b, 2), NULL)));
        splits[0] = op_splits_of_lengths(b, op_broadcast(b, length, op_expand_dims(b, rows, 0)), FX_INT64);
    }
    for (int i = 1; i < count; i++)
        splits[i] = op_gather(b, x.splits[batched ? i : i - 1], splits[i - 1], 0, 0);
    fx_value *encoded = op_encode_pieces(b, count, tensors, splits);
    return batched ? encoded : op_squeeze(b, encoded, fx_one_axis(0));
}

/* Only the file's record of the output's shape tells the rank of the values before the run. */
static fx_value *from_variant(fx_builder *b, fx_tf_node *n) {
    const int64_t depth = fx_tf_axis_count(n, "output_ragged_rank"), given = fx_tf_axis_count(n, "input_ragged_rank");
    expect_depth(b, depth);
    const int64_t inner = given < 0 ? depth - fx_rank(b, n->in[0]) : given;
    if (inner < 0 || inner > depth)
        fx_build_fail(b, FX_INVALID_MODEL, "items of ragged rank %" PRId64 " cannot make one of %" PRId64, inner,
                      depth);
    const fx_dtype dtype = fx_tf_dtype(n, "Tsplits");
    const fx_shape vector = fx_shape_of_rank(1), recorded = fx_tf_recorded_shape(&(fx_tf_graph){0}, n->def, (int)depth);
    fx_value *encoded = op_ensure_rank(b, n->in[0], (int)(depth - inner));
    give_uniform_splits(b, n, encoded, depth - inner - 1, dtype);
    for (int i = 0; i <= inner; i++) {
        fx_value **decoded =
            op_decode_pieces(b, encoded, i, (int)inner + 1, i < inner ? FX_INT64 : fx_tf_dtype(n, "Tvalues"),
                             i < inner ? &vector : &recorded);
        if (i == 0 && inner < depth)
            fx_tf_give(n, FX_VALUES(op_splits_of_lengths(b, decoded[1], dtype)));
        fx_tf_give(n, FX_VALUES(i < inner ? op_splits_of_lengths(b, decoded[0], dtype) : decoded[0]));
    }
    return NULL;
}

static fx_tf_defaults int64_splits = {DTYPE("Tsplits", FX_INT64), {0}};

const fx_tf_op fx_tf_ragged_ops[] = {
    {"RaggedFillEmptyRows", fill_empty_rows, 4,
     .ports = PORTS({"output_value_rowids"}, {"output_values"}, {"empty_row_indicator"}, {"reverse_index_map"})},
    {"RaggedGather", gather, FX_TF_AT_LEAST(3),
     .ports = PORTS({"output_nested_splits", "OUTPUT_RAGGED_RANK"}, {"output_dense_values"})},
    {"RaggedRange", range, 3, .defaults = int64_splits, .ports = PORTS({"rt_nested_splits"}, {"rt_dense_values"})},
    {"RaggedTensorFromVariant", from_variant, 1, .defaults = int64_splits,
     .ports = PORTS({"output_nested_splits", "output_ragged_rank"}, {"output_dense_values"})},
    {"RaggedTensorToSparse", to_sparse, FX_TF_AT_LEAST(2),
     .ports = PORTS({"sparse_indices"}, {"sparse_values"}, {"sparse_dense_shape"})},
    {"RaggedTensorToTensor", to_tensor, FX_TF_AT_LEAST(4), .port = "result"},
    {"RaggedTensorToVariant", to_variant, FX_TF_AT_LEAST(1), .port = "encoded_ragged"},
    {0},
};
