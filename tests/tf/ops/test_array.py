from support.data import dtypes_of, floats, i32, i64, values
from support.harness import Refused, Row, rows


@rows("Tile")
def test_tile(op):
    for dtype in set(dtypes_of(op)) - {"uint16"}:
        yield Row(input=values(dtype, 2, 3), multiples=i32([2, 3]))
    yield Row(input=floats(), multiples=i32([]))
    yield Row(input=floats(2, 0), multiples=i64([1, 4]))
    yield Row(input=floats(1, 5), multiples=i64([0, 1]))
    yield Refused(input=floats(2, 3), multiples=i32([-1, 1]))
    yield Refused(input=floats(2, 3), multiples=i32([1]))
