/* What a primitive is, and what its shape rule can do. Its kernels belong to the back ends (graph/backend.h).
 *
 * A shape rule is written once. On a graph it sees formulas, and records what it requires. At run time it sees the
 * real tensors, allocates nothing, and gives their sizes or the error. A kernel may rely on all that its rule checked.
 */
#pragma once

#include "graph/graph.h"

typedef struct fx_builder fx_builder;
typedef struct fx_backward fx_backward;

/* One application of an op. */
typedef struct fx_call {
    const void *attributes;
    void *plan; /* op->plan_size bytes, for what the rule works out that every back end's kernel needs */
    fx_tensor **inputs, **outputs;
    int input_count, output_count;
    const fx_op *op;

    /* At run time. The masks have a bit for each of the first 32 inputs. */
    const struct fx_kernel *kernel;
    void *state; /* the kernel's own */
    struct fx_runtime *runtime;
    uint32_t constant, dying;
    bool read_data;          /* the rule looked at contents that may change, so it runs every time */
    const fx_origin *origin; /* the node's, in a program */
    const fx_origin *blame;  /* for a failure, if not the node's own origin */

    /* On a graph; NULL at run time. */
    fx_node *node;
    fx_builder *builder;
    bool of_sizes; /* an element is the size of part of a tensor, which is taken to fit its dtype */
} fx_call;

enum {
    FX_ANY_RANK = 1,         /* the rule takes inputs of unknown rank; without this, such inputs give unknown outputs */
    FX_VIEW = 2,             /* its one output is its first input's elements in the same order, so it needs no kernel */
    FX_DATA_SIZED = 4,       /* the kernel gives the outputs their shapes too, with fx_create_output */
    FX_STATEFUL = 8,         /* equal inputs may give different results, so it is never folded or merged */
    FX_EFFECT = 16,          /* it always runs; implies FX_STATEFUL */
    FX_NEVER_WRAPS = 32,     /* the run fails where an element does not fit its dtype */
    FX_SIZED_BY_FLOATS = 64, /* the rule reads the elements of floats, where others read only integers and booleans */
    FX_SHAPE_ONLY = 128,     /* only its shape rule runs, so its outputs have no elements; see pass/unread.h */
    FX_READS_VIEWED = 256,   /* a view whose rule reads the elements that it passes on, so the host must have them */
};

#define FX_INPUT(index) (UINT32_C(1) << (index))
#define FX_ALL_INPUTS UINT32_MAX

struct fx_op {
    const char *name;
    unsigned flags;
    size_t attribute_size, plan_size;  /* attributes are compared as bytes, so should have no padding */
    fx_status (*shape)(fx_call *call); /* NULL only for the ops of graph.h, which give a graph its structure */

    uint32_t shape_inputs; /* a bit for each input of which it needs only the shape */

    /* The rest is optional, and tells inference about the contents of integer and boolean outputs. */

    /* A bit for each input whose elements the run only moves. Formulas are moved by running it on their handles. */
    uint32_t moves;
    /* The formula of one element of a small output, or FX_DIM_NONE. */
    fx_dim (*element)(fx_call *call, int output, int64_t index);
    /* A measure of an output in terms of the node's inputs, or FX_DIM_NONE. */
    fx_dim (*measure)(fx_builder *builder, fx_value *output, fx_aspect measure);

    /* Whether its kernel succeeds on any elements, once the rule has passed. Without this it is taken that it may not.
     */
    bool (*never_fails)(const fx_node *node);
    /* On fixed shapes: the inputs of which one row is all that the same row of its one output needs; or 0. */
    uint32_t (*row_inputs)(const fx_node *node);

    /* The gradient of one input, as ops/gradient/backward.h describes. NULL if the op has none. */
    fx_value *(*gradient)(fx_builder *builder, fx_backward *back, int input);

    /* Only for a front end's private op, such as one that parses its format, of which no back end can know. */
    const struct fx_kernel *host_kernel;
};

/* For `never_fails`. */
bool fx_for_any_node(const fx_node *node);

/* ---- For shape rules ---- */

static inline const fx_shape *fx_input_shape(const fx_call *call, int input) {
    return &call->inputs[input]->shape;
}

fx_dim fx_infer_element(fx_call *call, int input, int64_t index);
fx_dim fx_infer_measure(fx_call *call, int input, fx_aspect measure);
bool fx_infer_require(fx_call *call, fx_dim condition);
bool fx_infer_assume(fx_call *call, fx_dim condition);

/* What the inline functions below do where a size is no number. */
bool fx_infer_equal(fx_call *call, fx_dim a, fx_dim b);
bool fx_infer_at_least(fx_call *call, fx_dim a, fx_dim b);
bool fx_infer_merge(fx_call *call, fx_dim *size, fx_dim other);

/* For an assertion that always fails. That is how a branch refuses an input, so only elsewhere is it a problem. */
void fx_infer_refuse(fx_call *call);

fx_dim fx_infer_size(fx_call *call, int input);

/* How many elements an input has, even if its rank is unknown. */
static inline fx_dim fx_input_count(fx_call *call, int input) {
    const fx_shape *shape = fx_input_shape(call, input);
    return shape->rank < 0 ? fx_infer_size(call, input) : fx_shape_count(shape);
}

static inline const fx_tensor *fx_read_input(fx_call *call, int input) {
    call->read_data |= input >= 32 || !(call->constant >> input & 1);
    return call->inputs[input];
}

/* An element of an integer input that is known to have it. */
static inline fx_dim fx_input_element(fx_call *call, int input, int64_t index) {
    if (call->node)
        return fx_infer_element(call, input, index);
    return fx_dim_of(fx_tensor_integer(fx_read_input(call, input), index));
}

/* For an input that lies on a device, as only a kernel there is given: waits for one of its integers, or for the number
 * of its booleans that are true. */
fx_status fx_read_back_integer(fx_call *call, int input, int64_t index, int64_t *integer);
fx_status fx_read_back_count(fx_call *call, int input, int64_t *count);

/* The same for the sum of int64 lengths, which is exact up to FX_MAX_AXIS. If some are negative or past that limit,
 * it gives ~position of the first. */
fx_status fx_read_back_sum(fx_call *call, int input, int64_t *sum);

/* Each is false only if the condition cannot hold, and the rule then fails with a message of its own. */
static inline bool fx_require_equal(fx_call *call, fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? a == b : fx_infer_equal(call, a, b);
}

static inline bool fx_require_at_least(fx_call *call, fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? a >= b : fx_infer_at_least(call, a, b);
}

/* Whether a >= b is proved. Where the graph is for people to read, it is also enough that it is not disproved: that
 * is then recorded as an assumption. Use it to leave out degenerate cases only. */
static inline bool fx_assume_at_least(fx_call *call, fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? a >= b : call->node && fx_infer_assume(call, fx_dim_at_least(a, b));
}

/* min and max, assuming that no input is empty where that decides them. */
fx_dim fx_infer_extreme(fx_call *call, fx_dim a, fx_dim b, bool largest);

static inline fx_dim fx_usual_min(fx_call *call, fx_dim a, fx_dim b) {
    return call->node ? fx_infer_extreme(call, a, b, false) : fx_dim_min(a, b);
}

static inline fx_dim fx_usual_max(fx_call *call, fx_dim a, fx_dim b) {
    return call->node ? fx_infer_extreme(call, a, b, true) : fx_dim_max(a, b);
}

/* Requires *size == other, and keeps the more telling of the two. */
static inline bool fx_merge_size(fx_call *call, fx_dim *size, fx_dim other) {
    return *size == other || fx_infer_merge(call, size, other);
}

/* The same for `count` axes from `axis` on, against those of `other` from `other_axis` on. */
bool fx_merge_axes(fx_call *call, fx_shape *shape, int axis, const fx_shape *other, int other_axis, int count);

/* Broadcasts *shape with another. */
bool fx_broadcast_shapes(fx_call *call, fx_shape *shape, const fx_shape *other);

/* Turns an axis that may count from the end into one in [0, rank). */
fx_status fx_resolve_axis(int64_t axis, int rank, int *resolved);

/* Fail unless the input, which the message calls `what`, has this rank. An unknown rank passes. */
fx_status fx_require_rank(const fx_call *call, int input, int rank, const char *what);
fx_status fx_require_min_rank(const fx_call *call, int input, int rank, const char *what);

/* Requires an integer input to be a vector of `count` elements, and reads them. */
fx_status fx_input_vector(fx_call *call, int input, int count, const char *what, fx_dim *elements);

/* Appends an integer scalar's or vector's elements to a shape, whose rank becomes unknown if their number is. */
fx_status fx_append_input(fx_call *call, int input, fx_shape *shape);

/* On a graph, a size that is FX_DIM_NONE becomes an atom of its own. */
fx_status fx_set_output(fx_call *call, int output, const fx_shape *shape);

/* For an FX_DATA_SIZED op: a size between two bounds that only the run finds, printed as measure(input's name). */
fx_dim fx_data_size(fx_call *call, int output, int axis, const char *measure, fx_dim least, fx_dim greatest);

/* The rule of an op whose one output is shaped as its first input. */
fx_status fx_shape_as_input(fx_call *call);
