/* Diagonals and bands of matrices, which are the last two axes. Diagonal k holds the elements whose column is k more
 * than their row. */
#include "ops/check.h"
#include "ops/scatter.h"
#include "tf/ops/families.h"

/* The diagonals from `lower` to `upper` of a matrix, packed as rows of `length`, the uppermost first. */
typedef struct {
    fx_value *lower, *upper, *rows, *columns, *length;
    bool several;                  /* else the packed form lacks the axis that counts them */
    bool right_above, right_below; /* where a shorter diagonal lies in its row */
} matrix_band;

static fx_value *at_most(fx_builder *b, fx_value *x, fx_value *y) {
    return op_binary(b, FX_LESS_EQUAL, x, y);
}

static fx_value *between(fx_builder *b, fx_value *low, fx_value *x, fx_value *high) {
    return op_minimum(b, at_most(b, low, x), at_most(b, x, high));
}

static fx_value *plus(fx_builder *b, fx_value *x, int64_t number) {
    return op_add(b, x, fx_integer(b, number));
}

static fx_value *positive_part(fx_builder *b, fx_value *x) {
    return op_maximum(b, x, fx_integer(b, 0));
}

static fx_value *negative_part(fx_builder *b, fx_value *x) {
    return op_minimum(b, x, fx_integer(b, 0));
}

static fx_value *column_of_positions(fx_builder *b, fx_value *count) {
    return op_expand_dims(b, op_positions(b, count), 1);
}

static fx_value *leading_sizes(fx_builder *b, fx_value *x, int trailing) {
    return op_slice_axis(b, op_shape(b, x, FX_INT64), 0, NULL, fx_integer(b, -trailing));
}

/* With its last two axes as one. */
static fx_value *merge_matrices(fx_builder *b, fx_value *x) {
    return op_reshape(b, x, FX_VALUES(leading_sizes(b, x, 2), op_count(b, x, (fx_axes){2, {-2, -1}}, FX_INT64)));
}

/* The main diagonal, unless the node has the input k. The variant says whether it has the attribute `align`. */
static matrix_band band_of(fx_builder *b, const fx_tf_node *n, int input) {
    int align = n->op->variant ? fx_tf_choice(n, "align", "LEFT_LEFT RIGHT_LEFT LEFT_RIGHT RIGHT_RIGHT") : 0;
    matrix_band band = {fx_integer(b, 0), fx_integer(b, 0), .right_above = align & 1, .right_below = align & 2};
    if (input >= n->input_count)
        return band;
    fx_value *k = op_int64(b, n->in[input]);
    if (k->shape.rank == 0 || (k->shape.rank == 1 && k->shape.dims[0] == 1)) {
        band.lower = band.upper = op_reshape(b, k, 0, NULL);
        return band;
    }
    int64_t ends[2] = {0};
    int count = fx_known_integers(b, k, "range of diagonals", 2, ends);
    if (!count || ends[0] > ends[count - 1] || k->shape.rank > 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its k must be a diagonal, or a lower and an upper one");
    band.lower = fx_integer(b, ends[0]);
    band.upper = fx_integer(b, ends[count - 1]);
    band.several = ends[0] != ends[count - 1];
    return band;
}

static fx_value *diagonal_count(fx_builder *b, const matrix_band *band) {
    return plus(b, op_sub(b, band->upper, band->lower), 1);
}

/* Of the longest diagonal from `lower` to `upper`. */
static fx_value *longest(fx_builder *b, const matrix_band *band, fx_value *lower, fx_value *upper) {
    return op_minimum(b, op_add(b, band->rows, negative_part(b, upper)),
                      op_sub(b, band->columns, positive_part(b, lower)));
}

/* Where each diagonal k starts in its packed row. */
static fx_value *start_of(fx_builder *b, const matrix_band *band, fx_value *k) {
    fx_value *zero = fx_integer(b, 0);
    fx_value *spare = op_sub(b, band->length, longest(b, band, k, k));
    return op_select(b, op_less(b, k, zero), band->right_below ? spare : zero, band->right_above ? spare : zero);
}

/* Takes the sizes from x, and returns x once the band is known to lie inside it. */
static fx_value *fit_band(fx_builder *b, matrix_band *band, fx_value *x) {
    band->rows = op_size(b, x, -2);
    band->columns = op_size(b, x, -1);
    band->length = longest(b, band, band->lower, band->upper);
    fx_value *ends = op_stack(b, 0, FX_VALUES(band->lower, band->upper));
    fx_value *inside = between(b, op_sub(b, fx_integer(b, 1), band->rows), ends, plus(b, band->columns, -1));
    return op_checked(b, x, op_maximum(b, inside, op_equal(b, ends, fx_integer(b, 0))),
                      "the diagonals k must lie inside the matrix", ends);
}

/* Where the elements along diagonals k are in a flattened matrix. */
static fx_value *places_along(fx_builder *b, const matrix_band *band, fx_value *k, fx_value *along) {
    fx_value *row = op_sub(b, along, negative_part(b, k)), *column = op_add(b, along, positive_part(b, k));
    return op_add(b, op_mul(b, row, band->columns), column);
}

static fx_value *pack_band(fx_builder *b, matrix_band band, fx_value *x, fx_value *padding) {
    x = merge_matrices(b, fit_band(b, &band, x));
    if (!band.several)
        return op_gather(b, x, places_along(b, &band, band.upper, op_positions(b, band.length)), -1, 0);
    fx_value *k = op_sub(b, band.upper, column_of_positions(b, diagonal_count(b, &band)));
    fx_value *along = op_sub(b, op_positions(b, band.length), start_of(b, &band, k));
    fx_value *real = between(b, fx_integer(b, 0), along, plus(b, longest(b, &band, k, k), -1));
    fx_value *places = op_select(b, real, places_along(b, &band, k, along), fx_integer(b, 0));
    return op_select(b, real, op_gather(b, x, places, -1, 0), padding);
}

/* The diagonal of each element of a matrix. */
static fx_value *diagonals(fx_builder *b, const matrix_band *band) {
    return op_sub(b, op_positions(b, band->columns), column_of_positions(b, band->rows));
}

static fx_value *set_diagonal(fx_builder *b, const matrix_band *band, fx_value *x, fx_value *packed) {
    fx_value *batch = leading_sizes(b, x, 2), *count = op_reduce(b, FX_PRODUCT, batch, fx_one_axis(0), false);
    fx_value *starts = op_mul(b, op_positions(b, count), op_mul(b, band->rows, band->columns));
    fx_value *places = op_add(b, op_reshape(b, starts, FX_VALUES(batch, fx_integer(b, 1))),
                              places_along(b, band, band->upper, op_positions(b, band->length)));
    fx_value *flat = op_reshape(b, x, FX_VALUES(op_count(b, x, (fx_axes){FX_EVERY_AXIS}, FX_INT64)));
    return op_reshape(b, op_scatter(b, FX_UPDATE_SET, flat, places, packed), FX_VALUES(op_shape(b, x, FX_INT64)));
}

/* x, with the band replaced. Elements outside it pick the first packed one and drop it; a zero is appended so that
 * there is one. */
static fx_value *set_band(fx_builder *b, const matrix_band *band, fx_value *x, fx_value *packed) {
    packed = op_ensure_size(b, packed, -1, band->length);
    if (!band->several)
        return set_diagonal(b, band, x, packed);
    packed = merge_matrices(b, op_ensure_size(b, packed, -2, diagonal_count(b, band)));
    fx_value *zero = op_expand_dims(b, op_broadcast(b, op_like(b, x, 0), leading_sizes(b, packed, 1)), -1);
    packed = op_concat(b, -1, FX_VALUES(packed, zero));
    fx_value *k = diagonals(b, band), *inside = between(b, band->lower, k, band->upper);
    fx_value *along = op_minimum(b, op_positions(b, band->columns), column_of_positions(b, band->rows));
    fx_value *places =
        op_add(b, op_mul(b, op_sub(b, band->upper, k), band->length), op_add(b, along, start_of(b, band, k)));
    fx_value *picked = op_gather(b, packed, op_select(b, inside, places, fx_integer(b, 0)), -1, 0);
    return op_select(b, inside, op_ensure_same_shape(b, picked, x), x);
}

static fx_value *unpack_band(fx_builder *b, const matrix_band *band, fx_value *packed, fx_value *padding) {
    fx_value *sizes = op_stack(b, 0, FX_VALUES(band->rows, band->columns));
    fx_value *shape = op_concat(b, 0, FX_VALUES(leading_sizes(b, packed, 1 + band->several), sizes));
    return set_band(b, band, op_broadcast(b, padding, shape), packed);
}

static fx_value *padding_of(fx_builder *b, const fx_tf_node *n) {
    return n->input_count > 1 ? op_ensure_rank(b, n->in[n->input_count - 1], 0) : op_like(b, n->in[0], 0);
}

static fx_value *matrix_diag_part(fx_builder *b, fx_tf_node *n) {
    return pack_band(b, band_of(b, n, 1), n->in[0], padding_of(b, n));
}

static fx_value *scalar_input(fx_builder *b, const fx_tf_node *n, int input) {
    return op_int64(b, op_ensure_rank(b, n->in[input], 0));
}

/* A size of -1 is the least that holds the band, and two of them make the matrix square. */
static fx_value *matrix_diag(fx_builder *b, fx_tf_node *n) {
    matrix_band band = band_of(b, n, 1);
    band.rows = band.columns = band.length = op_size(b, n->in[0], -1);
    if (n->input_count == 1)
        return unpack_band(b, &band, n->in[0], padding_of(b, n));
    fx_value *least = op_stack(b, 0,
                               FX_VALUES(op_sub(b, band.length, negative_part(b, band.upper)),
                                         op_add(b, band.length, positive_part(b, band.lower))));
    fx_value *given = op_stack(b, 0, FX_VALUES(scalar_input(b, n, 2), scalar_input(b, n, 3)));
    fx_value *open = op_equal(b, given, fx_integer(b, -1)), **each = op_unstack(b, least, 0, 2);
    fx_value *square = op_reduce(b, FX_MIN, open, fx_one_axis(0), false);
    fx_value *sizes = op_select(b, square, op_maximum(b, each[0], each[1]), op_select(b, open, least, given));
    fx_value *tight = op_reduce(b, FX_MAX, op_equal(b, sizes, least), fx_one_axis(0), false);
    sizes = op_checked(b, sizes, op_minimum(b, at_most(b, least, sizes), op_maximum(b, tight, square)),
                       "the numbers of rows and columns must fit the diagonals", sizes);
    each = op_unstack(b, sizes, 0, 2);
    band.rows = each[0];
    band.columns = each[1];
    return unpack_band(b, &band, n->in[0], padding_of(b, n));
}

static fx_value *matrix_set_diag(fx_builder *b, fx_tf_node *n) {
    matrix_band band = band_of(b, n, 2);
    fx_value *x = fit_band(b, &band, n->in[0]);
    return set_band(b, &band, x, n->in[1]);
}

/* A negative number keeps the whole of its triangle. */
static fx_value *band_width(fx_builder *b, fx_value *given, fx_value *size) {
    given = op_checked(b, given, at_most(b, given, size), "the band must not be wider than the matrix", given);
    return op_select(b, op_less(b, given, fx_integer(b, 0)), size, given);
}

static fx_value *band_part(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0];
    matrix_band band = {.rows = op_size(b, x, -2), .columns = op_size(b, x, -1)};
    band.lower = op_unary(b, FX_NEG, band_width(b, scalar_input(b, n, 1), band.rows));
    band.upper = band_width(b, scalar_input(b, n, 2), band.columns);
    return op_select(b, between(b, band.lower, diagonals(b, &band), band.upper), x, op_like(b, x, 0));
}

/* The number of elements of a shape that has an axis. */
static fx_value *count_of(fx_builder *b, fx_value *shape) {
    fx_value *rank = op_size(b, shape, 0);
    shape = op_checked(b, shape, op_less(b, fx_integer(b, 0), rank), "the input's rank must be positive", rank);
    return op_reduce(b, FX_PRODUCT, shape, fx_one_axis(0), false);
}

static fx_value *diag(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = op_shape(b, n->in[0], FX_INT64);
    matrix_band band = band_of(b, n, 1);
    band.rows = band.columns = band.length = count_of(b, shape);
    return op_reshape(b, unpack_band(b, &band, op_flatten(b, n->in[0]), padding_of(b, n)), FX_VALUES(shape, shape));
}

static fx_value *diag_part(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = op_shape(b, n->in[0], FX_INT64), **halves = op_split(b, shape, 0, 2, NULL);
    fx_value *half = op_checked(b, halves[0], op_equal(b, halves[0], halves[1]),
                                "the two halves of the input's shape must be equal", shape);
    fx_value *side = count_of(b, half), *matrix = op_reshape(b, n->in[0], FX_VALUES(side, side));
    return op_reshape(b, pack_band(b, band_of(b, n, 1), matrix, NULL), FX_VALUES(half));
}

static fx_tf_defaults alignment = {STRING("align", "RIGHT_LEFT"), {0}};

const fx_tf_op fx_tf_matrix_ops[] = {
    {"BatchMatrixBandPart", band_part, 3, .port = "band"},
    {"BatchMatrixDiag", matrix_diag, 1},
    {"BatchMatrixDiagPart", matrix_diag_part, 1, .port = "diagonal"},
    {"BatchMatrixSetDiag", matrix_set_diag, 2},
    {"Diag", diag, 1},
    {"DiagPart", diag_part, 1, .port = "diagonal"},
    {"MatrixBandPart", band_part, 3, .port = "band"},
    {"MatrixDiag", matrix_diag, 1},
    {"MatrixDiagPart", matrix_diag_part, 1, .port = "diagonal"},
    {"MatrixDiagPartV2", matrix_diag_part, 3, .port = "diagonal"},
    {"MatrixDiagPartV3", matrix_diag_part, 3, true, .defaults = alignment, .port = "diagonal"},
    {"MatrixDiagV2", matrix_diag, 5},
    {"MatrixDiagV3", matrix_diag, 5, true, .defaults = alignment},
    {"MatrixSetDiag", matrix_set_diag, 2},
    {"MatrixSetDiagV2", matrix_set_diag, 3},
    {"MatrixSetDiagV3", matrix_set_diag, 3, true, .defaults = alignment},
    {0},
};
