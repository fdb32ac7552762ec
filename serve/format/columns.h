/* Serving never checks an input's shape, and its own examples rely on that: they send [1, 2] for [[1], [2]]. */
#pragma once

#include "workspace.h"

/* Whether the tensor, which may be NULL, is a vector for an input of [n, 1]. */
static inline bool stands_for_column(const fx_tensor *tensor, const fx_spec *spec) {
    int64_t last;
    return tensor && fx_tensor_rank(tensor) == 1 && fx_spec_rank(spec) == 2 &&
           fx_formula_value(fx_spec_size(spec, 1), &last) && last == 1;
}

/* The column that it stands for, or else the tensor itself. */
static inline fx_tensor *as_column(workspace *space, fx_tensor *tensor, const fx_spec *spec) {
    if (!stands_for_column(tensor, spec))
        return tensor;
    const int64_t shape[] = {fx_tensor_count(tensor), 1};
    return wrap_tensor(space, fx_tensor_dtype(tensor), 2, shape, fx_tensor_data(tensor));
}
