"""The ops that sort, count, repeat and pad, against NumPy; and against JAX where an argument fixes a size."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf

import flexor
from flexor import Spec
from support.data import COMPLEX, DTYPES, FLOATS, SHAPES, extremes, f32, i32, i64, strings, values
from support.gradients import check_differences
from support.op_cases_order import CASES, FIXED_CASES, IDS, LENGTHS, X
from support.saving import assert_saves, traced_on

ORDERED = [dtype for dtype in DTYPES if dtype not in COMPLEX]
SPECIAL = f32([np.nan, 0.0, -np.inf, -np.nan, -0.0, np.inf, 1, np.nan, 1])


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def plain(x):
    """NumPy does not order the NaN of bfloat16."""
    return x.astype(np.float32) if getattr(x, "dtype", None) == "bfloat16" else x


def as_function(name, arguments, named):
    """A call as a function of its positional arrays, and those."""
    places = [place for place, x in enumerate(arguments) if isinstance(x, np.ndarray)]

    def function(*arrays):
        given = dict(enumerate(arguments)) | dict(zip(places, arrays, strict=True))
        return tuple(listed(getattr(flexor, name)(*given.values(), **named)))

    return function, [arguments[place] for place in places]


def check(want, name, *arguments, **named):
    """At once, and traced with open and with fixed sizes."""
    got = getattr(flexor, name)(*arguments, **named)
    assert type(got) is (type(want) if isinstance(want, list | tuple) else np.ndarray)
    function, arrays = as_function(name, arguments, named)
    fixed = flexor.function(function, [Spec("string" if x.dtype == object else x.dtype.name, x.shape) for x in arrays])
    for results in got, traced_on(function, dict(enumerate(arrays)))(*arrays), fixed(*arrays):
        for own, other in zip(listed(results), listed(want), strict=True):
            np.testing.assert_array_equal(plain(own), plain(other), f"{name}{arguments} {named}", strict=True)


def as_numpy(name, *arguments, **named):
    check(getattr(np, name)(*map(plain, arguments), **named), name, *arguments, **named)


def as_jax(name, *arguments, **named):
    """The arguments' integers are int64, which JAX narrows."""
    want = [
        np.asarray(x, np.int64 if x.dtype == np.int32 else None)
        for x in listed(getattr(jnp, name)(*arguments, **named))
    ]
    check(tuple(want) if len(want) > 1 or name == "nonzero" else want[0], name, *arguments, **named)


def samples(dtype):
    yield from (values(dtype, *shape) for shape in SHAPES)
    if dtype not in ("bool", "string", *COMPLEX):
        yield np.tile(extremes(dtype), 2)


def axes(x):
    return [None, *range(-x.ndim, 0)]


@pytest.mark.parametrize("dtype", ORDERED)
def test_sorting(dtype):
    for x in samples(dtype):
        for axis in axes(x):
            as_numpy("sort", x, axis, kind="stable")
            as_numpy("argsort", x, axis=axis, stable=True)
        flat = x.reshape(-1)
        falling = flat.size - 1 - np.argsort(plain(flat)[::-1], stable=True)[::-1]
        check(falling, "argsort", flat, descending=True)
        check(flat[falling], "sort", flat, descending=True)
        if dtype != "string":
            check((flat[falling][:3], falling[:3]), "top_k", flat, min(3, flat.size))


def test_sorting_keeps_the_bits_of_zeros_and_nan():
    assert flexor.sort(SPECIAL).tobytes() == SPECIAL[np.argsort(SPECIAL, stable=True)].tobytes()


def test_top_k_is_tensorflows():
    want = tf.math.top_k(X.T, 2)
    check((want.values.numpy().T, want.indices.numpy().T), "top_k", X, 2, False, "int32", axis=0)


@pytest.mark.parametrize("dtype", ORDERED)
def test_searchsorted(dtype):
    for x, side in itertools.product(samples(dtype), ["left", "right"]):
        flat = x.reshape(-1)
        order = np.argsort(plain(flat))
        as_numpy("searchsorted", flat[order], values(dtype, 2, 3), side)
        check(np.asarray(np.searchsorted(plain(flat), plain(x), side, order)), "searchsorted", flat, x, side, order)


def test_searchsorted_in_nothing_but_nan():
    for side in "left", "right":
        as_numpy("searchsorted", f32([np.nan] * 3), SPECIAL, side)


@pytest.mark.parametrize("dtype", ORDERED)
def test_unique(dtype):
    for x in samples(dtype):
        as_numpy("unique", x, True, True, True)
    x = values(dtype, 9, 2, 2, low=0, high=2)
    as_numpy("unique", x)
    for y, axis in [(x[[0, 1, 0, 2]], 0), (x, -1), (x[:, 0], 0), (x[:0], 0), (x[:, :0], 0), (x[:, 0, 0], 0)]:
        if dtype != "string":
            as_numpy("unique", y, True, True, True, axis)


def test_unique_of_nan_and_of_rows_of_strings():
    as_numpy("unique", SPECIAL, True, True, True, equal_nan=False)
    as_numpy("unique", f32([[np.nan, 1], [0, 2], [np.nan, 1], [-0.0, 2]]), return_counts=True, axis=0)
    rows = strings([["b", "a"], ["a", "z"], ["b", "a"]])
    check((rows[[1, 0]], i64([1, 2])), "unique", rows, return_counts=True, axis=0)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "string"])
def test_cumsum(dtype):
    for shape in SHAPES:
        x = values("int8", *shape, low=0, high=4).astype(values(dtype).dtype)
        for axis in [0, *axes(x)]:
            as_numpy("cumsum", x, axis)
    as_numpy("cumsum", np.full(9, 100, np.int8), dtype=None if dtype == "bool" else "int8")


@pytest.mark.parametrize("dtype", DTYPES)
def test_repeat_split_and_nonzero(dtype):
    for x in samples(dtype):
        as_numpy("repeat", x, 2)
        as_numpy("repeat", x, values("uint8", x.size).astype(np.int32))
        if x.ndim:
            as_numpy("repeat", x, i64([3]), 0)
            as_numpy("repeat", x, values("uint8", x.shape[-1]), -1)
            as_numpy("split", x, [1, -1, 0, 50], -1)
            as_numpy("nonzero", x)


def test_split():
    for cuts in 1, 2, 40, [], (3,), list(range(70)):
        as_numpy("split", np.arange(80).reshape(2, 40), cuts, 1)
    halves = flexor.function(lambda x: flexor.split(x, [x.shape[0] // 2]), [Spec("float32", ["n"])])
    assert [part.tolist() for part in halves(X[0])] == [X[0, :2].tolist(), X[0, 2:].tolist()]


def test_plain_values_and_lists():
    as_numpy("repeat", X, 0, 1)
    as_numpy("repeat", X, [1, 0, 2], 0)
    as_numpy("nonzero", np.array([1j, 0, 2]))
    assert flexor.searchsorted(i64([1, 2, 3]), 2.5) == 2
    assert flexor.repeat(flexor.range(3), [2, 0, 1]).tolist() == [0, 0, 2]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int32", "int64"])
def test_bincount(dtype):
    for length, minlength in itertools.product([0, 1, 37], [0, 9]):
        x = values(dtype, length, low=0)
        as_numpy("bincount", x, minlength=minlength)
        for weights in values("int8", length), values("int8", length) / np.float32(4):
            want = np.bincount(x, weights, minlength).astype(np.float64)
            check(want, "bincount", x, weights, minlength)


@pytest.mark.parametrize("size", [2, 7])
def test_fixed_sizes_are_jaxs(size):
    ids = i64(IDS)
    as_jax("repeat", X, i64([2, 1, 0]), 0, total_repeat_length=size)
    as_jax("repeat", ids, 1, total_repeat_length=size)
    as_jax("unique", ids, True, True, True, size=size)
    as_jax("unique", SPECIAL, size=size, fill_value=9)
    as_jax("unique", i64([[1, 0], [0, 5], [1, 0], [0, 2]]), True, True, True, 0, size=size, fill_value=i64([8, 9]))
    as_jax("bincount", ids, length=size)
    as_jax("nonzero", X > 4, size=size)
    as_jax("nonzero", X > 4, size=size, fill_value=(-1, -2))
    check(np.bincount(ids, X[0], size)[:size], "bincount", ids, X[0], length=size)


@pytest.mark.parametrize("size", [0, 2])
def test_fixed_sizes_of_nothing(size):
    check((np.full(size, -1),) * 2, "nonzero", X[:, :0], size=size, fill_value=-1)
    check((np.full(size, 7), np.full(size, 0)), "unique", i64([]), return_counts=True, size=size, fill_value=7)
    check(np.zeros(size, np.float32), "padded_to_ragged", X[:0], i64([]), size)
    check(X[:0], "repeat", X[:0], i64([]), 0, total_repeat_length=0)


@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "complex64", "string"])
def test_scatter_nd_is_tensorflows(dtype):
    for indices, row in (i32([[1, 0], [2, 1], [1, 0]]), ()), (i64([[[2]], [[0]]]), (2,)), (i32([[0]])[:0], (2,)):
        updates = values(dtype, *indices.shape[:-1], *row)
        check(tf.scatter_nd(indices, updates, (3, 2)).numpy(), "scatter_nd", indices, updates, (3, 2))


@pytest.mark.parametrize("dtype", ["bool", "uint8", *FLOATS, "complex64", "string"])
def test_ragged_rows_to_a_batch_and_back(dtype):
    fill = "pad" if dtype == "string" else 1
    for lengths, row in itertools.product([i32([2, 0, 3]), i64([0, 0]), i64([])], [(), (2,), (0,)]):
        x = values(dtype, lengths.sum(), *row)
        width = lengths.max(initial=0)
        padded = np.full((len(lengths), 4, *row), b"pad" if dtype == "string" else 1, x.dtype)
        padded[np.arange(4) < lengths[:, None]] = x
        check(padded[:, :width], "ragged_to_padded", x, lengths, fill=fill)
        check(x, "padded_to_ragged", padded, lengths)
        for size in 0, 2, 4:
            check(padded[:, :size], "ragged_to_padded", x, lengths, size, fill=fill)
        longer = np.concatenate([x, np.full((7, *row), b"pad" if dtype == "string" else 1, x.dtype)])
        for size in 3, 7:
            check(longer[:size], "padded_to_ragged", padded, lengths, size, fill=fill)


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        (lambda x, lengths: flexor.repeat(flexor.range(lengths.shape[0]), lengths), "sum(lengths)"),
        (lambda x, lengths: flexor.repeat(x, lengths, 0), "sum(lengths), w"),
        (lambda x, lengths: flexor.repeat(x, 3, 1), "n, 3 * w"),
        (lambda x, lengths: flexor.repeat(x, lengths, 0, total_repeat_length=5), "5, w"),
        (lambda x, lengths: flexor.cumsum(x), "n * w"),
        (lambda x, lengths: flexor.sort(x, 0), "n, w"),
        (lambda x, lengths: flexor.top_k(x, 2)[1], "n, 2"),
        (lambda x, lengths: flexor.split(x, 2)[1], "n // 2, w"),
        (lambda x, lengths: flexor.unique(lengths), "unique(lengths)"),
        (lambda x, lengths: flexor.unique(x, size=4), "4"),
        (lambda x, lengths: flexor.bincount(lengths), "max(max(lengths) + 1, 0)"),
        (lambda x, lengths: flexor.nonzero(lengths)[0], "count(lengths)"),
        (lambda x, lengths: flexor.ragged_to_padded(x, lengths), "b, max(lengths), w"),
        (lambda x, lengths: flexor.padded_to_ragged(x, lengths), "sum(lengths)"),
    ],
)
def test_formulas(call, shape):
    seen = []

    def function(x, lengths):
        seen.append(", ".join(map(str, call(x, lengths).shape)))
        return x

    flexor.function(function, [Spec("float32", ["n", "w"]), Spec("int32", ["b"])])(X, i32([1, 1, 1]))
    assert seen[0] == shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: flexor.sort(X, 2), "axis 2 is out of range for rank 2"),
        (lambda: flexor.sort(X, kind="bubble"), "its kind must be .* not 'bubble'"),
        (lambda: flexor.sort(X + 1j), "not supported on complex64"),
        (lambda: flexor.unique(X + 1j, size=2), "not supported on complex64"),
        (lambda: flexor.top_k(X, 6), "cannot take the top 6"),
        (lambda: flexor.top_k(X, index_type="int8"), "index_type must be int32 or int64"),
        (lambda: flexor.searchsorted(X, X), "its a must be a vector"),
        (lambda: flexor.searchsorted(X[0], X, "middle"), "'left' or 'right', not 'middle'"),
        (lambda: flexor.searchsorted(X[0], X, sorter=LENGTHS), "must have the size 5"),
        (lambda: flexor.repeat(X, -1), "repeats must not be negative"),
        (lambda: flexor.repeat(X, [1, -2, 1], 0), r"repeats must not be negative, but it has -2 at \[1\]"),
        (lambda: flexor.repeat(X, [1, 2], 0), r"cannot broadcast \[2\] to \[3\]"),
        (lambda: flexor.repeat(X, 1.5), "repeats must have an integer dtype"),
        (lambda: flexor.repeat(X, [[1]]), "a scalar or a vector"),
        (lambda: flexor.repeat(X[0, :4], 2**62), "repeat: "),
        (lambda: flexor.repeat(IDS[:4], [2**62] * 4), "cannot have"),
        (lambda: flexor.repeat(X[:0], 1, total_repeat_length=2), "of an empty axis must be 0"),
        (lambda: flexor.split(X, 2), "into 2 equal parts"),
        (lambda: flexor.split(X, 0), "parts, not 0"),
        (lambda: flexor.unique(X, size=-1), "size must not be negative"),
        (lambda: flexor.unique(X[:0], size=1), "with no fill_value"),
        (lambda: flexor.bincount(-IDS), "x must not be negative, but it has -3"),
        (lambda: flexor.bincount(X[0]), "x must have an integer dtype"),
        (lambda: flexor.bincount(i64([2**63 - 1])), "limit on an axis"),
        (lambda: flexor.bincount(IDS, X[:, 0]), "must have the size 5"),
        (lambda: flexor.nonzero(np.array(1)), "a scalar has no positions"),
        (lambda: flexor.scatter_nd([[3]], X[:1], (3, 5)), "3"),
        (lambda: flexor.ragged_to_padded(X, [2, 2]), "must be the number of values, but it has 4"),
        (lambda: flexor.ragged_to_padded(IDS, [5], fill=0.5), "fill must fit int32"),
        (lambda: flexor.padded_to_ragged(X, [6, 0, 0]), "not exceed the padded length, but it has 6"),
        (lambda: flexor.padded_to_ragged(X, [1, 1]), "must have the size 3"),
        (lambda: flexor.padded_to_ragged(X[0], [1]), "at least the rank 2, not 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(flexor.Error, match=message):
        call()


def float_results(function):
    return lambda *arrays: [x for x in function(*arrays) if x.dtype in ("float32", "float64")]


def test_gradients_to_second_order():
    for case in CASES:
        function, arrays = as_function(*case)
        arrays = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]
        if float_results(function)(*arrays):
            check_differences(lambda *given, f=function: [y * y for y in float_results(f)(*given)], arrays)


def test_a_repeated_value_has_its_gradient_where_it_first_appears():
    assert flexor.grad(lambda x: flexor.reduce_sum(flexor.unique(x)))(f32([2, 1, 2])).tolist() == [1, 1, 0]


def together(cases):
    """One function for many calls, since loading and compiling take their time for each model."""
    calls = [as_function(*case) for case in cases]

    def function(*arrays):
        rest = iter(arrays)
        return tuple(y for call, own in calls for y in call(*itertools.islice(rest, len(own))))

    return function, [x for _, own in calls for x in own]


AWKWARD = [
    ("sort", (SPECIAL,), {}),
    ("argsort", (SPECIAL.astype(np.float64),), {"descending": True}),
    ("argsort", (extremes("uint64"),), {}),
    ("unique", (SPECIAL, True, True, True), {"size": 7}),
    ("searchsorted", (np.sort(SPECIAL), SPECIAL), {}),
    ("searchsorted", (np.sort(SPECIAL), SPECIAL, "right"), {}),
]


def test_saved_ops_run_in_tensorflow(tmp_path):
    function, arrays = together(CASES + AWKWARD)
    assert_saves(tmp_path, function, {f"arrays[{index}]": x for index, x in enumerate(arrays)})


@pytest.mark.slow
@pytest.mark.parametrize(("cases", "xla"), [(CASES, False), (FIXED_CASES + AWKWARD, True)], ids=["plain", "xla"])
def test_tensorflow_differentiates_saved_ops(tmp_path, cases, xla):
    function, arrays = together(cases)
    flexor.save(flexor.function(function, [Spec(x.dtype.name, x.shape) for x in arrays]), tmp_path)
    loaded = tf.saved_model.load(str(tmp_path)).signatures["serving_default"]

    @tf.function(jit_compile=xla, autograph=False)
    def theirs(*given):
        sources = [x for x in given if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            named = loaded(**{f"arrays[{index}]": x for index, x in enumerate(given)})
            outputs = [named[f"output_{index}"] for index in range(len(named))]
            squares = [y * y for y in outputs if y.dtype.is_floating]
        return outputs + [*map(tf.convert_to_tensor, tape.gradient(squares, sources, unconnected_gradients="zero"))]

    @flexor.function
    def ours(*given):
        with flexor.GradientTape() as tape:
            outputs = list(function(*given))
            squares = [y * y for y in outputs if y.dtype.startswith("float")]
        return outputs + tape.gradient(squares, [x for x in given if x.dtype.startswith("float")])

    if xla:
        functions = theirs.get_concrete_function(*arrays).graph.as_graph_def().library.function
        assert not [node.name for each in functions for node in each.node_def if node.op == "Where"]
    for got, want in zip(theirs(*arrays), ours(*arrays), strict=True):
        np.testing.assert_allclose(got, want, 1e-6, strict=True)
