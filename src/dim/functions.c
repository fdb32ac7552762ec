/* Division, min, max, broadcast and conditions: each simplifies what it can, and makes an atom of the rest. */
#include <stdlib.h>

#include "dim/polynomial.h"

static int64_t leading_coefficient(fx_dim dim) {
    return fx_polynomial_of(dim)->terms[0].coefficient;
}

/* Each coefficient divided by k. The constant rounds down, and the others toward zero. */
static fx_dim divide_terms(fx_dim dim, int64_t k) {
    fx_sum all = fx_sum_of(dim), quotient = fx_sum_of(0);
    quotient.algebra = all.algebra;
    for (const fx_monomial *term = all.terms; term < all.terms + all.count; term++)
        fx_sum_add(&quotient, term, term->atoms[0] ? term->coefficient / k : fx_floor_div(term->coefficient, k));
    return fx_sum_finish(&quotient);
}

/* For a formula whose coefficients are all smaller than k. */
static fx_dim divide_remainder(fx_dim a, int64_t k) {
    if (leading_coefficient(a) < 0)
        return fx_dim_sub(0, fx_dim_ceil_div(fx_dim_sub(0, a), k));
    int64_t factor = fx_common_factor(a, k);
    if (factor > 1)
        return fx_dim_div(divide_terms(a, factor), k / factor);
    const fx_polynomial *polynomial = fx_polynomial_of(a);
    for (const fx_monomial *term = polynomial->terms; term < polynomial->terms + polynomial->count; term++) {
        const fx_atom *inner = term->atoms[0];
        /* (n // m + r) // k is (n + r * m) // (m * k) */
        if (fx_term_degree(term) == 1 && term->coefficient == 1 && inner->kind == FX_ATOM_DIV &&
            fx_dim_is_number(inner->b) && polynomial->count - (fx_constant_part(a) != 0) == 1) {
            fx_dim rest = fx_dim_mul(fx_dim_sub(a, inner->dim), inner->b);
            return fx_dim_div(fx_dim_add(inner->a, rest), fx_dim_mul(inner->b, k));
        }
    }
    fx_range range = fx_dim_range(a);
    if (range.low > -FX_DIM_LIMIT && range.high < FX_DIM_LIMIT &&
        fx_floor_div(range.low, k) == fx_floor_div(range.high, k))
        return fx_floor_div(range.low, k);
    return fx_function_atom(FX_ATOM_DIV, a, k);
}

fx_dim fx_formula_div(fx_dim a, fx_dim b) {
    if (a == FX_DIM_NONE || b == FX_DIM_NONE || b == 0)
        return FX_DIM_NONE;
    if (fx_dim_is_formula(b)) {
        fx_dim exact = fx_exact_quotient(a, b);
        if (exact != FX_DIM_NONE)
            return exact;
        /* Cancel an atom that both have throughout. */
        const fx_monomial *lead = &fx_polynomial_of(b)->terms[0];
        for (int i = 0; i < fx_term_degree(lead); i++) {
            fx_dim top = fx_exact_quotient(a, lead->atoms[i]->dim), bottom = fx_exact_quotient(b, lead->atoms[i]->dim);
            if (top != FX_DIM_NONE && bottom != FX_DIM_NONE)
                return fx_dim_div(top, bottom);
        }
        int64_t factor = fx_common_factor(b, llabs(fx_constant_part(b)));
        factor = fx_dim_is_formula(a) ? fx_common_factor(a, factor) : factor;
        if (factor > 1 && fx_constant_part(a) % factor == 0)
            return fx_dim_div(divide_terms(a, factor), divide_terms(b, factor));
        return fx_function_atom(FX_ATOM_DIV, a, b);
    }
    if (b < 0)
        return fx_dim_div(fx_dim_sub(0, a), -b);
    fx_dim whole = divide_terms(a, b), rest = fx_formula_add(a, -b, whole);
    return fx_dim_add(whole, fx_dim_is_formula(rest) ? divide_remainder(rest, b) : fx_dim_div(rest, b));
}

/* Puts a commutative function's operands in one order: older atoms first, numbers last. */
static fx_dim commutative(fx_atom_kind kind, fx_dim a, fx_dim b) {
    bool swap = fx_dim_is_number(a);
    if (fx_dim_is_formula(a) && fx_dim_is_formula(b)) {
        int a_id = fx_polynomial_of(a)->terms[0].atoms[0]->id, b_id = fx_polynomial_of(b)->terms[0].atoms[0]->id;
        swap = a_id != b_id ? a_id > b_id : leading_coefficient(a) > leading_coefficient(b);
    }
    return fx_function_atom(kind, swap ? b : a, swap ? a : b);
}

fx_dim fx_formula_extreme(fx_dim a, fx_dim b, bool largest) {
    if (a == FX_DIM_NONE || b == FX_DIM_NONE)
        return FX_DIM_NONE;
    if (fx_dim_is_at_least(a, b) == FX_YES)
        return largest ? a : b;
    if (fx_dim_is_at_least(b, a) == FX_YES)
        return largest ? b : a;
    fx_atom_kind kind = largest ? FX_ATOM_MAX : FX_ATOM_MIN;
    /* max(max(x, 2), 3) is max(x, 3) */
    const fx_atom *inner = fx_dim_atom(fx_dim_is_number(a) ? b : a);
    fx_dim number = fx_dim_is_number(a) ? a : b;
    if (inner && inner->kind == kind && fx_dims_are_numbers(inner->b, number))
        return fx_formula_extreme(inner->a, number, largest);
    return commutative(kind, a, b);
}

bool fx_broadcast_includes(fx_dim whole, fx_dim part) {
    const fx_atom *atom = fx_dim_atom(whole);
    return whole == part || (atom && atom->kind == FX_ATOM_BROADCAST &&
                             (fx_broadcast_includes(atom->a, part) || fx_broadcast_includes(atom->b, part)));
}

fx_dim fx_dim_broadcast(fx_dim a, fx_dim b) {
    if (a == 1 || b == 1)
        return a == 1 ? b : a;
    if (fx_dim_is_number(a) || fx_dim_is_number(b))
        return fx_dim_is_number(a) ? a : b;
    if (fx_broadcast_includes(a, b) || fx_dim_is_equal(a, 1) == FX_NO)
        return a;
    if (fx_broadcast_includes(b, a) || fx_dim_is_equal(b, 1) == FX_NO)
        return b;
    return commutative(FX_ATOM_BROADCAST, a, b);
}

fx_dim fx_dim_at_least(fx_dim a, fx_dim b) {
    fx_answer answer = fx_dim_is_at_least(a, b);
    fx_dim difference = fx_dim_sub(a, b);
    if (answer != FX_MAYBE || difference == FX_DIM_NONE)
        return answer == FX_MAYBE ? FX_DIM_NONE : answer == FX_YES;
    difference = divide_terms(difference, fx_common_factor(difference, 0));
    /* n // k + c >= 0 is n + c * k >= 0, and c - n // k >= 0 is c * k + k - 1 - n >= 0 */
    int64_t constant = fx_constant_part(difference), sign = leading_coefficient(difference);
    const fx_atom *atom = fx_dim_atom(fx_dim_mul(fx_dim_sub(difference, constant), sign));
    if (atom && atom->kind == FX_ATOM_DIV && fx_dim_is_number(atom->b) && sign == 1)
        return fx_dim_at_least(atom->a, fx_dim_mul(-constant, atom->b));
    if (atom && atom->kind == FX_ATOM_DIV && fx_dim_is_number(atom->b) && sign == -1)
        return fx_dim_at_least(fx_dim_sub(fx_dim_mul(fx_dim_add(constant, 1), atom->b), 1), atom->a);
    return fx_function_atom(FX_ATOM_NOT_NEGATIVE, difference, 0);
}

/* x == min(x, 12) is x <= 12, and min(x, 12) == 1 is x == 1. FX_DIM_NONE if the difference has no such form. */
static fx_dim is_zero_by_choice(fx_dim difference) {
    const fx_atom *choice = fx_polynomial_of(difference)->terms[0].atoms[0];
    fx_dim factor, rest;
    if ((choice->kind != FX_ATOM_MIN && choice->kind != FX_ATOM_MAX) ||
        !fx_split_on(difference, choice, &factor, &rest) || !fx_dim_is_number(factor))
        return FX_DIM_NONE;
    const bool least = choice->kind == FX_ATOM_MIN;
    const fx_dim with_a = fx_formula_add(rest, factor, choice->a), with_b = fx_formula_add(rest, factor, choice->b);
    if (with_a == 0 || with_b == 0)
        return (with_a == 0) == least ? fx_dim_at_least(choice->b, choice->a) : fx_dim_at_least(choice->a, choice->b);
    if (!fx_dim_is_number(with_b))
        return FX_DIM_NONE;
    return ((with_b > 0) == (factor > 0)) == least ? fx_dim_equal(with_a, 0) : 0;
}

fx_dim fx_dim_equal(fx_dim a, fx_dim b) {
    fx_answer answer = fx_dim_is_equal(a, b);
    fx_dim difference = fx_dim_sub(a, b);
    if (answer != FX_MAYBE || difference == FX_DIM_NONE)
        return answer == FX_MAYBE ? FX_DIM_NONE : answer == FX_YES;
    int64_t factor = fx_common_factor(difference, 0);
    difference = fx_exact_quotient(difference, leading_coefficient(difference) < 0 ? -factor : factor);
    /* A factor that is never 0 can go. */
    for (int i = 0; fx_dim_is_formula(difference) && i < fx_term_degree(&fx_polynomial_of(difference)->terms[0]); i++) {
        fx_dim atom = fx_polynomial_of(difference)->terms[0].atoms[i]->dim, rest = fx_exact_quotient(difference, atom);
        if (rest != FX_DIM_NONE && fx_dim_is_equal(atom, 0) == FX_NO)
            return fx_dim_equal(rest, 0);
    }
    const fx_atom *quotient = fx_dim_atom(difference);
    if (quotient && quotient->kind == FX_ATOM_DIV && fx_dim_is_number(quotient->b) &&
        fx_dim_is_at_least(quotient->a, 0) == FX_YES)
        return fx_dim_at_least(quotient->b - 1, quotient->a);
    const fx_dim simpler = fx_dim_is_formula(difference) ? is_zero_by_choice(difference) : FX_DIM_NONE;
    return simpler != FX_DIM_NONE ? simpler : fx_function_atom(FX_ATOM_ZERO, difference, 0);
}

fx_dim fx_dim_not(fx_dim condition) {
    const fx_atom *atom = fx_dim_atom(condition);
    return atom && atom->kind == FX_ATOM_NOT_NEGATIVE ? fx_dim_at_least(-1, atom->a) : fx_dim_sub(1, condition);
}

fx_dim fx_dim_either(fx_dim a, fx_dim b) {
    if (a == 1 || b == 1 || (fx_dim_is_formula(a) && fx_dim_is_formula(b) && fx_dim_not(a) == b))
        return 1;
    if (a == 0 || b == 0 || a == b)
        return a ? a : b;
    return fx_dims_are_numbers(a, b) ? 1 : fx_function_atom(FX_ATOM_EITHER, a, b);
}

fx_dim fx_dim_select(fx_dim condition, fx_dim then, fx_dim otherwise) {
    if (fx_dim_is_number(condition) || then == otherwise)
        return condition ? then : otherwise;
    const fx_atom *atom = fx_dim_atom(condition);
    fx_dim gain = fx_dim_sub(then, otherwise);
    if (atom && atom->kind == FX_ATOM_NOT_NEGATIVE && gain != FX_DIM_NONE) {
        if (gain == atom->a || gain == fx_dim_add(atom->a, 1))
            return fx_dim_max(then, otherwise);
        if (gain == fx_dim_sub(0, atom->a) || gain == fx_dim_sub(-1, atom->a))
            return fx_dim_min(then, otherwise);
    }
    return fx_dim_add(otherwise, fx_dim_mul(condition, gain));
}

fx_dim fx_apply(fx_atom_kind kind, fx_dim a, fx_dim b) {
    switch (kind) {
    case FX_ATOM_DIV: return fx_dim_div(a, b);
    case FX_ATOM_MIN: return fx_dim_min(a, b);
    case FX_ATOM_MAX: return fx_dim_max(a, b);
    case FX_ATOM_BROADCAST: return fx_dim_broadcast(a, b);
    case FX_ATOM_NOT_NEGATIVE: return fx_dim_at_least(a, 0);
    case FX_ATOM_ZERO: return fx_dim_equal(a, 0);
    case FX_ATOM_EITHER: return fx_dim_either(a, b);
    default: return FX_DIM_NONE;
    }
}
