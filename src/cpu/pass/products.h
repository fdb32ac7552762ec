/* The CPU's passes, which turn matmuls and convolutions into the fused ones of cpu/ops/product.h. cpu.c names them. */
#pragma once

#include "cpu/ops/product.h"
#include "pass/pass.h"

/* A pointwise convolution does the map that makes its input, and then reads the parts of a concatenation itself. */
void fx_fuse_prologues(fx_graph *graph);
void fx_convolve_parts(fx_graph *graph);

/* A product does the map that follows it. */
void fx_fuse_epilogues(fx_graph *graph);

/* Known weights are put in the form for Winograd's method, for the direct method, and for products of matrices. */
fx_value *fx_rule_winograd(fx_builder *b, fx_node *node);
fx_value *fx_rule_filters(fx_builder *b, fx_node *node);
fx_value *fx_rule_matrices(fx_builder *b, fx_node *node);

/* A table that is packed for a matmul is gathered from in that form too, so that it is held once. */
void fx_tie_embeddings(fx_graph *graph);

/* Products of one operand by several packed matrices, such as those for queries, keys and values, become one step. */
void fx_join_projections(fx_graph *graph);

/* The same for any kind of product, whose first input is the operand and whose one output has a row for each of its
 * rows. The step gets `op`, with the attributes and inputs that cpu/ops/projections.h describes. */
void fx_join_products(fx_graph *graph, const fx_op *op, bool (*can_join)(const fx_node *node));

/* ---- Shared by these ---- */

/* The fused op that can stand for a node; NULL unless that is a matmul or a convolution, plain or fused. */
const fx_op *fx_fused_op_for(const fx_node *node);

/* Such a node's attributes, as those of the fused op. */
fx_fused_product fx_fusion_of(const fx_node *node);

/* Whether the node is a convolution by known weights, which fx_convolve is expected to take. */
bool fx_find_filter(const fx_node *node, fx_filter *filter);

/* Makes a finish also do the first terms of an expression that are a function of one input, and of constants that vary
 * by channel at most. `operands` has the value of each input, and NULL for each term that is yet to be done; the terms
 * that it takes get the input's value. False if it takes none. */
bool fx_extend_finish(fx_arena *arena, fx_finish *finish, const fx_expression *expression, fx_value **operands,
                      int input);
