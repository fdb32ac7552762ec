/* Copying nodes into a graph. Each of these may raise, and needs the graph's lock. */
#pragma once

#include "graph.h"

/* A GraphDef, in the graph's arena. */
FxPb__Graph *fx_compat_parse_graph(TF_Graph *graph, fx_bytes bytes);

/* Like fx_compat_append, for nodes from outside: it refuses a cycle, and a name that no GraphDef may have. */
void fx_compat_append_checked(TF_Graph *graph, const FxPb__Graph *definition);

/* The name, or else the first of name_1, name_2 and so on that no operation has or lies under. */
char *fx_compat_unique_scope(TF_Graph *graph, const char *name);

/* Puts a prefix, which ends in a slash, before the names of loops and nodes that the node's attributes hold. */
void fx_compat_prefix_attributes(fx_arena *arena, const FxPb__Node *node, const char *prefix);
