/* Adds nodes to a graph. Each node is checked, inferred, folded and merged with an equal one as it is added.
 *
 * A function that takes a builder raises when it cannot build, so calls nest with no checks. A
 * shape that can never work does not raise: it becomes a problem on its node, and fails the run that reaches it. */
#pragma once

#include "graph/op.h"

typedef enum fx_mode {
    FX_STRICT,  /* formulas hold on every run that succeeds; for programs */
    FX_ASSUMING /* formulas leave out degenerate cases, and use what is required; for people */
} fx_mode;

struct fx_builder {
    fx_graph *graph;
    fx_arena *arena;
    const struct fx_backend *host; /* which folds constants */
    fx_mode mode;
    const fx_origin *origin; /* for new nodes */
    fx_region *region;       /* where they go */
    fx_node *inferring;      /* which gets the notes */
    bool reports;            /* FX_ASSUMING, and nothing but a report reads it, so it states all that a run needs */
    bool has_samples;        /* some inputs were given values, which the others are taken to go with */
    bool differentiable;     /* gradients may be taken, so composites keep what only those need */
    int measure_depth;
    fx_table known; /* nodes and small constants, by their contents */
    fx_table leaf_names;
    fx_table loops; /* how each was last built, by its name */
};

/* A builder that lives in the graph's arena. */
fx_builder *fx_builder_new(fx_graph *graph, const struct fx_backend *host, fx_mode mode);

_Noreturn FX_PRINTF(3) void fx_build_fail(fx_builder *b, fx_code code, const char *format, ...);

/* A count and an array, as two arguments. */
#define FX_VALUES(...) (int)FX_COUNT(((fx_value *[]){__VA_ARGS__})), ((fx_value *[]){__VA_ARGS__})

/* The attributes and arrays are copied. Returns the node's outputs. */
fx_value **fx_emit_many(fx_builder *b, const fx_op *op, const void *attributes, int output_count,
                        const fx_dtype *dtypes, int input_count, fx_value *const *inputs);
fx_value *fx_emit(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int input_count,
                  fx_value *const *inputs);

/* Of a node with one output that an earlier builder added: an equal one that this builder knows, or else the node
 * itself, which it knows from now on. */
fx_node *fx_first_equal_node(fx_builder *b, fx_node *node);

/* Appends a node with outputs of unknown dtype and shape, and infers nothing. */
fx_node *fx_add_node(fx_builder *b, const fx_op *op, int output_count, int input_count, fx_value *const *inputs);

/* A parameter of the current region. Sizes that are FX_DIM_NONE become atoms: name.0, name.1 and so on. */
fx_value *fx_parameter(fx_builder *b, const char *name, fx_dtype dtype, const fx_shape *shape);

/* Facts that are learnt inside a region end with it. */
fx_region *fx_open_region(fx_builder *b);
void fx_close_region(fx_builder *b);

/* Where a builder stood before something that may raise. */
typedef struct fx_mark {
    const fx_region *region;
    const fx_origin *origin;
    int fact_count, measure_depth;
} fx_mark;

fx_mark fx_builder_mark(const fx_builder *b);

/* After a raise: closes the regions that were opened since the mark, and forgets the facts that were learnt. The nodes
 * that were added stay, and run only if they are used or have an effect. */
void fx_builder_roll_back(fx_builder *b, fx_mark mark);

/* ---- Constants ---- */

/* Shares the tensor's buffer. Data that it borrows must outlive the graph. */
fx_value *fx_constant(fx_builder *b, const fx_tensor *tensor);
fx_value *fx_constant_data(fx_builder *b, fx_dtype dtype, const fx_shape *shape, const void *data);

/* A scalar of any numeric dtype. 0 also serves for a string, and is the empty one. */
fx_value *fx_scalar(fx_builder *b, fx_dtype dtype, double value);

/* Casts one element as a run would. False if there is no such cast. */
bool fx_convert_element(const fx_builder *b, void *out, fx_dtype to, const void *in, fx_dtype from);

/* int64 scalars and vectors. */
fx_value *fx_integer(fx_builder *b, int64_t value);
fx_value *fx_integers(fx_builder *b, int count, const int64_t *values);

/* Why no run can reach a value: the problem of the node before it that always fails. */
const char *fx_problem_of(const fx_value *value);

/* ---- What composites ask of a value. Each raises if there is no answer. ---- */

int fx_rank(fx_builder *b, const fx_value *value);

/* An axis that may count from the end, as one in [0, rank). */
int fx_axis(fx_builder *b, int64_t axis, int rank);

/* The tensor of a value, called `what` in the message, that must not depend on the inputs. */
const fx_tensor *fx_known(fx_builder *b, const fx_value *value, const char *what);
int64_t fx_known_integer(fx_builder *b, const fx_value *value, const char *what);

/* Stores up to `most` integers, and returns their number. */
int fx_known_integers(fx_builder *b, const fx_value *value, const char *what, int most, int64_t *integers);

void fx_expect_dtype(fx_builder *b, const fx_value *value, fx_dtype dtype);
void fx_expect_index(fx_builder *b, const fx_value *value); /* int32 or int64 */
void fx_expect_dense(fx_builder *b, const fx_value *value);
_Noreturn void fx_refuse_dtype(fx_builder *b, fx_dtype dtype);
