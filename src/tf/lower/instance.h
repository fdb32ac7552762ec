/* Making a function's body for the attributes of a call. What takes an arena may raise. */
#pragma once

#include "tf/lower/graph.h"

/* Whether its body depends on the attributes of a call. */
bool fx_tf_is_generic(const FxPb__Function *function);

/* The body, in which each placeholder such as $T has its value. It borrows from the function and the attributes. */
const fx_tf_body *fx_tf_instantiate(fx_arena *arena, const FxPb__Function *function, fx_tf_attributes given);
