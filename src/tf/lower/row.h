/* All that is known of one of TensorFlow's op types: its row in a table of tf/ops. */
#pragma once

#include "graph/builder.h"
#include "tf/format/value.h"

typedef struct fx_tf_node fx_tf_node;

/* Each of these two lists ends with {0}. tf/ops/families.h has the macros that write them. */

/* The texts are inline, since the loader would have to relocate each pointer. */
typedef const struct fx_tf_default {
    uint8_t kind;  /* an fx_tf_kind */
    uint8_t count; /* of a list, which holds integers if anything */
    char name[34];
    union {
        int32_t integer; /* or a boolean, an fx_dtype, or a shape's rank: 0 or FX_UNKNOWN_RANK */
        float real;
        char text[20];
        int16_t integers[8];
    };
} fx_tf_defaults[];

/* An output or a list of outputs, by the name that a function's edges use: "node:port:0". */
typedef const struct fx_tf_port {
    const char *name;
    const char *length; /* of a list: the attribute that is its length, or that lists its dtypes */
} fx_tf_ports[];

/* For a row's `inputs`: this many or more. */
#define FX_TF_AT_LEAST(count) (-1 - (count))

enum {
    FX_TF_TAKES_REFERENCE = 1 << 0,  /* its first input is an old-style variable itself, and not its value */
    FX_TF_TAKES_REFERENCES = 1 << 1, /* so is each input that comes from one */
    FX_TF_GIVES_REFERENCE = 1 << 2,
    FX_TF_GIVES_FLOW = 1 << 3, /* of a TensorArray */
    FX_TF_NO_OUTPUTS = 1 << 4,
    FX_TF_NO_RESULT = 1 << 5,  /* an output that nothing consumes is still not taken for one of the graph's */
    FX_TF_HAS_EFFECT = 1 << 6, /* a function may run it although nothing depends on it */
    FX_TF_SETUP_ONLY = 1 << 7, /* it is supported only while a model is being restored */
    FX_TF_ROUTES = 1 << 8,     /* it is old-style control flow, and its variant is an fx_tf_route */
    FX_TF_IS_CALL = 1 << 9,
    FX_TF_IS_IDENTITY = 1 << 10,
    FX_TF_IS_PLACEHOLDER = 1 << 11,
    FX_TF_OLD_SHAPE = 1 << 12, /* in old graphs, a scalar's shape as its attribute means an unknown one */
    FX_TF_ONLY_EFFECT = FX_TF_HAS_EFFECT | FX_TF_NO_OUTPUTS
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

/* What the rank of an output says of those of the inputs. "Data" is the row's data_input. */
typedef enum fx_tf_ranks {
    FX_TF_UNRELATED,
    FX_TF_DATA_ALIKE,
    FX_TF_ALL_ALIKE,
    FX_TF_BROADCASTS,
    FX_TF_EXPANDS_DATA, /* by one axis */
    FX_TF_EXPANDS_ALL,
    FX_TF_DATA_IS_VECTOR
} fx_tf_ranks;

typedef struct fx_tf_op {
    const char *name;
    /* Returns the one output, or else what fx_tf_give returns. */
    fx_value *(*lower)(fx_builder *b, fx_tf_node *n);
    int16_t inputs;
    int16_t variant; /* for a function that serves several rows */
    uint16_t flags;
    uint8_t ranks;                        /* an fx_tf_ranks */
    uint8_t data_input;                   /* the first that is not an axis */
    const struct fx_tf_default *defaults; /* of the attributes that are read */
    const char *port;                     /* the name of its one output, unless that is "output" */
    const struct fx_tf_port *ports;       /* instead, where it has several or a list */
} fx_tf_op;

/* NULL for an op type that is not supported. */
const fx_tf_op *fx_tf_find_op(const char *name);

/* The rows that any graph may use, then NULL. */
const fx_tf_op *fx_tf_op_at(size_t index);

/* Those of an op type's row, or else what its name suggests. */
unsigned fx_tf_flags(const char *name);

/* For a row's ports in order, up to the first that has no name. */
struct fx_tf_port fx_tf_port_at(const fx_tf_op *row, int index);

/* NULL if the row has no default for the attribute. May raise. */
const FxPb__Value *fx_tf_default(fx_arena *arena, const fx_tf_op *row, const char *name);

/* The row may be NULL. */
static inline fx_tf_route fx_tf_row_route(const fx_tf_op *row) {
    return row && (row->flags & FX_TF_ROUTES) ? (fx_tf_route)row->variant : FX_TF_ORDINARY;
}
