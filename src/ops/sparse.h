/* Sparse tensors, as int64 indices of [entries, rank], values of [entries], and an int64 shape of [rank]. */
#pragma once

#include "graph/builder.h"

/* Two outputs: the indices, and the shape with its -1 filled in. */
fx_value **op_sparse_reshape(fx_builder *b, fx_value *indices, fx_value *shape, fx_value *new_shape);

/* Gives each row that has no entry one of `fill`, and orders the entries by row. Four outputs: the indices, the values,
 * which rows were empty, and where each entry went. */
fx_value **op_sparse_fill_empty_rows(fx_builder *b, fx_value *indices, fx_value *values, fx_value *shape,
                                     fx_value *fill);
