#include "tf/save/common.h"

fx_wire *put_cast(fx_saver *s, fx_wire *x, fx_dtype dtype) {
    return x->dtype == dtype ? x : put_as(s, dtype, "Cast(SrcT) y:DstT", FX_WIRES(x));
}

fx_wire *put_signed(fx_saver *s, fx_wire *x) {
    return x->dtype == FX_UINT64 ? put_cast(s, x, FX_INT64) : x;
}

fx_wire *put_identity(fx_saver *s, fx_wire *x) {
    return put(s, "Identity(T) output", FX_WIRES(x));
}

fx_wire *put_binary(fx_saver *s, const char *op, fx_wire *x, fx_wire *y) {
    return put(s, fx_arena_format(s->arena, "%s(T T) z", op), FX_WIRES(x, y));
}

fx_wire *put_compare(fx_saver *s, const char *op, fx_wire *x, fx_wire *y) {
    fx_wire *result = put_binary(s, op, x, y);
    result->dtype = FX_BOOL;
    return result;
}

fx_wire *put_and(fx_saver *s, fx_wire *x, fx_wire *y) {
    return put(s, "LogicalAnd(*) z", FX_WIRES(x, y));
}

fx_wire *put_select(fx_saver *s, fx_wire *condition, fx_wire *then, fx_wire *otherwise) {
    return put_as(s, then->dtype, "SelectV2(- T T) output", FX_WIRES(condition, then, otherwise));
}

/* Flexor takes a list's length for its shape. */
fx_wire *put_shape(fx_saver *s, fx_wire *x) {
    if (x->dtype != FX_LIST)
        return put_as(s, FX_INT64, "Shape(T) output:out_type", FX_WIRES(x));
    fx_wire *length = put_as(s, FX_INT32, "TensorListLength(-) length", FX_WIRES(x));
    return put_vector(s, FX_WIRES(put_cast(s, length, FX_INT64)));
}

fx_wire *put_rank(fx_saver *s, fx_wire *x) {
    return put_count(s, put_shape(s, x));
}

fx_wire *put_count(fx_saver *s, fx_wire *x) {
    return x->dtype == FX_LIST ? put_size(s, x, 0) : put_as(s, FX_INT64, "Size(T) output:out_type", FX_WIRES(x));
}

static fx_wire *strided(fx_saver *s, fx_wire *x, int64_t begin, int64_t end) {
    return put(s, "StridedSlice(T Index *) output",
               FX_WIRES(x, put_ints(s, 1, &begin), put_ints(s, 1, &end), put_ints(s, 1, (int64_t[]){1})));
}

fx_wire *put_take(fx_saver *s, fx_wire *x, int64_t index) {
    return with_int(s, strided(s, x, index, index + 1), "shrink_axis_mask", 1);
}

fx_wire *put_slice(fx_saver *s, fx_wire *x, int64_t begin, int64_t end) {
    return with_int(s, strided(s, x, begin, end), "end_mask", !end);
}

fx_wire *put_concat(fx_saver *s, int64_t axis, int count, fx_wire *const *parts) {
    if (count == 1)
        return parts[0];
    fx_wire **inputs = FX_NEW(s->arena, fx_wire *, count + 1);
    memcpy((void *)inputs, (const void *)parts, (size_t)count * sizeof(fx_wire *));
    inputs[count] = put_number(s, FX_INT32, (double)axis);
    return with_int(s, put(s, "ConcatV2(T *) output", count + 1, inputs), "N", count);
}

fx_wire *put_stack(fx_saver *s, int64_t axis, int count, fx_wire *const *parts) {
    return with_int(s, with_int(s, put(s, "Pack(T *) output", count, parts), "N", count), "axis", axis);
}

fx_wire *put_reshape(fx_saver *s, fx_wire *x, fx_wire *shape) {
    return put(s, "Reshape(T Tshape) output", FX_WIRES(x, shape));
}

fx_wire *put_flatten(fx_saver *s, fx_wire *x) {
    return put_reshape(s, x, put_ints(s, 1, (int64_t[]){-1}));
}

fx_wire *put_expand_dims(fx_saver *s, fx_wire *x, int64_t axis) {
    return put(s, "ExpandDims(T Tdim) output", FX_WIRES(x, put_int(s, axis)));
}

fx_wire *put_transpose(fx_saver *s, fx_wire *x, int rank, const int64_t *order) {
    return put(s, "Transpose(T Tperm) y", FX_WIRES(x, put_ints(s, rank, order)));
}

fx_wire *with_dense_gradient(fx_saver *s, fx_wire *x) {
    return fx_may_be_tracked(s, x) ? put_reshape(s, x, put_shape(s, x)) : x;
}

fx_wire *put_gather(fx_saver *s, fx_wire *x, fx_wire *indices, int64_t axis) {
    return put(s, "GatherV2(Tparams Tindices Taxis) output",
               FX_WIRES(axis ? x : with_dense_gradient(s, x), indices, put_number(s, FX_INT32, (double)axis)));
}

fx_wire *put_fill(fx_saver *s, fx_wire *shape, fx_wire *scalar) {
    return put_as(s, scalar->dtype, "Fill(index_type T) output", FX_WIRES(shape, scalar));
}

fx_wire *put_positions(fx_saver *s, fx_wire *count) {
    return put(s, "Range(Tidx *) output", FX_WIRES(put_like(s, count, 0), count, put_like(s, count, 1)));
}

static const char *const reductions[] = {[FX_SUM] = "Sum", [FX_PRODUCT] = "Prod", [FX_MIN] = "Min", [FX_MAX] = "Max"};

fx_wire *put_reduce(fx_saver *s, fx_reduction reduction, fx_wire *x, fx_wire *axes) {
    const char *prototype = x->dtype != FX_BOOL ? fx_arena_format(s->arena, "%s(T Tidx) output", reductions[reduction])
                            : reduction == FX_MAX ? "Any(- Tidx) output"
                                                  : "All(- Tidx) output";
    /* TensorFlow's gradients of these fail on int64 axes. */
    return put(s, prototype, FX_WIRES(x, fx_may_be_tracked(s, x) ? put_cast(s, axes, FX_INT32) : axes));
}

fx_wire *put_reduce_all(fx_saver *s, fx_reduction reduction, fx_wire *x) {
    return put_reduce(s, reduction, put_flatten(s, x), put_int(s, 0));
}

fx_wire *put_segments(fx_saver *s, fx_reduction reduction, fx_wire *data, fx_wire *ids, fx_wire *count) {
    fx_wire *result =
        put(s, fx_arena_format(s->arena, "UnsortedSegment%s(T Tindices Tnumsegments) output", reductions[reduction]),
            FX_WIRES(data, ids, count));
    return reduction == FX_SUM ? with_dense_gradient(s, result) : result;
}

fx_wire *put_tally(fx_saver *s, fx_wire *ids, fx_wire *count) {
    return put_segments(s, FX_SUM, put_fill(s, put_shape(s, ids), put_int(s, 1)), ids, count);
}

fx_wire *put_assertion(fx_saver *s, fx_wire *holds, const char *message) {
    fx_wire *text = put_text(s, message);
    fx_wire *assertion = put_node(s, "Assert(*)", 0, NULL, FX_WIRES(put_reduce_all(s, FX_MIN, holds), text));
    return with_dtypes_of(s, assertion, "T", 1, &text);
}

fx_wire *put_checked(fx_saver *s, fx_wire *x, fx_wire *holds, const char *message) {
    const fx_wire *assertion = put_assertion(s, holds, message);
    return after(s, put_identity(s, x), assertion->node);
}

fx_wire *put_checked_ids(fx_saver *s, fx_wire *ids) {
    fx_wire *from_zero = put_concat(s, 0, FX_WIRES(put_vector(s, FX_WIRES(put_like(s, ids, 0))), ids));
    return put_checked(s, ids, put_compare(s, "LessEqual", put_slice(s, from_zero, 0, -1), ids),
                       "the ids must be sorted, and none may be negative");
}
