/* What an op or a function declares: its inputs, outputs and attributes. All of it may raise, on any thread. */
#pragma once

#include "registry.pb-c.h"
#include "status.h"
#include "tf/lower/graph.h"

/* NULL for an op type that Flexor lacks. It lasts as long as the process. */
const FxPb__OpDefinition *fx_compat_op_definition(const char *type);

/* The name of each op that has a definition, then NULL. */
const char *fx_compat_op_name_at(size_t index);

/* A function's signature as a definition, in the arena. */
const FxPb__OpDefinition *fx_compat_signature_definition(fx_arena *arena, const FxPb__Prototype *signature);

/* That of an op, or else of one of the graph's functions, or else NULL. Needs the graph's lock. */
const FxPb__OpDefinition *fx_compat_find_definition(fx_arena *arena, const fx_tf_graph *graph, const char *type);

/* NULL if there is none of that name. Its `kind` is an fx_tf_kind. Does not raise. */
const FxPb__OpAttribute *fx_compat_declared_attribute(const FxPb__OpDefinition *definition, const char *name);

/* Of the items, for a list. Does not raise. */
TF_AttrType fx_compat_attribute_type(const FxPb__OpAttribute *attribute);

/* The attributes of a node, with the definition that gives their defaults. */
typedef struct fx_op_instance {
    const FxPb__OpDefinition *definition;
    fx_tf_attributes attributes;
} fx_op_instance;

/* The number of tensors in one of the definition's inputs or outputs, and the dtype of one of them, which is never
 * that of a reference. */
int fx_compat_argument_length(fx_op_instance op, const FxPb__OpArgument *argument);
TF_DataType fx_compat_argument_type(fx_op_instance op, const FxPb__OpArgument *argument, int index);

/* The length of the input or output of that name. Raises if there is none. */
int fx_compat_input_length(fx_op_instance op, const char *name);
int fx_compat_output_length(fx_op_instance op, const char *name);

/* As a definition spells it: "int", "list(type)". In the arena. */
char *fx_compat_kind_name(fx_arena *arena, fx_tf_kind kind);
