/* Bounds on formulas, and the questions that they answer. */
#include "base/memory.h"
#include "dim/polynomial.h"

#define UNBOUNDED FX_DIM_LIMIT

/* Atoms that one proof may replace by their bounds. Each can double the work. */
enum { PROOF_DEPTH = 4 };

static const fx_range anything = {-UNBOUNDED, UNBOUNDED};

/* A bound that reached the limit stays there only if that makes the range wider. */
static fx_range settle(__int128 low, __int128 high) {
    return (fx_range){low <= -UNBOUNDED  ? -UNBOUNDED
                      : low >= UNBOUNDED ? UNBOUNDED - 1
                                         : (int64_t)low,
                      high >= UNBOUNDED    ? UNBOUNDED
                      : high <= -UNBOUNDED ? 1 - UNBOUNDED
                                           : (int64_t)high};
}

static fx_range add_ranges(fx_range a, fx_range b) {
    return settle(a.low == -UNBOUNDED || b.low == -UNBOUNDED ? -UNBOUNDED : (__int128)a.low + b.low,
                  a.high == UNBOUNDED || b.high == UNBOUNDED ? UNBOUNDED : (__int128)a.high + b.high);
}

static fx_range multiply_ranges(fx_range a, fx_range b) {
    __int128 corners[] = {(__int128)a.low * b.low, (__int128)a.low * b.high, (__int128)a.high * b.low,
                          (__int128)a.high * b.high};
    __int128 low = corners[0], high = corners[0];
    for (int i = 1; i < 4; i++) {
        low = corners[i] < low ? corners[i] : low;
        high = corners[i] > high ? corners[i] : high;
    }
    return settle(low, high);
}

static fx_range divide_ranges(fx_range a, fx_range b) {
    if (b.low < 0 || b.high < 1)
        return anything;
    int64_t least = fx_max(b.low, 1);
    return (fx_range){a.low == -UNBOUNDED ? a.low
                      : a.low < 0         ? fx_floor_div(a.low, least)
                                          : a.low / b.high,
                      a.high == UNBOUNDED ? a.high
                      : a.high < 0        ? fx_floor_div(a.high, b.high)
                                          : a.high / least};
}

static fx_range interval(fx_dim dim, int depth);

static fx_range atom_interval(const fx_algebra *algebra, const fx_atom *atom, int depth) {
    /* A leaf's bounds may be leaves with bounds of their own, in a chain as long as the graph. */
    if (fx_atom_is_leaf(atom) && depth++ > PROOF_DEPTH)
        return atom->range;
    fx_range a = interval(atom->a, depth), b = interval(atom->b, depth), range = {0, 1};
    switch (atom->kind) {
    case FX_ATOM_AXIS: range = (fx_range){fx_min(algebra->least_axis, atom->range.high), UNBOUNDED}; break;
    case FX_ATOM_MEASURE:
    case FX_ATOM_OPAQUE: range = (fx_range){a.low, b.high}; break;
    case FX_ATOM_DIV: range = divide_ranges(a, b); break;
    case FX_ATOM_MIN: range = (fx_range){fx_min(a.low, b.low), fx_min(a.high, b.high)}; break;
    case FX_ATOM_EITHER: range = (fx_range){a.low > 0 || b.low > 0, a.high > 0 || b.high > 0}; break;
    case FX_ATOM_MAX: range = (fx_range){fx_max(a.low, b.low), fx_max(a.high, b.high)}; break;
    case FX_ATOM_BROADCAST: range = (fx_range){fx_min(a.low, b.low), fx_max(a.high, b.high)}; break;
    case FX_ATOM_NOT_NEGATIVE: range = (fx_range){a.low >= 0, a.high >= 0}; break;
    case FX_ATOM_ZERO: range.high = a.low <= 0 && a.high >= 0; break;
    }
    return (fx_range){fx_max(range.low, atom->range.low), fx_min(range.high, atom->range.high)};
}

/* Takes each atom as independent of the others. */
static fx_range interval(fx_dim dim, int depth) {
    if (!fx_dim_is_formula(dim))
        return dim == FX_DIM_NONE ? anything : settle(dim, dim);
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    fx_range total = {0, 0};
    for (const fx_monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        fx_range product = settle(term->coefficient, term->coefficient);
        for (int i = 0; i < fx_term_degree(term); i++)
            product = multiply_ranges(product, atom_interval(polynomial->algebra, term->atoms[i], depth));
        total = add_ranges(total, product);
    }
    return total;
}

static int64_t lower_bound(fx_dim dim, int depth);

static int64_t bound_with(fx_dim factor, fx_dim value, fx_dim rest, int depth) {
    return lower_bound(fx_dim_add(fx_dim_mul(factor, value), rest), depth);
}

/* A lower bound on factor * atom + rest, from what the atom is. `rises` says that the factor is not negative. */
static int64_t bound_through(const fx_atom *atom, fx_dim factor, bool rises, fx_dim rest, int depth) {
    if (fx_atom_is_leaf(atom)) {
        fx_dim bound = rises ? atom->a : atom->b;
        fx_range range = interval(atom->dim, 0);
        int64_t end = rises ? range.low : range.high;
        if (!fx_dim_is_formula(bound))
            bound = end > -UNBOUNDED && end < UNBOUNDED ? end : FX_DIM_NONE;
        return bound == FX_DIM_NONE ? -UNBOUNDED : bound_with(factor, bound, rest, depth);
    }
    if (atom->kind == FX_ATOM_DIV && fx_dim_is_number(atom->b)) {
        /* n - (k - 1) <= k * (n // k) <= n */
        int64_t k = atom->b,
                scaled = bound_with(factor, fx_dim_sub(atom->a, rises ? k - 1 : 0), fx_dim_mul(rest, k), depth);
        return scaled == -UNBOUNDED ? scaled : -fx_floor_div(-scaled, k);
    }
    if (atom->kind != FX_ATOM_MIN && atom->kind != FX_ATOM_MAX && atom->kind != FX_ATOM_BROADCAST)
        return -UNBOUNDED;
    int64_t first = bound_with(factor, atom->a, rest, depth), second = bound_with(factor, atom->b, rest, depth);
    bool either_serves = atom->kind == (rises ? FX_ATOM_MAX : FX_ATOM_MIN);
    return either_serves ? fx_max(first, second) : fx_min(first, second);
}

static const fx_atom *newest_atom(const fx_polynomial *polynomial) {
    const fx_atom *newest = polynomial->terms[0].atoms[0];
    for (int i = 1; i < polynomial->count && polynomial->terms[i].atoms[0]; i++)
        if (polynomial->terms[i].atoms[0]->id > newest->id)
            newest = polynomial->terms[i].atoms[0];
    return newest;
}

static int64_t lower_bound(fx_dim dim, int depth) {
    int64_t best = interval(dim, 0).low;
    if (!fx_dim_is_formula(dim))
        return best;
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    int64_t constant = fx_constant_part(dim);
    if (polynomial->count - (constant != 0) < 2 && fx_term_degree(&polynomial->terms[0]) == 1 &&
        fx_atom_is_leaf(polynomial->terms[0].atoms[0]))
        return best;
    fx_dim varying = fx_dim_sub(dim, constant);
    if (fx_dim_is_formula(varying)) {
        fx_range known = {fx_polynomial_of(varying)->floor, UNBOUNDED};
        best = fx_max(best, add_ranges(known, settle(constant, constant)).low);
    }

    /* The newest atom is defined by older ones, so replacing it is what lets terms cancel. */
    const fx_atom *atom = newest_atom(polynomial);
    fx_dim factor, rest;
    if (depth == 0 || !fx_split_on(dim, atom, &factor, &rest))
        return best;
    fx_range sign = interval(factor, 0);
    if (sign.low < 0 && sign.high > 0)
        return best;
    return fx_max(best, bound_through(atom, factor, sign.low >= 0, rest, depth - 1));
}

static int64_t cached_lower_bound(fx_dim dim) {
    if (!fx_dim_is_formula(dim))
        return interval(dim, 0).low;
    fx_polynomial *polynomial = fx_polynomial_of(dim);
    if (polynomial->bounded_epoch != polynomial->algebra->epoch + 1) {
        polynomial->lower_bound = lower_bound(dim, PROOF_DEPTH);
        polynomial->bounded_epoch = polynomial->algebra->epoch + 1;
    }
    return polynomial->lower_bound;
}

fx_range fx_dim_range(fx_dim dim) {
    return (fx_range){cached_lower_bound(dim), -cached_lower_bound(fx_dim_sub(0, dim))};
}

fx_answer fx_formula_is_at_least(fx_dim a, fx_dim b) {
    if (cached_lower_bound(fx_dim_sub(a, b)) >= 0)
        return FX_YES;
    return cached_lower_bound(fx_dim_sub(b, a)) > 0 ? FX_NO : FX_MAYBE;
}

fx_answer fx_formula_is_equal(fx_dim a, fx_dim b) {
    fx_dim difference = fx_dim_sub(a, b);
    if (!fx_dim_is_formula(difference))
        return difference == FX_DIM_NONE ? FX_MAYBE : difference ? FX_NO : FX_YES;
    fx_range range = fx_dim_range(difference);
    if (range.low > 0 || range.high < 0 || fx_constant_part(difference) % fx_common_factor(difference, 0))
        return FX_NO;
    return range.low == 0 && range.high == 0 ? FX_YES : FX_MAYBE;
}
