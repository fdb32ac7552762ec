import itertools

import numpy as np
import tensorflow as tf

from support.arrays import SIZES, in_version
from support.data import dtypes_of, f32, floats, i32, i64, values
from support.harness import Either, Refused, Row, known, rows

NUMBERS = SIZES[:-1]
BANDS = [0, 2, -2, [1], [1, 1], [-1, 1], [1, 3], [-2, -1], [-2, 3]]
ALIGNMENTS = ["RIGHT_LEFT", "LEFT_RIGHT", "RIGHT_RIGHT", "LEFT_LEFT"]


def build(op):
    return [in_version(13, op)] if op.startswith("Batch") else []


def bands(op):
    """The arguments that choose diagonals of a [2, 3, 4] tensor, and the shape of those diagonals."""
    for k, align in itertools.product(BANDS, ALIGNMENTS if op.endswith("V3") else [None]):
        if align in (None, "RIGHT_LEFT") or np.ptp(k):
            shape = tf.linalg.diag_part(floats(2, 3, 4), k=k).shape
            yield {"k": known(i32(k)) if np.ndim(k) else i32(k)} | ({"align": align} if align else {}), shape


@rows("MatrixBandPart", "BatchMatrixBandPart")
def test_band_part(op):
    for dtype in NUMBERS[op.startswith("Batch") :]:
        yield Row(*build(op), input=values(dtype, 2, 3, 4), num_lower=i64(1), num_upper=i64(0))
    if build(op):
        return
    for lower, upper in [(-1, 0), (0, -1), (-1, -5), (0, 0), (5, 19), (2, 3)]:
        yield Row(input=floats(5, 19), num_lower=i32(lower), num_upper=i32(upper))
    yield Row(input=f32([[np.nan, np.inf], [1, 2]]), num_lower=i32(0), num_upper=i32(0))
    yield Row(input=floats(0, 2), num_lower=i32(0), num_upper=i32(1))
    for shape, lower, upper in [((2, 3), 3, 0), ((2, 3), 0, 4), ((2,), 0, 0), ((2, 2), [0], 0)]:
        yield Refused(input=floats(*shape), num_lower=i32(lower), num_upper=i32(upper))


@rows("MatrixDiag", "BatchMatrixDiag", "Diag")
def test_diag(op):
    for dtype in dtypes_of(op)[::3]:
        yield Row(*build(op), diagonal=values(dtype, 2, 3))
    for shape in [(0,), (1,), (2, 0), (0, 2)]:
        yield Row(*build(op), diagonal=floats(*shape))
    if not build(op):
        yield Refused(diagonal=floats())


@rows("DiagPart")
def test_diag_part(op):
    for shape in [(3, 3), (2, 3, 2, 3), (0, 0), (1, 1)]:
        yield Row(input=floats(*shape))
    for shape in [(2,), (2, 3), (2, 3, 3, 2)]:
        yield Refused(input=floats(*shape))


@rows("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixSetDiag", "BatchMatrixSetDiag")
def test_main_diagonal(op):
    for dtype, shape in zip(NUMBERS, [(2, 3, 4), (4, 3), (0, 2), (0, 2, 2), (1, 1)], strict=True):
        diagonal = {"diagonal": values(dtype, *shape[:-2], min(shape[-2:]))} if "Set" in op else {}
        yield Row(*build(op), input=values(dtype, *shape), **diagonal)
    if op == "MatrixSetDiag":
        for shape in [(3,), (2, 2), (1, 3), (2, 1, 3)]:
            yield Refused(input=floats(2, 3, 4), diagonal=floats(*shape))
    if op == "MatrixDiagPart":
        yield Refused(input=floats(2))


@rows("MatrixDiagPartV2", "MatrixDiagPartV3")
def test_diagonals(op):
    for band, _ in bands(op):
        yield Row(input=floats(2, 3, 4), padding_value=floats(), **band)
    for k in (4, -3, [1, 0], [0, 4], [0, 1, 2]):
        yield Refused(input=floats(3, 4), padding_value=floats(), k=known(i32(k)))


@rows("MatrixSetDiagV2", "MatrixSetDiagV3")
def test_set_diagonals(op):
    for band, shape in bands(op):
        yield Row(input=floats(2, 3, 4), diagonal=floats(*shape), **band)
    for k, shape in [(4, (0,)), ([0, 1], (3,)), ([0, 1], (3, 3)), (2, (3,))]:
        yield Refused(input=floats(3, 4), diagonal=floats(*shape), k=known(i32(k)))


@rows("MatrixDiagV2", "MatrixDiagV3")
def test_from_diagonals(op):
    def sizes(height, width):
        return {"num_rows": i32(height), "num_cols": i32(width), "padding_value": floats()}

    for band, shape in bands(op):
        yield Row(diagonal=floats(*shape), **band, **sizes(3, 4))
    for k, size in itertools.product([[1, 1], [-2, -1]], [(-1, -1), (-1, 6), (5, -1), (2, 2), (6, 6)]):
        yield Either(diagonal=floats(2, 3), k=known(i32(k)), **sizes(*size))
    yield Row(diagonal=floats(0), k=i32(1), **sizes(-1, -1))
    yield Row(diagonal=floats(2, 0), k=known(i32([1, 2])), **sizes(-1, -1))
    yield Refused(diagonal=floats(3, 3), k=known(i32([0, 1])), **sizes(-1, -1))
