/* The elementwise primitives, for kernels, passes and save rules. */
#pragma once

#include "graph/builder.h"
#include "graph/function.h"

extern const fx_op fx_op_map;

typedef struct fx_map_attributes {
    fx_function function;
} fx_map_attributes;

/* FX_NO_FUNCTION unless the node is a map. */
static inline fx_function fx_function_of(const fx_node *node) {
    return node->op == &fx_op_map ? ((const fx_map_attributes *)node->attributes)->function : FX_NO_FUNCTION;
}

/* Whether the node is a map that fails on some elements. */
static inline bool fx_map_can_fail(const fx_node *node) {
    return fx_can_fail_on_integers(fx_function_of(node)) && fx_is_integer(node->outputs[0]->dtype);
}

/* Its attributes are an fx_expression, of which no term can fail. Only passes make it. */
extern const fx_op fx_op_fused_map;

/* For shape rules: sets the output to the broadcast of the shapes of the expression's inputs. */
fx_status fx_expression_shape(fx_call *call, const fx_expression *expression, const fx_shape *const *shapes);

/* An element of a float value with its fraction cut off, or FX_DIM_NONE. It takes it that the sizes involved are small
 * enough for their floats to be exact, so only a graph for people gets an answer. */
fx_dim fx_truncated_element(fx_builder *b, fx_value *value, int64_t index);

/* The same, but only for one that has no fraction. */
fx_dim fx_whole_element(fx_builder *b, fx_value *value, int64_t index);

/* Parts of fx_op_map. */
fx_value *fx_map_gradient(fx_builder *b, fx_backward *back, int input);
fx_dim fx_map_element(fx_call *call, int output, int64_t index);
fx_dim fx_map_measure(fx_builder *b, fx_value *output, fx_aspect measure);
