"""Ops, functions and models in PyTorch's graphs: torch.compile and torch.export."""

import collections
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import flexor
from support.torch_calls import IDS, SQUARES, attend, attend_in_torch, normal


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


def with_gradient(function, x, *others):
    x = x.clone().requires_grad_()
    y = function(x, *others)
    return y, torch.autograd.grad(y.sin().sum(), x)[0]


def graph_of(rows, nodes):
    return normal(rows, 3), torch.arange(rows) * 3 % nodes, normal(nodes, 1)


class Layer(torch.nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend = attend

    def forward(self, x, ids, nodes):
        return self.attend(x * 2, ids, nodes.shape[0]) + nodes


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_serves_all_sizes(backend):
    counter = CompileCounterWithBackend(backend)
    layer = compiled(Layer(attend), counter)
    for sizes in (7, 4), (11, 5), (6, 8):
        inputs = graph_of(*sizes)
        assert_close(with_gradient(layer, *inputs), with_gradient(Layer(attend_in_torch), *inputs))
    assert counter.frame_count == 1


@pytest.mark.parametrize("name", SQUARES)
def test_each_kind_of_call_compiles_and_exports(name):
    square, counter = SQUARES[name], CompileCounterWithBackend("aot_eager")

    class Square(torch.nn.Module):
        def forward(self, x):
            return square(x + 1).cos()

    function = compiled(Square(), counter)
    exported = torch.export.export(Square(), (torch.ones(4, 2),), dynamic_shapes=[{0: torch.export.Dim("rows")}])
    for rows in 3, 5:
        x = normal(rows, 2).float()
        expected = with_gradient(lambda x: (x + 1).square().cos(), x)
        assert_close(with_gradient(function, x), expected)
        assert_close(with_gradient(exported.module(), x), expected)
    assert counter.frame_count == 1


def test_a_function_compiles_alone_and_takes_any_argument():
    scale = flexor.Variable(2.0, "float64")
    function = flexor.function(lambda x, ids, by, axis: flexor.reduce_sum(flexor.gather(x, ids) * by, axis))
    x = normal(3, 2)
    assert_close(compiled(function)(x, np.array([2, 2]), scale, 0), 4 * x[2])
    assert_close(compiled(function)(x, np.array([2, 2]), scale, 1), 2 * x[[2, 2]].sum(1))


def test_arguments_and_results_may_be_nested():
    pair = collections.namedtuple("pair", "first second")
    function = flexor.function(lambda given: {"pair": pair(given.first + 1, [given.second * 2, None])})

    class Nested(torch.nn.Module):
        def forward(self, x):
            result = function(pair(x, -x))["pair"]
            return result.first * result.second[0]

    x = normal(3, 2)
    assert_close(compiled(Nested())(x), (x + 1) * x * -2)
    assert_close(torch.export.export(Nested(), (x,), strict=True).module()(x), (x + 1) * x * -2)


def test_a_size_is_an_input_of_a_signature():
    specs = [flexor.Spec("float64", (None, 3)), flexor.Spec("int32", (None,)), flexor.Spec("int64", ())]
    counter = CompileCounterWithBackend("aot_eager")
    layer = compiled(Layer(flexor.function(attend, specs)), counter)
    for sizes in (7, 4), (11, 5):
        inputs = graph_of(*sizes)
        assert_close(layer(*inputs), Layer(attend_in_torch)(*inputs))
    assert counter.frame_count == 1


def test_python_code_that_needs_a_size_pins_it():
    function = flexor.function(lambda x: x * 2 if len(x) > 2 else x)
    outer = compiled(lambda x: function(x) + 1)
    assert [outer(torch.ones(n))[0].item() for n in (3, 2, 4)] == [3, 2, 3]


@pytest.mark.parametrize("fullgraph", [True, False])
def test_data_may_decide_a_size(fullgraph):
    def function(x, ids):
        return flexor.boolean_mask(flexor.segment_max(x, ids), flexor.segment_max(x[:, 0], ids) > 0) * 2

    ours = torch.compile(function, fullgraph=fullgraph, backend="aot_eager")
    for sizes in (7, 4), (7, 5):
        x, ids, _ = graph_of(*sizes)
        assert_close(with_gradient(ours, x, ids), with_gradient(function, x, ids))


def test_side_effects_all_happen_in_order():
    total = flexor.Variable(0.0)
    add, read = flexor.function(lambda x: total.assign_add(x)), flexor.function(lambda x: x * total)

    def function(x):
        before = read(x)
        add(x)
        add(x)
        return before, read(x)

    ours = compiled(function)
    assert [[y.item() for y in ours(torch.ones(()))] for _ in range(2)] == [[0, 2], [2, 4]]


def test_transforms_and_autocast_compile():
    x = normal(2, len(IDS), 3)
    ours, theirs = (
        torch.func.vmap(torch.func.grad(lambda x, f=f: f(x, IDS, 4).sum())) for f in (attend, attend_in_torch)
    )
    assert_close(compiled(lambda x: ours(x))(x), theirs(x))
    with torch.autocast("cpu"):
        assert compiled(lambda x: flexor.matmul(x, x, transpose_a=True))(x.float()).dtype == torch.bfloat16


def test_ops_with_several_operands_or_results_compile():
    def function(x):
        values, positions = flexor.top_k(flexor.einsum("ij,kj->ik", x, x), 2)
        return (
            flexor.concat(flexor.split(values, 2, 1)) * flexor.dropout(x, 0.5, (1, x.shape[0])).sum() + positions.sum()
        )

    for x in normal(3, 4), normal(5, 4):
        assert_close(with_gradient(compiled(function), x), with_gradient(function, x))


def test_numbers_may_be_symbols():
    def function(x, fill, axis):
        sums = flexor.segment_sum(x, [0, 2, 2], x.shape[1], fill=fill, axis=axis)
        return flexor.reshape(flexor.multiply(flexor.divide(sums, x.shape[1]), fill), (-1, x.shape[1]))

    for x, fill in (normal(3, 4), 0.1), (normal(3, 5), 0.3):
        assert_close(compiled(function)(x, fill, 0), function(x, fill, 0), atol=0, rtol=1e-15)


@pytest.mark.parametrize("strict", [False, True])
def test_each_op_of_an_export_passes_opcheck(strict):
    x, ids, nodes = graph_of(7, 4)
    rows, count = torch.export.Dim("rows"), torch.export.Dim("count")
    shapes = [{0: rows}, {0: rows}, {0: count}]
    exported = torch.export.export(Layer(attend), (x, ids, nodes), dynamic_shapes=shapes, strict=strict)
    inputs = graph_of(9, 5)
    assert_close(exported.run_decompositions().module()(*inputs), Layer(attend_in_torch)(*inputs))
    calls = exported.graph.find_nodes(op="call_function", target=torch.ops.flexor.call.default)
    assert len(calls) == 2
    torch.library.opcheck(calls[strict].target, (calls[strict].args[0], [x.requires_grad_(), ids], [4]))


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["flexor, torch", "torch._dynamo, flexor"])
def test_an_export_loads_and_ops_compile_in_a_new_process(imports, tmp_path):
    inputs = graph_of(7, 4)
    torch.export.save(torch.export.export(Layer(attend), inputs), tmp_path / "layer.pt2")
    torch.save((inputs, Layer(attend)(*inputs)), tmp_path / "sample.pt")
    code = f"""import {imports}
inputs, expected = torch.load("{tmp_path}/sample.pt")
torch.testing.assert_close(torch.export.load("{tmp_path}/layer.pt2").module()(*inputs), expected)
torch.compile(lambda x: flexor.exp(x), fullgraph=True, backend="eager")(inputs[0])"""
    subprocess.run([sys.executable, "-c", code], check=True)
