from typing import Any

__all__ = [
    "abs",
    "add",
    "argmax",
    "argmin",
    "avg_pool",
    "boolean_mask",
    "broadcast_to",
    "cast",
    "ceil",
    "concat",
    "conv",
    "cos",
    "divide",
    "elu",
    "equal",
    "erf",
    "exp",
    "expand_dims",
    "expm1",
    "floor",
    "floordiv",
    "floormod",
    "gather",
    "gather_nd",
    "gelu",
    "greater",
    "greater_equal",
    "leaky_relu",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "max_pool",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "pow",
    "range",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "relu",
    "reshape",
    "round",
    "rsqrt",
    "segment_argmax",
    "segment_argmin",
    "segment_logsumexp",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_softmax",
    "segment_sum",
    "sequence_mask",
    "shape",
    "sigmoid",
    "sign",
    "sin",
    "size",
    "softmax",
    "softplus",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "stateless_normal",
    "stateless_uniform",
    "strided_slice",
    "subtract",
    "tanh",
    "tile",
    "transpose",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
    "where",
    "zeros",
    "zeros_like",
]

def add(x: Any, y: Any) -> Any: ...
def subtract(x: Any, y: Any) -> Any: ...
def multiply(x: Any, y: Any) -> Any: ...
def divide(x: Any, y: Any) -> Any: ...
def floordiv(x: Any, y: Any) -> Any: ...
def floormod(x: Any, y: Any) -> Any: ...
def pow(x: Any, y: Any) -> Any: ...
def maximum(x: Any, y: Any) -> Any: ...
def minimum(x: Any, y: Any) -> Any: ...
def equal(x: Any, y: Any) -> Any: ...
def not_equal(x: Any, y: Any) -> Any: ...
def less(x: Any, y: Any) -> Any: ...
def less_equal(x: Any, y: Any) -> Any: ...
def greater(x: Any, y: Any) -> Any: ...
def greater_equal(x: Any, y: Any) -> Any: ...
def logical_and(x: Any, y: Any) -> Any: ...
def logical_or(x: Any, y: Any) -> Any: ...
def logical_not(x: Any) -> Any: ...
def where(condition: Any, x: Any, y: Any) -> Any: ...
def cast(x: Any, dtype: Any) -> Any: ...
def negative(x: Any) -> Any: ...
def abs(x: Any) -> Any: ...
def sign(x: Any) -> Any: ...
def floor(x: Any) -> Any: ...
def ceil(x: Any) -> Any: ...
def round(x: Any) -> Any: ...
def square(x: Any) -> Any: ...
def sqrt(x: Any) -> Any: ...
def rsqrt(x: Any) -> Any: ...
def exp(x: Any) -> Any: ...
def expm1(x: Any) -> Any: ...
def log(x: Any) -> Any: ...
def log1p(x: Any) -> Any: ...
def sin(x: Any) -> Any: ...
def cos(x: Any) -> Any: ...
def erf(x: Any) -> Any: ...
def tanh(x: Any) -> Any: ...
def sigmoid(x: Any) -> Any: ...
def relu(features: Any) -> Any: ...
def leaky_relu(features: Any, alpha: Any = 0.2) -> Any: ...
def elu(features: Any) -> Any: ...
def gelu(features: Any) -> Any: ...
def softplus(features: Any) -> Any: ...
def reduce_sum(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def reduce_prod(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def reduce_min(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def reduce_max(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def reduce_mean(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def reduce_all(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def reduce_any(input_tensor: Any, axis: Any = None, keepdims: Any = False) -> Any: ...
def argmin(input: Any, axis: Any = 0) -> Any: ...
def argmax(input: Any, axis: Any = 0) -> Any: ...
def unsorted_segment_sum(
    data: Any,
    segment_ids: Any,
    num_segments: Any,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def unsorted_segment_prod(
    data: Any,
    segment_ids: Any,
    num_segments: Any,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def unsorted_segment_min(
    data: Any,
    segment_ids: Any,
    num_segments: Any,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def unsorted_segment_max(
    data: Any,
    segment_ids: Any,
    num_segments: Any,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def unsorted_segment_mean(
    data: Any,
    segment_ids: Any,
    num_segments: Any,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def unsorted_segment_sqrt_n(
    data: Any,
    segment_ids: Any,
    num_segments: Any,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def segment_sum(
    data: Any,
    segment_ids: Any,
    num_segments: Any = None,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def segment_prod(
    data: Any,
    segment_ids: Any,
    num_segments: Any = None,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def segment_min(
    data: Any,
    segment_ids: Any,
    num_segments: Any = None,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def segment_max(
    data: Any,
    segment_ids: Any,
    num_segments: Any = None,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def segment_mean(
    data: Any,
    segment_ids: Any,
    num_segments: Any = None,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def segment_argmin(
    data: Any, segment_ids: Any, num_segments: Any = None, *, indices: Any = None, weights: Any = None, axis: Any = 0
) -> Any: ...
def segment_argmax(
    data: Any, segment_ids: Any, num_segments: Any = None, *, indices: Any = None, weights: Any = None, axis: Any = 0
) -> Any: ...
def segment_softmax(
    data: Any, segment_ids: Any, num_segments: Any = None, *, indices: Any = None, weights: Any = None, axis: Any = 0
) -> Any: ...
def segment_logsumexp(
    data: Any,
    segment_ids: Any,
    num_segments: Any = None,
    *,
    indices: Any = None,
    weights: Any = None,
    axis: Any = 0,
    fill: Any = None,
) -> Any: ...
def shape(input: Any) -> Any: ...
def size(input: Any, axis: Any = None) -> Any: ...
def zeros(shape: Any, dtype: Any = "float32") -> Any: ...
def ones(shape: Any, dtype: Any = "float32") -> Any: ...
def zeros_like(input: Any) -> Any: ...
def ones_like(input: Any) -> Any: ...
def range(start: Any, limit: Any = None, delta: Any = 1) -> Any: ...
def reshape(tensor: Any, shape: Any) -> Any: ...
def expand_dims(input: Any, axis: Any) -> Any: ...
def squeeze(input: Any, axis: Any = None) -> Any: ...
def transpose(a: Any, perm: Any = None) -> Any: ...
def broadcast_to(input: Any, shape: Any) -> Any: ...
def tile(input: Any, multiples: Any) -> Any: ...
def concat(values: Any, axis: Any = 0) -> Any: ...
def stack(values: Any, axis: Any = 0) -> Any: ...
def pad(tensor: Any, paddings: Any, *, constant_values: Any = 0) -> Any: ...
def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    *,
    begin_mask: Any = 0,
    end_mask: Any = 0,
    ellipsis_mask: Any = 0,
    new_axis_mask: Any = 0,
    shrink_axis_mask: Any = 0,
) -> Any: ...
def gather(params: Any, indices: Any, axis: Any = None, *, batch_dims: Any = 0) -> Any: ...
def gather_nd(params: Any, indices: Any) -> Any: ...
def boolean_mask(tensor: Any, mask: Any, axis: Any = 0) -> Any: ...
def sequence_mask(lengths: Any, maxlen: Any = None, *, dtype: Any = "bool") -> Any: ...
def one_hot(indices: Any, depth: Any, *, dtype: Any = "float32") -> Any: ...
def matmul(a: Any, b: Any, *, transpose_a: Any = False, transpose_b: Any = False) -> Any: ...
def softmax(logits: Any, axis: Any = -1) -> Any: ...
def log_softmax(logits: Any, axis: Any = -1) -> Any: ...
def conv(input: Any, filters: Any, strides: Any = 1, padding: Any = "VALID", *, dilations: Any = 1) -> Any: ...
def max_pool(input: Any, ksize: Any, strides: Any, padding: Any = "VALID") -> Any: ...
def avg_pool(input: Any, ksize: Any, strides: Any, padding: Any = "VALID") -> Any: ...
def stateless_uniform(shape: Any, seed: Any, *, minval: Any = 0, maxval: Any = 1, dtype: Any = "float32") -> Any: ...
def stateless_normal(shape: Any, seed: Any, *, mean: Any = 0, stddev: Any = 1, dtype: Any = "float32") -> Any: ...
