/* The values of attributes, and their kinds. */
#pragma once

#include "tf/format/proto.h"

/* A list's kind is that of its items, with FX_TF_LIST_OF. An empty list is FX_TF_LIST_OF alone. */
typedef enum fx_tf_kind {
    FX_TF_NO_VALUE,
    FX_TF_STRING,
    FX_TF_INT,
    FX_TF_FLOAT,
    FX_TF_BOOL,
    FX_TF_TYPE,
    FX_TF_SHAPE,
    FX_TF_TENSOR,
    FX_TF_FUNCTION,
    FX_TF_PLACEHOLDER, /* for an attribute of the function that the node is in */
    FX_TF_MIXED,
    FX_TF_LIST_OF = 16
} fx_tf_kind;

/* An empty list is a list of any kind, and so is no value at all, which is how old files write one. */
bool fx_tf_is_kind(const FxPb__Value *value, fx_tf_kind kind);

/* Raises unless the value is of that kind. */
void fx_tf_expect_kind(const char *name, const FxPb__Value *value, fx_tf_kind kind);

/* Attributes are a map, so the last of a name counts. */
typedef struct fx_tf_attributes {
    size_t count;
    FxPb__Attribute *const *items;
} fx_tf_attributes;

/* NULL if there is none of that name. */
const FxPb__Value *fx_tf_find_value(fx_tf_attributes attributes, const char *name);

static inline const FxPb__Value *fx_tf_find_attribute(const FxPb__Node *node, const char *name) {
    return fx_tf_find_value((fx_tf_attributes){node->n_attr, node->attr}, name);
}

/* The attributes that go with a function's name. May raise. */
fx_tf_attributes fx_tf_attributes_of(fx_arena *arena, const FxPb__FunctionName *function);
