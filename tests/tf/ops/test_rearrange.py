import numpy as np

from support.arrays import SIZES
from support.data import floats, i32, i64, random, values
from support.harness import Refused, Row, known, rows


@rows("ReverseV2")
def test_reverse(op):
    for dtype in SIZES:
        yield Row(tensor=values(dtype, 2, 37), axis=known(i32([-1])))
    for axes in ([], [0], [1, -1], [2, 0, 1]):
        yield Row(tensor=floats(2, 3, 4), axis=i64(axes))
    yield Row(tensor=floats(), axis=i32([]))
    yield Row(tensor=floats(0, 2), axis=i32([0]))
    for axes in ([2], [-3], [0, -2], 0):
        yield Refused(tensor=floats(2, 3), axis=i32(axes))


@rows("Reverse")
def test_reverse_by_flags(op):
    yield Row(tensor=floats(2, 3, 4), dims=np.array([True, False, True]))
    yield Refused(tensor=floats(2, 3), dims=np.array([True]))


@rows("ReverseSequence")
def test_reverse_sequence(op):
    yield Row(input=values("string", 3, 4), seq_lengths=i32([0, 4, 3]), seq_dim=1)
    for batch, time in [(1, 0), (0, 2), (3, 1)]:
        yield Row(input=floats(3, 3, 4, 3), seq_lengths=i64([2, 3, 1]), seq_dim=time, batch_dim=batch)
    yield Row(input=floats(2, 0), seq_lengths=i32([0, 0]), seq_dim=1)
    for lengths, time in [([4, 0], 1), ([-1, 0], 1), ([1], 1), ([1, 1], 0), ([1, 1], 2)]:
        yield Refused(input=floats(2, 3), seq_lengths=i32(lengths), seq_dim=time)


@rows("Roll")
def test_roll(op):
    yield Row(input=values("string", 5), shift=i32(2), axis=known(i32(0)))
    for shift, axis in [(-7, -1), ([1, 2], [0, 2]), ([1, 5], [1, 1]), ([2**30], [1]), ([], [])]:
        yield Row(input=floats(2, 3, 4), shift=i64(shift), axis=i32(axis))
    yield Row(input=floats(0, 2), shift=i32(1), axis=i32(0))
    for shift, axis in [(1, 2), ([1, 1], [0]), (1, [0])]:
        yield Refused(input=floats(2, 3), shift=i32(shift), axis=i32(axis))
    yield Refused(input=floats(), shift=i32([]), axis=i32([]))


@rows("InvertPermutation")
def test_invert_permutation(op):
    yield Row(x=i32(random.permutation(37)))
    yield Row(x=i64([]))
    for x in ([0, 0], [1, 1], [0, 2], [-1, 0], [[0]]):
        yield Refused(x=i32(x))


@rows("DataFormatDimMap")
def test_format_axes(op):
    yield Row(x=i32([[-4, -1], [1, 2]]))
    yield Row(x=i64(4), src_format="NDHWC", dst_format="NCDHW")
    yield Refused(x=i32(0), src_format="NHWC", dst_format="NHWD")


@rows("DataFormatVecPermute")
def test_format_rows(op):
    for shape in [(4,), (4, 2), (2,), (2, 2)]:
        yield Row(x=values("int32", *shape, high=99), dst_format="WCNH")
    yield Row(x=i64([1, 2, 3, 4, 5]), src_format="NCDHW", dst_format="NDHWC")
    yield Refused(x=i32([1, 2, 3]))
