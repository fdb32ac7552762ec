/* Checkpoints, as a graph that is being lowered sees them. */
#pragma once

#include "tf/lower/lower.h"

/* What fx_checkpoint_read gives, as a constant. A damaged checkpoint dooms the lowering, but an entry of a kind that
 * Flexor lacks is only a fault in the graph. May raise. */
fx_value *fx_tf_restored(fx_lowering *lowering, fx_checkpoint *checkpoint, const char *key, const char *slice,
                         fx_dtype dtype);
