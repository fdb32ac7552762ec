#include "ops/sparse.h"
#include "tf/ops/families.h"

static fx_value *reshape(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 2, op_sparse_reshape(b, n->in[0], n->in[1], n->in[2]));
}

static fx_value *fill_empty_rows(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 4, op_sparse_fill_empty_rows(b, n->in[0], n->in[1], n->in[2], n->in[3]));
}

const fx_tf_op fx_tf_sparse_ops[] = {
    {"SparseFillEmptyRows", fill_empty_rows, 4, 0, NULL,
     "output_indices output_values empty_row_indicator reverse_index_map"},
    {"SparseReshape", reshape, 3, 0, NULL, "output_indices output_shape"},
    {0},
};
