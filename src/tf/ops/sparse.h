/* Shared by the families of sparse ops. */
#pragma once

#include "ops/check.h"
#include "ops/sparse.h"
#include "tf/ops/families.h"

/* Indices, values and shape, as three inputs from `first` on, and as three outputs. */
fx_sparse fx_tf_sparse_input(fx_builder *b, const fx_tf_node *n, int first);
fx_value *fx_tf_give_sparse(fx_tf_node *n, fx_sparse x);

/* For each size of a dense shape, whether it is among some axes, which may count from the end. */
fx_value *fx_tf_sparse_axes(fx_builder *b, fx_value *shape, fx_value *axes);

/* x, once it is known to have at least one or two axes. */
fx_sparse fx_tf_sparse_min_rank(fx_builder *b, fx_sparse x, int least);
