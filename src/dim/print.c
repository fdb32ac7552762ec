/* Formulas as a person would write them, in Python's syntax. */
#include "dim/print.h"

#include <inttypes.h>
#include <stdlib.h>

#include "dim/polynomial.h"

typedef struct {
    fx_text *text;
    fx_dim (*value_of)(const fx_atom *, void *);
    void *context;
} printer;

/* Printing only reads, so that it needs no guard and many threads may do it. It works on copies of sums. */
static void print_sum(const printer *out, fx_sum sum);

static void print_dim(const printer *out, fx_dim dim) {
    print_sum(out, fx_sum_of(dim));
}

static void print_operand(const printer *out, fx_sum sum, bool on_right) {
    const fx_monomial *term = &sum.terms[0];
    bool bare = sum.count == 0 || (sum.count == 1 && !term->atoms[0] && term->coefficient > 0);
    if (sum.count == 1 && term->atoms[0])
        bare = on_right ? term->coefficient == 1 && !term->atoms[1] && term->atoms[0]->kind != FX_ATOM_DIV
                        : term->coefficient > 0;
    fx_text_add(out->text, "%s", bare ? "" : "(");
    print_sum(out, sum);
    fx_text_add(out->text, "%s", bare ? "" : ")");
}

static void print_division(const printer *out, fx_sum top, const char *symbol, fx_dim bottom) {
    print_operand(out, top, false);
    fx_text_add(out->text, " %s ", symbol);
    print_operand(out, fx_sum_of(bottom), true);
}

/* Whether the sum is n - n // k * k, or with `sign` -1 its negative. Returns the atom n // k. */
static const fx_atom *as_remainder(const fx_sum *sum, int sign) {
    for (const fx_monomial *term = sum->terms; term < sum->terms + sum->count; term++) {
        const fx_atom *atom = term->atoms[0];
        if (fx_term_degree(term) != 1 || atom->kind != FX_ATOM_DIV || !fx_dim_is_number(atom->b) ||
            term->coefficient != -sign * atom->b)
            continue;
        fx_sum rest = *sum, top = fx_sum_of(atom->a);
        fx_sum_add(&rest, term, -term->coefficient);
        for (int i = 0; i < top.count; i++)
            fx_sum_add(&rest, &top.terms[i], -sign * top.terms[i].coefficient);
        if (!rest.count && !rest.overflowed)
            return atom;
    }
    return NULL;
}

/* a compared with 0, with terms moved across so that none is negative. */
static void print_comparison(const printer *out, fx_dim a, const char *symbol, const char *mirrored) {
    fx_sum all = fx_sum_of(a), left = fx_sum_of(0), right = fx_sum_of(0);
    const fx_atom *remainder = symbol == mirrored ? as_remainder(&all, -1) : NULL;
    if (remainder) {
        print_division(out, fx_sum_of(remainder->a), "%", remainder->b);
        fx_text_add(out->text, " %s 0", symbol);
        return;
    }
    bool rising = false, falling = false;
    for (const fx_monomial *term = all.terms; term < all.terms + all.count && term->atoms[0]; term++) {
        rising |= term->coefficient > 0;
        falling |= term->coefficient < 0;
    }
    for (const fx_monomial *term = all.terms; term < all.terms + all.count; term++) {
        bool on_left = term->atoms[0] || (rising && falling) ? term->coefficient > 0 : !rising;
        fx_sum_add(on_left ? &left : &right, term, on_left ? term->coefficient : -term->coefficient);
    }
    /* A lone atom reads best on the left, and a number on the right. */
    bool lone_right = right.count == 1 && fx_term_degree(right.terms) == 1 && right.terms[0].coefficient == 1;
    bool swap = !rising || (lone_right && (left.count > 1 || fx_term_degree(left.terms) > 1));
    print_sum(out, swap ? right : left);
    fx_text_add(out->text, " %s ", swap ? mirrored : symbol);
    print_sum(out, swap ? left : right);
}

static void print_condition(const printer *out, const fx_atom *atom, bool denied) {
    const char *equality = denied ? "!=" : "==";
    if (atom->kind == FX_ATOM_ZERO)
        print_comparison(out, atom->a, equality, equality);
    else
        print_comparison(out, atom->a, denied ? "<" : ">=", denied ? ">" : "<=");
}

/* `shift` is added to a quotient, inside the division. */
static void print_atom(const printer *out, const fx_atom *atom, int64_t shift, bool first_factor) {
    if (fx_atom_is_leaf(atom)) {
        fx_dim value = out->value_of ? out->value_of(atom, out->context) : FX_DIM_NONE;
        if (value == FX_DIM_NONE)
            fx_text_add(out->text, "%s", atom->name);
        else
            fx_text_add(out->text, "%" PRId64, value);
    } else if (atom->kind == FX_ATOM_DIV) {
        fx_sum top = fx_sum_of(atom->a);
        if (shift)
            fx_sum_add(&top, &(fx_monomial){0}, shift * atom->b);
        fx_text_add(out->text, "%s", first_factor ? "" : "(");
        print_division(out, top, "//", atom->b);
        fx_text_add(out->text, "%s", first_factor ? "" : ")");
    } else if (fx_atom_is_condition(atom)) {
        fx_text_add(out->text, "(");
        print_condition(out, atom, false);
        fx_text_add(out->text, ")");
    } else {
        fx_text_add(out->text, "%s(",
                    atom->kind == FX_ATOM_MIN   ? "min"
                    : atom->kind == FX_ATOM_MAX ? "max"
                                                : "broadcast");
        print_dim(out, atom->a);
        fx_text_add(out->text, ", ");
        print_dim(out, atom->b);
        fx_text_add(out->text, ")");
    }
}

static void print_term(const printer *out, const fx_monomial *term, int64_t shift, bool first) {
    int degree = fx_term_degree(term);
    int64_t size = llabs(term->coefficient);
    bool negated = first && term->coefficient < 0;
    bool factor_last = degree == 1 && term->atoms[0]->kind == FX_ATOM_DIV && !negated;
    fx_text_add(out->text, "%s", negated ? "-" : first ? "" : term->coefficient < 0 ? " - " : " + ");
    bool has_factor = !degree || (size != 1 && !factor_last);
    if (has_factor)
        fx_text_add(out->text, "%" PRId64, size);
    for (int i = degree; i--; has_factor = true) {
        fx_text_add(out->text, "%s", has_factor ? " * " : "");
        print_atom(out, term->atoms[i], shift, !has_factor && !negated);
    }
    if (size != 1 && factor_last)
        fx_text_add(out->text, " * %" PRId64, size);
}

static void print_sum(const printer *out, fx_sum sum) {
    const fx_monomial *lead = &sum.terms[0],
                      *constant = sum.count && !sum.terms[sum.count - 1].atoms[0] ? &sum.terms[sum.count - 1] : NULL;
    const fx_atom *remainder = as_remainder(&sum, 1);
    if (sum.overflowed || !sum.count) {
        fx_text_add(out->text, "%s", sum.overflowed ? "?" : "0");
    } else if (remainder) {
        print_division(out, fx_sum_of(remainder->a), "%", remainder->b);
    } else if (sum.count == 2 && constant && fx_term_degree(lead) == 1 && lead->atoms[0]->kind == FX_ATOM_DIV &&
               fx_dim_is_number(lead->atoms[0]->b) && lead->coefficient > 0 && constant->coefficient < 0 &&
               constant->coefficient % lead->coefficient == 0 &&
               fx_dim_mul(constant->coefficient, lead->atoms[0]->b) != FX_DIM_NONE) {
        print_term(out, lead, constant->coefficient / lead->coefficient, true);
    } else {
        /* Positive terms first; within each sign older atoms first, and the constant last. */
        int printed = 0, varying = sum.count - (constant != NULL);
        for (int negative = 0; negative < 2; negative++) {
            for (int i = varying; i--;)
                if ((sum.terms[i].coefficient < 0) == negative)
                    print_term(out, &sum.terms[i], 0, !printed++);
            if (constant && (negative || (!printed && constant->coefficient > 0))) {
                print_term(out, constant, 0, !printed++);
                constant = NULL;
            }
        }
    }
}

/* At the top a condition needs no brackets, a product of conditions reads "and", and 1 - c reads as c's denial. */
static void print_top(const printer *out, fx_dim dim, bool denied) {
    fx_sum sum = fx_sum_of(dim);
    const fx_monomial *lead = &sum.terms[0];
    int degree = sum.count ? fx_term_degree(lead) : 0, conditions = 0;
    for (int i = 0; i < degree; i++)
        conditions += fx_atom_is_condition(lead->atoms[i]);
    bool plain = sum.count == 1 && lead->coefficient == 1;
    bool inverse = sum.count == 2 && lead->coefficient == -1 && fx_constant_part(dim) == 1;
    if (!conditions || conditions < degree || !(plain || inverse)) {
        print_sum(out, sum);
        fx_text_add(out->text, "%s", denied ? " == 0" : "");
        return;
    }
    denied ^= inverse;
    for (int i = degree; i--;) {
        print_condition(out, lead->atoms[i], denied);
        fx_text_add(out->text, "%s", !i ? "" : denied ? " or " : " and ");
    }
}

void fx_dim_print(fx_text *text, fx_dim dim) {
    print_top(&(printer){.text = text}, dim, false);
}

void fx_dim_print_broken(fx_text *text, fx_dim condition, fx_dim (*value_of)(const fx_atom *, void *), void *context) {
    print_top(&(printer){text, value_of, context}, condition, true);
}

fx_brief fx_dim_brief(fx_dim dim) {
    fx_brief brief;
    fx_text text = fx_text_into(&brief);
    fx_dim_print(&text, dim);
    return brief;
}
