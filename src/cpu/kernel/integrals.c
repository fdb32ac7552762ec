/* Special functions that are defined by integrals. Most take a power series near 0, and an asymptotic series from where
 * its smallest term is below the rounding error. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "cpu/kernel/special.h"

/* A NaN does not count, and so ends a series. */
static bool counts(double term, double sum) {
    return fabs(term) > fabs(sum) * (DBL_EPSILON / 2);
}

/* The x >= 0 with erf(x) == y. rest is 1 - y, which the caller can give more exactly. */
static double invert_erf(double y, double rest) {
    if (!(rest > 0))
        return rest == 0 ? INFINITY : NAN;
    /* A first guess from each end, which Halley's method then refines. */
    double tail = -log(rest), x = y < 0.75 ? y / M_2_SQRTPI : sqrt(tail - 0.5 * log(M_PI * (tail - 0.5)));
    for (int step = 0; step < 3; step++) {
        double error = (y < 0.5 ? erf(x) - y : rest - erfc(x)) / (M_2_SQRTPI * exp(-x * x));
        x -= error / (1 + x * error);
    }
    return x;
}

double fx_inverse_erf(double y) {
    return copysign(invert_erf(fabs(y), 1 - fabs(y)), y);
}

double fx_normal_quantile(double probability) {
    double y = 2 * probability - 1;
    return M_SQRT2 * copysign(invert_erf(fabs(y), 2 * (y < 0 ? probability : 1 - probability)), y);
}

double fx_scaled_bessel_i(int order, double x) {
    double size = fabs(x), term = 1, sum = 1;
    bool near = size < 20;
    for (int k = 1; counts(term, sum); k++) {
        term *= near ? x * x / (4 * k * (k + order)) : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
        sum += term;
    }
    double result = near ? sum * exp(-size) * (order ? size / 2 : 1) : sum / (sqrt(2 * M_PI) * sqrt(size));
    return order ? copysign(result, x) : result;
}

/* The integral of exp(x - x cosh t) cosh(order t), which falls so fast that the trapezoid rule is exact. */
double fx_scaled_bessel_k(int order, double x) {
    if (!(x > 0) || isinf(x))
        return x == 0 ? INFINITY : x > 0 ? 0 : NAN;
    double step = fmin(0.125, 0.5 / sqrt(x)), term = 0.5, sum = term;
    for (int k = 1; counts(term, sum); k++) {
        double half = sinh(k * step / 2);
        term = exp(-2 * (x * half) * half) * (order ? cosh(k * step) : 1);
        sum += term;
    }
    return sum * step;
}

double fx_dawson(double x) {
    double square = x * x, term = 1, sum = 1;
    bool near = square < 40;
    for (int k = 1; counts(term, sum); k++) {
        term *= near ? square * (2 * k - 1) / (k * (2 * k + 1)) : (k - 0.5) / square;
        sum += term;
    }
    return near ? x * exp(-square) * sum : sum * 0.5 / x;
}

double fx_exponential_integral(double x) {
    const double euler = 0.5772156649015329;
    if (isinf(x))
        return x > 0 ? x : NAN;
    double term = 1, sum = 1;
    bool near = fabs(x) < 42;
    for (int k = 1; counts(term, sum); k++) {
        term *= near ? x * k / ((k + 1) * (k + 1)) : k / x;
        sum += term;
    }
    return near || x < 0 ? euler + log(x) + x * sum : exp(x) / x * sum;
}

/* The sum of x^k / k^2, for |x| <= 1/2. */
static double dilogarithm(double x) {
    double power = x, sum = x;
    for (int k = 2; counts(power, sum); k++) {
        power *= x;
        sum += power / (k * k);
    }
    return sum;
}

/* The dilogarithm of 1 - x. */
double fx_spence(double x) {
    if (!(x > 0))
        return x == 0 ? M_PI * M_PI / 6 : NAN;
    double inside = x > 1 ? 1 / x : x;
    double result =
        inside >= 0.5 ? dilogarithm(1 - inside) : M_PI * M_PI / 6 - log(inside) * log1p(-inside) - dilogarithm(inside);
    return x > 1 ? -result - log(x) * log(x) / 2 : result;
}

double complex fx_fresnel(double x) {
    const double complex limit = 0.5 + 0.5 * I;
    double size = fabs(x), angle = M_PI / 2 * x * x;
    if (size > 1 / DBL_EPSILON)
        return copysign(1, x) * limit;
    if (size < 1.6) {
        double complex power = x, sum = x;
        for (int k = 1; counts(cabs(power), x); k++) {
            power *= I * angle / k;
            sum += power / (2 * k + 1);
        }
        return sum;
    }
    /* What is left beyond x is an erfc, whose continued fraction is summed from its far end. */
    double complex fraction = 0;
    for (int k = 80; k > 0; k--)
        fraction = 2 * k * (2 * k - 1) / (4 * k + 1 - 2 * I * angle - fraction);
    return copysign(1, x) * (limit - size * cexp(I * angle) / (1 - 2 * I * angle - fraction));
}
