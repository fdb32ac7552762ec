/* JSON as Python and TensorFlow Serving write it, with NaN, Infinity and -Infinity bare. A document is an array of
 * nodes in the order of its text: a list is followed by its items, and an object by each name and its value. */
#pragma once

#include "workspace.h"

enum { MOST_JSON_DEPTH = 64 }; /* a tensor has at most 12 axes */

typedef enum {
    NODE_NULL,
    NODE_BOOLEAN,
    NODE_INTEGER,
    NODE_UNSIGNED, /* past the range of int64. A whole number past that of uint64 is a real */
    NODE_REAL,
    NODE_STRING,
    NODE_LIST,
    NODE_OBJECT
} node_kind;

typedef struct {
    node_kind kind;
    uint32_t size; /* in bytes, items or members */
    union {
        int64_t integer; /* of a boolean too */
        uint64_t natural;
        double real;
        const char *text; /* a NUL follows it */
        size_t span;      /* the nodes of a list or object, with its own */
    };
} json_node;

typedef struct {
    const char *text;
    size_t offset;
    bool is_after_value; /* a whole one comes first */
} json_fault;

/* NULL if the text is no JSON. A NUL must follow the text, and its strings are unescaped in place, so it must outlive
 * the nodes. Those take at most eight times its size. A byte-order mark is skipped, and strings may hold any bytes. */
const json_node *parse_nodes(workspace *space, char *text, size_t size, json_fault *fault);

/* The node that follows a value and all that is in it. */
static inline const json_node *node_after(const json_node *node) {
    return node + (node->kind == NODE_LIST || node->kind == NODE_OBJECT ? node->span : 1);
}

/* A member's value is `name + 1`. */
#define EACH_ITEM(item, list) for (const json_node *item = (list) + 1; item < node_after(list); item = node_after(item))
#define EACH_NAME(name, object)                                                                                        \
    for (const json_node *name = (object) + 1; name < node_after(object); name = node_after(name + 1))

/* The value of the first member of that name. NULL if there is none, or if the node is no object. */
const json_node *find_member(const json_node *object, const char *name);

static inline fx_string node_string(const json_node *node) {
    const fx_string string = {node->text, node->size};
    return string;
}

/* Of a number or a boolean. */
static inline double node_real(const json_node *node) {
    return node->kind == NODE_REAL       ? node->real
           : node->kind == NODE_UNSIGNED ? (double)node->natural
                                         : (double)node->integer;
}

/* For messages: a string's text, cut short if it is long; and a value, as in 2.5, "word" or `a list`. */
const char *brief_text(workspace *space, const json_node *string);
const char *describe_node(workspace *space, const json_node *node);
