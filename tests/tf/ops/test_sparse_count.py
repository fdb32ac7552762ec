from support.data import dtypes_of, floats, i32, i64, values
from support.harness import Refused, Row, rows
from support.sparse import named, ragged, sparse


def inputs(op, dtype="int32", low=0):
    """Keywords for the integers to count, of several shapes."""
    bounds = {"low": low, "high": 9}
    if op.startswith("Dense"):
        return [{"values": values(dtype, *shape, **bounds)} for shape in [(4, 7), (19,), (1, 1), (0,)]]
    if op.startswith("Sparse"):
        layouts = [((4, 9), 0.6), ((19,), 0.6), ((3, 2, 4), 0.6), ((2, 3), 0)]
        parts = [sparse(dtype, *shape, density=density, **bounds) for shape, density in layouts]
        return [named("indices values dense_shape", part) for part in parts]
    parts = [ragged(dtype, count, **bounds) for count in [9, 1]]
    empty = {"splits": i64([0, 0]), "values": values(dtype, 0)}
    return [*({"splits": splits[0], "values": flat} for splits, flat in parts), empty]


@rows("RaggedBincount", "SparseBincount")
def test_count_to_dense(op):
    for dtype in dtypes_of(op):
        x = inputs(op, "int64")[0]
        yield Row(**x, size=i64(7), weights=values(dtype, len(x["values"]))).only("dynamic")
    for x in inputs(op):
        yield Row(**x, size=i32(11), weights=floats(0))
        yield Row(**x, size=i32(5), weights=i64([]), binary_output=True)
    x = inputs(op)[0]
    yield Row(**x, size=i32(0), weights=floats(0))
    yield Refused(**x, size=i32(-1), weights=floats(0))
    # TensorFlow's SparseBincount writes out of bounds on a negative value.
    if op == "RaggedBincount":
        yield Refused(**inputs(op, low=-9)[0], size=i32(4), weights=floats(0))


@rows("DenseCountSparseOutput", "RaggedCountSparseOutput", "SparseCountSparseOutput")
def test_count_to_sparse(op):
    for dtype in dtypes_of(op, "output_type"):
        x = inputs(op, "int64")[0]
        yield Row(**x, weights=values(dtype, *x["values"].shape), binary_output=False).only("dynamic")
    for x in inputs(op):
        yield Row(**x, weights=i64([]), binary_output=False)
        yield Row(**x, weights=floats(0), binary_output=True, maxlength=5)
    x = inputs(op)[0]
    for limits in [{"minlength": 20}, {"minlength": 2}, {"minlength": 20, "maxlength": 12}, {"maxlength": 0}]:
        yield Row(**x, weights=i64([]), binary_output=False, **limits).only("dynamic")
    yield Refused(**x, weights=floats(1), binary_output=False)
    yield Refused(**inputs(op, low=-9)[0], weights=floats(0), binary_output=False)
