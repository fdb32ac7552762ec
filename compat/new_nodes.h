/* Nodes that are made here, and not imported. All of it may raise. */
#pragma once

#include "graph.h"

/* Returns the new attribute's value, for the caller to fill in. The name is not copied. */
FxPb__Value *fx_compat_add_attribute(fx_arena *arena, FxPb__Node *node, const char *name);
void fx_compat_add_type(fx_arena *arena, FxPb__Node *node, const char *name, TF_DataType type);
void fx_compat_add_integer(fx_arena *arena, FxPb__Node *node, const char *name, int64_t integer);

/* A copy of the attributes, in which `name` has the encoded AttrValue, or is left out if that is NULL. */
fx_tf_attributes fx_compat_with_attribute(fx_arena *arena, fx_tf_attributes old, const char *name,
                                          const TF_Buffer *value);

/* Like fx_compat_append, in the graph's own version of the format. The library may be NULL. */
void fx_compat_extend(TF_Graph *graph, int count, FxPb__Node **nodes, FxPb__Library *library);
