/* Ops that make indices, or move elements by them. */
#include <math.h>

#include "ops/index/primitives.h"
#include "ops/order/primitives.h"
#include "ops/scatter.h"
#include "tf/save/rules.h"

/* TensorFlow takes no scalar, so that gets an axis, whose coordinate is then dropped. */
static fx_wire *nonzero(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (n->inputs[0]->shape.rank > 0)
        return put_for(s, n, "Where(T) index", 1, in);
    fx_wire *found = put_for(s, n, "Where(T) index", FX_WIRES(put_expand_dims(s, in[0], 0)));
    return put_gather(s, found, put_slice(s, put_positions(s, put_size(s, found, 1)), 1, 0), 1);
}

static fx_wire *gather(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_gather_attributes *attributes = n->attributes;
    return with_int(s, put_gather(s, in[0], in[1], attributes->axis), "batch_dims", attributes->batch_axes);
}

static fx_wire *with_leniency(fx_saver *s, fx_wire *wire, bool lenient) {
    return lenient ? with_text(s, wire, "bad_indices_policy", "IGNORE") : wire;
}

static fx_wire *gather_nd(fx_saver *s, const fx_node *n, fx_wire **in) {
    in[0] = with_dense_gradient(s, in[0]);
    return with_leniency(s, put(s, "GatherNd(Tparams Tindices) output", 2, in), *(const bool *)n->attributes);
}

/* TensorFlow multiplies and divides only a variable's rows, so the updates of each row are first multiplied together.
 */
static fx_wire *scale_rows(fx_saver *s, const fx_scatter_attributes *attributes, fx_wire **in) {
    if (attributes->addressing != FX_BY_ROW)
        fx_cannot_save(s, "TensorFlow cannot multiply or divide at positions");
    fx_wire *rows =
        put_checked(s, in[1], put_compare(s, "LessEqual", put_like(s, in[1], 0), in[1]), "an index is negative");
    const char *op = attributes->how == FX_UPDATE_MUL ? "Mul" : fx_is_integer(in[0]->dtype) ? "Div" : "RealDiv";
    return put_binary(s, op, in[0], put_segments(s, FX_PRODUCT, in[2], rows, put_size(s, in[0], 0)));
}

static fx_wire *scatter(fx_saver *s, const fx_node *n, fx_wire **in) {
    static const char *const ops[] = {[FX_UPDATE_SET] = "Update",
                                      [FX_UPDATE_ADD] = "Add",
                                      [FX_UPDATE_SUB] = "Sub",
                                      [FX_UPDATE_MIN] = "Min",
                                      [FX_UPDATE_MAX] = "Max"};
    const fx_scatter_attributes *attributes = n->attributes;
    if (!ops[attributes->how])
        return scale_rows(s, attributes, in);
    const fx_dtype dtype = in[0]->dtype, wide = dtype == FX_BOOL && attributes->how ? FX_INT32 : dtype;
    fx_wire *positions = attributes->addressing == FX_BY_ROW ? put_expand_dims(s, in[1], -1) : in[1];
    if (n->inputs[1]->shape.rank <
        (attributes->addressing == FX_BY_ROW ? 1 : 2)) { /* TensorFlow needs a list of them */
        positions = put_expand_dims(s, positions, 0);
        in[2] = put_expand_dims(s, in[2], 0);
    }
    fx_wire *result = put(s, fx_arena_format(s->arena, "TensorScatter%s(T Tindices T) output", ops[attributes->how]),
                          FX_WIRES(put_cast(s, in[0], wide), positions, put_cast(s, in[2], wide)));
    return put_cast(s, with_leniency(s, result, attributes->addressing == FX_BY_POSITION_IF_INSIDE), dtype);
}

static fx_wire *unique(fx_saver *s, const fx_node *n, fx_wire **in) {
    const bool tracked = fx_may_be_tracked(s, in[0]);
    fx_wire *x = tracked ? put(s, "StopGradient(T) output", 1, in) : in[0];
    fx_wire *found =
        put_for(s, n, "UniqueWithCountsV2(T Taxis) y idx:out_idx count", FX_WIRES(x, put_ints(s, 1, (int64_t[]){0})));
    if (!tracked)
        return found;
    /* The op has no gradient, and a forward accumulator asks for one at once. So the values are gathered. */
    fx_wire *firsts = put_segments(s, FX_MIN, put_positions(s, put_size(s, x, 0)), &found[1], put_size(s, found, 0));
    return fx_bundle(s, FX_WIRES(put_gather(s, in[0], firsts, 0), &found[1], &found[2]));
}

static fx_wire *group(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *places = put_positions(s, put_count(s, in[0])), *ids = put_cast(s, put_flatten(s, in[0]), FX_INT32);
    return with_int(s, put_for(s, n, "DynamicPartition(T -) outputs", FX_WIRES(places, ids)), "num_partitions",
                    n->output_count);
}

static fx_wire *bincount(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_for(s, n, "DenseBincount(Tidx Tidx T) output",
                   FX_WIRES(put_cast(s, in[0], FX_INT64), put_cast(s, in[1], FX_INT64), in[2]));
}

static fx_wire *extreme_position(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_extreme_attributes *attributes = n->attributes;
    return put_for(s, n,
                   attributes->largest ? "ArgMax(T Tidx) output:output_type" : "ArgMin(T Tidx) output:output_type",
                   FX_WIRES(in[0], put_int(s, attributes->axis)));
}

static fx_wire *top(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *found = put_node(s, "TopKV2(T -) values indices", 2, (fx_dtype[]){in[0]->dtype, FX_INT32},
                              FX_WIRES(in[0], put_cast(s, in[1], FX_INT32)));
    return fx_bundle(s, FX_WIRES(&found[0], put_cast(s, &found[1], FX_INT64)));
}

/* TensorFlow searches the rows of a matrix. */
static fx_wire *search_rows(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *rows = put_reduce_all(s, FX_PRODUCT, put_slice(s, put_shape(s, in[0]), 0, -1));
    fx_wire *each = put_binary(s, "FloorDiv", put_count(s, in[1]), put_binary(s, "Maximum", rows, put_int(s, 1)));
    fx_wire *sorted = put_reshape(s, in[0], put_vector(s, FX_WIRES(rows, put_size(s, in[0], -1))));
    fx_wire *values = put_reshape(s, in[1], put_vector(s, FX_WIRES(rows, each)));
    const char *prototype = ((const fx_search_attributes *)n->attributes)->right ? "UpperBound(T T) output:out_type"
                                                                                 : "LowerBound(T T) output:out_type";
    return put_reshape(s, put_for(s, n, prototype, FX_WIRES(sorted, values)), put_shape(s, in[1]));
}

/* TensorFlow gives NaN no place in the order, so infinity stands in for it. */
static fx_wire *search(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_search_attributes *attributes = n->attributes;
    if (!attributes->nan_last)
        return search_rows(s, n, in);
    fx_wire *is_number = put_compare(s, "Equal", in[0], in[0]);
    fx_wire *numbers = put_reduce_all(s, FX_SUM, put_cast(s, is_number, FX_INT64));
    in[0] = put_select(s, is_number, in[0], put_like(s, in[0], INFINITY));
    return put_select(s, put_compare(s, "Equal", in[1], in[1]),
                      put_binary(s, "Minimum", search_rows(s, n, in), numbers),
                      attributes->right ? put_count(s, in[0]) : numbers);
}

const fx_save_rule fx_save_index_rules[] = {
    {&fx_op_range, NULL, "Range(Tidx *) output"},
    {&fx_op_nonzero, nonzero},
    {&fx_op_gather, gather},
    {&fx_op_gather_nd, gather_nd},
    {&fx_op_scatter, scatter},
    {&fx_op_scatter_combine, scatter},
    {&fx_op_unique, unique},
    {&fx_op_group, group},
    {&fx_op_bincount, bincount},
    {&fx_op_extreme_position, extreme_position},
    {&fx_op_top, top},
    {&fx_op_search, search},
    {0},
};
