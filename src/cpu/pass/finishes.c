/* Binds the start of an expression to an fx_finish. It works out what the terms compute for each channel, so that any
 * spelling of a batch normalisation or a parametric ReLU is found. */
#include <math.h>

#include "cpu/pass/products.h"
#include "pass/convolutions.h"

/* offset + x * (x < 0 ? negative_slope : positive_slope). */
typedef struct {
    double negative_slope, positive_slope, offset;
} piecewise_linear;

static const piecewise_linear NOT_PIECEWISE_LINEAR = {NAN, NAN, NAN};

static bool is_finite(piecewise_linear f) {
    return isfinite((float)f.negative_slope) && isfinite((float)f.positive_slope) && isfinite((float)f.offset);
}

static piecewise_linear scaled(piecewise_linear f, double factor) {
    return (piecewise_linear){f.negative_slope * factor, f.positive_slope * factor, f.offset * factor};
}

static piecewise_linear sum(piecewise_linear f, piecewise_linear g) {
    return (piecewise_linear){f.negative_slope + g.negative_slope, f.positive_slope + g.positive_slope,
                              f.offset + g.offset};
}

/* g where the test is positive, and h elsewhere. */
static piecewise_linear choice(piecewise_linear test, piecewise_linear g, piecewise_linear h) {
    if (test.offset != 0 || g.offset != 0 || h.offset != 0 || !is_finite(sum(test, sum(g, h))))
        return NOT_PIECEWISE_LINEAR;
    return (piecewise_linear){test.negative_slope < 0 ? g.negative_slope : h.negative_slope,
                              test.positive_slope > 0 ? g.positive_slope : h.positive_slope};
}

/* The terms from the operand `source` up to the operand `result`, with a bit for each of those and for the source. */
typedef struct {
    const fx_expression *expression;
    fx_value **operands;
    int source, result;
    uint64_t members;
} chain;

static const fx_term *term_at(const chain *terms, int operand) {
    return &terms->expression->terms[operand - FX_MAP_INPUTS];
}

static const fx_tensor *constant_at(const chain *terms, int operand) {
    return terms->operands[operand] ? terms->operands[operand]->constant : NULL;
}

/* Of a comparison, this is the difference that is positive where it holds. */
static piecewise_linear evaluate_term(const chain *terms, const fx_term *term, const piecewise_linear *results,
                                      int64_t channel) {
    piecewise_linear arguments[3] = {0};
    bool constant[3] = {0};
    for (int k = 0; k < fx_function_arity(term->function); k++) {
        const fx_tensor *tensor = constant_at(terms, term->operands[k]);
        if ((constant[k] = tensor))
            arguments[k].offset = ((const float *)tensor->data)[tensor->count > 1 ? channel : 0];
        else
            arguments[k] = results[term->operands[k]];
    }
    const piecewise_linear f = arguments[0], g = arguments[1];
    switch (term->function) {
    case FX_NEG: return scaled(f, -1);
    case FX_ABS: return choice(f, f, scaled(f, -1));
    case FX_ADD: return sum(f, g);
    case FX_SUB: return sum(f, scaled(g, -1));
    case FX_LESS: return sum(g, scaled(f, -1));
    case FX_MUL: return constant[0] ? scaled(g, f.offset) : constant[1] ? scaled(f, g.offset) : NOT_PIECEWISE_LINEAR;
    case FX_DIV: return constant[1] ? scaled(f, 1 / g.offset) : NOT_PIECEWISE_LINEAR;
    case FX_RELU:
    case FX_MAXIMUM: return choice(sum(f, scaled(g, -1)), f, g);
    case FX_MINIMUM: return choice(sum(f, scaled(g, -1)), g, f);
    case FX_SELECT: /* a constant branch would stop a NaN */
        return constant[1] || constant[2] ? NOT_PIECEWISE_LINEAR : choice(f, g, arguments[2]);
    default: return NOT_PIECEWISE_LINEAR;
    }
}

static piecewise_linear evaluate(const chain *terms, int64_t channel) {
    piecewise_linear results[FX_MAP_INPUTS + FX_MAP_LENGTH];
    results[terms->source] = (piecewise_linear){1, 1};
    for (uint64_t left = terms->members; left &= left - 1;) {
        const int operand = __builtin_ctzll(left);
        results[operand] = evaluate_term(terms, term_at(terms, operand), results, channel);
    }
    return results[terms->result];
}

static bool add_clamp(fx_finish *finish, const chain *terms) {
    const fx_term *term = term_at(terms, terms->result);
    float bound = 0;
    if (__builtin_popcountll(terms->members) > 2)
        return false;
    if (term->function == FX_MINIMUM || term->function == FX_MAXIMUM) {
        const fx_tensor *constant = constant_at(terms, term->operands[term->operands[0] == terms->source]);
        if (!constant || constant->count != 1 || isnan(bound = *(const float *)constant->data))
            return false;
    } else if (term->function != FX_RELU) {
        return false;
    }
    float (*limit)(float, float) = term->function == FX_MINIMUM ? fminf : fmaxf;
    finish->low = limit(finish->clamps ? finish->low : -INFINITY, bound);
    finish->high = limit(finish->clamps ? finish->high : INFINITY, bound);
    finish->clamps = true;
    return true;
}

static bool add_factors(fx_arena *arena, fx_finish *finish, const chain *terms, int64_t channels) {
    if (finish->slopes || finish->clamps || !is_finite(evaluate(terms, 0)))
        return false;
    float *factors = FX_NEW(arena, float, channels + FX_FINISH_SLACK),
          *biases = FX_NEW(arena, float, channels + FX_FINISH_SLACK);
    bool straight = true, sloped = true, unscaled = true;
    for (int64_t c = 0; c < channels; c++) {
        const piecewise_linear f = evaluate(terms, c);
        straight &= f.negative_slope == f.positive_slope;
        sloped &= f.positive_slope == 1 && f.offset == 0;
        if (!is_finite(f) || !(straight || sloped))
            return false;
        factors[c] = (float)f.negative_slope;
        biases[c] = (float)((finish->biases ? finish->biases[c] : 0) * f.positive_slope + f.offset);
        unscaled &= f.positive_slope == 1;
    }
    if (!straight) {
        finish->slopes = factors;
        return true;
    }
    for (int64_t c = 0; finish->scales && c < channels; c++)
        factors[c] *= finish->scales[c];
    finish->scales = unscaled ? finish->scales : factors;
    finish->biases = biases;
    return true;
}

/* A bit for each operand that the terms from `begin` up to `end` read. */
static uint64_t operands_of(const chain *terms, int begin, int end) {
    uint64_t read = 0;
    for (; begin < end; begin++)
        for (int k = 0; k < fx_function_arity(term_at(terms, begin)->function); k++)
            read |= UINT64_C(1) << term_at(terms, begin)->operands[k];
    return read;
}

bool fx_extend_finish(fx_arena *arena, fx_finish *finish, const fx_expression *expression, fx_value **operands,
                      int input) {
    fx_value *x = operands[input];
    const fx_dim channels = x->shape.rank > 0 ? x->shape.dims[x->shape.rank - 1] : 0;
    if (x->dtype != FX_FLOAT32 || !fx_dim_is_number(channels) || !channels)
        return false;
    uint64_t constants = 0;
    for (int i = 0; i < expression->input_count; i++)
        constants |= (uint64_t)(operands[i]->constant && fx_varies_by_channel(operands[i], x)) << i;
    chain terms = {expression, operands, .source = input, .result = FX_MAP_INPUTS, .members = UINT64_C(1) << input};
    for (const int end = FX_MAP_INPUTS + expression->length; terms.result < end; terms.result++) {
        const uint64_t read = operands_of(&terms, terms.result, terms.result + 1), own = UINT64_C(1) << terms.result;
        if (!(read & terms.members))
            continue;
        if (read & ~(terms.members | constants))
            break;
        /* A finish keeps only its result, so no later term may read what leads up to that. */
        const bool is_sole_exit = !(operands_of(&terms, terms.result + 1, end) & terms.members);
        terms.members |= own;
        if (!is_sole_exit || term_at(&terms, terms.result)->dtype != FX_FLOAT32 ||
            !(add_clamp(finish, &terms) || add_factors(arena, finish, &terms, channels)))
            continue;
        for (; terms.members; terms.members &= terms.members - 1)
            operands[__builtin_ctzll(terms.members)] = x;
        terms.source = terms.result;
        terms.members = own;
    }
    return terms.source != input;
}
