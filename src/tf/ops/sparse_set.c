/* Sets, which are the innermost rows of a dense or sparse tensor. Here a tensor of sets is a sparse one without its
 * last axis, so the members of one set have equal indices. */
#include "ops/ragged.h"
#include "tf/ops/sparse.h"

static fx_sparse without_last_axis(fx_builder *b, fx_sparse x) {
    fx_value *last = fx_integer(b, -1);
    x = fx_tf_sparse_min_rank(b, x, 2);
    return (fx_sparse){op_slice_axis(b, x.indices, 1, NULL, last), x.values, op_slice_axis(b, x.shape, 0, NULL, last)};
}

static fx_sparse sets_input(fx_builder *b, const fx_tf_node *n, int first, bool dense) {
    if (dense)
        return without_last_axis(b, op_sparse_of_dense(b, n->in[first]));
    fx_sparse x = fx_tf_sparse_input(b, n, first);
    x.indices = op_sparse_check(b, x.indices, x.shape, fx_tf_bool(n, "validate_indices"));
    return without_last_axis(b, x);
}

/* Groups equal members of each set. */
static fx_groups distinct_members(fx_builder *b, fx_sparse x) {
    if (x.values->dtype == FX_STRING)
        return op_sparse_groups(b, x.indices, x.values);
    return op_sparse_groups(b, op_concat(b, 1, FX_VALUES(x.indices, op_expand_dims(b, op_int64(b, x.values), 1))),
                            NULL);
}

static fx_value *set_size(fx_builder *b, fx_tf_node *n) {
    fx_sparse x = sets_input(b, n, 0, false);
    fx_value *firsts = distinct_members(b, x).firsts;
    x = op_sparse_pick(b, x, firsts);
    x.values = op_broadcast(b, fx_scalar(b, FX_INT32, 1), op_shape(b, firsts, FX_INT64));
    return op_sparse_accumulate(b, x);
}

/* The variant is how many of the operands are dense. Those come first. */
static fx_value *set_operation(fx_builder *b, fx_tf_node *n) {
    enum { FIRST_ONLY, SECOND_ONLY, INTERSECTION, UNION };
    const int dense = n->op->variant, operation = fx_tf_choice(n, "set_operation", "a-b b-a intersection union");
    const fx_sparse x = sets_input(b, n, 0, dense > 0), y = sets_input(b, n, dense ? 1 : 3, dense > 1);
    fx_sparse all = {op_concat(b, 0, FX_VALUES(x.indices, y.indices)), op_concat(b, 0, FX_VALUES(x.values, y.values)),
                     op_same_sizes(b, x.shape, y.shape)};
    const fx_groups members = distinct_members(b, all);
    fx_sparse result = op_sparse_pick(b, all, members.firsts);
    if (operation != UNION) {
        /* A member is in x if its first entry is, and in y if its last entry is. */
        fx_value *middle = op_size(b, x.values, 0);
        fx_value *positions = op_range(b, fx_integer(b, 0), op_size(b, all.values, 0), fx_integer(b, 1));
        fx_value *in_x = op_less(b, members.firsts, middle);
        fx_value *in_y = op_binary(b, FX_LESS_EQUAL, middle, op_reduce_groups(b, FX_MAX, positions, members));
        result =
            op_sparse_retain(b, result,
                             operation == INTERSECTION ? op_minimum(b, in_x, in_y)
                                                       : op_unary(b, FX_NOT, operation == FIRST_ONLY ? in_y : in_x));
    }
    const fx_groups sets = op_sparse_groups(b, result.indices, NULL);
    fx_value *lengths = op_lengths_of_ids(b, sets.ids, op_size(b, sets.firsts, 0));
    result.indices = op_concat(b, 1, FX_VALUES(result.indices, op_expand_dims(b, op_column_ids(b, lengths), 1)));
    result.shape = op_concat(b, 0, FX_VALUES(result.shape, op_expand_dims(b, op_longest(b, lengths), 0)));
    return fx_tf_give_sparse(n, result);
}

static fx_tf_defaults validating = {BOOL("validate_indices", true), {0}};
static fx_tf_ports parts = {{"result_indices"}, {"result_values"}, {"result_shape"}, {0}};

const fx_tf_op fx_tf_sparse_set_ops[] = {
    {"DenseToDenseSetOperation", set_operation, 2, 2, .ports = parts},
    {"DenseToSparseSetOperation", set_operation, 4, 1, .defaults = validating, .ports = parts},
    {"SetSize", set_size, 3, .defaults = validating, .port = "size"},
    {"SparseToSparseSetOperation", set_operation, 6, .defaults = validating, .ports = parts},
    {0},
};
