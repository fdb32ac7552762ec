/* Flexor's graph: values, the nodes that make them, and the regions that hold nodes.
 *
 * A region lists its nodes in the order in which they run, and that is the order of their side effects. A node may use
 * any earlier value of its own region or of one around it. Everything lives in the graph's arena. */
#pragma once

#include "dim/algebra.h"
#include "tensor/tensor.h"

typedef struct fx_op fx_op;
typedef struct fx_node fx_node;
typedef struct fx_region fx_region;
typedef struct fx_value fx_value;
typedef FX_VECTOR(fx_value *) fx_values;

/* What an atom stands for. The first four are measures of a whole tensor. */
typedef enum fx_aspect {
    FX_ASPECT_MIN,
    FX_ASPECT_MAX,
    FX_ASPECT_SUM,
    FX_ASPECT_COUNT,
    FX_ASPECT_AXIS,
    FX_ASPECT_ELEMENT,
    FX_ASPECT_SIZE /* how many elements a value of unknown rank has */
} fx_aspect;

static inline bool fx_is_extreme(fx_aspect aspect) {
    return aspect == FX_ASPECT_MIN || aspect == FX_ASPECT_MAX;
}

/* The source of a leaf atom, unless that counts a loop's iterations. */
typedef struct fx_leaf {
    struct fx_leaf *next;
    fx_value *value;
    fx_aspect aspect;
    int index; /* of the axis or element; for a measure, 0, or one more than the only column that it is of */
    fx_atom *atom;
    bool provisional; /* it was made with no search for a formula, which a later question may yet find */
} fx_leaf;

/* The items of a list. Sizes in which they may differ are FX_DIM_NONE. */
typedef struct fx_items {
    fx_dtype dtype;
    bool none; /* no item has been set, so the shape says nothing */
    fx_shape shape;
} fx_items;

/* How much of a value or node the results depend on. */
typedef enum fx_need {
    FX_UNUSED,
    FX_FOLDED, /* only through a constant that was inferred from it */
    FX_NEEDED
} fx_need;

struct fx_value {
    fx_node *node;
    int id, index; /* in the graph, and among its node's outputs */
    fx_dtype dtype;
    fx_shape shape;
    const char *name;          /* of an input of the graph */
    const fx_tensor *constant; /* if it is known; its node stays, since its checks may still have to run */
    struct fx_weight *weight;  /* if it is a large constant whose elements a weight store holds instead */
    const fx_dim *elements;    /* of a small integer or boolean tensor, if they are known */
    const fx_items *items;     /* of a list */
    fx_leaf *leaves;
    bool unreachable;           /* it comes after a node that always fails */
    const fx_region *only_from; /* of an `if`'s output that is a mere filler unless this side is taken; or NULL */
    fx_need need;
    int uses;              /* for passes, like the next */
    fx_value *replacement; /* what stands for it now */
};

/* Whether it is the same in every run. */
static inline bool fx_is_known(const fx_value *value) {
    return value->constant || value->weight;
}

typedef enum fx_note_kind { FX_REQUIREMENT, FX_ASSUMPTION, FX_PROBLEM, FX_WARNING } fx_note_kind;

/* What inference found out at a node. */
typedef struct fx_note {
    struct fx_note *next;
    fx_note_kind kind;
    fx_dim condition; /* or FX_DIM_NONE */
    const char *text; /* in place of one. An assumption with both has the warning for where it does not hold. */
    bool fatal;       /* a problem that fails every run which enters its region */
    bool of_kernel;   /* it is checked only if the node's elements are computed */
    bool exclusive;   /* it is the end of a range of indices, which people write with "<" */
} fx_note;

struct fx_node {
    const fx_op *op;
    const void *attributes;
    const fx_origin *origin;
    fx_region *region;
    int input_count, output_count;
    fx_value **inputs, **outputs;
    fx_region *inner[2]; /* of `if` and `while` */
    fx_note *notes;
    bool checks;     /* its shape rule can fail on some input */
    bool effect;     /* it runs even if nothing uses its outputs */
    bool on_device;  /* in a program for one */
    bool reads_back; /* its shape rule waits for that device */
    fx_need need;
};

struct fx_region {
    fx_region *parent;
    fx_node *owner;
    int depth, fact_mark;
    bool open;
    bool is_branch;      /* it is a side of an `if`, or lies within one */
    bool refuses;        /* a branch that always fails an assertion */
    fx_dim condition;    /* under which it runs at all, or FX_DIM_NONE */
    fx_atom *iteration;  /* of a loop's head, if formulas use it: the iterations that are done */
    fx_atom *iterations; /* likewise: all of them, where no formula gives them */
    fx_dim turns;        /* likewise: all of them, as a formula or as that atom */
    FX_VECTOR(fx_node *) nodes;
    fx_values parameters, results;
};

/* That a formula of the inputs' sizes lies in a range. See graph/guards.h. */
struct fx_size_guard {
    fx_dim dim;
    fx_range range;
};

typedef struct fx_graph {
    fx_arena arena;
    fx_algebra algebra;
    fx_region root;
    fx_values values;                /* by id */
    struct fx_weight_store *weights; /* of its model, or NULL to hold all its constants itself */
    int node_count;
    bool flushes_denormals; /* its ops run in FX_FLUSHING_MODE, and not in the caller's mode */
    bool has_ties;          /* it takes axes of inputs as equal, where a run would also stretch a size of 1 */
    bool stretches_inputs;  /* it must not */
    bool is_guarded;        /* it is strict, but only for inputs that are not empty and pass its guards */
    bool is_one_batch;      /* it is strict, for inputs of one first size that is not 0, and for sizes that fit int32 */
    FX_VECTOR(struct fx_size_guard) guards;
} fx_graph;

/* The ops that give a graph its structure. */
extern const fx_op fx_op_constant, fx_op_parameter;

/* Its input chooses inner[0] or inner[1], whose results become its outputs. */
extern const fx_op fx_op_if;

/* inner[0] has the carried values as parameters, starting from the node's inputs, and the condition as its result.
 * inner[1] lies within it, and its results are the next carried values. The outputs are the last ones. */
extern const fx_op fx_op_while;

/* NULL if memory runs out. */
fx_graph *fx_graph_new(void);
void fx_graph_free(fx_graph *graph);

/* False for a region of a loop's pass that was thrown away. */
bool fx_region_is_kept(const fx_region *region);

/* Whether a graph that has ties has a problem, or needs a tied size to be 1. It should then be built without. */
bool fx_ties_may_mislead(const fx_graph *graph);

/* What a value is made from. For a branch or loop that is what its regions give. May raise. */
fx_values fx_sources_of(fx_arena *arena, const fx_value *value);

/* Calls visit for each node in running order, and for a node's inner regions before the node itself. */
void fx_region_walk(const fx_region *region, void (*visit)(fx_node *node, void *context), void *context);

/* Sets `need` on every node and value, from the root's results and from side effects. May raise. */
void fx_graph_mark(fx_graph *graph);

/* Checks that each needed value is defined before its use, where that use can see it. May raise. */
void fx_graph_verify(fx_graph *graph);
