/* Patterns: trees of ops that passes look for. This one finds the product of a gather and something else:
 *
 *     fx_value *rows, *factor;
 *     fx_node *product = FX_MATCH(value, .function = FX_MUL, .sole_use = true, .commutes = true,
 *                                 .inputs = {FX_PATTERN(.op = &fx_op_gather, .capture = &rows), FX_ANY(&factor)});
 */
#pragma once

#include "graph/function.h"
#include "graph/graph.h"

/* What a value must be. A field that is left out asks nothing. */
typedef struct fx_pattern {
    /* A value that is known matches neither, since its node is never rewritten. */
    const fx_op *op;
    fx_function function; /* of a map */

    const fx_region *region;              /* where it is made */
    bool sole_use;                        /* nothing else reads it */
    bool cannot_fail;                     /* its node has no checks */
    bool commutes;                        /* the first two inputs may match in either order */
    bool (*where)(const fx_value *value); /* asked once the fields above hold */

    const struct fx_pattern *inputs[3];
    fx_value **capture; /* of an input: where to store it. What a failed match leaves there means nothing. */
} fx_pattern;

/* The node that makes the value, if that matches; else NULL. */
fx_node *fx_match(const fx_value *value, const fx_pattern *pattern);

#define FX_PATTERN(...) (&(const fx_pattern){__VA_ARGS__})
#define FX_ANY(place) FX_PATTERN(.capture = (place))
#define FX_MATCH(value, ...) fx_match(value, FX_PATTERN(__VA_ARGS__))

static inline fx_node *fx_sole_maker(const fx_value *value, const fx_op *op) {
    return FX_MATCH(value, .op = op, .sole_use = true);
}
