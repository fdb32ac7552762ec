/* Functions that are too rare to be worth vector code. They are built once, and most only in double precision.
 * Each is NaN outside its domain. */
#pragma once

#include "cpu/kernel/kernels.h"

/* NULL if there is none on this dtype. */
fx_loop fx_special_loop(fx_function function, fx_dtype dtype);

double fx_log_gamma(double x);
double fx_digamma(double x);
double fx_polygamma(double order, double x);
double fx_hurwitz_zeta(double power, double offset);

/* Regularized: the lower and the upper add up to 1. */
double fx_incomplete_gamma(double a, double x, bool upper);
double fx_incomplete_beta(double a, double b, double x);

double fx_inverse_erf(double y);
double fx_normal_quantile(double probability);

/* The modified Bessel functions of order 0 or 1: exp(-|x|) I(x), and exp(x) K(x). */
double fx_scaled_bessel_i(int order, double x);
double fx_scaled_bessel_k(int order, double x);

double fx_dawson(double x);
double fx_exponential_integral(double x);
double fx_spence(double x);

/* The integral of exp(i pi t^2 / 2) from 0 to x. */
double _Complex fx_fresnel(double x);
