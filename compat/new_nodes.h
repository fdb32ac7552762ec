/* Nodes that are made here, and not imported. All of it may raise. */
#pragma once

#include "graph.h"

/* Returns the new attribute's value, for the caller to fill in. The name is not copied. */
FxPb__Value *fx_compat_add_attribute(fx_arena *arena, FxPb__Node *node, const char *name);
void fx_compat_add_type(fx_arena *arena, FxPb__Node *node, const char *name, TF_DataType type);
void fx_compat_add_integer(fx_arena *arena, FxPb__Node *node, const char *name, int64_t integer);

/* Like fx_compat_append, in the graph's own version of the format. The library may be NULL. */
void fx_compat_extend(TF_Graph *graph, int count, FxPb__Node **nodes, FxPb__Library *library);
