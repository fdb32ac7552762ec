/* Facts narrow an atom's range, replace an atom by a formula, or put a floor under a sum. */
#include "base/memory.h"
#include "dim/polynomial.h"

static fx_algebra *algebra_of(fx_dim formula) {
    return fx_polynomial_of(formula)->algebra;
}

static void about_to_change(fx_atom *atom) {
    fx_algebra *algebra = algebra_of(atom->dim);
    FX_PUSH(algebra->arena, algebra->facts, (struct fx_fact){atom, NULL, atom->range, atom->replacement});
    algebra->epoch++;
}

void fx_forget(fx_algebra *algebra, int mark) {
    while (algebra->facts.count > mark) {
        const struct fx_fact *fact = &algebra->facts.items[--algebra->facts.count];
        if (fact->atom) {
            fact->atom->range = fact->range;
            fact->atom->replacement = fact->replacement;
        } else {
            fact->sum->floor = fact->range.low;
        }
        algebra->epoch++;
    }
}

static fx_dim resolve_atom(const fx_atom *atom, void *unused) {
    if (atom->replacement != FX_DIM_NONE)
        return fx_dim_resolve(atom->replacement);
    if (fx_atom_is_leaf(atom))
        return atom->dim;
    fx_dim simpler = fx_apply(atom->kind, fx_dim_resolve(atom->a), fx_dim_resolve(atom->b));
    return simpler == atom->dim ? simpler : fx_dim_resolve(simpler);
}

fx_dim fx_dim_resolve(fx_dim dim) {
    if (!fx_dim_is_formula(dim) || !algebra_of(dim)->facts.count)
        return dim;
    fx_polynomial *polynomial = fx_polynomial_of(dim);
    if (polynomial->resolved_epoch != polynomial->algebra->epoch + 1) {
        /* Set first, so that a formula which leads back to itself resolves to itself. */
        polynomial->resolved_epoch = polynomial->algebra->epoch + 1;
        polynomial->resolved = dim;
        fx_dim resolved = fx_map_atoms(dim, resolve_atom, NULL);
        if (resolved != FX_DIM_NONE)
            polynomial->resolved = resolved;
    }
    return polynomial->resolved;
}

static void narrow(fx_atom *atom, int64_t low, int64_t high) {
    about_to_change(atom);
    atom->range = (fx_range){fx_max(atom->range.low, low), fx_min(atom->range.high, high)};
    if (atom->range.low == atom->range.high)
        atom->replacement = atom->range.low;
}

static void learn_not_negative(fx_dim dim) {
    int64_t constant = fx_constant_part(dim);
    fx_dim varying = fx_dim_sub(dim, constant);
    fx_atom *rising = fx_dim_atom(varying), *falling = fx_dim_atom(fx_dim_sub(0, varying));
    fx_polynomial *sum = fx_polynomial_of(varying);
    if (rising) {
        narrow(rising, -constant, FX_DIM_LIMIT);
    } else if (falling) {
        narrow(falling, -FX_DIM_LIMIT, constant);
    } else {
        FX_PUSH(sum->algebra->arena, sum->algebra->facts, (struct fx_fact){.sum = sum, .range = {sum->floor, 0}});
        sum->floor = fx_max(sum->floor, -constant);
        sum->algebra->epoch++;
    }
    if (rising && rising->kind == FX_ATOM_MIN) {
        fx_learn(fx_dim_at_least(rising->a, -constant));
        fx_learn(fx_dim_at_least(rising->b, -constant));
    } else if (rising && rising->kind == FX_ATOM_MAX && fx_dim_is_at_least(rising->b, -constant) == FX_NO) {
        fx_learn(fx_dim_at_least(rising->a, -constant));
    } else if (!rising && sum->count == 1 && sum->terms[0].coefficient > 0 && constant < 0) {
        /* A product of sizes is positive only if each is. */
        for (int i = 0; i < fx_term_degree(&sum->terms[0]); i++)
            if (fx_dim_is_at_least(sum->terms[0].atoms[i]->dim, 0) == FX_YES)
                fx_learn(fx_dim_at_least(sum->terms[0].atoms[i]->dim, 1));
    }
}

/* Which of two atoms to write in terms of the other: people would rather read an input's axis than a measure. */
static bool less_telling(const fx_atom *a, const fx_atom *b) {
    static const int rank[] = {[FX_ATOM_AXIS] = 0, [FX_ATOM_MEASURE] = 1, [FX_ATOM_OPAQUE] = 2};
    int a_rank = fx_atom_is_leaf(a) ? rank[a->kind] : 1, b_rank = fx_atom_is_leaf(b) ? rank[b->kind] : 1;
    if (a->scope != b->scope || a_rank != b_rank)
        return a->scope != b->scope ? a->scope > b->scope : a_rank > b_rank;
    return a->gives_way != b->gives_way ? a->gives_way : a->id > b->id;
}

typedef struct {
    const fx_atom *atom;
    bool found;
} search;

static void find_less_telling(const fx_atom *leaf, void *context) {
    search *state = context;
    state->found |=
        leaf->scope > state->atom->scope || (state->atom->kind == FX_ATOM_AXIS && leaf->kind != FX_ATOM_AXIS);
}

static void learn_zero(fx_dim dim) {
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    fx_atom *chosen = NULL;
    fx_dim value = FX_DIM_NONE;
    for (const fx_monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        if (fx_term_degree(term) != 1 || (term->coefficient != 1 && term->coefficient != -1))
            continue;
        fx_atom *atom = term->atoms[0];
        fx_dim solved = fx_formula_add(atom->dim, -term->coefficient, dim);
        search worse = {atom, false};
        fx_dim_each_leaf(solved, find_less_telling, &worse);
        if (solved != FX_DIM_NONE && !worse.found && !fx_dim_mentions(solved, atom) &&
            (!chosen || less_telling(atom, chosen))) {
            chosen = atom;
            value = solved;
        }
    }
    if (!chosen) {
        learn_not_negative(dim);
        learn_not_negative(fx_dim_sub(0, dim));
        return;
    }
    fx_range range = chosen->range;
    about_to_change(chosen);
    chosen->replacement = value;
    if (range.low > -FX_DIM_LIMIT)
        fx_learn(fx_dim_at_least(value, range.low));
}

void fx_learn(fx_dim condition) {
    condition = fx_dim_resolve(condition);
    if (!fx_dim_is_formula(condition))
        return;
    const fx_polynomial *polynomial = fx_polynomial_of(condition);
    const fx_monomial *term = &polynomial->terms[0];
    fx_atom *atom = fx_dim_atom(condition), *denied = fx_dim_atom(fx_dim_sub(1, condition));
    if (atom) {
        if (atom->kind == FX_ATOM_NOT_NEGATIVE)
            learn_not_negative(atom->a);
        else if (atom->kind == FX_ATOM_ZERO)
            learn_zero(atom->a);
        narrow(atom, 1, 1);
    } else if (denied) {
        if (denied->kind == FX_ATOM_ZERO && fx_dim_is_at_least(denied->a, 0) == FX_YES)
            fx_learn(fx_dim_at_least(denied->a, 1));
        for (int side = 0; denied->kind == FX_ATOM_EITHER && side < 2; side++)
            fx_learn(fx_dim_not(side ? denied->b : denied->a));
        narrow(denied, 0, 0);
    } else if (polynomial->count == 1 && term->coefficient == 1) {
        for (int i = 0; i < fx_term_degree(term); i++)
            if (fx_atom_is_condition(term->atoms[i]))
                fx_learn(term->atoms[i]->dim);
    }
}

bool fx_implies(fx_dim premise, fx_dim conclusion) {
    if (!fx_dim_is_formula(premise))
        return premise == 0 || fx_dim_resolve(conclusion) == 1;
    fx_algebra *algebra = algebra_of(premise);
    const int mark = algebra->facts.count;
    fx_learn(premise);
    const bool follows = fx_dim_resolve(conclusion) == 1;
    fx_forget(algebra, mark);
    return follows;
}

fx_dim fx_plainest_either(fx_dim a, fx_dim b) {
    return fx_implies(b, a) ? a : fx_implies(a, b) ? b : fx_dim_either(a, b);
}

static fx_dim same_leaf(const fx_atom *leaf, void *unused) {
    return leaf->dim;
}

fx_dim fx_unless_input_is_empty(fx_dim condition) {
    if (!fx_dim_is_formula(condition))
        return condition;
    fx_algebra *algebra = algebra_of(condition);
    algebra->least_axis = 1;
    algebra->epoch++;
    fx_dim answer = fx_dim_rewrite(condition, same_leaf, NULL);
    algebra->least_axis = 0;
    algebra->epoch++;
    return answer;
}

bool fx_needs_empty_input(fx_dim condition) {
    return fx_dim_is_formula(condition) && fx_unless_input_is_empty(condition) == 0;
}
