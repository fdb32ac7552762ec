"""Each primitive's rule, reached through the TensorFlow ops that are built on it."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.gradients import backward, between, check, like, loaded, normal

X, UNIT, POSITIVE = normal(2, 3), between(0.1, 0.9, 2, 3), between(0.5, 3, 2, 3)
COMPLEX = X + 1j * UNIT
CUBE = normal(2, 3, 4)
special = tf.math.special


def named(module, names):
    return pytest.mark.parametrize("function", [getattr(module, name) for name in names.split()], ids=names.split())


@named(
    tf.math,
    "negative abs sign floor ceil round square exp expm1 sin cos tan tanh sigmoid erf erfc atan sinh cosh asinh "
    "reciprocal softplus softsign bessel_i0e bessel_i1e l2_normalize reduce_logsumexp reduce_std",
)
def test_functions_of_any_number(function):
    check(function, X)


@named(tf.math, "sqrt rsqrt log log1p asin acos atanh lgamma digamma erfinv ndtri")
def test_functions_of_a_fraction(function):
    check(function, UNIT)


@named(
    special,
    "bessel_i0 bessel_k0e bessel_k1e bessel_j0 bessel_j1 bessel_y0 bessel_y1 "
    "dawsn expint fresnel_cos fresnel_sin spence",
)
def test_special_functions(function):
    check(function, POSITIVE)


def test_functions_with_a_domain_or_fixed_parameters():
    a = tf.constant(POSITIVE + 1)
    check(tf.acosh, POSITIVE + 1)
    check(lambda x: tf.math.igamma(a, x) + 2 * tf.math.igammac(a, x) + tf.math.zeta(a, x), POSITIVE)
    check(lambda x: tf.math.betainc(a, a * 2, x) + tf.math.polygamma(tf.ones_like(a), x), UNIT)


@named(tf.nn, "relu relu6 elu selu leaky_relu gelu silu softmax log_softmax")
def test_activations(function):
    check(function, 4 * X)


@pytest.mark.parametrize(
    "shapes", [((2, 3), (2, 3)), ((2, 3), (3,)), ((2, 1), (1, 3)), ((), (2, 3)), ((1, 3), (4, 2, 1)), ((0, 3), (1, 1))]
)
def test_broadcasting(shapes):
    check(lambda x, y: (x + y) * (x - y) / y + x * y, normal(*shapes[0]), between(1, 2, *shapes[1]))


@named(tf.math, "pow maximum minimum atan2 floormod floordiv squared_difference xlogy divide_no_nan")
def test_functions_of_two(function):
    check(function, POSITIVE, between(0.5, 3, 3))


@named(tf.math, "exp log sqrt tanh sin square abs angle real imag conj reciprocal reduce_prod")
def test_complex_numbers(function):
    check(function, COMPLEX)


def test_complex_products_and_casts():
    check(tf.math.cumprod, COMPLEX, tensorflow=False)  # TensorFlow does not conjugate it.
    check(lambda x, y: tf.matmul(x, y / x, adjoint_b=True), COMPLEX, COMPLEX[::-1])
    check(lambda x, y: tf.complex(x, y) * tf.cast(x, tf.complex128), X, UNIT)
    check(lambda x: tf.cast(tf.cast(x, tf.float16) * 2, tf.float32), X, order=0)


MASK = np.array([[True, False, True], [False, True, True]])
PLACES = np.array([[1, 2], [0, 0], [1, 2]])

MOVES = {
    "where": lambda x: tf.where(MASK[..., None], x, x[0] ** 2),
    "reshape": lambda x: tf.squeeze(tf.reshape(x, [-1, 1, 2]), 1)[None],
    "transpose": lambda x: tf.transpose(x, [2, 0, 1]),
    "slices": lambda x: x[1, ::-2, None, 1:] * x[0, :2, :1, None] + tf.reduce_sum(x[..., 5:]),
    "gates": lambda x: x[..., :1] * x[..., 1:3] * x[..., 3:],
    "overlapping slices": lambda x: x[..., :2] * x[..., 1:3] * x[..., 2:] * x[..., ::-2],
    "box": lambda x: tf.slice(x, [0, 1, 1], [-1, 2, 2]) * tf.slice(x, [0, 0, 1], [2, 2, 2]),
    "concat": lambda x: tf.concat([x, x[:, :1] ** 2, x[:, :0]], -2),
    "stack": lambda x: tf.stack([x, x * x], -1),
    "split": lambda x: tf.split(x, [1, -1, 1], 2)[1] * tf.unstack(x, 4, 2)[3][..., None],
    "pad": lambda x: tf.pad(x, [[1, 0], [0, 0], [2, 1]]),
    "tile": lambda x: tf.tile(x, [2, 1, 3]),
    "tile to nothing": lambda x: tf.tile(x, [2, 0, 1]),
    "broadcast": lambda x: tf.broadcast_to(x[:, :1], [2, 2, 5, 4]),
    "reverse and roll": lambda x: tf.roll(tf.reverse(x, [1]), 1, 2),
    "gather": lambda x: tf.gather(x, [[1, 1], [0, 1]]) * tf.gather(x, 0) + x[0],
    "gather on an axis": lambda x: tf.gather(x, [[2, 2], [0, 1]], axis=1),
    "gather in batches": lambda x: tf.gather(x, [[2, 2, 3], [0, 1, 0]], axis=2, batch_dims=1),
    "gather_nd": lambda x: tf.gather_nd(x, PLACES),
    "mask": lambda x: tf.boolean_mask(x, MASK),
    "scatter": lambda x: tf.scatter_nd(PLACES, x[0], [2, 3, 4]),
    "update": lambda x: tf.tensor_scatter_nd_update(x, PLACES[:2], x[:, 1] ** 2),
    "subtract at": lambda x: tf.tensor_scatter_nd_sub(x, PLACES, x[1] ** 2),
    "max at": lambda x: tf.tensor_scatter_nd_max(x, PLACES, 2 * x[1]),
    "partition": lambda x: tf.dynamic_partition(x, MASK.astype("int32"), 2)[1],
    "stitch": lambda x: tf.dynamic_stitch([[0, 2, 4], [1, 3, 5]], [x[0], x[1] ** 2]),
    "top": lambda x: tf.math.top_k(x, 2).values,
    "sum": lambda x: tf.reduce_sum(x, [0, -1]) + tf.reduce_sum(x),
    "mean": lambda x: tf.reduce_mean(x, 1, keepdims=True),
    "product": lambda x: tf.reduce_prod(x, [0, 2]),
    "extremes": lambda x: tf.reduce_max(x, 1) * tf.reduce_min(x),
    "running sum": lambda x: tf.cumsum(x, 1, exclusive=True) + tf.cumsum(x, 2, reverse=True),
    "running product": lambda x: tf.math.cumprod(x, 1, reverse=True) + tf.math.cumprod(x, 2, exclusive=True),
    "einsum": lambda x: tf.einsum("abc,adc->db", x, x),
    "sparse to dense": lambda x: tf.sparse.to_dense(tf.SparseTensor([[0, 1], [1, 0], [1, 2]], x[0, :, 0], [2, 3])),
    "sparse product": lambda x: tf.sparse.sparse_dense_matmul(tf.SparseTensor(PLACES, x[0, :, 0], [2, 3]), x[1]),
    "ragged to dense": lambda x: tf.RaggedTensor.from_row_lengths(x[0], [2, 0, 1]).to_tensor(),
}
MOVES_WITHOUT_A_PEER = {
    "mirrored pad": lambda x: tf.pad(x, [[1, 1], [2, 0], [1, 3]], "REFLECT"),
    "fill": lambda x: tf.pad(x, [[1, 0], [0, 0], [2, 1]], constant_values=x[0, 0, 0]),
    "slice update": lambda x: tf.raw_ops.TensorStridedSliceUpdate(
        input=x, begin=[0, 0], end=[2, 3], strides=[1, 2], value=x[:, 1:] ** 2
    ),
    "bins": lambda x: tf.raw_ops.DenseBincount(input=[[0, 5, 1, 1]] * 3, size=3, weights=x[0]),
    "empty rows": lambda x: (
        tf.sparse.fill_empty_rows(tf.SparseTensor(PLACES, x[0, :, 0], [4, 3]), x[1, 1, 1])[0].values
    ),
}


@pytest.mark.parametrize("name", [*MOVES, *MOVES_WITHOUT_A_PEER])
def test_moves_and_reductions(name):
    function = (MOVES | MOVES_WITHOUT_A_PEER)[name]
    check(lambda x: tf.sin(function(x)), CUBE, tensorflow=name in MOVES)


def test_running_logsumexp():
    for options in ({}, {"exclusive": True, "reverse": True}):
        check(
            lambda x, o=options: tf.math.cumulative_logsumexp(x, 1, **o)[:, :2], CUBE, order=1, tensorflow=not options
        )


@pytest.mark.parametrize("transposed", [(False, False), (False, True), (True, False), (True, True)])
@pytest.mark.parametrize("batches", [((), ()), ((2,), ()), ((1,), (3, 2))])
def test_matmul(transposed, batches):
    x, y = (
        normal(*batch, *sizes[:: -1 if t else 1])
        for batch, sizes, t in zip(batches, [(2, 3), (3, 4)], transposed, strict=True)
    )
    check(lambda x, y: tf.matmul(x, y, *transposed), x, y)


@pytest.mark.parametrize("kind", ["sum", "prod", "min", "max", "mean", "sqrt_n"])
def test_segments(kind):
    unsorted = getattr(tf.math, f"unsorted_segment_{kind}")
    check(lambda x: tf.gather(unsorted(x, [[2, 0, 2], [-1, 2, 0]], 4), [0, 2]), CUBE)
    if kind != "sqrt_n":
        check(lambda x: getattr(tf.math, f"segment_{kind}")(x, [0, 0, 0, 2, 2]), normal(5, 2))
    if hasattr(tf.sparse, f"segment_{kind}"):
        check(lambda x: getattr(tf.sparse, f"segment_{kind}")(x, [4, 1, 1], [0, 0, 2]), normal(5, 2))


def test_products_with_zeros():
    x = np.array([[2.0, 0, 3], [0, 5, 0], [1, 2, 3]])
    check(lambda x: tf.reduce_prod(x, 1), x)
    check(lambda x: tf.math.unsorted_segment_prod(x, [[0] * 3, [1] * 3, [2] * 3], 3), x, order=1)
    check(lambda x: tf.math.cumprod(x, 1) + tf.math.cumprod(x, 1, True, True), x, order=1, tensorflow=False)


TIED = np.array([2.0, 2, 1, 0, 0, 6])
KINKS = {
    "segment max": lambda x: tf.math.unsorted_segment_max(x, [0, 0, 0, 1, 1, -1], 3),
    "segment min": lambda x: tf.math.segment_min(x, [0, 0, 1, 1, 1, 1]),
    "reduce_max": lambda x: tf.reduce_max(x[:5]),
    "maximum": lambda x: tf.maximum(x, x[::-1] * 0 + 2) + tf.minimum(tf.ones_like(x), x),
    "max pool": lambda x: tf.nn.max_pool1d(x[None, :, None], 3, 1, "SAME"),
    "activations": lambda x: tf.nn.relu(x) + tf.nn.relu6(x) + tf.nn.softplus(x) + tf.nn.elu(x * 1000),
    "no NaN": lambda x: tf.math.divide_no_nan(x + 1, x) + tf.math.xdivy(x, x * x),
    "zero times a logarithm": lambda x: tf.math.xlogy(x, x + 3) + tf.math.xlog1py(x, x - 0.5),
    "stopped": lambda x: x * tf.stop_gradient(x),
    "abs": tf.abs,
    "clip": lambda x: tf.clip_by_value(x, 0, 2),
    "power": lambda x: x**2.5 + 2**x + x ** x[2],
}


@pytest.mark.parametrize("name", KINKS)
def test_kinks_and_ties_follow_tensorflow(name):
    check(KINKS[name], TIED, order=0)


@pytest.mark.parametrize(
    ("strides", "padding", "dilations"), [(1, "SAME", 1), (2, "SAME", 1), (2, "VALID", 1), (1, "VALID", 2)]
)
def test_convolution(strides, padding, dilations):
    image, filters = normal(2, 5, 6, 2), normal(2, 3, 2, 3)
    check(
        lambda x, w: tf.nn.conv2d(x, w, strides, padding, dilations=dilations),
        image,
        filters,
        tensorflow=dilations == 1,
    )


def test_other_windows():
    image = normal(2, 5, 6, 2)
    check(lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"), image, normal(2, 3, 2, 2))
    check(lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), image, normal(2, 2, 1, 4), tensorflow=False)
    check(lambda x, w: tf.nn.conv2d_transpose(x, w, [2, 10, 12, 3], 2, "SAME"), image, normal(3, 2, 3, 2))
    check(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME") * tf.nn.avg_pool2d(x, 2, 2, "SAME"), image)
    check(lambda x: tf.image.extract_patches(x, [1, 2, 2, 1], [1, 1, 2, 1], [1] * 4, "SAME"), image, tensorflow=False)


def test_dilation():
    check(
        lambda x, w: tf.nn.dilation2d(x, w, [1, 1, 2, 1], "SAME", "NHWC", [1, 2, 1, 1]),
        normal(2, 5, 6, 2),
        normal(2, 3, 2),
        tensorflow=False,
    )


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "lanczos3", "gaussian"])
def test_resizing(method):
    check(lambda x: tf.image.resize(x, [7, 3], method), normal(2, 4, 5, 2).astype("float32"), order=0)


@pytest.mark.parametrize("matrices", [normal(3, 3), normal(2, 3, 3), normal(2, 3, 3) + 1j * normal(2, 3, 3, seed=1)])
def test_linear_algebra(matrices):
    sides = normal(2, 3, 2).astype(matrices.dtype)
    check(lambda x: tf.linalg.cholesky(tf.matmul(x, x, adjoint_b=True)), matrices, order=1)
    check(tf.linalg.inv, matrices)
    check(tf.linalg.det, matrices, tensorflow=matrices.dtype == "float64")
    for lower in (False, True):
        check(lambda x, y, lower=lower: tf.linalg.triangular_solve(x, y, lower), matrices, sides, order=1)


@pytest.mark.parametrize("length", [5, 6, 10])
def test_fourier_transforms(length):
    """They take single precision, and are linear, so each must be the adjoint of its gradient."""
    signal, spectrum = normal(2, 6).astype("float32"), like(np.zeros((2, 4), "complex64"), 0)
    for function, x in [
        (tf.signal.fft, spectrum),
        (tf.signal.ifft, spectrum),
        (lambda x: tf.signal.rfft(x, [length]), signal),
        (lambda x: tf.signal.irfft(x, [length]), spectrum),
    ]:
        ours, y = loaded(function, [x], False), function(x).numpy()
        (gradient,) = flexor.function(backward(ours, 1))(x, weight := like(y, 1))
        np.testing.assert_allclose(np.vdot(gradient, x).real, np.vdot(weight, y).real, 1e-4)


@pytest.mark.parametrize("size", [(3, 4), (1, 2)])
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crops(method, size):
    images = normal(2, 5, 6, 2).astype("float32")
    boxes = np.array([[0.1, 0.22, 0.83, 0.91], [0.7, 0.95, 0.13, 0.05], [-0.3, 0.45, 0.9, 1.4]], "float32")
    check(lambda x: tf.image.crop_and_resize(x, boxes, [1, 0, 1], size, method), images, order=0)
    if method == "bilinear":
        check(lambda x, boxes: tf.image.crop_and_resize(x, boxes, [1, 0, 1], size), images, boxes, order=0)


@pytest.mark.parametrize("shape", [(3, 2, 2), (3, 1, 2, 2), (3, 2, 1, 2, 2)])
def test_ranks_that_only_the_data_decides(shape):
    def layers(x, w):
        x = tf.tanh(tf.squeeze(x) @ w + w[0]) * tf.reduce_max(tf.squeeze(x), -1)[..., None]
        x = tf.math.segment_mean(tf.gather(x, [2, 0, 0]), [0, 0, 1]) + tf.math.segment_max(x, [0, 1, 1])
        return tf.gather(tf.concat([x, tf.tile(x, tf.ones([tf.rank(x)], tf.int32))], -1), [3, 0], axis=-1)

    check(layers, normal(*shape), normal(2, 2))
