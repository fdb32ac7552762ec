"""Each rule of saving, on rows of the ops that make its primitive.

Flexor loads a row's graph and saves it. TensorFlow, and Flexor again, must then give what the loaded graph does.
"""

import functools
import runpy

import numpy as np
import pytest

from support import data, harness, saving
from support.command import ROOT

QUICK = {
    "activation": "Softplus",
    "array": "BroadcastTo ConcatV2 ExpandDims MirrorPad Pack PadV2 Reshape Slice Split SplitV Squeeze StridedSlice "
    "Tile Transpose Unpack Bitcast EnsureShape TensorStridedSliceUpdate",
    "control": "Assert Case If Print While",
    "elementwise": "AddV2 Relu Angle Cast ComplexAbs Div LessEqual LogicalOr Mod Neg "
    "PopulationCount Pow RightShift SelectV2",
    "fourier": "FFT2D IRFFT RFFT2D",
    "image": "CombinedNonMaxSuppression CropAndResize ImageProjectiveTransformV3 NonMaxSuppressionV5 "
    "NonMaxSuppressionWithOverlaps ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate",
    "index": "GatherNd GatherV2 Range UniqueWithCountsV2 Where",
    "linear": "Cholesky MatrixDeterminant MatrixSolve",
    "list": "TensorListConcatLists TensorListConcatV2 TensorListElementShape TensorListGather TensorListPopBack "
    "TensorListScatterV2 TensorListSetItem TensorListSplit",
    "matmul": "BatchMatMulV2 MatMul",
    "order": "ArgMax Cumprod CumulativeLogsumexp TopKV2 UpperBound",
    "ragged": "RaggedGather RaggedRange RaggedTensorToTensor",
    "random": "RandomUniform RngReadAndSkip StatelessRandomNormalV2",
    "reduction": "Any LogSoftmax Mean SegmentMax SparseSegmentSqrtN UnsortedSegmentMin UnsortedSegmentProd",
    "scatter": "DenseBincount DynamicPartition DynamicStitch TensorScatterMax",
    "sparse": "SparseFillEmptyRows SparseReorder SparseReshape SparseToDense",
    "sparse_arithmetic": "SparseAdd SparseReduceSumSparse",
    "special_functions": "Betainc",
    "variable": "AssignAddVariableOp ResourceScatterDiv VarIsInitializedOp",
    "window": "AvgPool Conv2D Conv2DBackpropInput Conv3D DepthwiseConv2dNative Dilation2D "
    "ExtractVolumePatches MaxPool3D",
}

# What these make of strings, or keep in optionals, has no rule.
NOT_NUMERIC = ("Optional", "Serialize", "Deserialize", "Variant")


@functools.cache
def tables_of(family):
    tests = runpy.run_path(str(ROOT / "tests" / "tf" / "ops" / f"test_{family}.py")).values()
    return [pair for test in tests if callable(test) for pair in vars(test).get("tables", {}).items()]


def is_comparable(op, row):
    """Flexor differs on purpose in the others, and TensorFlow aborts on a transform of no elements."""
    empty = "FFT" in op and not all(
        np.size(x) and np.all(x) for x in (np.shape(row.arguments.get("input")), row.arguments.get("fft_length", 1))
    )
    return row.succeeds == (True,) and row.expected is None and row.judge is None and not (empty or row.widens)


def check_rows(path, family, op, most):
    data.reseed()
    found = [row for name, table in tables_of(family) if name == op for row in table(op) if is_comparable(op, row)]
    for index in sorted(set(np.linspace(0, len(found) - 1, min(most, len(found))).astype(int))):
        row = found[index]
        graph, feeds, outputs = harness.build_graph(op, row, ranked=row.build is not None)
        definition = harness.in_form(graph.as_graph_def(), feeds, "dynamic" if "dynamic" in row.forms else "static")
        model = harness.load_graph(definition, inputs=list(feeds), outputs=outputs)
        try:
            saving.assert_saves(
                path,
                lambda *x, model=model, names=tuple(feeds): list(model(dict(zip(names, x, strict=True))).values()),
                {f"x[{place}]": value for place, value in enumerate(feeds.values())},
                [saving.run_in_session, saving.run_in_flexor],
                tolerance=row.tolerance or None,  # A sum that is written in another way may round in another.
                cancellation=row.cancellation,
            )
        except Exception as error:
            error.add_note(f"in a row of {op}: {row.arguments}"[:1500])
            raise
    return len(found)


@pytest.mark.parametrize(("family", "op"), [(family, op) for family, ops in QUICK.items() for op in ops.split()])
def test_a_few_rows(tmp_path, family, op):
    assert check_rows(tmp_path, family, op, 3)


def test_a_scatter_that_joins_strings(tmp_path):
    row = harness.Row(indices=data.i32([[1], [1], [0]]), updates=data.strings(["a", "b", "c"]), shape=[3])
    graph, feeds, outputs = harness.build_graph("ScatterNd", row, ranked=True)
    model = harness.load_graph(graph.as_graph_def(), inputs=list(feeds), outputs=outputs)

    def scatter(indices, updates):
        return list(model({"indices:0": indices, "updates:0": updates}).values())

    saving.assert_saves(tmp_path, scatter, {name[:-2]: value for name, value in feeds.items()})


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", [*QUICK, "einsum", "matrix", "network", "rearrange", "sizes", "sparse_count", "training"]
)
def test_more_rows_of_every_op(tmp_path, family):
    for op in dict(tables_of(family)):
        if not any(word in op for word in NOT_NUMERIC):
            check_rows(tmp_path, family, op, 10)
