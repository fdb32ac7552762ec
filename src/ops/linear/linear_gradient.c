/* The gradients of the factors and the solver. */
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/linear/primitives.h"
#include "ops/product.h"

/* Square matrices times one factor below the diagonal, one on it and one above it. A factor of 0 drops even a NaN. */
static fx_value *weigh(fx_builder *b, fx_value *x, double below, double on, double above) {
    fx_value *columns = op_positions(b, op_size(b, x, -1)), *rows = op_expand_dims(b, columns, 1);
    fx_value *factors = op_select(b, op_less(b, columns, rows), op_like(b, x, below),
                                  op_select(b, op_equal(b, columns, rows), op_like(b, x, on), op_like(b, x, above)));
    return op_select(b, op_equal(b, factors, op_like(b, x, 0)), op_like(b, x, 0), op_mul(b, x, factors));
}

static fx_value *within(fx_builder *b, fx_value *x, fx_triangle triangle) {
    return weigh(b, x, triangle != FX_UPPER_TRIANGLE, triangle != FX_UNIT_LOWER_TRIANGLE,
                 triangle == FX_UPPER_TRIANGLE);
}

/* The adjoint of the matrix that a triangle of x stands for. */
static fx_value *adjoint_of(fx_builder *b, fx_value *x, fx_triangle triangle) {
    fx_value *matrix = within(b, x, triangle);
    if (triangle == FX_UNIT_LOWER_TRIANGLE)
        matrix = op_add(b, matrix, weigh(b, op_filled_like(b, x, 1), 0, 1, 0));
    return op_adjoint(b, matrix);
}

static fx_value *solve_adjoint(fx_builder *b, fx_value *x, fx_triangle triangle, fx_value *sides) {
    return op_triangular_solve(b, adjoint_of(b, x, triangle),
                               triangle == FX_UPPER_TRIANGLE ? FX_LOWER_TRIANGLE : FX_UPPER_TRIANGLE, sides);
}

static fx_value *product(fx_builder *b, fx_value *x, fx_value *y) {
    return op_matmul(b, x, y, false, false);
}

/* It is symmetric, as TensorFlow's is, although the op reads one triangle. */
fx_value *fx_cholesky_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *factor = fx_recall_output(back, 0);
    fx_value *middle = product(b, op_adjoint(b, factor), within(b, back->given[0], FX_LOWER_TRIANGLE));
    fx_value *half = solve_adjoint(b, factor, FX_LOWER_TRIANGLE, weigh(b, middle, 0.5, 0.25, 0));
    half = solve_adjoint(b, factor, FX_LOWER_TRIANGLE, op_adjoint(b, half));
    return op_add(b, half, op_adjoint(b, half));
}

fx_value *fx_lu_gradient(fx_builder *b, fx_backward *back, int input) {
    if (!back->given[0])
        return NULL;
    const fx_triangle lower = FX_UNIT_LOWER_TRIANGLE, upper = FX_UPPER_TRIANGLE;
    fx_value *given = back->given[0], *factors = fx_recall_output(back, 0);
    fx_value *middle = op_add(b, within(b, product(b, adjoint_of(b, factors, lower), within(b, given, lower)), lower),
                              within(b, product(b, within(b, given, upper), adjoint_of(b, factors, upper)), upper));
    fx_value *rows = op_adjoint(b, op_triangular_solve(b, factors, upper, op_adjoint(b, middle)));
    const int axis = fx_rank(b, factors) - 2;
    return fx_ungather(b, back, solve_adjoint(b, factors, lower, rows), fx_recall_output(back, 1), axis, axis);
}

fx_value *fx_solve_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_triangle triangle = *(const fx_triangle *)back->node->attributes;
    fx_value *gradient = solve_adjoint(b, fx_recall_input(back, 0), triangle, back->given[0]);
    if (!input)
        gradient =
            op_unary(b, FX_NEG, within(b, product(b, gradient, op_adjoint(b, fx_recall_output(back, 0))), triangle));
    return fx_unbroadcast(b, back, gradient, input, 2);
}
