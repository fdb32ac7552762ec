import numpy as np
import tensorflow as tf

from support.arrays import SIZES
from support.data import array, dtypes_of, f32, floats, i32, i64, random, values
from support.harness import Either, Refused, Row, known, rows


@rows("Range")
def test_range(op):
    for dtype in dtypes_of(op, "Tidx"):
        for ends in [(0, 37, 1), (3, 3, 2), (10, -3, -4)]:
            yield Row(**{name: array(end, dtype) for name, end in zip(["start", "limit", "delta"], ends, strict=True)})
    for start, limit, delta in [(0, 1, 0.1), (0.3, 0.9, 0.3), (1, -1, -0.07)]:
        yield Row(start=f32(start), limit=f32(limit), delta=f32(delta))
    yield Row(start=i32(2**31 - 9), limit=i32(2**31 - 1), delta=i32(3))
    yield Row(start=i64(2**63 - 4), limit=i64(2**63 - 1), delta=i64(1))
    yield Row(start=i32([1]), limit=i32([4]), delta=i32([1]))
    for make in (i32, f32):
        for start, limit, delta in [(0, 3, 0), (3, 0, 1), (0, 3, -1), ([0, 1], 3, 1)]:
            yield Refused(start=make(start), limit=make(limit), delta=make(delta))
    yield Refused(start=f32(0), limit=f32(np.inf), delta=f32(1))


@rows("LinSpace")
def test_linear_space(op):
    for dtype in dtypes_of(op):
        for count in (1, 2, 37):
            yield Row(start=array(0.1, dtype), stop=array(-7.3, dtype), num=i64(count))
    yield Row(start=f32(1), stop=f32(np.inf), num=i32(3))
    yield Refused(start=f32(0), stop=f32(1), num=i32(0))
    yield Refused(start=f32([0]), stop=f32(1), num=i32(2))


@rows("Gather")
def test_gather(op):
    yield Row(params=floats(4, 3), indices=i64([[3, 0], [1, 1]]))
    yield Row(params=values("string", 4), indices=i32(2), validate_indices=False)
    yield Refused(params=floats(4), indices=i32([4]))


@rows("GatherV2")
def test_gather_along(op):
    for dtype in SIZES:
        yield Row(params=values(dtype, 2, 5), indices=values("int32", 19, low=0), axis=1)
    yield Row(params=floats(50, 33), indices=values("int16", 3000, low=0, high=50), axis=0)
    for _ in range(30):
        shape = random.integers(1, 4, random.integers(1, 5))
        axis = random.integers(len(shape))
        batch = random.integers(axis + 1)
        indices = values("int64", *shape[:batch], *random.integers(4, size=random.integers(3)), low=0, high=shape[axis])
        batch -= indices.ndim * (random.random() < 0.3 and batch < indices.ndim)
        axis -= len(shape) * (random.random() < 0.3)
        yield Row(params=floats(*shape), indices=indices, axis=int(axis), batch_dims=int(batch))
    yield Row(params=floats(2, 3), indices=i32([1]), axis=i64(-1))
    yield Row(params=floats(0, 3), indices=i32([]), axis=0)
    yield Row(params=floats(2, 0), indices=i32([1, 1]), axis=0)
    for indices in ([-1], [3], [0] * 40 + [2**40]):
        yield Refused(params=floats(3, 2), indices=i64(indices), axis=0)
    yield Refused(params=floats(0, 2), indices=i32([0]), axis=0)
    yield Refused(params=floats(), indices=i32([0]), axis=0)
    yield Refused(params=floats(2, 2), indices=i32([0]), axis=2)
    yield Refused(params=floats(2, 2), indices=i32([[0]] * 3), axis=1, batch_dims=1)
    yield Refused(params=floats(2, 2), indices=i32([[0]] * 2), axis=0, batch_dims=1)


@rows("GatherNd")
def test_gather_nd(op):
    for dtype in SIZES:
        yield Row(params=values(dtype, 3, 4, 2), indices=i32([[2, 3], [0, 1]]))
    for depth in range(4):
        for leading in [(), (0,), (2, 3)]:
            yield Row(params=floats(3, 4, 5), indices=values("int64", *leading, depth, low=0, high=3))
    yield Row(params=floats(0, 2), indices=values("int32", 0, 1))
    for indices in ([[0, 4]], [[-1, 0]], [[3]], [[0, 0, 0]], 0):
        yield Refused(params=floats(3, 4), indices=i32(indices))
    for indices in ([[0, 4], [1, 1], [-1, 0]], [[3], [1]]):
        yield Row(params=floats(3, 4), indices=i32(indices), bad_indices_policy="IGNORE")


@rows("OneHot")
def test_one_hot(op):
    def ends(dtype):
        return {"on_value": values(dtype), "off_value": values(dtype)}

    for dtype in SIZES:
        yield Row(indices=i32([0, 2, -1, 3]), depth=i32(3), **ends(dtype))
    for axis, dtype in enumerate(["int64", "uint8", "int8"]):
        yield Row(indices=values(dtype, 2, 3), depth=i32(300), axis=axis, **ends("float32"))
    yield Row(indices=i64(1), depth=i32(2), axis=0, **ends("int32"))
    yield Row(indices=i64([2**32 + 1]), depth=i32(2), **ends("int32"))
    yield Row(indices=i32([1]), depth=i32(0), **ends("int32"))
    yield Row(indices=i32([]), depth=i32(2), **ends("int32"))
    yield Refused(indices=i32([1]), depth=i32(-1), **ends("int32"))
    yield Refused(indices=i32([1]), depth=i32(2), axis=2, **ends("int32"))
    yield Refused(indices=i32([1]), depth=i32(2), on_value=floats(2), off_value=floats())


@rows("Where")
def test_where(op):
    for dtype in ["bool", "int8", "uint8", "int32", "int64", "float32", "float64", "complex64"]:
        yield Row(condition=values(dtype, 3, 7) * values("bool", 3, 7))
    for shape in [(0,), (1,), (137,), (2, 0, 3), (3, 1, 4, 2), (5, 3, 31), (150, 1)]:
        yield Row(condition=values("bool", *shape))
    yield Row(condition=f32([0, -0.0, np.nan, 1e-30]))
    yield Row(condition=np.zeros((2, 3), bool))
    # TensorFlow has no kernel for a scalar, although its shape function allows one.
    yield Row(condition=np.array(True)).giving(np.zeros((1, 0), np.int64))


@rows("Unique", "UniqueWithCounts")
def test_unique(op):
    for dtype in dtypes_of(op):
        yield Row(x=np.tile(values(dtype, 19), 2))
    yield Row(x=values("int64", 9000, high=6000), out_idx=tf.int64)
    yield Row(x=f32([0, np.nan, -0.0, np.nan, 1]))
    yield Row(x=floats(0))
    yield Refused(x=floats(2, 2))


@rows("UniqueV2", "UniqueWithCountsV2")
def test_unique_slices(op):
    for axis in (0, 1, -1):
        yield Row(x=values("int32", 5, 2, 6, low=0, high=2)[:, :1].repeat(2, 1), axis=known(i32([axis])))
    yield Row(x=values("string", 9, 1), axis=known(i64([0])), out_idx=tf.int64)
    yield Row(x=f32([[0, 1], [-0.0, 1], [2, 1]]), axis=known(i32([0])))
    yield Row(x=i32([1, 2, 1]), axis=i32([]))
    yield Row(x=i32([[1, 2, 1], [0, 0, 0]]), axis=i32([1]))
    yield Refused(x=floats(2, 2), axis=i32([]))
    yield Either(x=floats(3, 0), axis=known(i32([0])))
    yield Refused(x=floats(2, 2), axis=known(i32([2])))
    yield Refused(x=floats(2, 2), axis=known(i32([0, 1])))
