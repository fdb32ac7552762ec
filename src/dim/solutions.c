/* Among sizes that are a period apart, where the period is a multiple of every divisor, a formula is piecewise linear.
 * So each remainder is followed from one break to the next, however far apart those are. */
#include "dim/solutions.h"

#include "base/memory.h"
#include "base/watch.h"
#include "dim/polynomial.h"

enum { MOST_PIECES = 1 << 17 };

/* A formula at one size, and what each step of a period adds to it. */
typedef struct {
    int64_t value, slope;
} line;

typedef struct {
    fx_leaf_reader read;
    void *context;
    int64_t size, period;
    int64_t steps;  /* after this many, all lines so far still hold */
    int64_t factor; /* by which the period is too short, or 0 if no period would do */
} following;

static const line flat_zero = {0, 0};

static line give_up(following *work, int64_t factor) {
    work->factor = work->factor == 1 ? factor : work->factor;
    return flat_zero;
}

static line checked(following *work, fx_dim value, fx_dim slope) {
    return fx_dims_are_numbers(value, slope) ? (line){value, slope} : give_up(work, 0);
}

/* Whether a >= b. The piece ends where that changes. */
static bool is_at_least(following *work, line a, line b) {
    const line gap = checked(work, fx_dim_sub(a.value, b.value), fx_dim_sub(a.slope, b.slope));
    if (gap.value >= 0 ? gap.slope < 0 : gap.slope > 0)
        work->steps = fx_min(work->steps, gap.value >= 0 ? gap.value / -gap.slope : (-gap.value - 1) / gap.slope);
    return gap.value >= 0;
}

static bool is_equal(following *work, line a, line b) {
    return is_at_least(work, a, b) && is_at_least(work, b, a);
}

static line divide(following *work, line a, line b) {
    if (b.slope || b.value <= 0)
        return give_up(work, 0);
    const int64_t common = fx_gcd(b.value, a.slope);
    return common < b.value ? give_up(work, b.value / common)
                            : (line){fx_floor_div(a.value, b.value), a.slope / b.value};
}

static line follow(following *work, fx_dim dim);

static line follow_atom(following *work, const fx_atom *atom) {
    if (fx_atom_is_leaf(atom)) {
        const fx_dim value = work->read(atom, work->context);
        return value == FX_SOUGHT ? (line){work->size, work->period} : checked(work, value, 0);
    }
    const line a = follow(work, atom->a), b = follow(work, atom->b);
    switch (atom->kind) {
    case FX_ATOM_DIV: return divide(work, a, b);
    case FX_ATOM_MIN: return is_at_least(work, a, b) ? b : a;
    case FX_ATOM_BROADCAST: return is_equal(work, a, (line){1, 0}) ? b : a;
    case FX_ATOM_NOT_NEGATIVE: return (line){is_at_least(work, a, flat_zero), 0};
    case FX_ATOM_ZERO: return (line){is_equal(work, a, flat_zero), 0};
    default: return is_at_least(work, a, b) ? a : b; /* "either" is the greater, too */
    }
}

static line follow(following *work, fx_dim dim) {
    if (!fx_dim_is_formula(dim))
        return checked(work, dim, 0);
    const fx_polynomial *polynomial = fx_polynomial_of(dim);
    line total = flat_zero;
    for (const fx_monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        line product = {term->coefficient, 0};
        for (int i = 0; i < fx_term_degree(term); i++) {
            const line factor = follow_atom(work, term->atoms[i]);
            product = product.slope && factor.slope ? give_up(work, 0)
                                                    : checked(work, fx_dim_mul(product.value, factor.value),
                                                              fx_dim_add(fx_dim_mul(product.value, factor.slope),
                                                                         fx_dim_mul(product.slope, factor.value)));
        }
        total = checked(work, fx_dim_add(total.value, product.value), fx_dim_add(total.slope, product.slope));
    }
    return total;
}

static bool all_hold(following *work, const fx_clauses *clauses) {
    for (int i = 0; i < clauses->count; i++)
        if (!is_equal(work, follow(work, clauses->items[i].guard), flat_zero) &&
            is_equal(work, follow(work, clauses->items[i].condition), flat_zero))
            return false;
    return true;
}

static void find_runs(fx_arena *arena, following *work, const fx_clauses *clauses, int64_t least, fx_solutions *found) {
    int pieces = 0;
    for (int64_t first = least; first < least + work->period; first++)
        for (work->size = first; work->size <= FX_MAX_AXIS; work->size += (work->steps + 1) * work->period) {
            work->steps = (FX_MAX_AXIS - work->size) / work->period;
            const bool holds = all_hold(work, clauses);
            if (++pieces > MOST_PIECES)
                give_up(work, 0);
            if (work->factor != 1)
                return;
            const int64_t last = work->size + work->steps * work->period;
            fx_range *before = found->runs.count ? &found->runs.items[found->runs.count - 1] : NULL;
            if (holds && before && before->high + work->period == work->size)
                before->high = last;
            else if (holds)
                FX_PUSH(arena, found->runs, (fx_range){work->size, last});
        }
}

fx_solutions fx_solve(fx_arena *arena, const fx_clauses *clauses, int64_t least, fx_leaf_reader read, void *context) {
    for (fx_solutions found = {1}; found.period >= 1 && found.period <= FX_MAX_PERIOD; found.runs.count = 0) {
        fx_check(fx_watch_poll());
        following work = {read, context, .period = found.period, .factor = 1};
        find_runs(arena, &work, clauses, least, &found);
        if (work.factor == 1)
            return found;
        found.period = fx_dim_mul(found.period, work.factor);
    }
    return (fx_solutions){0};
}

fx_range fx_nearest_solutions(const fx_solutions *solutions, int64_t size) {
    fx_range nearest = {-1, -1};
    for (int i = 0; i < solutions->runs.count; i++) {
        const fx_range run = solutions->runs.items[i];
        const int64_t period = solutions->period;
        if (run.low <= size)
            nearest.low = fx_max(nearest.low, fx_min(run.high, size - (size - run.low) % period));
        const int64_t above = fx_max(run.low, run.high - (run.high - size) / period * period);
        if (run.high >= size && (nearest.high < 0 || above < nearest.high))
            nearest.high = above;
    }
    return nearest;
}
