/* Iterators over datasets that are tensors in memory, with no transformations. */
#pragma once

#include "tf/lower/row.h"

bool fx_compat_is_dataset_op(const char *type);

/* Ends with {0}. */
extern const fx_tf_op fx_compat_dataset_rows[];
