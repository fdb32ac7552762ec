/* A front end reads one kind of model file, and lowers it onto a builder. This is all that the API sees of it.
 *
 * Its functions may raise, and are called by one thread at a time for each model. */
#pragma once

#include "front/ports.h"
#include "front/state.h"
#include "front/traces.h"
#include "graph/builder.h"

/* A model that has been read, and whose variables and tables are set up. */
typedef struct fx_source {
    const struct fx_front_end *front_end;
    void *model;                       /* the front end's own form of it */
    fx_declared_signatures signatures; /* in order of their names */
    fx_model_state *state;
} fx_source;

/* What a caller asks for. A NULL name, or a list whose items are NULL, keeps the default. */
typedef struct fx_selection {
    const char *name;
    fx_names inputs, outputs;
} fx_selection;

/* An output of one of the model's own nodes, and the value that it became. */
typedef struct fx_named_tensor {
    const fx_origin *origin;
    const void *definition; /* of the node; the same in every lowering */
    int output;
    fx_value *value;
    const fx_region *region; /* that it was lowered in */
    const fx_port *fed_by;   /* the input that stands in for the node, or NULL */
    int operand_count;
    fx_value *const *operands;
    bool outermost;  /* it is in no function, so its name is its own */
    bool is_call;    /* its value was made inside a function, whose tensors came before */
    bool takes_rank; /* where inference finds no rank, give_rank can use one that later nodes decide */
} fx_named_tensor;

/* One lowering calls `input` for each input in turn, and then `output` for each output. */
typedef struct fx_observer {
    fx_value *(*input)(fx_builder *b, int index, void *context); /* NULL leaves it unfed */
    void (*output)(fx_builder *b, int index, fx_value *value, void *context);
    /* Optional. Sees each tensor as it is fed or lowered, and returns the value to use for it. */
    fx_value *(*tensor)(fx_builder *b, const fx_named_tensor *tensor, void *context);
    void *context;
} fx_observer;

/* A signature in the encoding of the model's file, which only the front end and the API's caller understand. */
typedef struct fx_serialised_signature {
    const char *name;
    fx_string bytes;
} fx_serialised_signature;

typedef struct fx_front_end {
    /* The ports live in the arena, and each input has its dtype. */
    fx_signature_ports (*choose_ports)(const fx_source *source, fx_arena *arena, const fx_selection *selection);
    /* Lowers what the outputs need. A node that cannot be lowered becomes a fault in the graph. */
    void (*lower)(const fx_source *source, fx_builder *b, const fx_signature_ports *ports, const fx_observer *observer);
    /* As for fx_model_trace. Optional. */
    const fx_trace *(*trace_at)(const fx_source *source, size_t index);
    /* As for fx_model_signature_def. NULL past the last. Optional. */
    const fx_serialised_signature *(*serialised_signature_at)(const fx_source *source, size_t index);

    /* The rest serves reports, which ask only where they need to. */

    /* The name of the node that gives an operand, as in its origin. Any other name has it found by its value. */
    const char *(*operand_node)(fx_arena *arena, const fx_named_tensor *tensor, int operand);
    /* What the file says of a tensor's shape, which may be nothing. */
    fx_shape (*recorded_shape)(const fx_source *source, const fx_named_tensor *tensor);
    /* What the rank of an op's output says of an operand's, or FX_UNKNOWN_RANK. `others` is the highest rank among the
     * other operands, or FX_UNKNOWN_RANK if one of those is unknown. */
    int (*operand_rank)(const char *op, int operand, int output_rank, int others);
    /* A tensor that takes a rank, lowered again on the assumption that it has this one. NULL if it cannot have. */
    fx_value *(*give_rank)(fx_builder *b, const fx_named_tensor *tensor, int rank);
} fx_front_end;
