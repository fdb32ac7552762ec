/* Writing TensorFlow's nodes and functions. All of it may raise. */
#pragma once

#include "base/table.h"
#include "graph/graph.h"
#include "tensor/variable.h"
#include "tf/format/proto.h"

typedef struct fx_body fx_body;

/* An output of a node that has been written, or a parameter of a function. A node's outputs lie in one array. */
typedef struct fx_wire {
    const char *name; /* as an input in its own body */
    fx_dtype dtype;
    FxPb__Node *node;
    const fx_body *body;
} fx_wire;

typedef FX_VECTOR(fx_wire *) fx_wires;

/* What the two functions of a branch or loop use from around them. It follows their own parameters. */
typedef struct fx_captures {
    fx_wires wires;
    fx_table names; /* of the parameters, by each wire's own */
} fx_captures;

/* The graph itself, or a function. */
struct fx_body {
    fx_body *parent;
    fx_captures *captures;
    fx_wires parameters, results;
    FX_VECTOR(FxPb__Node *) nodes;
    const FxPb__Node *last; /* of those that run in order */
};

typedef struct fx_saved_variable {
    fx_variable *variable;
    fx_wire *handle;
} fx_saved_variable;

typedef struct fx_saver {
    fx_arena *arena;
    fx_body root, *body;     /* new nodes go into the second */
    const fx_origin *origin; /* which they are named after */
    fx_wire **wires;         /* by each value's id */
    fx_table names, handles;
    fx_table roomy; /* the lists that never need to grow, by their values' ids */
    FX_VECTOR(fx_saved_variable) variables;
    FX_VECTOR(ProtobufCBinaryData) functions;
    bool embedded; /* it goes into a graph of the caller's, which TensorFlow may differentiate or compile by XLA */
} fx_saver;

/* A count and an array, as two arguments. */
#define FX_WIRES(...) (int)FX_COUNT(((fx_wire *[]){__VA_ARGS__})), ((fx_wire *[]){__VA_ARGS__})

/* Writes a node from a prototype such as "TopKV2(T -) values indices:index_type", and returns its outputs; or, if it
 * has none, a wire that stands for the node. Each input has the attribute that takes its dtype, or "-". A last one of
 * "*" stands for all that are left. Each output has its name, and may have such an attribute. The last name covers all
 * outputs that are left. */
fx_wire *put_node(fx_saver *s, const char *prototype, int output_count, const fx_dtype *dtypes, int input_count,
                  fx_wire *const *inputs);

/* With one output. */
static inline fx_wire *put_as(fx_saver *s, fx_dtype dtype, const char *prototype, int count, fx_wire *const *inputs) {
    return put_node(s, prototype, 1, &dtype, count, inputs);
}

/* With one output of its first input's dtype. */
static inline fx_wire *put(fx_saver *s, const char *prototype, int count, fx_wire *const *inputs) {
    return put_as(s, inputs[0]->dtype, prototype, count, inputs);
}

/* Wires as one array, like the outputs of a node. */
fx_wire *fx_bundle(fx_saver *s, int count, fx_wire *const *wires);

/* A name for a node that TensorFlow takes, that is like the wanted one, and that no other has. */
const char *fx_fresh_name(fx_saver *s, const char *wanted);

/* Renames the node of a wire of the graph itself, which nothing uses yet and is its only output. */
fx_wire *named(fx_saver *s, fx_wire *wire, const char *wanted);

/* ---- Each of these changes a wire's node, and returns the wire. ---- */

/* It runs after another node of its body, unless that is NULL. */
fx_wire *after(fx_saver *s, fx_wire *wire, const FxPb__Node *other);

/* It runs whenever its body does, and after the last node that was marked so. */
fx_wire *in_order(fx_saver *s, fx_wire *wire);

fx_wire *with_int(fx_saver *s, fx_wire *wire, const char *key, int64_t value);
fx_wire *with_bool(fx_saver *s, fx_wire *wire, const char *key, bool value);
fx_wire *with_text(fx_saver *s, fx_wire *wire, const char *key, const char *value);
fx_wire *with_dtype(fx_saver *s, fx_wire *wire, const char *key, fx_dtype value);
fx_wire *with_shape(fx_saver *s, fx_wire *wire, const char *key, const fx_shape *value);
fx_wire *with_ints(fx_saver *s, fx_wire *wire, const char *key, int count, const int64_t *values);
fx_wire *with_dtypes_of(fx_saver *s, fx_wire *wire, const char *key, int count, fx_wire *const *others);

/* For other kinds of attribute: an empty value or list to fill in. */
FxPb__Value *fx_new_attribute(fx_saver *s, const fx_wire *wire, const char *key);
FxPb__List *fx_new_list(fx_saver *s, const fx_wire *wire, const char *key);

/* A formula becomes an unknown size. */
FxPb__Shape *fx_saved_shape(fx_saver *s, const fx_shape *shape);

/* The name of a wire as an input in a body, which captures the wire if need be. */
const char *fx_name_in(fx_saver *s, const fx_body *body, fx_wire *wire);

/* ---- Constants ---- */

/* The elements must last until the file is written. */
fx_wire *put_tensor(fx_saver *s, const fx_tensor *tensor);

/* Scalars, and an int64 vector. Each is copied. */
fx_wire *put_element(fx_saver *s, fx_dtype dtype, const void *element);
fx_wire *put_number(fx_saver *s, fx_dtype dtype, double value);
fx_wire *put_text(fx_saver *s, const char *text);
fx_wire *put_ints(fx_saver *s, int count, const int64_t *values);

static inline fx_wire *put_int(fx_saver *s, int64_t value) {
    return put_element(s, FX_INT64, &value);
}
