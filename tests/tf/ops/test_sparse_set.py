from support.data import dtypes_of, i32, i64, values
from support.harness import Refused, Row, rows
from support.sparse import named, sparse


def operand(name, is_dense, dtype, shape, **options):
    if is_dense:
        return {name: values(dtype, *shape)}
    return named(f"{name}_indices {name}_values {name}_shape", sparse(dtype, *shape, density=0.7, **options))


@rows("DenseToDenseSetOperation", "DenseToSparseSetOperation", "SparseToSparseSetOperation")
def test_set_operation(op):
    def row(dtype, first, second, operation="union", kind=Row, **options):
        x = operand("set1", op.startswith("Dense"), dtype, first)
        return kind(**x, **operand("set2", "ToDense" in op, dtype, second, **options), set_operation=operation)

    for dtype in dtypes_of(op):
        yield row(dtype, (3, 6), (3, 4)).only("dynamic")
    for operation in ["a-b", "b-a", "intersection", "union"]:
        yield row("string", (2, 3, 4), (2, 3, 5), operation)
        yield row("int32", (4, 0), (4, 3), operation).only("dynamic")
    yield row("int64", (0, 2), (0, 3))
    yield row("int64", (3, 2), (4, 2), kind=Refused)
    yield row("int64", (3,), (3,), kind=Refused)
    if "ToSparse" in op:
        yield row("int64", (3, 4), (3, 9), kind=Refused, shuffled=True)


@rows("SetSize")
def test_set_size(op):
    for dtype in dtypes_of(op):
        yield Row(**operand("set", False, dtype, (3, 9))).only("dynamic")
    for shape in [(2, 3, 4), (3, 0), (1, 1)]:
        yield Row(**operand("set", False, "int32", shape))
    swapped = {"set_indices": i64([[0, 1], [0, 0]]), "set_values": i32([4, 4]), "set_shape": i64([2, 2])}
    yield Row(**swapped, validate_indices=False)
    yield Refused(**swapped)
    yield Refused(**operand("set", False, "int32", (5,)))
