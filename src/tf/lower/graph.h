/* TensorFlow's graph, by name. It holds no state, and can be appended to. Adding to it may raise. */
#pragma once

#include "base/table.h"
#include "tf/format/value.h"

typedef struct fx_tf_entry {
    const FxPb__Node *def; /* NULL for a function's argument */
    int index;             /* among the body's entries, which begin with the arguments */
} fx_tf_entry;

/* An input or output of a function, which is a list of tensors or a single one. */
typedef struct fx_tf_argument {
    const char *name;
    int first, count;     /* among all the tensors that go in, or that come out */
    int32_t type;         /* of all its tensors, unless it has `types` */
    const int32_t *types; /* one for each */
    const char *source;   /* of an output: the edge that gives it, or NULL */
} fx_tf_argument;

typedef struct fx_tf_arguments {
    fx_tf_argument *items;
    int count, total; /* of arguments, and of tensors */
    fx_table names;
} fx_tf_arguments;

/* The nodes of a graph or of one function. */
typedef struct fx_tf_body {
    FX_VECTOR(fx_tf_entry *) entries;
    fx_table names;
    const FxPb__Function *function; /* or NULL */
    fx_tf_arguments inputs, outputs;
} fx_tf_body;

typedef struct fx_tf_graph {
    fx_arena *arena; /* that it was built in, and that its functions are parsed into */
    fx_tf_body body;
    fx_table functions;
    FX_VECTOR(ProtobufCBinaryData) library; /* the same functions, as they were given */
    FX_VECTOR(FxPb__GradientPair *) gradients;
    fx_table gradient_names; /* the same pairs, by the function that they give a gradient */
    int producer;            /* the version of the format that it was written in */
} fx_tf_graph;

/* What a node's input names: "node", "node:1", "^node", or in a function "node:port" or "node:port:1". */
typedef struct fx_tf_edge {
    const fx_tf_entry *source; /* NULL if there is no such node */
    bool control, indexed;
    fx_string port;
    int index;
} fx_tf_edge;

/* For an argument, `def` is NULL. */
void fx_tf_body_add(fx_arena *arena, fx_tf_body *body, const char *name, const FxPb__Node *def);

/* The definition must outlive the graph. */
void fx_tf_graph_append(fx_arena *arena, fx_tf_graph *graph, const FxPb__Graph *definition);

/* Removes the nodes that were appended after the first `count`. Nothing may have been lowered from them. */
void fx_tf_graph_truncate(fx_tf_graph *graph, int count);

fx_tf_edge fx_tf_parse_edge(const fx_tf_body *body, const char *text);

/* What the file itself says of an output, which may be nothing. A shape of too high a rank raises. */
fx_dtype fx_tf_recorded_dtype(const FxPb__Node *node, int output);
fx_shape fx_tf_recorded_shape(const fx_tf_graph *graph, const FxPb__Node *node, int output);

/* Raises unless a placeholder or variable declares a dtype that Flexor has, and a shape if anything. */
void fx_tf_check_declaration(const FxPb__Node *node);
