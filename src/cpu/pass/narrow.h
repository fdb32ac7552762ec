/* The CPU's passes for narrow weights: those that are narrow in a file, and those that a model's options ask for. */
#pragma once

#include "cpu/ops/narrow.h"
#include "pass/pass.h"

/* Rows are gathered before they are cast and scaled, and not after. */
fx_value *fx_rule_narrow_rows(fx_builder *b, fx_node *node);

/* A matmul, with its epilogue, reads a narrow matrix. */
fx_value *fx_rule_narrow_products(fx_builder *b, fx_node *node);

/* A gather reads the narrow form of its table, if that has one or is to have one. */
void fx_tie_narrow_embeddings(fx_graph *graph);

/* Narrow products of one operand become one step, which quantises it once. */
void fx_join_narrow_projections(fx_graph *graph);

/* ---- Shared by these ---- */

/* How a matrix is made of a stored weight: each element is stored * scale + offset, and then rounded. */
typedef struct fx_narrow_source {
    fx_value *stored;
    fx_narrow_matrix matrix;    /* whose format is yet to be chosen if `stored` is float32 */
    fx_value *scales, *offsets; /* float32 [groups, n], or NULL */
    int64_t group;
    fx_dtype rounding;
} fx_narrow_source;

/* `y` is a weight that holds one matrix. False unless it comes from a narrow weight, or with `any_float` from float32.
 */
bool fx_find_narrow_source(fx_builder *b, fx_value *y, bool transposed, bool any_float, fx_narrow_source *source);
