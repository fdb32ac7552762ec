/* Polynomials in a few symbols, with real coefficients. The passes that find layers work out what some maps compute as
 * one, and so need not know how a framework has ordered or grouped them. */
#pragma once

#include "graph/graph.h"

enum { FX_SYMBOLS = 16, FX_MOST_MONOMIALS = 6 };

typedef struct fx_monomial {
    double factor;
    int8_t powers[FX_SYMBOLS];
} fx_monomial;

/* With no terms it is 0. */
typedef struct fx_terms {
    int count; /* negative if it stands for nothing, which every operation passes on */
    fx_monomial at[FX_MOST_MONOMIALS];
} fx_terms;

#define FX_NO_TERMS ((fx_terms){.count = -1})

/* An infinity or NaN gives no terms. */
fx_terms fx_terms_number(double number);
fx_terms fx_terms_symbol(int symbol, int power);

/* a + factor * b. Like terms cancel if they do so within the rounding of float32 constants. */
fx_terms fx_terms_add(fx_terms a, double factor, fx_terms b);
fx_terms fx_terms_scale(fx_terms terms, double factor);

/* The product of 0 and a symbol gives no terms, since that may be infinite. */
fx_terms fx_terms_mul(fx_terms a, fx_terms b);

/* For an exponent of 1, 2 or 3; others give no terms. */
fx_terms fx_terms_power(fx_terms base, double exponent);

bool fx_terms_same(fx_terms a, fx_terms b);

/* What multiplies exactly this power of a symbol. */
fx_terms fx_terms_coefficient(fx_terms terms, int symbol, int power);

/* A bit for each symbol that occurs; all bits if it stands for nothing. */
uint32_t fx_terms_symbols(fx_terms terms);

/* NaN unless it is a number. */
double fx_terms_value(fx_terms terms);

/* The number that all of a float32 constant's elements are; else NaN. */
double fx_uniform_value(const fx_value *value);
