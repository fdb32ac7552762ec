#include "ops/sparse.h"
#include "tf/ops/families.h"

static fx_value *reshape(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 2, op_sparse_reshape(b, n->in[0], n->in[1], n->in[2]));
}

static fx_value *fill_empty_rows(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 4, op_sparse_fill_empty_rows(b, n->in[0], n->in[1], n->in[2], n->in[3]));
}

/* Indices into a vector may come as a vector, and a single one as a scalar. */
static fx_value *to_dense(fx_builder *b, fx_tf_node *n) {
    fx_value *indices = n->in[0];
    if (fx_rank(b, indices) < 2)
        indices = op_expand_dims(b, op_flatten(b, indices), 1);
    return op_sparse_to_dense(b, indices, n->in[2], n->in[1], n->in[3], fx_tf_bool(n, "validate_indices"));
}

const fx_tf_op fx_tf_sparse_ops[] = {
    {"SparseFillEmptyRows", fill_empty_rows, 4, 0, NULL,
     "output_indices output_values empty_row_indicator reverse_index_map"},
    {"SparseReshape", reshape, 3, 0, NULL, "output_indices output_shape"},
    {"SparseToDense", to_dense, 4, 0, "validate_indices=true"},
    {0},
};
