/* What an op or a function declares: its inputs, outputs and attributes. All of it may raise, on any thread. */
#pragma once

#include "registry.pb-c.h"
#include "status.h"
#include "tf/lower/graph.h"

/* Bindings look for its first words. */
#define FX_UNDEFINED_OP "Op type not registered '%s' in binary: Flexor does not support it"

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
    bool variants_are_tensors; /* as in an eager handle, where an optional is a boolean and a ragged tensor a string */
} fx_op_instance;

/* The number of tensors in one of the definition's inputs or outputs, and the dtype of one of them, which is never
 * that of a reference, and is 0 where a placeholder stands for it. */
int fx_compat_argument_length(fx_op_instance op, const FxPb__OpArgument *argument);
TF_DataType fx_compat_argument_type(fx_op_instance op, const FxPb__OpArgument *argument, int index);

/* The length of the input or output of that name. Raises if there is none. */
int fx_compat_input_length(fx_op_instance op, const char *name);
int fx_compat_output_length(fx_op_instance op, const char *name);

/* Raise unless the op has each attribute that it declares, with a value that is allowed; and unless it takes inputs of
 * these dtypes, of which 0 stands for any. */
void fx_compat_check_attributes(fx_op_instance op);
void fx_compat_check_inputs(fx_op_instance op, int count, const TF_DataType *types);

/* Puts the node's op and name before the message of a failure of those two, or of FX_OK. Does not raise. */
fx_status fx_compat_about(const FxPb__Node *node, fx_status failure);

/* As a definition spells it: "int", "list(type)". In the arena. */
char *fx_compat_kind_name(fx_arena *arena, fx_tf_kind kind);
