/* What a caller claims of an output: its shape, or the shapes and dtypes behind a handle. Inference builds on a claim,
 * and as in TensorFlow no run checks it. */
#pragma once

#include "graph.h"
#include "graph/graph.h"

/* Fills in what a shape leaves open from another, unless they differ. */
void fx_compat_refine(fx_shape *shape, const fx_shape *other);

/* Of unknown rank where nothing is claimed. Reading a variable gives the shape that is claimed for its handle. */
fx_shape fx_compat_claimed_shape(const TF_Operation *operation, int index);

/* What is claimed for a handle, or for one that it is a copy of. Or NULL. */
const FxPb__HandleData *fx_compat_claimed_contents(TF_Output output);

/* The message for what inference found in a variable or a list. May raise. */
const FxPb__HandleData *fx_compat_contents_of(fx_arena *arena, const fx_items *held);
