/* Formulas as functions of one atom, such as a loop's iteration count. */
#include "dim/polynomial.h"

enum { MOST_CASE_SPLITS = 3 };

typedef struct {
    const fx_atom *leaf;
    fx_dim value;
    bool alone;
} question;

static fx_dim replace_one(const fx_atom *leaf, void *context) {
    const question *asked = context;
    return leaf == asked->leaf ? asked->value : leaf->dim;
}

fx_dim fx_dim_with(fx_dim dim, const fx_atom *leaf, fx_dim value) {
    return fx_dim_scope(dim) < leaf->scope ? dim : fx_dim_rewrite(dim, replace_one, &(question){leaf, value});
}

static void look_for_other(const fx_atom *leaf, void *context) {
    question *asked = context;
    asked->alone &= leaf == asked->leaf || leaf->scope < asked->leaf->scope;
}

bool fx_varies_only_with(fx_dim dim, const fx_atom *leaf) {
    question asked = {leaf, .alone = dim != FX_DIM_NONE};
    fx_dim_each_leaf(dim, look_for_other, &asked);
    return asked.alone;
}

static bool split_linear(fx_dim dim, const fx_atom *leaf, fx_dim *slope, fx_dim *rest) {
    return fx_split_on(dim, leaf, slope, rest) && fx_dim_scope(*slope) < leaf->scope &&
           fx_dim_scope(*rest) < leaf->scope;
}

bool fx_is_linear_in(fx_dim dim, const fx_atom *leaf) {
    fx_dim slope, rest;
    return split_linear(dim, leaf, &slope, &rest);
}

bool fx_is_tie(fx_dim condition, const fx_atom *axes[2]) {
    const fx_atom *equality = fx_dim_atom(condition);
    const fx_sum sum = fx_sum_of(equality && equality->kind == FX_ATOM_ZERO ? equality->a : 0);
    bool is_tie = sum.count == 2 && sum.terms[0].coefficient == -sum.terms[1].coefficient;
    for (int i = 0; is_tie && i < 2; i++)
        is_tie = fx_term_degree(&sum.terms[i]) == 1 && (axes[i] = sum.terms[i].atoms[0])->kind == FX_ATOM_AXIS;
    return is_tie;
}

fx_dim fx_first_false(fx_dim condition, const fx_atom *leaf, bool *exact) {
    fx_sum sum = fx_sum_of(condition);
    *exact = false;
    if (sum.count != 1 || sum.terms[0].coefficient != 1)
        return FX_DIM_NONE;
    /* It is false as soon as any of its factors is. */
    fx_dim first = FX_DIM_NONE, ever = 1;
    bool understood = true;
    for (int i = 0; i < fx_term_degree(sum.terms); i++) {
        const fx_atom *factor = sum.terms[0].atoms[i];
        fx_dim slope, rest;
        if (factor->scope < leaf->scope) {
            ever = fx_dim_mul(ever, factor->dim);
        } else if (factor->kind == FX_ATOM_NOT_NEGATIVE && split_linear(factor->a, leaf, &slope, &rest) &&
                   fx_dim_is_at_least(-1, slope) == FX_YES) {
            fx_dim own = fx_dim_add(fx_dim_div(rest, fx_dim_sub(0, slope)), 1);
            first = first == FX_DIM_NONE ? own : fx_dim_min(first, own);
        } else {
            understood = false;
        }
    }
    first = fx_dim_mul(ever, fx_dim_max(first, 0));
    *exact = understood && first != FX_DIM_NONE;
    return first;
}

/* An innermost atom of either of two kinds, or NULL. */
static const fx_atom *first_of(fx_dim dim, fx_atom_kind one, fx_atom_kind other) {
    const fx_polynomial *polynomial = fx_dim_is_formula(dim) ? fx_polynomial_of(dim) : NULL;
    for (int t = 0; polynomial && t < polynomial->count; t++)
        for (int i = 0; i < fx_term_degree(&polynomial->terms[t]); i++) {
            const fx_atom *atom = polynomial->terms[t].atoms[i], *inner;
            if (!fx_atom_is_leaf(atom) &&
                ((inner = first_of(atom->a, one, other)) || (inner = first_of(atom->b, one, other))))
                return inner;
            if (atom->kind == one || atom->kind == other)
                return atom;
        }
    return NULL;
}

static const fx_atom *first_choice(fx_dim dim) {
    return first_of(dim, FX_ATOM_MIN, FX_ATOM_MAX);
}

bool fx_has_broadcast(fx_dim dim) {
    return first_of(dim, FX_ATOM_BROADCAST, FX_ATOM_BROADCAST);
}

static bool holds_by_cases(fx_dim condition, int depth) {
    condition = fx_dim_resolve(condition);
    const fx_atom *choice = depth ? first_choice(condition) : NULL;
    if (!choice)
        return condition == 1;
    fx_algebra *algebra = fx_polynomial_of(condition)->algebra;
    bool holds = true;
    for (int side = 0; holds && side < 2; side++) {
        int mark = algebra->facts.count;
        fx_dim first_larger = fx_dim_at_least(choice->a, choice->b);
        fx_learn(side ? fx_dim_not(first_larger) : first_larger);
        holds = holds_by_cases(condition, depth - 1);
        fx_forget(algebra, mark);
    }
    return holds;
}

bool fx_holds_in_every_case(fx_dim condition) {
    return holds_by_cases(condition, MOST_CASE_SPLITS);
}

fx_dim fx_dim_shorten(fx_dim dim) {
    const fx_atom *choice = first_choice(dim);
    fx_dim factor, rest;
    if (!choice || !fx_split_on(dim, choice, &factor, &rest) || !fx_dim_is_number(factor) || !factor)
        return dim;
    fx_dim other = fx_formula_extreme(fx_formula_add(rest, factor, choice->a), fx_formula_add(rest, factor, choice->b),
                                      (choice->kind == FX_ATOM_MAX) == (factor > 0));
    return fx_dim_is_formula(other) && fx_polynomial_of(other)->weight < fx_polynomial_of(dim)->weight ? other : dim;
}
