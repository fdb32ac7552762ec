"""flexor.torch_scatter gives what torch_scatter defines. The oracle reduces each group by itself, with PyTorch."""

import importlib.util
import math
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from flexor import torch_scatter as ts
from flexor.torch_scatter.utils import broadcast
from support.pyg import import_pyg

REDUCTIONS = ["sum", "mean", "min", "max"]
DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int8, torch.int32, torch.int64]
GROUPS, INF, NAN = 4, math.inf, math.nan

# The shapes of src and index, and dim.
LAYOUTS = [
    ((6,), (6,), -1),
    ((6, 2), (6,), 0),
    ((2, 5, 3), (5,), -2),
    ((2, 5), (1,), 1),
    ((2, 5), (1, 5), 1),
    ((2, 5), (2, 5), 1),
    ((5, 2), (5, 2), 0),
    ((2, 5, 2), (2, 5), 1),
    ((2, 3, 5), (2, 3), 2),
    ((2, 2, 4, 2), (2, 1, 4, 2), 2),
    ((1, 1), (1, 1), 0),
    ((0, 2), (0,), 0),
    ((2, 0), (2, 0), 1),
    ((0, 3), (0, 3), 1),
    ((3, 0), (3, 0), 0),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small(*shape, dtype=torch.float64):
    """With ties, and exact in every dtype."""
    return torch.randint(-3, 4, shape).to(dtype)


def by_group(function, src, index, dim, count=GROUPS, dtype=None):
    """`function(elements, their positions)` for each group of each lane."""
    index, src = broadcast(index, src, dim).movedim(dim, -1), src.movedim(dim, -1)
    table = torch.zeros(*src.shape[:-1], count, dtype=dtype or src.dtype)
    for *lane, group in product(*map(range, table.shape)):
        positions = (index[tuple(lane)] == group).nonzero()[:, 0]
        table[(*lane, group)] = function(src[tuple(lane)][positions], positions)
    return table.movedim(-1, dim)


def expected(reduce, src, index, dim, count=GROUPS, rounding="floor"):
    def mean(x):
        return torch.div(x.sum(), len(x), rounding_mode=None if x.is_floating_point() else rounding)

    first_min, first_max = (lambda x: x[x.argmin()]), (lambda x: x[x.argmax()])
    function = {"sum": torch.sum, "mul": torch.prod, "mean": mean, "min": first_min, "max": first_max}[reduce]
    values = by_group(lambda x, _: function(x) if len(x) else int(reduce == "mul"), src, index, dim, count)
    if reduce not in ("min", "max"):
        return values
    find = getattr(torch, f"arg{reduce}")
    return values, by_group(lambda x, at: at[find(x)] if len(x) else src.size(dim), src, index, dim, count, torch.int64)


def values_of(result):
    return result[0] if isinstance(result, tuple) else result


def assert_same(got, want, src):
    """Also the gradients."""
    assert_close(got, want)
    got, want = values_of(got), values_of(want)
    if src.requires_grad:
        given = torch.randn_like(want)
        slope = torch.autograd.grad(want, src, given)[0] if want.requires_grad else torch.zeros_like(src)
        assert_close(torch.autograd.grad(got, src, given)[0], slope)


@pytest.mark.parametrize("reduce", [*REDUCTIONS, "mul"])
def test_scatter_broadcasts_its_index(reduce):
    for shape, index_shape, dim in LAYOUTS:
        src, index = small(*shape).requires_grad_(), torch.randint(GROUPS, index_shape)
        for given in index, index.int(), broadcast(index, src, dim):
            got = getattr(ts, f"scatter_{reduce}")(src, given, dim, dim_size=GROUPS)
            assert_same(got, expected(reduce, src, index, dim), src)
        assert_close(ts.scatter(src.detach(), index, dim, None, GROUPS, reduce), values_of(got))
        if src.numel():
            assert ts.scatter(src, index, dim, reduce=reduce).size(dim) == index.max() + 1


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_in_every_form(dtype):
    src, indptr = small(3, 7, dtype=dtype).t(), torch.tensor([0, 2, 2, 5, 7])
    index = torch.arange(GROUPS).repeat_interleave(indptr.diff())
    for reduce in [*REDUCTIONS, "mul"]:
        assert_close(getattr(ts, f"scatter_{reduce}")(src, index, 0), expected(reduce, src, index, 0))
    for reduce in REDUCTIONS:
        want = expected(reduce, src, index, 0, rounding="trunc")
        assert_close(getattr(ts, f"segment_{reduce}_coo")(src, index), want)
        assert_close(getattr(ts, f"segment_{reduce}_csr")(src, indptr), want)
        assert_close(ts.segment_coo(src, index, reduce=reduce), values_of(want))
        assert_close(ts.segment_csr(src, indptr, reduce=reduce), values_of(want))
    assert_close(ts.gather_coo(src, index), src[index])
    assert_close(ts.gather_csr(src[:GROUPS], indptr), src[index])


def test_a_sum_of_booleans_is_their_or():
    assert_close(
        ts.scatter_add(torch.tensor([True, True, False]), torch.tensor([0, 0, 1])), torch.tensor([True, False])
    )


RANGES = [
    ((6, 2), [0, 2, 2, 6]),
    ((6, 2), [1, 2, 2, 4]),
    ((2, 6), [[0, 1, 4, 6]]),
    ((2, 6), [[2, 3, 4, 5]]),
    ((2, 6, 2), [[0, 2, 5, 6], [1, 1, 3, 4]]),
    ((2, 2, 3), [[[0, 1, 3, 3]], [[1, 2, 2, 3]]]),
    ((0, 2), [0, 0, 0, 0]),
    ((2, 0), [[0, 0, 0, 0], [0, 0, 0, 0]]),
]


def index_of(indptr, length):
    """-1 or the number of ranges for what is in none."""
    return (torch.arange(length)[:, None] >= indptr[..., None, :]).sum(-1) - 1


@pytest.mark.parametrize(("shape", "indptr"), RANGES)
def test_ranges_may_be_batched_and_leave_elements_out(shape, indptr):
    src, indptr = small(*shape).requires_grad_(), torch.tensor(indptr)
    dim = indptr.dim() - 1
    index = index_of(indptr, shape[dim])
    for reduce in REDUCTIONS:
        function = getattr(ts, f"segment_{reduce}_csr")
        assert_same(got := function(src, indptr), expected(reduce, src, index, dim, 3), src)
        out = torch.full_like(values_of(got), 9)
        assert values_of(function(src, indptr, out)) is out
        assert_close(out, values_of(got))
    table, spread = torch.randn_like(out).requires_grad_(), broadcast(index, src, dim)
    inside, picked = (spread >= 0) & (spread < 3), table.gather(dim, spread.clamp(0, 2))
    assert_close(ts.gather_csr(table, indptr, torch.full_like(src, 9)), picked.where(inside, 9))
    assert_same(ts.gather_csr(table, indptr), picked.where(inside, 0).narrow(dim, 0, indptr.max()), table)
    assert_same(ts.gather_coo(table, index.clamp(0, 2)), table.gather(dim, spread.clamp(0, 2)), table)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_nothing_at_all(reduce):
    src, nothing = torch.ones(0, 0, 3, requires_grad=True), torch.zeros(0, dtype=torch.int64)
    results = [ts.scatter(src, nothing, 0, reduce=reduce), ts.gather_coo(src, nothing), ts.gather_csr(src, nothing)]
    for result in *results, ts.segment_coo(src, nothing, reduce=reduce), ts.segment_csr(src, nothing, reduce=reduce):
        assert result.shape == torch.autograd.grad(result.sum(), src)[0].shape == src.shape


@pytest.mark.parametrize(
    ("reduce", "values", "positions"),
    [
        ("sum", [7, 4, 2], None),
        ("mul", [8, 2, 2], None),
        ("mean", [3.5, 2, 2], None),
        ("min", [1, 1, 2], [0, 2, 4]),
        ("max", [4, 2, 2], [1, 4, 4]),
    ],
)
def test_a_reduction_starts_from_out(reduce, values, positions):
    src, index = torch.tensor([1.0, 4, 1, 1], dtype=torch.float64), torch.tensor([0, 0, 1, 1])
    for name in [f"scatter_{reduce}", f"segment_{reduce}_coo"][: 1 if reduce == "mul" else 2]:
        function, whole = getattr(ts, name), torch.full((3, 2), 2.0, dtype=torch.float64)
        result = function(src, index, out=(out := whole[:, 0]), dim_size=9)
        assert values_of(result) is out
        assert whole.t().tolist() == [values, [2, 2, 2]]
        assert positions is None or result[1].tolist() == positions
        inputs = torch.randn(4, dtype=torch.float64, requires_grad=True), whole[:, 1].clone().div(9).requires_grad_()
        assert torch.autograd.gradcheck(lambda x, start, f=function: values_of(f(x, index, out=start.clone())), inputs)


@pytest.mark.parametrize(("reduce", "sign"), [("max", 1), ("min", -1)])
def test_nans_and_the_furthest_floats_never_win(reduce, sign):
    src, index = sign * torch.tensor([NAN, 2, NAN, -INF, INF, -3]), torch.tensor([0, 0, 1, 2, 3, 3])
    values, positions = getattr(ts, f"scatter_{reduce}")(src, index)
    assert (sign * values).tolist() == [2, 0, 0, INF] and positions.tolist() == [1, 6, 6, 4]
    assert_close(ts.scatter(src, index, reduce=reduce), values)


def test_the_composites():
    def each(function, src, index, dim):
        result, index = torch.zeros_like(src), broadcast(index, src, dim)
        for group in range(GROUPS):
            mask = index == group
            result = torch.where(mask, function(src.where(mask, -1e300), dim), result)
        return result

    for shape, index_shape, dim in LAYOUTS:
        src, index = torch.randn(shape, dtype=torch.float64, requires_grad=True), torch.randint(GROUPS, index_shape)
        assert_same(ts.scatter_softmax(src, index, dim), each(torch.softmax, src, index, dim), src)
        assert_same(ts.scatter_log_softmax(src, index, dim), each(torch.log_softmax, src, index, dim), src)
        want = by_group(lambda x, _: x.logsumexp(0) if len(x) else 0, src, index, dim)
        assert_same(ts.scatter_logsumexp(src, index, dim, dim_size=GROUPS), want, src)
        for less in 0, 1:

            def std(x, _, less=less):
                return x.std(correction=len(x) - (len(x) - less + 1e-6)) if len(x) > 1 else 0

            assert_same(ts.scatter_std(src, index, dim, None, GROUPS, bool(less)), by_group(std, src, index, dim), src)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "std"])
def test_composites_keep_a_narrow_dtype(name):
    function, src, index = getattr(ts, f"scatter_{name}"), 200 * small(6), torch.tensor([0, 0, 0, 2, 2, 2])
    for dtype in torch.float16, torch.bfloat16:
        assert_close(function(src.to(dtype), index), function(src, index).to(dtype))


def test_logsumexp_of_masked_elements_with_out_and_with_eps():
    src, index = torch.tensor([-INF, -INF, NAN, 1, -INF], requires_grad=True), torch.tensor([0, 0, 1, 1, 1])
    result = ts.scatter_logsumexp(src, index, dim_size=3)
    assert result.tolist() == [0, 1, 0]
    assert torch.autograd.grad(result.sum(), src)[0].tolist() == [0, 0, 0, 1, 0]
    assert ts.scatter_logsumexp(src, index, out=(out := torch.ones(3))) is out
    assert_close(out, torch.tensor([1, 1 + math.log(2), 1]))
    assert torch.autograd.grad(out.sum(), src)[0].tolist() == [0, 0, 0, 0.5, 0]
    assert_close(ts.scatter_logsumexp(src, index, eps=1.0), torch.tensor([0, 1 + math.log(2)]))


def test_std_adds_its_squares_to_out():
    result = ts.scatter_std(torch.tensor([1.0, 3]), torch.tensor([0, 0]), out=(out := torch.tensor([7.0])))
    assert_close((out, result), (torch.tensor([9.0]), torch.tensor([3.0])))


ONES, T = torch.ones(2, 3), torch.tensor


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (partial(ts.scatter, ONES, T([0, -1, 1])), RuntimeError, "index -1 is out of bounds"),
        (
            partial(ts.scatter_max, ONES, T([[0, 2, 1], [0, 0, 0]]), dim_size=2),
            RuntimeError,
            "index 2 is out of bounds",
        ),
        (partial(ts.scatter, ONES, T([0, 1, 1]), dim_size=-1), RuntimeError, "dim_size is -1"),
        (partial(ts.scatter, ONES, T([0.0, 1, 1])), RuntimeError, "index must be int64 or int32"),
        (partial(ts.scatter, ONES, T([0, 1])), RuntimeError, "size"),
        (partial(ts.scatter, ONES, T([[[0]]])), RuntimeError, "index has 3 dimensions"),
        (partial(ts.scatter, ONES, T([0, 1]), 2), IndexError, "dim is 2"),
        (partial(ts.scatter, ONES, T([0, 1]), 0, torch.ones(2, 1)), RuntimeError, r"must have \[2, 3\]"),
        (partial(ts.scatter, ONES, T([0, 1]), 0, ONES.double()), RuntimeError, "out is torch.float64"),
        (partial(ts.scatter, ONES, T([0, 1]), 0, reduce="median"), ValueError, "reduce is 'median'"),
        (partial(ts.segment_coo, ONES, T([0, 1]), reduce="mul"), ValueError, "reduce is 'mul'"),
        (partial(ts.scatter_softmax, ONES.int(), T([0, 1]), 0), ValueError, "floating point"),
        (partial(ts.gather_coo, ONES, T([0, 2])), RuntimeError, "index 2 is out of bounds"),
        (partial(ts.segment_csr, ONES, T([0, 3])), RuntimeError, "out of bounds for 2 elements"),
        (partial(ts.segment_csr, ONES, T([[0, 2, 1], [0, 1, 3]])), RuntimeError, "indptr must not decrease"),
        (partial(ts.segment_csr, ONES, T([0, 2, 1, 2])), RuntimeError, "indptr must not decrease"),
        (partial(ts.gather_csr, ONES, T([0, 2])), RuntimeError, "indptr has 1 ranges"),
    ],
)
def test_bad_arguments_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def everything(src, index, indptr):
    """`src` is a matrix, and the others go along its rows."""
    count, full = indptr.size(0) - 1, torch.stack([index, index.flip(0)], 1)
    return (
        ts.scatter_sum(src, index, 0),
        ts.scatter_mean(src, index[:, None].expand_as(src), 0, dim_size=count),
        *ts.scatter_max(src[:, :2], full, 0, dim_size=count),
        ts.scatter(src.t(), index, out=src.new_zeros(src.size(1), count) + src.sum(), reduce="min"),
        ts.scatter_softmax(src, index, 0),
        ts.scatter_log_softmax(src, index, 0, dim_size=count),
        ts.scatter_logsumexp(src, index, 0, dim_size=count),
        ts.scatter_std(src, index, 0, dim_size=count),
        ts.gather_coo(ts.segment_coo(src, index, dim_size=count), index),
        ts.gather_csr(ts.segment_csr(src, indptr, reduce="max"), indptr),
        ts.segment_csr(src[:, :2].t(), torch.stack([indptr, indptr // 2]), reduce="mean"),
    )


def total(results):
    return sum(result.square().sum() for result in results)


def the_commonest(src, index, indptr):
    return ts.scatter_sum(src, index, 0), *ts.segment_max_csr(src, indptr)


@pytest.mark.parametrize(
    ("function", "backend"),
    [(the_commonest, "aot_eager"), pytest.param(everything, "inductor", marks=pytest.mark.slow)],
)
def test_one_compiled_graph_serves_all_sizes(function, backend):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, indptr in (7, T([0, 2, 2, 3, 7])), (9, T([1, 2, 2, 3, 7, 8])):
            src, index = torch.randn(rows, 3, requires_grad=True), torch.randint(GROUPS, (rows,))
            got, want = compiled(src, index, indptr), function(src, index, indptr)
            assert_close(got, want)
            assert_close(torch.autograd.grad(total(got), src), torch.autograd.grad(total(want), src))
        with pytest.raises(ValueError, match="-1"):
            compiled(src, index.where(index > 0, -1), indptr)


def test_torch_func():
    src, index, indptr = small(2, 7, 3), torch.randint(GROUPS, (2, 7)), T([0, 2, 2, 3, 7])

    def loss(x):
        return total(everything(x, index[0], indptr))

    slopes = torch.stack([torch.autograd.grad(loss(x), x)[0] for x in src.clone().requires_grad_()])
    assert_close(torch.func.vmap(torch.func.grad(loss))(src), slopes)
    assert_close(torch.func.jvp(loss, (src[0],), (src[1],))[1], (slopes[0] * src[1]).sum())
    greatest = torch.func.vmap(partial(ts.scatter_max, dim=0, dim_size=GROUPS))
    assert_close(greatest(src, index), ts.scatter_max(src, index, 1, dim_size=GROUPS))
    with pytest.raises(ValueError, match="-1"):
        greatest(src, index - 1)


def test_meta_tensors_get_their_shapes():
    src, index = torch.empty(7, 3, device="meta"), torch.empty(7, 3, dtype=torch.int64, device="meta")
    assert ts.scatter_mean(src, index, 0, dim_size=2).shape == ts.segment_csr(src, index[0]).shape == (2, 3)


def test_install_gives_it_the_original_names(monkeypatch):
    torch_geometric = import_pyg()
    from torch_geometric.utils import _scatter, _segment, segment

    monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", False)
    for module in torch_geometric.typing, _scatter, _segment:
        monkeypatch.setattr(module, "torch_scatter", object)
    try:
        ts.install()
        import torch_scatter
        from torch_scatter.composite.softmax import scatter_softmax
        from torch_scatter.scatter import scatter_sum
        from torch_scatter.testing import tensor

        assert (torch_scatter, scatter_softmax, scatter_sum) == (ts, ts.scatter_softmax, ts.scatter_sum)
        assert torch_scatter.scatter is ts.scatter and importlib.util.find_spec("torch_scatter")
        assert tensor([1.5], torch.int32, "cpu").tolist() == [1]
        assert segment(ONES, T([[0, 1, 3]])).tolist() == [[1, 2]] * 2  # which PyG refuses without torch_scatter
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "torch_scatter"]:
            del sys.modules[name]


@pytest.mark.slow
def test_pyg_finds_it_and_flexor_alone_does_not_import_it():
    code = """import sys, flexor
assert "torch" not in sys.modules
import flexor.torch_scatter
flexor.torch_scatter.install()
from support.pyg import import_pyg
assert import_pyg().typing.WITH_TORCH_SCATTER"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])
