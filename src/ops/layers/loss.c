#include <math.h>

#include "ops/check.h"
#include "ops/index.h"
#include "ops/layers.h"
#include "ops/map.h"
#include "ops/shape.h"

/* Each row's logarithm at its label, and 0 elsewhere. */
static fx_value *at_labels(fx_builder *b, fx_value *logarithms, fx_value *labels) {
    if (!fx_is_integer(labels->dtype))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "with one label for each row, the labels must be integers, not %s",
                      fx_dtype_name(labels->dtype));
    fx_value *classes = op_size(b, logarithms, -1), *ids = op_int64(b, labels);
    fx_value *fits = op_minimum(b, op_less(b, fx_integer(b, -1), ids), op_less(b, ids, classes));
    ids = op_checked(b, ids, fits, "it needs labels that are at least 0 and below the number of classes", labels);
    fx_value *hits = op_equal(b, op_expand_dims(b, ids, -1), op_positions(b, classes));
    return op_select(b, hits, logarithms, op_like(b, logarithms, 0));
}

/* Only -inf is replaced, so that a probability of 0 keeps its gradient elsewhere. */
static fx_value *weighted(fx_builder *b, fx_value *logarithms, fx_value *labels) {
    if (fx_is_complex(labels->dtype))
        fx_refuse_dtype(b, labels->dtype);
    fx_value *weights = op_cast(b, labels, logarithms->dtype), *zero = op_like(b, weights, 0);
    fx_value *ruled_out =
        op_minimum(b, op_equal(b, weights, zero), op_equal(b, logarithms, op_like(b, zero, -INFINITY)));
    return op_mul(b, weights, op_select(b, ruled_out, zero, logarithms));
}

fx_value *op_cross_entropy(fx_builder *b, fx_value *logits, fx_value *labels) {
    const int rank = fx_rank(b, logits), given = fx_rank(b, labels);
    if (!fx_is_float(logits->dtype))
        fx_refuse_dtype(b, logits->dtype);
    if (!rank)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its logits are a scalar, and need an axis of classes");
    if (given != rank && given != rank - 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT,
                      "its labels have rank %d, and need %d for classes or %d for probabilities", given, rank - 1,
                      rank);
    for (int axis = 0; axis < given; axis++)
        labels = op_ensure_size(b, labels, axis, op_size(b, logits, axis));
    fx_value *terms = (given == rank ? weighted : at_labels)(b, op_softmax(b, op_widen(b, logits), true), labels);
    return op_cast(b, op_sub(b, op_like(b, terms, 0), op_reduce(b, FX_SUM, terms, fx_one_axis(-1), false)),
                   logits->dtype);
}
