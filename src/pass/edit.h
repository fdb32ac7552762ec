/* How passes change a graph. Each of these keeps `need`, `uses`, `checks` and `effect` true.
 *
 * A pass must keep every failure of shapes. So a node that `checks` runs even once nothing uses it, unless it is
 * retired or absorbed. Any other node is erased with its last use, and so in turn are those that only it used. */
#pragma once

#include "graph/op.h"

/* Sets `uses` on every value: how many needed nodes and results read it. */
void fx_count_uses(fx_graph *graph);

/* Clears `need` and `uses`, and finds them again. That is valid after any pass. */
void fx_mark_anew(fx_graph *graph);

/* Says that a node's checks are made elsewhere. */
static inline void fx_retire(fx_node *node) {
    node->checks = node->effect = false;
}

/* Says that `node` is to do the work of `other`, which has no use beyond it, and so takes over its checks. The call
 * to fx_replace_node that takes away that use comes after this. */
static inline void fx_absorb(fx_node *node, fx_node *other) {
    node->checks |= other->checks;
    node->effect |= other->effect;
    fx_retire(other);
}

/* Makes a needed node compute the same outputs in another way, at the same place. Nothing is inferred. The inputs,
 * each known or already needed, are copied, and the attributes must live as long as the graph. Not for rules, which
 * return a new value. */
void fx_replace_node(fx_graph *graph, fx_node *node, const fx_op *op, const void *attributes, int input_count,
                     fx_value *const *inputs);

/* Absorbs and erases a later node of the same region, whose outputs `node` gets after its own. */
void fx_merge_nodes(fx_graph *graph, fx_node *node, fx_node *other);

/* Adds a node to the end of another region. The caller drops it from its own, unless it is a rule. */
void fx_move_node(fx_arena *arena, fx_node *node, fx_region *region);
