/* How one TensorFlow op type is lowered: a table row, and a function that writes the op with our builder. */
#pragma once

#include "tf/lower/lower.h"

typedef struct fx_tf_op fx_tf_op;

typedef struct fx_tf_node {
    const fx_tf_op *op;
    const FxPb__Node *def;
    int input_count;
    fx_value **in;
    fx_values outputs;
    fx_lowering *lowering;
    struct fx_tf_scope *scope;
    const char *prefix; /* of the names of the nodes beside it */
} fx_tf_node;

/* For a row's `inputs`: this many or more. */
#define FX_TF_AT_LEAST(count) (-1 - (count))

enum {
    FX_TF_TAKES_REFERENCE = 1, /* its first input is an old-style variable itself, and not its value */
    FX_TF_GIVES_REFERENCE = 2,
    FX_TF_TAKES_REFERENCES = 64, /* so is each input that comes from one */
    FX_TF_ROUTES = 128,          /* it is old-style control flow, and its variant is an fx_tf_route */
    FX_TF_HAS_EFFECT = 8,        /* a function may run it although nothing depends on it */
    FX_TF_SETUP_ONLY = 4         /* it is supported only while a model is being restored */
};

typedef enum fx_tf_route {
    FX_TF_ORDINARY,
    FX_TF_SWITCH,
    FX_TF_MERGE,
    FX_TF_TRIGGER,
    FX_TF_ENTER,
    FX_TF_LOOP_CONDITION,
    FX_TF_NEXT_ITERATION,
    FX_TF_EXIT
} fx_tf_route;

struct fx_tf_op {
    const char *name;
    /* Returns the one output, or else what fx_tf_give returns. */
    fx_value *(*lower)(fx_builder *b, fx_tf_node *n);
    int inputs;
    int variant; /* for a function that serves several rows */
    /* Of the attributes that are read: "axis=0 alpha=1.0 keep_dims=false data_format='NHWC' dilations=[1,1]
     * out_type=int32". A shape is ? if it is unknown, and () for a scalar. */
    const char *defaults;
    /* The names of its outputs, unless it has just one named "output": "y idx". A list's length follows a star, as the
     * name of an attribute that is a number or a list: "values*N". */
    const char *outputs;
    unsigned flags;
};

static inline const char *fx_tf_output_names(const fx_tf_op *row) {
    return row->outputs ? row->outputs : "output";
}

/* NULL for an op type that is not supported. */
const fx_tf_op *fx_tf_find_op(const char *name);

/* The rows that any graph may use, then NULL. */
const fx_tf_op *fx_tf_op_at(size_t index);

/* NULL if the row has no default for the attribute. May raise. */
const FxPb__Value *fx_tf_default(fx_arena *arena, const fx_tf_op *row, const char *name);

/* Adds outputs to the node. Returns NULL. */
fx_value *fx_tf_give(fx_tf_node *n, int count, fx_value *const *outputs);

/* ---- Attributes, or else the row's defaults. Each raises if there is neither, or if it is of another kind. ---- */

bool fx_tf_has(const fx_tf_node *n, const char *name);
bool fx_tf_has_default(const fx_tf_node *n, const char *name);
const FxPb__Value *fx_tf_attribute(const fx_tf_node *n, const char *name); /* of any kind */
const FxPb__Value *fx_tf_value(const fx_tf_node *n, const char *name, fx_tf_kind kind);
int64_t fx_tf_int(const fx_tf_node *n, const char *name);
int fx_tf_axis_count(const fx_tf_node *n, const char *name); /* no further from 0 than FX_MAX_RANK */
float fx_tf_float(const fx_tf_node *n, const char *name);
bool fx_tf_bool(const fx_tf_node *n, const char *name);
fx_dtype fx_tf_dtype(const fx_tf_node *n, const char *name);
fx_shape fx_tf_shape(const fx_tf_node *n, const char *name);
const char *fx_tf_text(const fx_tf_node *n, const char *name);
const FxPb__List *fx_tf_list(const fx_tf_node *n, const char *name, fx_tf_kind items);

/* Which of some words, such as "VALID SAME", a text attribute is. */
int fx_tf_choice(const fx_tf_node *n, const char *name, const char *words);

/* Raises if the node's attribute T, where it has one, is not the dtype of any of its inputs and outputs. */
void fx_tf_check_type(const fx_tf_node *n);

/* ---- Functions and state ---- */

/* Inlines a function of the graph's library: the one that `name` gives, or for NULL the one that is the node's op. */
fx_values fx_tf_call(const fx_tf_node *n, const FxPb__FunctionName *name, int count, fx_value *const *arguments);

/* The rows of Merge and Exit, which need to see the graph around them. */
fx_value *fx_tf_merge(fx_builder *b, fx_tf_node *n);
fx_value *fx_tf_exit(fx_builder *b, fx_tf_node *n);

/* Notes why a variable or table lacks the contents that the model gives it, or with NULL that it now has its own. */
void fx_tf_leave_unset(fx_lowering *lowering, const void *resource, const char *reason);

/* A message with that reason, or NULL. */
const char *fx_tf_why_unset(fx_lowering *lowering, const void *resource, const char *name);

/* A variable's value, as a constant if nothing changes it. */
fx_value *fx_tf_read_variable(fx_lowering *lowering, const fx_value *handle);

/* The variable that a node is about to update. */
struct fx_variable *fx_tf_changed_variable(fx_lowering *lowering, const fx_value *handle);
