/* A function for each op of docs/reference.md. Of several results it returns the first; see Output::results. */
#ifndef FLEXOR_CPP_OPS_HPP
#define FLEXOR_CPP_OPS_HPP

#include <flexor/cpp/scope.hpp>

namespace flexor {

// clang-format off
/* From here, `make reference` writes a function for each op of src/api/ops_*.c. */
inline Output add(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "add", {}, {x, y});
}
inline Output subtract(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "subtract", {}, {x, y});
}
inline Output multiply(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "multiply", {}, {x, y});
}
inline Output divide(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "divide", {}, {x, y});
}
inline Output floordiv(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "floordiv", {}, {x, y});
}
inline Output floormod(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "floormod", {}, {x, y});
}
inline Output pow(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "pow", {}, {x, y});
}
inline Output maximum(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "maximum", {}, {x, y});
}
inline Output minimum(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "minimum", {}, {x, y});
}
inline Output clip(const Scope &scope, const Input &a, const Input &a_min = std::nullopt,
                   const Input &a_max = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "clip", {}, {a, a_min, a_max}, keywords);
}
inline Output isnan(const Scope &scope, const Input &x) {
    return detail::call(scope, "isnan", {}, {x});
}
inline Output equal(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "equal", {}, {x, y});
}
inline Output not_equal(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "not_equal", {}, {x, y});
}
inline Output less(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "less", {}, {x, y});
}
inline Output less_equal(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "less_equal", {}, {x, y});
}
inline Output greater(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "greater", {}, {x, y});
}
inline Output greater_equal(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "greater_equal", {}, {x, y});
}
inline Output logical_and(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "logical_and", {}, {x, y});
}
inline Output logical_or(const Scope &scope, const Input &x, const Input &y) {
    return detail::call(scope, "logical_or", {}, {x, y});
}
inline Output logical_not(const Scope &scope, const Input &x) {
    return detail::call(scope, "logical_not", {}, {x});
}
inline Output where(const Scope &scope, const Input &condition, const Input &x, const Input &y) {
    return detail::call(scope, "where", {}, {condition, x, y});
}
inline Output cast(const Scope &scope, const Input &x, const Input &dtype) {
    return detail::call(scope, "cast", {}, {x, dtype});
}
inline Output stop_gradient(const Scope &scope, const Input &x) {
    return detail::call(scope, "stop_gradient", {}, {x});
}
inline Output negative(const Scope &scope, const Input &x) {
    return detail::call(scope, "negative", {}, {x});
}
inline Output abs(const Scope &scope, const Input &x) {
    return detail::call(scope, "abs", {}, {x});
}
inline Output sign(const Scope &scope, const Input &x) {
    return detail::call(scope, "sign", {}, {x});
}
inline Output floor(const Scope &scope, const Input &x) {
    return detail::call(scope, "floor", {}, {x});
}
inline Output ceil(const Scope &scope, const Input &x) {
    return detail::call(scope, "ceil", {}, {x});
}
inline Output round(const Scope &scope, const Input &x) {
    return detail::call(scope, "round", {}, {x});
}
inline Output square(const Scope &scope, const Input &x) {
    return detail::call(scope, "square", {}, {x});
}
inline Output sqrt(const Scope &scope, const Input &x) {
    return detail::call(scope, "sqrt", {}, {x});
}
inline Output rsqrt(const Scope &scope, const Input &x) {
    return detail::call(scope, "rsqrt", {}, {x});
}
inline Output exp(const Scope &scope, const Input &x) {
    return detail::call(scope, "exp", {}, {x});
}
inline Output expm1(const Scope &scope, const Input &x) {
    return detail::call(scope, "expm1", {}, {x});
}
inline Output log(const Scope &scope, const Input &x) {
    return detail::call(scope, "log", {}, {x});
}
inline Output log1p(const Scope &scope, const Input &x) {
    return detail::call(scope, "log1p", {}, {x});
}
inline Output sin(const Scope &scope, const Input &x) {
    return detail::call(scope, "sin", {}, {x});
}
inline Output cos(const Scope &scope, const Input &x) {
    return detail::call(scope, "cos", {}, {x});
}
inline Output atan2(const Scope &scope, const Input &y, const Input &x) {
    return detail::call(scope, "atan2", {}, {y, x});
}
inline Output erf(const Scope &scope, const Input &x) {
    return detail::call(scope, "erf", {}, {x});
}
inline Output tanh(const Scope &scope, const Input &x) {
    return detail::call(scope, "tanh", {}, {x});
}
inline Output sigmoid(const Scope &scope, const Input &x) {
    return detail::call(scope, "sigmoid", {}, {x});
}
inline Output relu(const Scope &scope, const Input &features) {
    return detail::call(scope, "relu", {}, {features});
}
inline Output leaky_relu(const Scope &scope, const Input &features, const Input &alpha = std::nullopt) {
    return detail::call(scope, "leaky_relu", {}, {features, alpha});
}
inline Output elu(const Scope &scope, const Input &features) {
    return detail::call(scope, "elu", {}, {features});
}
inline Output gelu(const Scope &scope, const Input &features, const Keywords &keywords = {}) {
    return detail::call(scope, "gelu", {}, {features}, keywords);
}
inline Output silu(const Scope &scope, const Input &features) {
    return detail::call(scope, "silu", {}, {features});
}
inline Output softplus(const Scope &scope, const Input &features) {
    return detail::call(scope, "softplus", {}, {features});
}
inline Output reduce_sum(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                         const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_sum", {}, {input_tensor, axis, keepdims});
}
inline Output reduce_prod(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                          const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_prod", {}, {input_tensor, axis, keepdims});
}
inline Output reduce_min(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                         const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_min", {}, {input_tensor, axis, keepdims});
}
inline Output reduce_max(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                         const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_max", {}, {input_tensor, axis, keepdims});
}
inline Output reduce_mean(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                          const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_mean", {}, {input_tensor, axis, keepdims});
}
inline Output reduce_all(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                         const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_all", {}, {input_tensor, axis, keepdims});
}
inline Output reduce_any(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                         const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_any", {}, {input_tensor, axis, keepdims});
}
inline Output argmin(const Scope &scope, const Input &input, const Input &axis = std::nullopt) {
    return detail::call(scope, "argmin", {}, {input, axis});
}
inline Output argmax(const Scope &scope, const Input &input, const Input &axis = std::nullopt) {
    return detail::call(scope, "argmax", {}, {input, axis});
}
inline Output unsorted_segment_sum(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                   const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unsorted_segment_sum", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output unsorted_segment_prod(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                    const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unsorted_segment_prod", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output unsorted_segment_min(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                   const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unsorted_segment_min", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output unsorted_segment_max(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                   const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unsorted_segment_max", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output unsorted_segment_mean(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                    const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unsorted_segment_mean", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output unsorted_segment_sqrt_n(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                      const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unsorted_segment_sqrt_n", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_sum(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                          const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_sum", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_prod(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                           const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_prod", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_min(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                          const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_min", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_max(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                          const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_max", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_mean(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                           const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_mean", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_argmin(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                             const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_argmin", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_argmax(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                             const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_argmax", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_softmax(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                              const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_softmax", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_logsumexp(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                                const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_logsumexp", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_var(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                          const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_var", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_std(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                          const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_std", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_count(const Scope &scope, const Input &data = std::nullopt,
                            const Input &segment_ids = std::nullopt, const Input &num_segments = std::nullopt,
                            const Keywords &keywords = {}) {
    return detail::call(scope, "segment_count", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_first(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                            const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_first", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output segment_last(const Scope &scope, const Input &data, const Input &segment_ids = std::nullopt,
                           const Input &num_segments = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "segment_last", {}, {data, segment_ids, num_segments}, keywords);
}
inline Output shape(const Scope &scope, const Input &input) {
    return detail::call(scope, "shape", {}, {input});
}
inline Output size(const Scope &scope, const Input &input, const Input &axis = std::nullopt) {
    return detail::call(scope, "size", {}, {input, axis});
}
inline Output zeros(const Scope &scope, const Input &shape, const Input &dtype = std::nullopt) {
    return detail::call(scope, "zeros", {}, {shape, dtype});
}
inline Output ones(const Scope &scope, const Input &shape, const Input &dtype = std::nullopt) {
    return detail::call(scope, "ones", {}, {shape, dtype});
}
inline Output zeros_like(const Scope &scope, const Input &input) {
    return detail::call(scope, "zeros_like", {}, {input});
}
inline Output ones_like(const Scope &scope, const Input &input) {
    return detail::call(scope, "ones_like", {}, {input});
}
inline Output range(const Scope &scope, const Input &start, const Input &limit = std::nullopt,
                    const Input &delta = std::nullopt) {
    return detail::call(scope, "range", {}, {start, limit, delta});
}
inline Output reshape(const Scope &scope, const Input &tensor, const Input &shape) {
    return detail::call(scope, "reshape", {}, {tensor, shape});
}
inline Output expand_dims(const Scope &scope, const Input &input, const Input &axis) {
    return detail::call(scope, "expand_dims", {}, {input, axis});
}
inline Output squeeze(const Scope &scope, const Input &input, const Input &axis = std::nullopt) {
    return detail::call(scope, "squeeze", {}, {input, axis});
}
inline Output transpose(const Scope &scope, const Input &a, const Input &perm = std::nullopt) {
    return detail::call(scope, "transpose", {}, {a, perm});
}
inline Output broadcast_to(const Scope &scope, const Input &input, const Input &shape) {
    return detail::call(scope, "broadcast_to", {}, {input, shape});
}
inline Output tile(const Scope &scope, const Input &input, const Input &multiples) {
    return detail::call(scope, "tile", {}, {input, multiples});
}
inline Output concat(const Scope &scope, const std::vector<Input> &values, const Input &axis = std::nullopt) {
    return detail::call(scope, "concat", values, {axis});
}
inline Output stack(const Scope &scope, const std::vector<Input> &values, const Input &axis = std::nullopt) {
    return detail::call(scope, "stack", values, {axis});
}
inline Output pad(const Scope &scope, const Input &tensor, const Input &paddings, const Keywords &keywords = {}) {
    return detail::call(scope, "pad", {}, {tensor, paddings}, keywords);
}
inline Output strided_slice(const Scope &scope, const Input &input_, const Input &begin, const Input &end,
                            const Input &strides = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "strided_slice", {}, {input_, begin, end, strides}, keywords);
}
inline Output gather(const Scope &scope, const Input &params, const Input &indices, const Input &axis = std::nullopt,
                     const Keywords &keywords = {}) {
    return detail::call(scope, "gather", {}, {params, indices, axis}, keywords);
}
inline Output gather_nd(const Scope &scope, const Input &params, const Input &indices) {
    return detail::call(scope, "gather_nd", {}, {params, indices});
}
inline Output boolean_mask(const Scope &scope, const Input &tensor, const Input &mask,
                           const Input &axis = std::nullopt) {
    return detail::call(scope, "boolean_mask", {}, {tensor, mask, axis});
}
inline Output sequence_mask(const Scope &scope, const Input &lengths, const Input &maxlen = std::nullopt,
                            const Keywords &keywords = {}) {
    return detail::call(scope, "sequence_mask", {}, {lengths, maxlen}, keywords);
}
inline Output one_hot(const Scope &scope, const Input &indices, const Input &depth, const Keywords &keywords = {}) {
    return detail::call(scope, "one_hot", {}, {indices, depth}, keywords);
}
inline Output cumsum(const Scope &scope, const Input &a, const Input &axis = std::nullopt,
                     const Input &dtype = std::nullopt) {
    return detail::call(scope, "cumsum", {}, {a, axis, dtype});
}
inline Output sort(const Scope &scope, const Input &a, const Input &axis = std::nullopt,
                   const Input &kind = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "sort", {}, {a, axis, kind}, keywords);
}
inline Output argsort(const Scope &scope, const Input &a, const Input &axis = std::nullopt,
                      const Input &kind = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "argsort", {}, {a, axis, kind}, keywords);
}
inline Output top_k(const Scope &scope, const Input &input, const Input &k = std::nullopt,
                    const Input &sorted = std::nullopt, const Input &index_type = std::nullopt,
                    const Keywords &keywords = {}) {
    return detail::call(scope, "top_k", {}, {input, k, sorted, index_type}, keywords);
}
inline Output searchsorted(const Scope &scope, const Input &a, const Input &v, const Input &side = std::nullopt,
                           const Input &sorter = std::nullopt) {
    return detail::call(scope, "searchsorted", {}, {a, v, side, sorter});
}
inline Output repeat(const Scope &scope, const Input &a, const Input &repeats, const Input &axis = std::nullopt,
                     const Keywords &keywords = {}) {
    return detail::call(scope, "repeat", {}, {a, repeats, axis}, keywords);
}
inline Output split(const Scope &scope, const Input &ary, const Input &indices_or_sections,
                    const Input &axis = std::nullopt) {
    return detail::call(scope, "split", {}, {ary, indices_or_sections, axis});
}
inline Output unique(const Scope &scope, const Input &ar, const Input &return_index = std::nullopt,
                     const Input &return_inverse = std::nullopt, const Input &return_counts = std::nullopt,
                     const Input &axis = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "unique", {}, {ar, return_index, return_inverse, return_counts, axis}, keywords);
}
inline Output bincount(const Scope &scope, const Input &x, const Input &weights = std::nullopt,
                       const Input &minlength = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "bincount", {}, {x, weights, minlength}, keywords);
}
inline Output nonzero(const Scope &scope, const Input &a, const Keywords &keywords = {}) {
    return detail::call(scope, "nonzero", {}, {a}, keywords);
}
inline Output scatter_nd(const Scope &scope, const Input &indices, const Input &updates, const Input &shape) {
    return detail::call(scope, "scatter_nd", {}, {indices, updates, shape});
}
inline Output ragged_to_padded(const Scope &scope, const Input &values, const Input &lengths,
                               const Input &maxlen = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "ragged_to_padded", {}, {values, lengths, maxlen}, keywords);
}
inline Output padded_to_ragged(const Scope &scope, const Input &padded, const Input &lengths,
                               const Input &total_length = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "padded_to_ragged", {}, {padded, lengths, total_length}, keywords);
}
inline Output matmul(const Scope &scope, const Input &a, const Input &b, const Keywords &keywords = {}) {
    return detail::call(scope, "matmul", {}, {a, b}, keywords);
}
inline Output einsum(const Scope &scope, const std::vector<Input> &operands, const Input &subscripts) {
    return detail::call(scope, "einsum", operands, {subscripts});
}
inline Output norm(const Scope &scope, const Input &x, const Input &ord = std::nullopt,
                   const Input &axis = std::nullopt, const Input &keepdims = std::nullopt) {
    return detail::call(scope, "norm", {}, {x, ord, axis, keepdims});
}
inline Output reduce_logsumexp(const Scope &scope, const Input &input_tensor, const Input &axis = std::nullopt,
                               const Input &keepdims = std::nullopt) {
    return detail::call(scope, "reduce_logsumexp", {}, {input_tensor, axis, keepdims});
}
inline Output softmax(const Scope &scope, const Input &logits, const Input &axis = std::nullopt) {
    return detail::call(scope, "softmax", {}, {logits, axis});
}
inline Output log_softmax(const Scope &scope, const Input &logits, const Input &axis = std::nullopt) {
    return detail::call(scope, "log_softmax", {}, {logits, axis});
}
inline Output cross_entropy(const Scope &scope, const Input &logits, const Input &labels,
                            const Input &axis = std::nullopt) {
    return detail::call(scope, "cross_entropy", {}, {logits, labels, axis});
}
inline Output layer_norm(const Scope &scope, const Input &input, const Input &scale = std::nullopt,
                         const Input &offset = std::nullopt, const Input &axis = std::nullopt,
                         const Keywords &keywords = {}) {
    return detail::call(scope, "layer_norm", {}, {input, scale, offset, axis}, keywords);
}
inline Output rms_norm(const Scope &scope, const Input &input, const Input &scale = std::nullopt,
                       const Input &axis = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "rms_norm", {}, {input, scale, axis}, keywords);
}
inline Output attention(const Scope &scope, const Input &query, const Input &key, const Input &value,
                        const Input &bias = std::nullopt, const Input &mask = std::nullopt,
                        const Keywords &keywords = {}) {
    return detail::call(scope, "attention", {}, {query, key, value, bias, mask}, keywords);
}
inline Output conv(const Scope &scope, const Input &input, const Input &filters, const Input &strides = std::nullopt,
                   const Input &padding = std::nullopt, const Keywords &keywords = {}) {
    return detail::call(scope, "conv", {}, {input, filters, strides, padding}, keywords);
}
inline Output max_pool(const Scope &scope, const Input &input, const Input &ksize, const Input &strides,
                       const Input &padding = std::nullopt) {
    return detail::call(scope, "max_pool", {}, {input, ksize, strides, padding});
}
inline Output avg_pool(const Scope &scope, const Input &input, const Input &ksize, const Input &strides,
                       const Input &padding = std::nullopt) {
    return detail::call(scope, "avg_pool", {}, {input, ksize, strides, padding});
}
inline Output stateless_uniform(const Scope &scope, const Input &shape, const Input &seed,
                                const Keywords &keywords = {}) {
    return detail::call(scope, "stateless_uniform", {}, {shape, seed}, keywords);
}
inline Output stateless_normal(const Scope &scope, const Input &shape, const Input &seed,
                               const Keywords &keywords = {}) {
    return detail::call(scope, "stateless_normal", {}, {shape, seed}, keywords);
}
inline Output dropout(const Scope &scope, const Input &input, const Input &rate, const Input &seed) {
    return detail::call(scope, "dropout", {}, {input, rate, seed});
}
/* End of what `make reference` writes. */
// clang-format on

} // namespace flexor

#endif
