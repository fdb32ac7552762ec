/* How formulas are stored. Private to this folder. */
#pragma once

#include "dim/algebra.h"

/* A coefficient times atoms, which are in descending order of id. Unused places are NULL. */
typedef struct fx_monomial {
    int64_t coefficient;
    fx_atom *atoms[FX_MAX_DEGREE];
} fx_monomial;

/* A sum being worked on. Terms are ordered by degree, then by their atoms, highest first; so a constant is last. */
typedef struct fx_sum {
    fx_algebra *algebra;
    int count;
    bool overflowed;
    fx_monomial terms[FX_MAX_TERMS];
} fx_sum;

typedef struct fx_polynomial {
    fx_algebra *algebra;
    int count, scope, weight;
    uint64_t resolved_epoch, bounded_epoch; /* one more than the epoch at which each cache below was filled */
    fx_dim resolved;
    int64_t lower_bound;
    int64_t floor; /* what facts say that it is at least */
    fx_monomial terms[];
} fx_polynomial;

/* What to restore when a fact is dropped: the state of an atom, or the floor of a sum. */
struct fx_fact {
    fx_atom *atom;
    fx_polynomial *sum;
    fx_range range;
    fx_dim replacement;
};

static inline fx_polynomial *fx_polynomial_of(fx_dim dim) {
    return (fx_polynomial *)(uintptr_t)((uint64_t)(dim - FX_DIM_LIMIT) << 3);
}

static inline int fx_term_degree(const fx_monomial *term) {
    int degree = 0;
    while (degree < FX_MAX_DEGREE && term->atoms[degree])
        degree++;
    return degree;
}

static inline bool fx_atom_is_condition(const fx_atom *atom) {
    return atom->kind >= FX_ATOM_NOT_NEGATIVE;
}

fx_sum fx_sum_of(fx_dim dim);
void fx_sum_add(fx_sum *sum, const fx_monomial *term, int64_t coefficient);
fx_dim fx_sum_finish(const fx_sum *sum);
int64_t fx_constant_part(fx_dim dim);

/* The greatest common divisor of `start` and the coefficients of all but the constant term. */
int64_t fx_common_factor(fx_dim dim, int64_t start);

/* The greatest common divisor, for an a that is not negative. */
int64_t fx_gcd(int64_t a, int64_t b);

/* Splits dim into factor * atom + rest, where neither has the atom as a factor. False if it has a higher power. */
bool fx_split_on(fx_dim dim, const fx_atom *atom, fx_dim *factor, fx_dim *rest);

/* a / b if that leaves no remainder as polynomials, else FX_DIM_NONE. */
fx_dim fx_exact_quotient(fx_dim a, fx_dim b);

/* The interned function atom, with no simplification. */
fx_dim fx_function_atom(fx_atom_kind kind, fx_dim a, fx_dim b);

/* The function applied anew, with simplification. */
fx_dim fx_apply(fx_atom_kind kind, fx_dim a, fx_dim b);

/* Rebuilds dim with each atom that is a factor of a term replaced. */
fx_dim fx_map_atoms(fx_dim dim, fx_dim (*replace)(const fx_atom *atom, void *context), void *context);
