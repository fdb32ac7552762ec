from support.data import DTYPES, floats, i32, i64, values
from support.harness import Either, Refused, Row, rows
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
