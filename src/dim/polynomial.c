/* Sums of products of atoms, in one canonical form. */
#include "dim/polynomial.h"

#include <stdlib.h>

#include "base/memory.h"

static int compare_atoms(const fx_monomial *a, const fx_monomial *b) {
    int difference = fx_term_degree(a) - fx_term_degree(b);
    for (int i = 0; !difference && i < FX_MAX_DEGREE && a->atoms[i]; i++)
        difference = a->atoms[i]->id - b->atoms[i]->id;
    return difference;
}

fx_sum fx_sum_of(fx_dim dim) {
    fx_sum sum;
    sum.algebra = NULL;
    sum.overflowed = dim == FX_DIM_NONE;
    sum.count = 0;
    if (fx_dim_is_formula(dim)) {
        const fx_polynomial *polynomial = fx_polynomial_of(dim);
        sum.algebra = polynomial->algebra;
        sum.count = polynomial->count;
        memcpy(sum.terms, polynomial->terms, (size_t)sum.count * sizeof(fx_monomial));
    } else if (dim && !sum.overflowed) {
        sum.terms[sum.count++] = (fx_monomial){.coefficient = dim};
    }
    return sum;
}

void fx_sum_add(fx_sum *sum, const fx_monomial *term, int64_t coefficient) {
    int at = 0, order = 1;
    while (at < sum->count && (order = compare_atoms(&sum->terms[at], term)) > 0)
        at++;
    fx_monomial *place = &sum->terms[at];
    if (order == 0)
        coefficient = fx_dim_add(place->coefficient, coefficient);
    if (coefficient == FX_DIM_NONE || (order && coefficient && sum->count == FX_MAX_TERMS)) {
        sum->overflowed = true;
    } else if (order == 0 && coefficient) {
        place->coefficient = coefficient;
    } else if (order == 0) {
        memmove(place, place + 1, (size_t)(--sum->count - at) * sizeof *place);
    } else if (coefficient) {
        memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof *place);
        *place = *term;
        place->coefficient = coefficient;
    }
}

fx_dim fx_sum_finish(const fx_sum *sum) {
    if (sum->overflowed)
        return FX_DIM_NONE;
    if (!sum->count || !sum->terms[0].atoms[0])
        return sum->count ? sum->terms[0].coefficient : 0;
    size_t bytes = (size_t)sum->count * sizeof(fx_monomial);
    fx_polynomial *polynomial = fx_table_get(&sum->algebra->formulas, sum->terms, bytes);
    if (!polynomial) {
        int scope = 0, weight = 0;
        for (const fx_monomial *term = sum->terms; term < sum->terms + sum->count; term++)
            for (int i = 0; i < FX_MAX_DEGREE && term->atoms[i]; i++) {
                scope = (int)fx_max(scope, term->atoms[i]->scope);
                weight += term->atoms[i]->weight;
            }
        if (weight > FX_MAX_FORMULA_WEIGHT)
            return FX_DIM_NONE;
        polynomial = fx_arena_array(sum->algebra->arena, 1, sizeof *polynomial + bytes);
        *polynomial = (fx_polynomial){.algebra = sum->algebra, .count = sum->count, .scope = scope, .weight = weight};
        polynomial->floor = -FX_DIM_LIMIT;
        memcpy(polynomial->terms, sum->terms, bytes);
        fx_table_put(sum->algebra->arena, &sum->algebra->formulas, polynomial->terms, bytes, polynomial);
    }
    return FX_DIM_LIMIT + (fx_dim)((uintptr_t)polynomial >> 3);
}

/* The term's atoms times a coefficient. */
static fx_dim term_dim(fx_algebra *algebra, const fx_monomial *term, int64_t coefficient) {
    fx_sum sum = fx_sum_of(0);
    sum.algebra = algebra;
    fx_sum_add(&sum, term, coefficient);
    return fx_sum_finish(&sum);
}

fx_dim fx_formula_add(fx_dim a, int64_t factor, fx_dim b) {
    fx_sum sum = fx_sum_of(a), other = fx_sum_of(b);
    sum.algebra = sum.algebra ? sum.algebra : other.algebra;
    sum.overflowed |= other.overflowed;
    for (int i = 0; i < other.count; i++)
        fx_sum_add(&sum, &other.terms[i], fx_dim_mul(other.terms[i].coefficient, factor));
    return fx_sum_finish(&sum);
}

/* False if the degree gets too high. A condition times itself is itself. */
static bool multiply_atoms(const fx_monomial *a, const fx_monomial *b, fx_monomial *product) {
    int i = 0, j = 0, degree = 0;
    *product = (fx_monomial){0};
    for (;;) {
        fx_atom *left = i < FX_MAX_DEGREE ? a->atoms[i] : NULL, *right = j < FX_MAX_DEGREE ? b->atoms[j] : NULL;
        bool from_a = left && (!right || left->id >= right->id);
        fx_atom *atom = from_a ? left : right;
        if (!atom)
            return true;
        i += from_a;
        j += !from_a;
        if (degree && product->atoms[degree - 1] == atom && fx_atom_is_condition(atom))
            continue;
        if (degree == FX_MAX_DEGREE)
            return false;
        product->atoms[degree++] = atom;
    }
}

fx_dim fx_formula_mul(fx_dim a, fx_dim b) {
    if (a == 0 || b == 0)
        return 0;
    if (a == 1 || b == 1)
        return a == 1 ? b : a;
    fx_sum left = fx_sum_of(a), right = fx_sum_of(b), sum = fx_sum_of(0);
    sum.algebra = left.algebra ? left.algebra : right.algebra;
    sum.overflowed = left.overflowed || right.overflowed;
    for (int i = 0; i < left.count; i++)
        for (int j = 0; j < right.count; j++) {
            fx_monomial product;
            if (!multiply_atoms(&left.terms[i], &right.terms[j], &product))
                return FX_DIM_NONE;
            fx_sum_add(&sum, &product, fx_dim_mul(left.terms[i].coefficient, right.terms[j].coefficient));
        }
    return fx_sum_finish(&sum);
}

/* Takes one occurrence of the atom out of the term, if there is one. */
static bool remove_atom(fx_monomial *term, const fx_atom *atom) {
    for (int i = 0; i < FX_MAX_DEGREE; i++)
        if (term->atoms[i] == atom) {
            for (; i + 1 < FX_MAX_DEGREE; i++)
                term->atoms[i] = term->atoms[i + 1];
            term->atoms[FX_MAX_DEGREE - 1] = NULL;
            return true;
        }
    return false;
}

fx_dim fx_exact_quotient(fx_dim a, fx_dim b) {
    fx_sum divisor = fx_sum_of(b);
    fx_dim quotient = 0;
    for (int step = 0; a && step < FX_MAX_TERMS; step++) {
        fx_sum rest = fx_sum_of(a);
        if (rest.overflowed || !divisor.count || rest.terms[0].coefficient % divisor.terms[0].coefficient)
            return FX_DIM_NONE;
        fx_monomial lead = rest.terms[0];
        for (int i = 0; i < fx_term_degree(&divisor.terms[0]); i++)
            if (!remove_atom(&lead, divisor.terms[0].atoms[i]))
                return FX_DIM_NONE;
        fx_dim part = term_dim(rest.algebra, &lead, lead.coefficient / divisor.terms[0].coefficient);
        quotient = fx_dim_add(quotient, part);
        a = fx_dim_sub(a, fx_dim_mul(part, b));
    }
    return a ? FX_DIM_NONE : quotient;
}

bool fx_split_on(fx_dim dim, const fx_atom *atom, fx_dim *factor, fx_dim *rest) {
    fx_sum all = fx_sum_of(dim), with = fx_sum_of(0), without = fx_sum_of(0);
    with.algebra = without.algebra = all.algebra;
    for (fx_monomial *term = all.terms; term < all.terms + all.count; term++) {
        bool has = remove_atom(term, atom);
        if (has && remove_atom(term, atom))
            return false;
        fx_sum_add(has ? &with : &without, term, term->coefficient);
    }
    *factor = fx_sum_finish(&with);
    *rest = fx_sum_finish(&without);
    return !all.overflowed;
}

int64_t fx_constant_part(fx_dim dim) {
    if (!fx_dim_is_formula(dim))
        return dim;
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    const fx_monomial *last = &polynomial->terms[polynomial->count - 1];
    return last->atoms[0] ? 0 : last->coefficient;
}

int64_t fx_gcd(int64_t a, int64_t b) {
    for (b = llabs(b); b;) {
        const int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

int64_t fx_common_factor(fx_dim dim, int64_t start) {
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    for (int i = 0; i < polynomial->count && polynomial->terms[i].atoms[0]; i++)
        start = fx_gcd(start, polynomial->terms[i].coefficient);
    return start;
}

static fx_atom *new_atom(fx_algebra *algebra, fx_atom model) {
    fx_atom *atom = fx_arena_copy(algebra->arena, &model, sizeof model);
    atom->id = algebra->atoms.count;
    atom->range = (fx_range){-FX_DIM_LIMIT, FX_DIM_LIMIT};
    atom->replacement = FX_DIM_NONE;
    FX_PUSH(algebra->arena, algebra->atoms, atom);
    atom->dim = term_dim(algebra, &(fx_monomial){.atoms = {atom}}, 1);
    return atom;
}

fx_atom *fx_algebra_leaf(fx_algebra *algebra, fx_atom_kind kind, const char *name, fx_dim least, fx_dim greatest,
                         int scope) {
    fx_atom *atom = new_atom(
        algebra, (fx_atom){.kind = kind, .a = least, .b = greatest, .name = name, .scope = scope, .weight = 1});
    /* Facts about the bounds may be dropped later, so only numbers go into the lasting range. */
    atom->range = (fx_range){fx_dim_is_number(least) ? least : -FX_DIM_LIMIT,
                             fx_dim_is_number(greatest) ? greatest : FX_DIM_LIMIT};
    return atom;
}

static int weight_of(fx_dim dim) {
    return fx_dim_is_formula(dim) ? fx_polynomial_of(dim)->weight : 0;
}

fx_dim fx_function_atom(fx_atom_kind kind, fx_dim a, fx_dim b) {
    int weight = 1 + weight_of(a) + weight_of(b);
    if (a == FX_DIM_NONE || b == FX_DIM_NONE || weight > FX_MAX_FORMULA_WEIGHT)
        return FX_DIM_NONE;
    fx_algebra *algebra = fx_polynomial_of(fx_dim_is_formula(a) ? a : b)->algebra;
    int64_t key[] = {kind, a, b};
    fx_atom *atom = fx_table_get(&algebra->functions, key, sizeof key);
    if (!atom) {
        int scope = (int)fx_max(fx_dim_scope(a), fx_dim_scope(b));
        atom = new_atom(algebra, (fx_atom){.kind = kind, .a = a, .b = b, .scope = scope, .weight = weight});
        fx_table_put(algebra->arena, &algebra->functions, fx_arena_copy(algebra->arena, key, sizeof key), sizeof key,
                     atom);
    }
    return atom->dim;
}

fx_atom *fx_dim_atom(fx_dim dim) {
    fx_atom *first = fx_dim_is_formula(dim) ? fx_polynomial_of(dim)->terms[0].atoms[0] : NULL;
    return first && first->dim == dim ? first : NULL;
}

int fx_dim_scope(fx_dim dim) {
    return fx_dim_is_formula(dim) ? fx_polynomial_of(dim)->scope : 0;
}

fx_dim fx_map_atoms(fx_dim dim, fx_dim (*replace)(const fx_atom *, void *), void *context) {
    if (!fx_dim_is_formula(dim))
        return dim;
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    fx_dim total = 0;
    for (const fx_monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        fx_dim product = term->coefficient;
        for (int i = fx_term_degree(term); i--;)
            product = fx_dim_mul(product, replace(term->atoms[i], context));
        total = fx_dim_add(total, product);
    }
    return total;
}

typedef struct {
    fx_dim (*replace)(const fx_atom *, void *);
    void *context;
} rewriting;

static fx_dim rewrite_atom(const fx_atom *atom, void *context) {
    const rewriting *how = context;
    if (fx_atom_is_leaf(atom))
        return how->replace(atom, how->context);
    fx_dim a = fx_map_atoms(atom->a, rewrite_atom, context);
    return fx_apply(atom->kind, a, fx_map_atoms(atom->b, rewrite_atom, context));
}

fx_dim fx_dim_rewrite(fx_dim dim, fx_dim (*replace)(const fx_atom *, void *), void *context) {
    return fx_map_atoms(dim, rewrite_atom, &(rewriting){replace, context});
}

void fx_dim_each_leaf(fx_dim dim, void (*visit)(const fx_atom *, void *), void *context) {
    if (!fx_dim_is_formula(dim))
        return;
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    for (int t = polynomial->count; t--;)
        for (int i = fx_term_degree(&polynomial->terms[t]); i--;) {
            const fx_atom *atom = polynomial->terms[t].atoms[i];
            if (fx_atom_is_leaf(atom)) {
                visit(atom, context);
            } else {
                fx_dim_each_leaf(atom->a, visit, context);
                fx_dim_each_leaf(atom->b, visit, context);
            }
        }
}

bool fx_dim_mentions(fx_dim dim, const fx_atom *wanted) {
    if (!fx_dim_is_formula(dim))
        return false;
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    for (const fx_monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++)
        for (int i = 0; i < fx_term_degree(term); i++) {
            const fx_atom *atom = term->atoms[i];
            if (atom == wanted ||
                (!fx_atom_is_leaf(atom) && (fx_dim_mentions(atom->a, wanted) || fx_dim_mentions(atom->b, wanted))))
                return true;
        }
    return false;
}

static void note_kind(const fx_atom *leaf, void *context) {
    fx_atom_kind *kind = context;
    *kind = leaf->kind > *kind ? leaf->kind : *kind;
}

fx_atom_kind fx_dim_kind(fx_dim dim) {
    fx_atom_kind kind = dim == FX_DIM_NONE ? FX_ATOM_OPAQUE : FX_ATOM_AXIS;
    fx_dim_each_leaf(dim, note_kind, &kind);
    return kind;
}
