#include "cpu/pass/terms.h"

#include <math.h>
#include <stdlib.h>

/* A few roundings of float32. */
#define TOLERANCE 0x1p-21

enum { HIGHEST_POWER = 8 };

fx_terms fx_terms_number(double number) {
    return isfinite(number) ? (fx_terms){number != 0, {{number}}} : FX_NO_TERMS;
}

fx_terms fx_terms_symbol(int symbol, int power) {
    fx_terms terms = fx_terms_number(1);
    terms.at[0].powers[symbol] = (int8_t)power;
    return terms;
}

static void add_monomial(fx_terms *sum, fx_monomial term) {
    for (int i = 0; i < sum->count; i++) {
        if (memcmp(sum->at[i].powers, term.powers, sizeof term.powers) != 0)
            continue;
        sum->at[i].factor += term.factor;
        if (fabs(sum->at[i].factor) <= TOLERANCE * fabs(term.factor))
            sum->at[i] = sum->at[--sum->count];
        return;
    }
    if (sum->count < 0 || sum->count == FX_MOST_MONOMIALS)
        sum->count = -1;
    else
        sum->at[sum->count++] = term;
}

/* Adds the product of some terms and one more. Factors that are far from 1 could overflow where the graph does not, or
 * the reverse. */
static void add_product(fx_terms *sum, const fx_terms *terms, const fx_monomial *by) {
    for (int i = 0; i < terms->count; i++) {
        fx_monomial term = {terms->at[i].factor * by->factor};
        bool fits = fabs(term.factor) >= 0x1p-126 && fabs(term.factor) <= 0x1p64;
        for (int s = 0; s < FX_SYMBOLS; s++)
            fits &= abs(term.powers[s] = (int8_t)(terms->at[i].powers[s] + by->powers[s])) <= HIGHEST_POWER;
        sum->count = fits ? sum->count : -1;
        add_monomial(sum, term);
    }
}

fx_terms fx_terms_add(fx_terms a, double factor, fx_terms b) {
    add_product(&a, &b, &(fx_monomial){factor});
    return b.count < 0 ? b : a;
}

fx_terms fx_terms_scale(fx_terms terms, double factor) {
    return fx_terms_add((fx_terms){0}, factor, terms);
}

fx_terms fx_terms_mul(fx_terms a, fx_terms b) {
    if (a.count <= 0 || b.count <= 0)
        return fx_terms_number(fx_terms_value(a) * fx_terms_value(b));
    fx_terms product = {0};
    for (int i = 0; i < b.count; i++)
        add_product(&product, &a, &b.at[i]);
    return product;
}

fx_terms fx_terms_power(fx_terms base, double exponent) {
    if (exponent == 2 || exponent == 3)
        return fx_terms_mul(base, fx_terms_power(base, exponent - 1));
    return exponent == 1 ? base : FX_NO_TERMS;
}

bool fx_terms_same(fx_terms a, fx_terms b) {
    return !fx_terms_add(a, -1, b).count;
}

fx_terms fx_terms_coefficient(fx_terms terms, int symbol, int power) {
    fx_terms found = {terms.count < 0 ? -1 : 0};
    for (int i = 0; i < terms.count; i++)
        if (terms.at[i].powers[symbol] == power) {
            found.at[found.count] = terms.at[i];
            found.at[found.count++].powers[symbol] = 0;
        }
    return found;
}

uint32_t fx_terms_symbols(fx_terms terms) {
    uint32_t symbols = terms.count < 0 ? UINT32_MAX : 0;
    for (int i = 0; i < terms.count; i++)
        for (int s = 0; s < FX_SYMBOLS; s++)
            symbols |= (uint32_t)(terms.at[i].powers[s] != 0) << s;
    return symbols;
}

double fx_terms_value(fx_terms terms) {
    return fx_terms_symbols(terms) ? NAN : terms.count ? terms.at[0].factor : 0;
}

double fx_uniform_value(const fx_value *value) {
    const fx_tensor *tensor = value->constant;
    if (!tensor || tensor->dtype != FX_FLOAT32 || !tensor->count)
        return NAN;
    const float *elements = tensor->data;
    for (int64_t i = 1; i < tensor->count; i++)
        if (elements[i] != elements[0])
            return NAN;
    return elements[0];
}
