/* Ragged and sparse tensors. */

#include "ops/ragged/primitives.h"
#include "ops/sparse/primitives.h"
#include "tf/save/rules.h"

static fx_wire *running_sum(fx_saver *s, fx_wire *x) {
    return put(s, "Cumsum(T Tidx) out", FX_WIRES(x, put_int(s, 0)));
}

static fx_wire *not_negative(fx_saver *s, fx_wire *x) {
    return put_compare(s, "LessEqual", put_like(s, x, 0), x);
}

static fx_wire *splits_of(fx_saver *s, fx_wire *lengths) {
    lengths = put_checked(s, lengths, not_negative(s, lengths), "a row's length is negative");
    return put_concat(s, 0, FX_WIRES(put_ints(s, 1, (int64_t[]){0}), running_sum(s, lengths)));
}

static fx_wire *splits_of_lengths(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_cast(s, splits_of(s, in[0]), n->outputs[0]->dtype);
}

static fx_wire *checked_lengths(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *splits = put_cast(s, in[1], FX_INT64), *count = put_cast(s, in[2], FX_INT64);
    fx_wire *ends = put_and(s, put_compare(s, "Equal", put_take(s, splits, 0), put_int(s, 0)),
                            put_compare(s, "Equal", put_take(s, splits, -1), count));
    return put_checked(s, in[0], put_and(s, ends, put_reduce_all(s, FX_MIN, not_negative(s, in[0]))),
                       "the row splits must rise from 0 to the number of values");
}

static fx_wire *lengths_of_ids(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_tally(s, put_checked_ids(s, in[0]), in[1]);
}

static fx_wire *longest(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_binary(s, "Maximum", put_reduce_all(s, FX_MAX, in[0]), put_int(s, 0));
}

static fx_wire *range_lengths(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *splits = put_node(s, "RaggedRange(T *) rt_nested_splits:Tsplits rt_dense_values", 2,
                               (fx_dtype[]){FX_INT64, in[0]->dtype}, 3, in);
    return put_binary(s, "Sub", put_slice(s, splits, 1, 0), put_slice(s, splits, 0, -1));
}

static fx_wire *ranges(fx_saver *s, const fx_node *n, fx_wire **in) {
    /* XLA cannot take a size from data, so the total is the count that the lengths were checked against, if any.
     * Of constant lengths it can evaluate a sum, but not a running one. */
    const fx_node *source = n->inputs[2]->node;
    const bool counted = source->op == &fx_op_checked_lengths && fx_is_computed(n->inputs[2]);
    fx_wire *splits = splits_of(s, in[2]);
    fx_wire *places = put_positions(s, counted ? put_cast(s, fx_wire_of(s, source->inputs[2]), FX_INT64)
                                               : put_reduce_all(s, FX_SUM, in[2]));
    fx_wire *ends = put_expand_dims(s, put_slice(s, splits, 1, 0), 0);
    fx_wire *rows =
        put_flatten(s, put(s, "UpperBound(T T) output:out_type", FX_WIRES(ends, put_expand_dims(s, places, 0))));
    fx_wire *columns = put_cast(s, put_binary(s, "Sub", places, put_gather(s, splits, rows, 0)), in[0]->dtype);
    for (int i = 0; i < 2; i++)
        if (n->inputs[i]->shape.rank)
            in[i] = put_gather(s, put(s, "BroadcastTo(T Tidx) output", FX_WIRES(in[i], put_shape(s, in[2]))), rows, 0);
    return put_binary(s, "AddV2", in[0], put_binary(s, "Mul", columns, in[1]));
}

/* The inputs are the values, one value to pad with, the sizes, and the splits of each level. */
static fx_wire *ragged_to_dense(fx_saver *s, const fx_node *n, fx_wire **in) {
    enum { SPLITS = 3 };
    static const char kind[] = "ROW_SPLITS";
    const int depth = n->input_count - SPLITS;
    fx_wire *shape = put_concat(s, 0, FX_WIRES(put_cast(s, in[2], FX_INT64), put_shape(s, in[1])));
    in[2] = in[1];
    in[1] = in[0];
    in[0] = shape;
    for (int i = SPLITS; i < n->input_count; i++)
        in[i] = put_cast(s, in[i], FX_INT64);
    fx_wire *dense = put_for(s, n, "RaggedTensorToTensor(Tshape T T Tindex *) result", n->input_count, in);
    FxPb__List *kinds = fx_new_list(s, dense, "row_partition_types");
    kinds->s = FX_NEW(s->arena, ProtobufCBinaryData, depth);
    while (kinds->n_s < (size_t)depth)
        kinds->s[kinds->n_s++] = (ProtobufCBinaryData){sizeof kind - 1, (uint8_t *)kind};
    return with_int(s, dense, "num_row_partition_tensors", depth);
}

static fx_wire *same_sizes(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_checked(s, in[0], put_compare(s, "Equal", in[0], in[1]), "the dense shapes must agree");
}

/* An entry comes after another if the first coordinate in which they differ is greater. That one outweighs the rest. */
static fx_wire *sparse_check(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *inside = put_and(s, not_negative(s, in[0]), put_compare(s, "Less", in[0], in[1]));
    fx_wire *indices = put_checked(s, in[0], inside, "an index lies outside the dense shape");
    if (!*(const bool *)n->attributes)
        return indices;
    fx_wire *steps =
        put(s, "Sign(T) y", FX_WIRES(put_binary(s, "Sub", put_slice(s, indices, 1, 0), put_slice(s, indices, 0, -1))));
    fx_wire *rank = put_count(s, in[1]);
    fx_wire *weights = put_binary(s, "LeftShift", put_int(s, 1), put_binary(s, "Sub", rank, put_positions(s, rank)));
    fx_wire *orders = put_reduce(s, FX_SUM, put_binary(s, "Mul", steps, weights), put_int(s, 1));
    return put_checked(s, indices, put_compare(s, "Less", put_int(s, 0), orders), "entries must be in row-major order");
}

static fx_wire *sparse_to_dense(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *dense = put_for(s, n, "SparseToDense(Tindices Tindices T T) dense", FX_WIRES(in[0], in[2], in[1], in[3]));
    return with_bool(s, dense, "validate_indices", *(const bool *)n->attributes);
}

/* With its position as a last coordinate no entry equals another, so that the order is a stable one. The dense shape
 * plays no part in it. */
static fx_wire *sparse_order(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (n->input_count > 1)
        fx_cannot_save(s, "TensorFlow cannot order strings");
    fx_wire *places = put_positions(s, put_size(s, in[0], 0));
    fx_wire *indices = put_concat(s, 1, FX_WIRES(in[0], put_expand_dims(s, places, 1)));
    fx_wire *ones = put_fill(s, put_slice(s, put_shape(s, indices), 1, 0), put_int(s, 1));
    return &put_node(s, "SparseReorder(- T -) output_indices output_values", 2, (fx_dtype[]){FX_INT64, FX_INT64},
                     FX_WIRES(indices, places, ones))[1];
}

/* A group starts at each entry, in their order, that differs from the one before it. */
static fx_wire *sparse_groups(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *order = sparse_order(s, n, in), *count = put_count(s, order), *places = put_positions(s, count);
    fx_wire *earlier = put_binary(s, "Maximum", put_binary(s, "Sub", places, put_int(s, 1)), put_int(s, 0));
    fx_wire *sorted = put_gather(s, in[0], order, 0);
    fx_wire *differs =
        put_reduce(s, FX_MAX, put_compare(s, "NotEqual", sorted, put_gather(s, sorted, earlier, 0)), put_int(s, 1));
    fx_wire *ids = running_sum(s, put_cast(s, differs, FX_INT64));
    fx_wire *groups =
        put_binary(s, "AddV2", put_binary(s, "Maximum", put_reduce_all(s, FX_MAX, ids), put_int(s, -1)), put_int(s, 1));
    return fx_bundle(s,
                     FX_WIRES(put_segments(s, FX_SUM, ids, order, count), put_segments(s, FX_MIN, order, ids, groups)));
}

const fx_save_rule fx_save_ragged_rules[] = {
    {&fx_op_splits_of_lengths, splits_of_lengths},
    {&fx_op_checked_lengths, checked_lengths},
    {&fx_op_lengths_of_ids, lengths_of_ids},
    {&fx_op_longest, longest},
    {&fx_op_range_lengths, range_lengths},
    {&fx_op_ranges, ranges},
    {&fx_op_ragged_to_dense, ragged_to_dense},
    {&fx_op_sparse_reshape, NULL, "SparseReshape(*) output_indices output_shape"},
    {&fx_op_sparse_fill_empty_rows, NULL,
     "SparseFillEmptyRows(- T *) output_indices output_values empty_row_indicator reverse_index_map"},
    {&fx_op_same_sizes, same_sizes},
    {&fx_op_sparse_check, sparse_check},
    {&fx_op_sparse_to_dense, sparse_to_dense},
    {&fx_op_sparse_order, sparse_order},
    {&fx_op_sparse_groups, sparse_groups},
    {0},
};
