import contextlib

import pytest
import tensorflow as tf

import flexor
from support.data import DTYPES, floats, i32, i64, values
from support.harness import Either, Refused, Row, load_graph, rows
from support.sparse import named, sparse

SHAPES = [(9,), (4, 5), (0, 3), (1, 1), (3, 2, 7)]


@rows("SparseToDense")
def test_to_dense(op):
    names = "sparse_indices sparse_values output_shape"
    for dtype in DTYPES:
        yield Row(**named(names, sparse(dtype, 3, 5)), default_value=values(dtype)).only("dynamic")
    for shape in SHAPES:
        yield Row(**named(names, sparse("float32", *shape)), default_value=floats())
    for indices, given in [(i32(2), floats()), (i32([0, 3]), floats()), (i32([1, 2]), floats(2))]:
        yield Row(**named(names, (indices, given, i32([4]))), default_value=floats())
    yield Row(**named(names, (i64([[], []]), floats(2), i64([]))), default_value=floats(), validate_indices=False)
    for indices in [[[1, 0], [0, 1]], [[1, 1], [1, 1]]]:
        parts = named(names, (i64(indices), floats(2), i64([2, 2])))
        yield Row(**parts, default_value=floats(), validate_indices=False)
        yield Refused(**parts, default_value=floats())
    for indices, count, shape in [
        ([[0, 2]], 1, [2, 2]),
        ([[-1, 0]], 1, [2, 2]),
        ([[0, 0]], 2, [2, 2]),
        ([[0, 0]], 1, [2]),
        ([[0, 0]], 1, [2, -2]),
        ([[0, 0]], 1, [2**40, 2**40]),
    ]:
        parts = named(names, (i64(indices), floats(count), i64(shape)))
        yield Refused(**parts, default_value=floats(), validate_indices=False)


@rows("SparseReshape")
def test_reshape(op):
    for shape, new_shapes in [
        ((4, 6), [[24], [-1], [2, -1, 3], [4, 6], [6, 4], [1, 24, 1], [5, -1], [-1, -1], [25], [-2, -12]]),
        ((0, 3), [[0], [-1, 3], [3, 0], [0, -1]]),
    ]:
        indices, _, sizes = sparse("int32", *shape, shuffled=True)
        for new_shape in new_shapes:
            yield Either(input_indices=indices, input_shape=sizes, new_shape=i64(new_shape))
    yield Row(input_indices=i64([[3, 2**50 + 1]]), input_shape=i64([4, 2**51]), new_shape=i64([2, 2, -1]))
    yield Refused(input_indices=i64([[0]]), input_shape=i64([2, 2]), new_shape=i64([4]))


@rows("SparseFillEmptyRows")
def test_fill_empty_rows(op):
    names = "indices values dense_shape"
    for dtype in ["bool", "int16", "int64", "complex128", "string"]:
        yield Row(**named(names, sparse(dtype, 7, 3, density=0.2)), default_value=values(dtype))
    for shape in SHAPES:
        yield Row(**named(names, sparse("float32", *shape, shuffled=True)), default_value=floats())
    yield Row(**named(names, sparse("float32", 3, 2, density=0)), default_value=floats())
    for indices, count, shape in [([[2, 0]], 1, [2, 2]), ([[-1, 0]], 1, [2, 2]), ([[0, 0]], 2, [2, 2])]:
        yield Refused(**named(names, (i64(indices), floats(count), i64(shape))), default_value=floats())


@rows("SparseReorder")
def test_reorder(op):
    names = "input_indices input_values input_shape"
    for dtype in ["bool", "float16", "complex128", "string"]:
        yield Row(**named(names, sparse(dtype, 5, 3, shuffled=True))).only("dynamic")
    for shape in [*SHAPES, (40, 31)]:
        yield Row(**named(names, sparse("float32", *shape, shuffled=True)))
    yield Row(**named(names, sparse("float32", 4, 5)))
    yield Row(**named(names, (i64([[1, 2**61], [1, 5], [0, 2**60]]), floats(3), i64([2, 2**61 + 1]))))
    yield Refused(**named(names, (i64([[0, 0]]), floats(2), i64([2, 2]))))


@rows("SparseConcat")
def test_concat(op):
    def row(dtype, shapes, axis, kind=Row):
        parts = zip(*(sparse(dtype, *shape) for shape in shapes), strict=True)
        return kind(**named("indices values shapes", map(list, parts)), concat_dim=axis)

    for dtype in ["int8", "float64", "string"]:
        yield row(dtype, [(3, 4), (3, 1), (3, 0), (3, 5)], 1)
    yield row("float32", [(5,), (2,)], 0)
    yield row("float32", [(2, 3, 4), (2, 5, 4)], -2)
    yield row("float32", [(0, 3), (2, 3)], 0)
    for shapes, axis in [([(2, 3), (3, 3)], 1), ([(2, 3), (2,)], 0), ([(2, 3), (2, 3)], 2), ([(2,), (2,)], -2)]:
        yield row("float32", shapes, axis, Refused)


@rows("SparseSlice")
def test_slice(op):
    def row(dtype, shape, start, size, kind=Row):
        parts = named("indices values shape", sparse(dtype, *shape, shuffled=True))
        return kind(**parts, start=i64(start), size=i64(size))

    for dtype in ["bool", "float64", "string"]:
        yield row(dtype, (5, 6), [1, 2], [3, 3])
    for start, size in [([0, 0], [5, 6]), ([3, 4], [9, 9]), ([7, 0], [2, 2]), ([1, 1], [0, 2]), ([-1, 0], [3, 3])]:
        yield row("float32", (5, 6), start, size)
    yield row("float32", (9,), [2], [4])
    yield row("float32", (0, 3, 2), [0, 1, 0], [1, 1, 2])
    yield row("float32", (5, 6), [1], [2], Refused)
    yield row("float32", (5, 6), [1, 1], [-1, 2], Refused)


@rows("SparseSplit")
def test_split(op):
    def row(dtype, shape, axis, count, kind=Row):
        return kind(split_dim=i64(axis), **named("indices values shape", sparse(dtype, *shape)), num_split=count)

    yield row("string", (4, 7), 1, 3)
    yield row("int16", (4, 7), -2, 4)
    yield row("float32", (9,), 0, 1)
    yield row("float32", (0, 5, 2), 1, 2)
    for axis, count in [(0, 5), (2, 2), (-3, 2)]:
        yield row("float32", (4, 7), axis, count, Refused)


@rows("DeserializeSparse", "SerializeManySparse", "SerializeSparse")
def test_variants(op):
    def through(indices, flat, shape, change=tf.identity):
        serialize = tf.raw_ops.SerializeSparse if op == "SerializeSparse" else tf.raw_ops.SerializeManySparse
        encoded = serialize(sparse_indices=indices, sparse_values=flat, sparse_shape=shape, out_type=tf.variant)
        return tf.raw_ops.DeserializeSparse(serialized_sparse=change(encoded), dtype=flat.dtype)

    names = "indices flat shape"
    for dtype, shape in [("string", (4, 5)), ("float32", (3, 2, 7)), ("int8", (1, 1)), ("bool", (3, 0))]:
        yield Row(through, **named(names, sparse(dtype, *shape)))
    yield Row(through, **named(names, sparse("float32", 4, 5)), change=lambda encoded: tf.stack([encoded, encoded]))
    if op != "SerializeSparse":
        yield Refused(through, **named(names, sparse("float32", 4, 5, shuffled=True)))


def test_damaged_variants_are_refused_or_read_within_bounds():
    with tf.Graph().as_default() as graph:
        x = tf.SparseTensor([[0, 1], [2, 0]], ["a", "bcd"], [3, 2])
        encoded = tf.identity(tf.io.serialize_sparse(x, out_type=tf.variant), "encoded")
        outputs = [part.name for part in tf.raw_ops.DeserializeSparse(serialized_sparse=encoded, dtype=tf.string)]
    definition = graph.as_graph_def()
    good = load_graph(definition, inputs=[], outputs=["encoded:0"])({})["encoded:0"]
    next(node for node in definition.node if node.name == "encoded").attr["T"].type = tf.string.as_datatype_enum
    model = load_graph(definition, inputs=["encoded:0"], outputs=outputs)
    assert model({"encoded:0": good})[outputs[1]].tolist() == [b"a", b"bcd"]
    for part, text in enumerate(good):
        for at in range(len(text)):
            damaged = good.copy()
            damaged[part] = text[:at]
            with pytest.raises(flexor.Error, match="does not encode"):
                model({"encoded:0": damaged})
            damaged[part] = text[:at] + b"\xff" + text[at + 1 :]
            with contextlib.suppress(flexor.Error):
                model({"encoded:0": damaged})
