/* The atoms that formulas are made of, and the facts that are known about them. */
#pragma once

#include "base/table.h"
#include "dim/dim.h"

typedef enum fx_atom_kind {
    /* Leaves, which have names. */
    FX_ATOM_AXIS,    /* of an input: x.1 */
    FX_ATOM_MEASURE, /* of data: max(length), count(mask), a scalar's value */
    FX_ATOM_OPAQUE,  /* anything else */
    /* Functions of a and b. */
    FX_ATOM_DIV,
    FX_ATOM_MIN,
    FX_ATOM_MAX,
    FX_ATOM_BROADCAST,
    FX_ATOM_NOT_NEGATIVE, /* a >= 0 */
    FX_ATOM_ZERO,         /* a == 0 */
    FX_ATOM_EITHER        /* a or b, which are conditions */
} fx_atom_kind;

typedef struct fx_atom {
    fx_atom_kind kind;
    fx_dim a, b;        /* a function's operands; a leaf's least and greatest value, or FX_DIM_NONE */
    fx_dim dim;         /* the formula that is just this atom */
    const char *name;   /* of a leaf */
    void *source;       /* of a leaf: for its maker's use */
    int id;             /* counts up from 0 */
    int scope;          /* the depth of the region in which it has one value */
    int weight;         /* the size of its printed form */
    bool gives_way;     /* of two axes that are equal, formulas use the other */
    fx_range range;     /* narrowed by facts */
    fx_dim replacement; /* what a fact says that it equals, or FX_DIM_NONE */
} fx_atom;

/* Owns formulas, which mix only with others of the same algebra. Set `arena` and leave the rest 0. */
typedef struct fx_algebra {
    fx_arena *arena;
    fx_table formulas, functions;
    FX_VECTOR(fx_atom *) atoms;
    FX_VECTOR(struct fx_fact) facts;
    uint64_t epoch;     /* changes with the facts */
    int64_t least_axis; /* 1 while a question is asked of inputs that are not empty */
} fx_algebra;

/* A new leaf between two bounds, either of which may be FX_DIM_NONE. name must outlive the algebra. */
fx_atom *fx_algebra_leaf(fx_algebra *algebra, fx_atom_kind kind, const char *name, fx_dim least, fx_dim greatest,
                         int scope);

static inline bool fx_atom_is_leaf(const fx_atom *atom) {
    return atom->kind <= FX_ATOM_OPAQUE;
}

/* The atom that dim consists of, or NULL. */
fx_atom *fx_dim_atom(fx_dim dim);

/* The deepest scope among its atoms. */
int fx_dim_scope(fx_dim dim);

/* Rebuilds dim with leaves replaced by what `replace` returns: numbers, or formulas of any one algebra. */
fx_dim fx_dim_rewrite(fx_dim dim, fx_dim (*replace)(const fx_atom *leaf, void *context), void *context);
void fx_dim_each_leaf(fx_dim dim, void (*visit)(const fx_atom *leaf, void *context), void *context);

bool fx_dim_mentions(fx_dim dim, const fx_atom *atom);

/* If so, it holds only where that broadcast is made. */
bool fx_has_broadcast(fx_dim dim);

/* The least telling kind among its leaves: FX_ATOM_AXIS if it has none, and FX_ATOM_OPAQUE for FX_DIM_NONE. */
fx_atom_kind fx_dim_kind(fx_dim dim);

/* dim with a formula in place of one leaf. */
fx_dim fx_dim_with(fx_dim dim, const fx_atom *leaf, fx_dim value);

/* Whether no atom of dim but this leaf is of a scope as deep as the leaf's. */
bool fx_varies_only_with(fx_dim dim, const fx_atom *leaf);

/* Whether dim is `a * leaf + b`, and varies only with the leaf. */
bool fx_is_linear_in(fx_dim dim, const fx_atom *leaf);

/* Whether the condition is that two axes of inputs are equal, which it then stores. */
bool fx_is_tie(fx_dim condition, const fx_atom *axes[2]);

/* The first value of a leaf, counting from 0, at which a condition is false. Where that has no formula, *exact is
 * false, and the result is an upper bound or FX_DIM_NONE. */
fx_dim fx_first_false(fx_dim condition, const fx_atom *leaf, bool *exact);

/* Tries a condition on each side of its first few mins and maxes, which proves more than bounds do. */
bool fx_holds_in_every_case(fx_dim condition);

/* Moves the rest of a sum into its min or max where that is shorter: n - max(n - 1, 0) becomes min(n, 1). */
fx_dim fx_dim_shorten(fx_dim dim);

/* ---- Facts ---- */

/* Takes a condition as true from here on, as far as it can be used. */
void fx_learn(fx_dim condition);

/* dim, simplified by the facts in force. */
fx_dim fx_dim_resolve(fx_dim dim);

/* Drops every fact learnt since algebra->facts.count was `mark`. */
void fx_forget(fx_algebra *algebra, int mark);

/* Whether the facts in force, with the premise, prove the conclusion. */
bool fx_implies(fx_dim premise, fx_dim conclusion);

/* fx_dim_either, without a side that implies the other. */
fx_dim fx_plainest_either(fx_dim a, fx_dim b);

/* The condition, simplified for inputs that have no axis of 0. */
fx_dim fx_unless_input_is_empty(fx_dim condition);

/* Whether the condition is false unless an axis of some input is 0. */
bool fx_needs_empty_input(fx_dim condition);
