/* TensorFlow's graph, by name. It holds no state, and can be appended to. Functions that take an arena may raise. */
#pragma once

#include "base/table.h"
#include "tf/proto.h"

typedef struct fx_tf_entry {
    const FxPb__Node *def; /* NULL for a function's argument */
    int index;             /* among the body's entries, which begin with the arguments */
} fx_tf_entry;

/* The nodes of a graph or of one function. */
typedef struct fx_tf_body {
    FX_VECTOR(fx_tf_entry *) entries;
    fx_table names;
    const FxPb__Function *function; /* or NULL */
} fx_tf_body;

typedef struct fx_tf_graph {
    fx_arena *arena; /* that it was built in, and that its functions are parsed into */
    fx_tf_body body;
    fx_table functions;
    int producer; /* the version of the format that it was written in */
} fx_tf_graph;

/* What a node's input names: "node", "node:1", "^node", or in a function "node:port:1". */
typedef struct fx_tf_edge {
    const fx_tf_entry *source; /* NULL if there is no such node */
    bool control;
    fx_string port;
    int index;
} fx_tf_edge;

/* The definition must outlive the graph. */
void fx_tf_graph_append(fx_arena *arena, fx_tf_graph *graph, const FxPb__Graph *definition);

/* Removes the nodes that were appended after the first `count`. Nothing may have been lowered from them. */
void fx_tf_graph_truncate(fx_tf_graph *graph, int count);

/* Parses the function on first use. NULL if there is none of that name. */
const fx_tf_body *fx_tf_function(fx_arena *arena, const fx_tf_graph *graph, const char *name);

fx_tf_edge fx_tf_parse_edge(const fx_tf_body *body, const char *text);

/* NULL if the node lacks it. */
const FxPb__Value *fx_tf_find_attribute(const FxPb__Node *node, const char *name);

/* What the file itself says of an output, which may be nothing. */
fx_dtype fx_tf_recorded_dtype(const FxPb__Node *node, int output);
fx_shape fx_tf_recorded_shape(fx_arena *arena, const fx_tf_graph *graph, const FxPb__Node *node, int output);

bool fx_tf_is_placeholder(const FxPb__Node *node);
