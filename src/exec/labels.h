/* What a profile calls a step. */
#pragma once

#include "graph/op.h"

/* Of the nodes whose work it does, the one that costs most. Failures do not go by this. */
const fx_origin *fx_heaviest_origin(const fx_node *node);

/* Such as "products" or "elementwise". A primitive's name decides it, so "rms_norm" is among the norms. */
const char *fx_kind_of_work(const fx_node *node);
