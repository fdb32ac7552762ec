/* Factors, solutions and determinants, all computed in double precision. */
#include "ops/linear.h"

#include "tf/ops/families.h"

static fx_value *as_input(fx_builder *b, const fx_tf_node *n, fx_value *x) {
    return op_cast(b, x, n->in[0]->dtype);
}

static fx_value *places_along_rows(fx_builder *b, fx_value *x) {
    return op_range(b, fx_integer(b, 0), op_size(b, x, -1), fx_integer(b, 1));
}

static fx_value *cholesky(fx_builder *b, fx_tf_node *n) {
    return as_input(b, n, op_cholesky(b, op_double(b, n->in[0])));
}

static fx_value *lu(fx_builder *b, fx_tf_node *n) {
    fx_value **factors = op_lu(b, op_double(b, n->in[0]), true);
    return fx_tf_give(n,
                      FX_VALUES(as_input(b, n, factors[0]), op_cast(b, factors[1], fx_tf_dtype(n, "output_idx_type"))));
}

static fx_value *matrix_or_adjoint(fx_builder *b, const fx_tf_node *n) {
    return op_double(b, fx_tf_bool(n, "adjoint") ? op_adjoint(b, n->in[0]) : n->in[0]);
}

static fx_value *triangular_solve(fx_builder *b, fx_tf_node *n) {
    fx_triangle triangle = fx_tf_bool(n, "lower") != fx_tf_bool(n, "adjoint") ? FX_LOWER_TRIANGLE : FX_UPPER_TRIANGLE;
    return as_input(b, n, op_triangular_solve(b, matrix_or_adjoint(b, n), triangle, op_double(b, n->in[1])));
}

/* The sides' rows are in the order of the factors'. */
static fx_value *solve_factored(fx_builder *b, fx_value *factors, fx_value *sides) {
    return op_triangular_solve(b, factors, FX_UPPER_TRIANGLE,
                               op_triangular_solve(b, factors, FX_UNIT_LOWER_TRIANGLE, sides));
}

static fx_value *solve(fx_builder *b, fx_tf_node *n) {
    fx_value **factors = op_lu(b, matrix_or_adjoint(b, n), true);
    int rank = fx_rank(b, n->in[0]), rows = fx_axis(b, -2, rank);
    fx_value *sides = op_ensure_size(b, op_ensure_rank(b, n->in[1], rank), rows, op_size(b, factors[0], -1));
    return as_input(b, n, solve_factored(b, factors[0], op_double(b, op_gather(b, sides, factors[1], rows, rows))));
}

static fx_value *inverse(fx_builder *b, fx_tf_node *n) {
    fx_value **factors = op_lu(b, matrix_or_adjoint(b, n), true);
    fx_value *permutation = op_equal(b, op_expand_dims(b, factors[1], -1), places_along_rows(b, factors[0]));
    return as_input(b, n, solve_factored(b, factors[0], op_cast(b, permutation, factors[0]->dtype)));
}

/* Of each matrix, as a last axis. */
static fx_value *diagonal(fx_builder *b, fx_value *x) {
    fx_value *size = op_size(b, x, -1),
             *leading = op_slice_axis(b, op_shape(b, x, FX_INT64), 0, NULL, fx_integer(b, -2));
    fx_value *flat = op_reshape(b, x, FX_VALUES(leading, op_mul(b, size, size)));
    return op_gather(b, flat, op_mul(b, places_along_rows(b, x), op_add(b, size, fx_integer(b, 1))), -1, 0);
}

/* With a variant, the sign and the logarithm of the magnitude. */
static fx_value *determinant(fx_builder *b, fx_tf_node *n) {
    fx_value **factors = op_lu(b, op_double(b, n->in[0]), false), *pivots = diagonal(b, factors[0]);
    fx_value *sizes = fx_is_complex(pivots->dtype) ? op_binary(b, FX_HYPOT, op_real(b, pivots), op_imaginary(b, pivots))
                                                   : op_unary(b, FX_ABS, pivots);
    fx_value *logarithm = op_reduce(b, FX_SUM, op_unary(b, FX_LOG, sizes), fx_one_axis(-1), false);
    fx_value *sign =
        op_mul(b, factors[2], op_reduce(b, FX_PRODUCT, op_unary(b, FX_SIGN, pivots), fx_one_axis(-1), false));
    if (n->op->variant)
        return fx_tf_give(n, FX_VALUES(as_input(b, n, sign), as_input(b, n, logarithm)));
    return as_input(b, n, op_mul(b, sign, op_cast(b, op_unary(b, FX_EXP, logarithm), sign->dtype)));
}

static fx_tf_defaults no_adjoint = {BOOL("adjoint", false), {0}};

const fx_tf_op fx_tf_linear_ops[] = {
    {"Cholesky", cholesky, 1},
    {"LogMatrixDeterminant", determinant, 1, true, .ports = PORTS({"sign"}, {"log_abs_determinant"})},
    {"Lu", lu, 1, .defaults = DEFAULTS(DTYPE("output_idx_type", FX_INT32)), .ports = PORTS({"lu"}, {"p"})},
    {"MatrixDeterminant", determinant, 1, false},
    {"MatrixInverse", inverse, 1, .defaults = no_adjoint},
    {"MatrixSolve", solve, 2, .defaults = no_adjoint},
    {"MatrixTriangularSolve", triangular_solve, 2, .defaults = DEFAULTS(BOOL("lower", true), BOOL("adjoint", false))},
    {0},
};
