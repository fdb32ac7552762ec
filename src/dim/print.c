/* Formulas as a person would write them, in Python's syntax. */
#include "dim/print.h"

#include <inttypes.h>
#include <stdlib.h>

#include "dim/polynomial.h"

typedef struct {
    fx_text *text;
    fx_dim (*value_of)(const fx_atom *, void *);
    void *context;
    bool exclusive; /* it writes x < 10 for x <= 9 */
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

/* Whether the sum is n - n // k * k, or with `sign` -1 its negative, plus a rest that has nothing of n. Returns the
 * atom n // k. */
static const fx_atom *as_remainder(const fx_sum *sum, int sign, fx_sum *rest) {
    for (const fx_monomial *term = sum->terms; term < sum->terms + sum->count; term++) {
        const fx_atom *atom = term->atoms[0];
        if (fx_term_degree(term) != 1 || atom->kind != FX_ATOM_DIV || !fx_dim_is_number(atom->b) ||
            term->coefficient != -sign * atom->b)
            continue;
        const fx_sum top = fx_sum_of(atom->a);
        bool cancels = true;
        *rest = *sum;
        fx_sum_add(rest, term, -term->coefficient);
        for (int i = 0; i < top.count; i++) {
            const int before = rest->count;
            fx_sum_add(rest, &top.terms[i], -sign * top.terms[i].coefficient);
            cancels &= rest->count < before || !top.terms[i].atoms[0];
        }
        if (cancels && !rest->overflowed)
            return atom;
    }
    return NULL;
}

/* Prints k * (a + m) * (b + n), such as the area of an image after a convolution, if the sum is that and a number.
 * Stores the number. With `only_whole`, that must be 0. */
static bool print_as_area(const printer *out, const fx_sum *sum, bool only_whole, int64_t *rest) {
    const fx_monomial *terms = sum->terms;
    const int64_t k = terms[0].coefficient;
    if (sum->count < 3 || sum->count > 4 || (sum->count == 4 && terms[3].atoms[0]) || fx_term_degree(terms) != 2 ||
        k < 1)
        return false;
    for (int i = 1; i <= 2; i++)
        if (fx_term_degree(&terms[i]) != 1 || terms[i].atoms[0] != terms[0].atoms[i - 1] || terms[i].coefficient % k)
            return false;
    *rest = fx_dim_sub(sum->count == 4 ? terms[3].coefficient : 0,
                       fx_dim_mul(terms[1].coefficient / k, terms[2].coefficient));
    if (*rest == FX_DIM_NONE || (only_whole && *rest))
        return false;
    if (k > 1)
        fx_text_add(out->text, "%" PRId64 " * ", k);
    for (int i = 2; i >= 1; i--) {
        fx_sum factor = fx_sum_of(terms[3 - i].coefficient / k);
        fx_sum_add(&factor, &terms[i], 1);
        print_operand(out, factor, true);
        fx_text_add(out->text, "%s", i == 2 ? " * " : "");
    }
    return true;
}

/* A sum compared with 0, with terms moved across so that none is negative. */
static void print_comparison(const printer *out, fx_sum all, const char *symbol, const char *mirrored) {
    fx_sum left = fx_sum_of(0), right = fx_sum_of(0);
    for (int sign = -1; sign <= 1; sign += 2) {
        fx_sum rest;
        const fx_atom *remainder = as_remainder(&all, sign, &rest);
        if (remainder) {
            print_division(out, fx_sum_of(remainder->a), "%", remainder->b);
            fx_text_add(out->text, " %s ", sign > 0 ? symbol : mirrored);
            for (int i = 0; i < rest.count; i++)
                rest.terms[i].coefficient *= -sign;
            print_sum(out, rest);
            return;
        }
    }
    int64_t offset;
    if (print_as_area(out, &all, false, &offset)) {
        fx_text_add(out->text, " %s %" PRId64, symbol, -offset);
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
    bool swap = !rising || (lone_right && (out->exclusive || left.count > 1 || fx_term_degree(left.terms) > 1));
    print_sum(out, swap ? right : left);
    fx_text_add(out->text, " %s ", swap ? mirrored : symbol);
    print_sum(out, swap ? left : right);
}

static void print_top(const printer *out, fx_dim dim, bool denied, bool in_and);

/* `in_and` says that it is one side of an "and", where an "or" needs brackets. */
static void print_condition(const printer *out, const fx_atom *atom, bool denied, bool in_and) {
    const char *equality = denied ? "!=" : "==";
    fx_sum sum = fx_sum_of(atom->a);
    if (atom->kind == FX_ATOM_EITHER) {
        fx_text_add(out->text, "%s", in_and && !denied ? "(" : "");
        print_top(out, atom->a, denied, denied);
        fx_text_add(out->text, denied ? " and " : " or ");
        print_top(out, atom->b, denied, denied);
        fx_text_add(out->text, "%s", in_and && !denied ? ")" : "");
    } else if (atom->kind == FX_ATOM_ZERO) {
        print_comparison(out, sum, equality, equality);
    } else if (out->exclusive) {
        fx_sum_add(&sum, &(fx_monomial){0}, 1);
        print_comparison(out, sum, denied ? "<=" : ">", denied ? ">=" : "<");
    } else {
        print_comparison(out, sum, denied ? "<" : ">=", denied ? ">" : "<=");
    }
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
        print_condition(out, atom, false, false);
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
    fx_sum rest;
    const fx_atom *remainder = as_remainder(&sum, 1, &rest);
    if (sum.overflowed || !sum.count) {
        fx_text_add(out->text, "%s", sum.overflowed ? "?" : "0");
    } else if (remainder && !rest.count) {
        print_division(out, fx_sum_of(remainder->a), "%", remainder->b);
    } else if (sum.count == 2 && constant && fx_term_degree(lead) == 1 && lead->atoms[0]->kind == FX_ATOM_DIV &&
               fx_dim_is_number(lead->atoms[0]->b) && lead->coefficient > 0 && constant->coefficient < 0 &&
               constant->coefficient % lead->coefficient == 0 &&
               fx_dim_mul(constant->coefficient, lead->atoms[0]->b) != FX_DIM_NONE) {
        print_term(out, lead, constant->coefficient / lead->coefficient, true);
    } else if (!print_as_area(out, &sum, true, &(int64_t){0})) {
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
static void print_top(const printer *out, fx_dim dim, bool denied, bool in_and) {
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
    const bool brackets = in_and && denied && degree > 1;
    fx_text_add(out->text, "%s", brackets ? "(" : "");
    for (int i = degree; i--;) {
        print_condition(out, lead->atoms[i], denied, degree > 1 ? !denied : in_and);
        fx_text_add(out->text, "%s", i ? (denied ? " or " : " and ") : brackets ? ")" : "");
    }
}

void fx_dim_print(fx_text *text, fx_dim dim) {
    fx_print_condition(text, dim, false);
}

void fx_print_condition(fx_text *text, fx_dim condition, bool exclusive) {
    print_top(&(printer){.text = text, .exclusive = exclusive}, condition, false, false);
}

void fx_print_broken(fx_text *text, fx_dim condition, bool exclusive, fx_dim (*value_of)(const fx_atom *, void *),
                     void *context) {
    print_top(&(printer){text, value_of, context, exclusive}, condition, true, false);
}

fx_brief fx_dim_brief(fx_dim dim) {
    fx_brief brief;
    fx_text text = fx_text_into(&brief);
    fx_dim_print(&text, dim);
    return brief;
}
