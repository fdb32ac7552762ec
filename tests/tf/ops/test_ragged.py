import numpy as np
import tensorflow as tf

from support.data import DTYPES, array, dtypes_of, f32, floats, i32, i64, values
from support.harness import Refused, Row, known, rows
from support.sparse import named, ragged

# Splits that do not cut four values into rows.
BAD_SPLITS = [i64([]), i64([0, 3, 2, 4]), i64([-1, 2, 4]), i64([0, 2, 5]), i64([0, 2**62, -(2**62), 4])]
LAYOUTS = [(0, 1, ()), (1, 1, ()), (7, 1, (3,)), (5, 2, ()), (4, 3, (2, 1)), (5, 1, (0,)), (0, 2, (2,))]


@rows("RaggedRange")
def test_range(op):
    def row(starts, limits, deltas, kind=Row, **attributes):
        return kind(starts=starts, limits=limits, deltas=deltas, **attributes)

    for dtype in dtypes_of(op):
        yield row(array([0, 5, 8, 3, -2], dtype), array([3, 5, 1, 12, -9], dtype), array([1, 2, -3, -1, -7], dtype))
    yield row(known(0), i32([3, 0, 5]), known(1), Tsplits="int32")
    yield row(known(0), i32([-3, 2]), known(1)).only("dynamic", "constant")
    yield row(i32(2), i32(9), i32(3))
    yield row(i64([]), i64(4), i64(0))
    yield row(f32([0, 1]), f32([1, -3]), f32([0.1, -0.3])).within(0)
    yield row(i32(2**31 - 4), i32([2**31 - 1]), i32(2))
    yield row(i32([0]), i32([3]), i32([0]), Refused)
    yield row(i32([0]), i32([3, 4]), i32(1), Refused)
    yield row(i32([[0]]), i32(3), i32(1), Refused)
    yield row(f32(0), f32([np.inf]), f32(1), Refused)


@rows("RaggedGather")
def test_gather(op):
    def row(splits, flat, indices, kind=Row):
        depth = len(splits) + max(indices.ndim - 1, 0)
        return kind(params_nested_splits=splits, params_dense_values=flat, indices=indices, OUTPUT_RAGGED_RANK=depth)

    for dtype in ["bool", "int16", "float32", "complex128", "string"]:
        yield row(*ragged(dtype, 6), i64([5, 0, 0, 3]))
    for count, depth, inner in LAYOUTS:
        indices = values("int32", 2 * count, low=0, high=max(count, 1))
        yield row(*ragged("float32", count, depth, inner, "int32"), indices)
    for shape in [(2, 3), (2, 0), (3, 1, 2)]:
        yield row(*ragged("int32", 5, 2), values("int64", *shape, low=0))
    for index in [-1, 3]:
        yield row(*ragged("int32", 3), i32([index]), Refused)
    for splits in BAD_SPLITS:
        yield row([splits], floats(4), i32([0]), Refused)


@rows("RaggedTensorToSparse")
def test_to_sparse(op):
    names = "rt_nested_splits rt_dense_values"
    for dtype in ["bool", "float64", "string"]:
        yield Row(**named(names, ragged(dtype, 6, splits_dtype="int32")))
    for layout in LAYOUTS:
        yield Row(**named(names, ragged("float32", *layout)))
    for splits in [*BAD_SPLITS, i64([1, 4]), i64([0, 3])]:
        yield Refused(**named(names, ([splits], floats(4))))


@rows("RaggedTensorToTensor")
def test_to_tensor(op):
    def row(partitions, flat, shape=None, default=None, types=None, kind=Row):
        return kind(
            shape=known(i64(-1)) if shape is None else shape,
            values=flat,
            default_value=values("string" if flat.dtype == object else flat.dtype.name) if default is None else default,
            row_partition_tensors=partitions,
            row_partition_types=types or ["ROW_SPLITS"] * len(partitions),
        )

    def ids(splits):
        return np.repeat(np.arange(len(splits) - 1), np.diff(splits))

    for dtype in DTYPES:
        yield row(*ragged(dtype, 5)).only("dynamic")
    for layout in LAYOUTS:
        splits, flat = ragged("float32", *layout)
        yield row(splits, flat)
        yield row([i64(layout[0]), *map(ids, splits)], flat, types=["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * len(splits))
    splits, flat = ragged("float32", 5, 2, (2, 3), "int32")
    yield row([splits[0], i32(ids(splits[1]))], flat, types=["ROW_SPLITS", "VALUE_ROWIDS"])
    for shape in [[-1] * 5, [2, 1, 2, 2, 3], [7, 6, 5, -1, 3], [-1, 0, 9, 2, -1]]:
        yield row(splits, flat, i32(shape))
    for default in [(2, 3), (2, 1), (1,)]:
        yield row(splits, flat, default=floats(*default))
    yield row(splits, flat, default=floats(2, 2), kind=Refused)
    yield row(splits, flat, i64([-1, -1, -1, 2, 4]), kind=Refused)
    yield row(splits, flat, i64([-1, -1]), kind=Refused)
    yield row([i64([0, 3, 2, 4])], floats(4), kind=Refused)
    yield row([i64(2), i64([0, 2])], floats(2), types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"], kind=Refused)


@rows("RaggedFillEmptyRows")
def test_fill_empty_rows(op):
    for dtype, ids, count in [("string", [0, 0, 3], 5), ("float32", [2, 0, 2], 3), ("int8", [], 2)]:
        yield Row(value_rowids=i64(ids), values=values(dtype, len(ids)), nrows=i64(count), default_value=values(dtype))
    # With no rows, TensorFlow's row ids have the shape [0, 1].
    empty = Row(value_rowids=i64([]), values=floats(0), nrows=i64(0), default_value=floats())
    yield empty.giving(i64([]), floats(0), values("bool", 0), i64([]))
    yield Refused(value_rowids=i64([2]), values=floats(1), nrows=i64(2), default_value=floats())


@rows("RaggedTensorFromVariant", "RaggedTensorToVariant")
def test_variants(op):
    def through(splits, flat, batched, depth, change=tf.identity):
        encoded = change(
            tf.raw_ops.RaggedTensorToVariant(rt_nested_splits=splits, rt_dense_values=flat, batched_input=batched)
        )
        return tf.raw_ops.RaggedTensorFromVariant(
            encoded_ragged=encoded, input_ragged_rank=-1, output_ragged_rank=depth, Tvalues=flat.dtype
        )

    for dtype in ["bool", "complex128", "string"]:
        yield Row(through, **named("splits flat", ragged(dtype, 5, 1, (2,))), batched=True, depth=1).only("dynamic")
    for layout in LAYOUTS[1:6]:
        for batched in [False, True]:
            yield Row(through, **named("splits flat", ragged("float32", *layout)), batched=batched, depth=layout[1])
    yield Row(through, splits=[], flat=floats(3, 2), batched=False, depth=0)
    yield Row(through, splits=[], flat=floats(3, 2, 4), batched=True, depth=1)
    parts = named("splits flat", ragged("int32", 6, 2))
    yield Row(through, **parts, batched=True, depth=3, change=lambda encoded: tf.reshape(encoded, [2, 3]))
    yield Refused(through, **parts, batched=True, depth=1)
