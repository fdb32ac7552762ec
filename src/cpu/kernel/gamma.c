/* The gamma function's relatives. */
#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "base/stop.h"
#include "cpu/kernel/special.h"

/* Asymptotic series reach full precision from ASYMPTOTIC on. The other series need about sqrt(a) terms, so MOST_TERMS
 * serves parameters up to about 10^8. */
enum { ASYMPTOTIC = 12, MOST_TERMS = 100000 };

static bool may_add(int term) {
    return term < MOST_TERMS && !fx_must_stop_at(term, 0);
}

/* The Bernoulli numbers B(2), B(4) and so on. */
static const double bernoulli[] = {1. / 6,       -1. / 30, 1. / 42,      -1. / 30,     5. / 66,
                                   -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798, -174611. / 330};

double fx_log_gamma(double x) {
    int sign; /* plain lgamma writes this to a global */
    return lgamma_r(x, &sign);
}

double fx_digamma(double x) {
    double sum = 0;
    if (x <= 0) {
        if (x == floor(x))
            return x == 0 ? -INFINITY : NAN;
        sum = -M_PI / tan(M_PI * (x - rint(x)));
        x = 1 - x;
    }
    while (x < ASYMPTOTIC)
        sum -= 1 / x++;
    double power = 1;
    for (int k = 1; k <= (int)FX_COUNT(bernoulli); k++) {
        power /= x * x;
        sum -= bernoulli[k - 1] / (2 * k) * power;
    }
    return sum + log(x) - 0.5 / x;
}

/* By the Euler-Maclaurin formula, for a positive offset. */
static double positive_zeta(double power, double offset) {
    double sum = 0;
    for (int k = 0; k < ASYMPTOTIC; k++)
        sum += pow(offset + k, -power);
    offset += ASYMPTOTIC;
    double first = pow(offset, -power), term = first * power / (2 * offset);
    if (first == 0)
        return sum + pow(offset, 1 - power) / (power - 1);
    sum += first * (offset / (power - 1) + 0.5);
    for (int k = 1; k <= (int)FX_COUNT(bernoulli); k++) {
        sum += bernoulli[k - 1] * term;
        term *= (power + 2 * k - 1) * (power + 2 * k) / ((2 * k + 1) * (2 * k + 2) * offset * offset);
    }
    return sum;
}

double fx_hurwitz_zeta(double power, double offset) {
    if (power <= 1)
        return power == 1 ? INFINITY : NAN;
    if (!(offset <= 0))
        return positive_zeta(power, offset);
    bool even = fmod(power, 2) == 0;
    double fraction = offset - floor(offset);
    if (offset == floor(offset) || power != floor(power))
        return even ? INFINITY : NAN;
    /* The terms before 0 are a difference of two such sums. */
    double before = positive_zeta(power, 1 - fraction) - positive_zeta(power, 1 - offset);
    return positive_zeta(power, fraction) + (even ? before : -before);
}

double fx_polygamma(double order, double x) {
    if (order < 0 || order != floor(order))
        return NAN;
    if (order == 0)
        return x == 0 ? NAN : fx_digamma(x); /* as TensorFlow has it, though its Digamma gives -inf */
    return (fmod(order, 2) == 0 ? -1 : 1) * tgamma(order + 1) * fx_hurwitz_zeta(order + 1, x);
}

/* b0 + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method. Start from {b0, b0, 0}. */
typedef struct {
    double value, numerators, denominators;
} continued_fraction;

/* Returns whether more terms are needed. */
static bool add_term(continued_fraction *fraction, double a, double b) {
    double above = b + a / fraction->numerators, below = b + a * fraction->denominators;
    fraction->numerators = above == 0 ? DBL_MIN : above;
    fraction->denominators = 1 / (below == 0 ? DBL_MIN : below);
    double change = fraction->numerators * fraction->denominators;
    fraction->value *= change;
    return fabs(change - 1) > DBL_EPSILON;
}

double fx_incomplete_gamma(double a, double x, bool upper) {
    if (x == 0 && !upper)
        return 0;
    if (!(a > 0 && x >= 0))
        return NAN;
    if (isinf(x) || isinf(a))
        return isinf(x) ? !upper : upper;
    double scale = exp(a * log(x) - x - fx_log_gamma(a));
    if (x < a + 1) {
        double term = 1 / a, sum = term;
        for (int k = 1; may_add(k) && term > sum * DBL_EPSILON; k++) {
            term *= x / (a + k);
            sum += term;
        }
        return upper ? 1 - scale * sum : scale * sum;
    }
    continued_fraction fraction = {x - a + 1, x - a + 1, 0};
    for (int k = 1; may_add(k) && add_term(&fraction, k * (a - k), x - a + 1 + 2 * k); k++)
        continue;
    return upper ? scale / fraction.value : 1 - scale / fraction.value;
}

/* Converges quickly for an x below the distribution's middle. rest is 1 - x. */
static double lower_beta(double a, double b, double x, double rest) {
    continued_fraction fraction = {1, 1, 0};
    for (int m = 0; may_add(m); m++) {
        double at = a + 2 * m;
        if (m)
            add_term(&fraction, m * (b - m) * x / ((at - 1) * at), 1);
        if (!add_term(&fraction, -(a + m) * (a + b + m) * x / (at * (at + 1)), 1))
            break;
    }
    double log_beta = fx_log_gamma(a) + fx_log_gamma(b) - fx_log_gamma(a + b);
    return exp(a * log(x) + b * log(rest) - log_beta) / (a * fraction.value);
}

double fx_incomplete_beta(double a, double b, double x) {
    if (a < 0 || b < 0 || (a == 0 && b == 0) || x < 0 || x > 1)
        return NAN;
    if (a == 0 || b == 0) /* the whole distribution lies at one end */
        return a == 0;
    if (x == 0 || x == 1)
        return x;
    if (isnan(a + b + x))
        return NAN;
    return x < (a + 1) / (a + b + 2) ? lower_beta(a, b, x, 1 - x) : 1 - lower_beta(b, a, 1 - x, x);
}
