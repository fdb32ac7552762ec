/* A function for each op of docs/reference.md, as in fx_unsorted_segment_max(scope, data, ids, count). Every argument
 * is a value of the scope, and NULL leaves out one that has a default. A list comes after its count, as in
 * fx_concat(scope, count, values, axis). Parameters that Python takes by name only are reached through fx_call_op.
 * Of several results it returns the first, and fx_operation_output gives each. */
#ifndef FLEXOR_OPS_H
#define FLEXOR_OPS_H

#include <flexor/scope.h>

#define FX_OP_BODY(name, count, ...)                                                                                   \
    {                                                                                                                  \
        fx_output *arguments[] = {__VA_ARGS__};                                                                        \
        return fx_call_op(scope, name, count, arguments);                                                              \
    }
#define FX_OP_1(op, a) static inline fx_output *fx_##op(fx_scope *scope, fx_output *a) FX_OP_BODY(#op, 1, a)
#define FX_OP_2(op, a, b)                                                                                              \
    static inline fx_output *fx_##op(fx_scope *scope, fx_output *a, fx_output *b) FX_OP_BODY(#op, 2, a, b)
#define FX_OP_3(op, a, b, c)                                                                                           \
    static inline fx_output *fx_##op(fx_scope *scope, fx_output *a, fx_output *b, fx_output *c)                        \
        FX_OP_BODY(#op, 3, a, b, c)
#define FX_OP_4(op, a, b, c, d)                                                                                        \
    static inline fx_output *fx_##op(fx_scope *scope, fx_output *a, fx_output *b, fx_output *c, fx_output *d)          \
        FX_OP_BODY(#op, 4, a, b, c, d)
#define FX_OP_5(op, a, b, c, d, e)                                                                                     \
    static inline fx_output *fx_##op(fx_scope *scope, fx_output *a, fx_output *b, fx_output *c, fx_output *d,          \
                                     fx_output *e) FX_OP_BODY(#op, 5, a, b, c, d, e)
#define FX_LIST_OP_2(op, list, b)                                                                                      \
    static inline fx_output *fx_##op(fx_scope *scope, size_t count, fx_output *const *list, fx_output *b) {            \
        return fx_call_op_on_list(scope, #op, count, list, 1, &(b));                                                   \
    }

/* From here, `make reference` writes a line for each op of src/api/ops_*.c. */
FX_OP_2(add, x, y)
FX_OP_2(subtract, x, y)
FX_OP_2(multiply, x, y)
FX_OP_2(divide, x, y)
FX_OP_2(floordiv, x, y)
FX_OP_2(floormod, x, y)
FX_OP_2(pow, x, y)
FX_OP_2(maximum, x, y)
FX_OP_2(minimum, x, y)
FX_OP_3(clip, a, a_min, a_max)
FX_OP_1(isnan, x)
FX_OP_2(equal, x, y)
FX_OP_2(not_equal, x, y)
FX_OP_2(less, x, y)
FX_OP_2(less_equal, x, y)
FX_OP_2(greater, x, y)
FX_OP_2(greater_equal, x, y)
FX_OP_2(logical_and, x, y)
FX_OP_2(logical_or, x, y)
FX_OP_1(logical_not, x)
FX_OP_3(where, condition, x, y)
FX_OP_2(cast, x, dtype)
FX_OP_1(stop_gradient, x)
FX_OP_1(negative, x)
FX_OP_1(abs, x)
FX_OP_1(sign, x)
FX_OP_1(floor, x)
FX_OP_1(ceil, x)
FX_OP_1(round, x)
FX_OP_1(square, x)
FX_OP_1(sqrt, x)
FX_OP_1(rsqrt, x)
FX_OP_1(exp, x)
FX_OP_1(expm1, x)
FX_OP_1(log, x)
FX_OP_1(log1p, x)
FX_OP_1(sin, x)
FX_OP_1(cos, x)
FX_OP_2(atan2, y, x)
FX_OP_1(erf, x)
FX_OP_1(tanh, x)
FX_OP_1(sigmoid, x)
FX_OP_1(relu, features)
FX_OP_2(leaky_relu, features, alpha)
FX_OP_1(elu, features)
FX_OP_1(gelu, features)
FX_OP_1(silu, features)
FX_OP_1(softplus, features)
FX_OP_3(reduce_sum, input_tensor, axis, keepdims)
FX_OP_3(reduce_prod, input_tensor, axis, keepdims)
FX_OP_3(reduce_min, input_tensor, axis, keepdims)
FX_OP_3(reduce_max, input_tensor, axis, keepdims)
FX_OP_3(reduce_mean, input_tensor, axis, keepdims)
FX_OP_3(reduce_all, input_tensor, axis, keepdims)
FX_OP_3(reduce_any, input_tensor, axis, keepdims)
FX_OP_2(argmin, input, axis)
FX_OP_2(argmax, input, axis)
FX_OP_3(unsorted_segment_sum, data, segment_ids, num_segments)
FX_OP_3(unsorted_segment_prod, data, segment_ids, num_segments)
FX_OP_3(unsorted_segment_min, data, segment_ids, num_segments)
FX_OP_3(unsorted_segment_max, data, segment_ids, num_segments)
FX_OP_3(unsorted_segment_mean, data, segment_ids, num_segments)
FX_OP_3(unsorted_segment_sqrt_n, data, segment_ids, num_segments)
FX_OP_3(segment_sum, data, segment_ids, num_segments)
FX_OP_3(segment_prod, data, segment_ids, num_segments)
FX_OP_3(segment_min, data, segment_ids, num_segments)
FX_OP_3(segment_max, data, segment_ids, num_segments)
FX_OP_3(segment_mean, data, segment_ids, num_segments)
FX_OP_3(segment_argmin, data, segment_ids, num_segments)
FX_OP_3(segment_argmax, data, segment_ids, num_segments)
FX_OP_3(segment_softmax, data, segment_ids, num_segments)
FX_OP_3(segment_logsumexp, data, segment_ids, num_segments)
FX_OP_3(segment_var, data, segment_ids, num_segments)
FX_OP_3(segment_std, data, segment_ids, num_segments)
FX_OP_3(segment_count, data, segment_ids, num_segments)
FX_OP_3(segment_first, data, segment_ids, num_segments)
FX_OP_3(segment_last, data, segment_ids, num_segments)
FX_OP_1(shape, input)
FX_OP_2(size, input, axis)
FX_OP_2(zeros, shape, dtype)
FX_OP_2(ones, shape, dtype)
FX_OP_1(zeros_like, input)
FX_OP_1(ones_like, input)
FX_OP_3(range, start, limit, delta)
FX_OP_2(reshape, tensor, shape)
FX_OP_2(expand_dims, input, axis)
FX_OP_2(squeeze, input, axis)
FX_OP_2(transpose, a, perm)
FX_OP_2(broadcast_to, input, shape)
FX_OP_2(tile, input, multiples)
FX_LIST_OP_2(concat, values, axis)
FX_LIST_OP_2(stack, values, axis)
FX_OP_2(pad, tensor, paddings)
FX_OP_4(strided_slice, input_, begin, end, strides)
FX_OP_3(gather, params, indices, axis)
FX_OP_2(gather_nd, params, indices)
FX_OP_3(boolean_mask, tensor, mask, axis)
FX_OP_2(sequence_mask, lengths, maxlen)
FX_OP_2(one_hot, indices, depth)
FX_OP_3(cumsum, a, axis, dtype)
FX_OP_3(sort, a, axis, kind)
FX_OP_3(argsort, a, axis, kind)
FX_OP_4(top_k, input, k, sorted, index_type)
FX_OP_4(searchsorted, a, v, side, sorter)
FX_OP_3(repeat, a, repeats, axis)
FX_OP_3(split, ary, indices_or_sections, axis)
FX_OP_5(unique, ar, return_index, return_inverse, return_counts, axis)
FX_OP_3(bincount, x, weights, minlength)
FX_OP_1(nonzero, a)
FX_OP_3(scatter_nd, indices, updates, shape)
FX_OP_3(ragged_to_padded, values, lengths, maxlen)
FX_OP_3(padded_to_ragged, padded, lengths, total_length)
FX_OP_2(matmul, a, b)
FX_LIST_OP_2(einsum, operands, subscripts)
FX_OP_4(norm, x, ord, axis, keepdims)
FX_OP_3(reduce_logsumexp, input_tensor, axis, keepdims)
FX_OP_2(softmax, logits, axis)
FX_OP_2(log_softmax, logits, axis)
FX_OP_3(cross_entropy, logits, labels, axis)
FX_OP_4(layer_norm, input, scale, offset, axis)
FX_OP_3(rms_norm, input, scale, axis)
FX_OP_5(attention, query, key, value, bias, mask)
FX_OP_4(conv, input, filters, strides, padding)
FX_OP_4(max_pool, input, ksize, strides, padding)
FX_OP_4(avg_pool, input, ksize, strides, padding)
FX_OP_2(stateless_uniform, shape, seed)
FX_OP_2(stateless_normal, shape, seed)
FX_OP_3(dropout, input, rate, seed)
/* End of what `make reference` writes. */

#undef FX_LIST_OP_2
#undef FX_OP_1
#undef FX_OP_2
#undef FX_OP_3
#undef FX_OP_4
#undef FX_OP_BODY

#endif
