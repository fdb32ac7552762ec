/* Rewriting by rules. A rule sees each needed node in running order, with its inputs already rewritten. It builds what
 * is to stand for the node with the builder, which adds it at the node's place.
 * The node that it replaces is retired for it, and the marks are found anew after each round. */
#pragma once

#include "graph/builder.h"
#include "pass/edit.h"
#include "pass/match.h"

/* Returns the value that stands for the node's one output from now on, or NULL to leave it. */
typedef fx_value *(*fx_rule)(fx_builder *b, fx_node *node);

/* The node's op and attributes on other inputs. */
fx_value *fx_emit_like(fx_builder *b, const fx_node *node, fx_value *const *inputs);

/* Puts in place of each value what stands for it now. */
void fx_substitute(int count, fx_value **values);

/* Whether a value is made by a reshape, or by adding or dropping axes of size 1. */
bool fx_is_reshaped(const fx_value *value);

/* ---- The rules. optimise.c names them. ---- */

/* A vector of these sizes, computed in one step from the shapes of tensors; NULL if data decides one. */
fx_value *fx_emit_sizes(fx_builder *b, const fx_shape *shape);

/* Arithmetic on shapes becomes one step, which keeps no other tensor from being fused away. */
fx_value *fx_rule_formulas(fx_builder *b, fx_node *node);

/* Reshapes merge, and move out from between a product and the maps that follow it. */
fx_value *fx_rule_views(fx_builder *b, fx_node *node);

/* A convolution between a space-to-batch and a batch-to-space becomes a dilated one. */
fx_value *fx_rule_dilations(fx_builder *b, fx_node *node);

/* Padding and cropping become part of a convolution, and a mean pool goes ahead of one. */
fx_value *fx_rule_convolutions(fx_builder *b, fx_node *node);

/* The gather that makes a value, if it takes whole rows of a matrix by a vector, for one user; else NULL. */
fx_node *fx_gather_of_rows(const fx_value *value);

/* A product of gathered rows is taken before the gather, and a segment reduction does its own gathering and scaling. */
fx_value *fx_rule_gathers(fx_builder *b, fx_node *node);

/* A cache of keys and values is neither stacked nor joined in each iteration, and so is updated in place. */
fx_value *fx_rule_caches(fx_builder *b, fx_node *node);

/* Nor is it joined for a product, where a back end has not made attention of that. */
fx_value *fx_rule_cached_products(fx_builder *b, fx_node *node);

/* What no iteration changes leaves a loop, and a product of one item an iteration is taken of all items at once. */
fx_value *fx_rule_loops(fx_builder *b, fx_node *node);
