/* Using a value after the branch that made it has ended. */
#pragma once

#include "graph/builder.h"

/* The value as the current region can see it: each `if` that has closed around it gets one more output. Where its
 * branch was not taken, that holds zero or an empty list, whatever its shape says, so it must be used only where the
 * branch was. NULL for a value of a loop that has closed. */
fx_value *op_escape(fx_builder *b, fx_value *value);

/* An `if` between values that are already built. */
fx_values op_choose(fx_builder *b, fx_value *condition, fx_values then, fx_values otherwise);

/* Makes a value one more output of a branch or loop. */
void fx_add_output(fx_builder *b, fx_node *node, fx_value *output);
