"""Ops, functions and models under PyTorch's transforms and tracers, against its own ops."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from torch import func
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import flexor
from support import op_cases
from support.torch_calls import IDS, SQUARES, attend, attend_in_torch, normal


def tangent(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))).tangent


def total(function):
    return lambda x: function(x).sin().sum()


def backward(function, x):
    x = x.clone().requires_grad_()
    (first,) = torch.autograd.grad(total(function)(x), x, create_graph=True)
    return first, *torch.autograd.grad(first.square().sum(), x)


def tangent_of_a_gradient(function, x):
    x = x.clone().requires_grad_()
    y = function(x)
    return tangent(lambda given: torch.autograd.grad(y, x, given)[0], y.detach())


TRANSFORMS = {
    "backward": backward,
    "dual": tangent,
    "dual under no_grad": torch.no_grad()(tangent),
    "dual of a gradient": tangent_of_a_gradient,
    "grad": lambda f, x: func.grad(total(f))(x),
    "jvp": lambda f, x: func.jvp(f, (x,), (x.cos(),)),
    "vmap": lambda f, x: func.vmap(f, in_dims=1, out_dims=2)(torch.stack([x, -x, x * x], 1)),
    "vmap of vmap of grad": lambda f, x: func.vmap(func.vmap(func.grad(total(f))))(torch.stack([x, -x])[None]),
    "grad of vmap": lambda f, x: func.grad(total(func.vmap(f)))(torch.stack([x, -x])),
    "hessian": lambda f, x: func.hessian(total(f))(x),
    "jacfwd of jacfwd": lambda f, x: func.jacfwd(func.jacfwd(total(f)))(x),
    "jacrev of jacfwd": lambda f, x: func.jacrev(func.jacfwd(total(f)))(x),
    "vectorised jacobian": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
    "functionalize": lambda f, x: func.functionalize(lambda x: f(x.clone().mul_(2)).add_(1))(x),
    "functionalize of grad": lambda f, x: func.functionalize(func.grad(total(f)))(x),
    "make_fx": lambda f, x: make_fx(lambda x: f(x))(x)(2 * x),
    "make_fx before dispatch": lambda f, x: make_fx(lambda x: f(x), pre_dispatch=True)(x)(2 * x),
    "beside vmap": lambda f, x: func.vmap(lambda y: f(x) * y)(torch.ones(2)),
    "counting": lambda f, x: under(FlopCounterMode(display=False), f, x),
    "default device": lambda f, x: under(torch.device("cpu"), f, x),
}


def under(mode, function, x):
    with mode:
        return function(x)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("square", SQUARES)
def test_each_kind_of_call_is_transformed(square, transform):
    x = normal(2, 2).float()
    assert_close(TRANSFORMS[transform](SQUARES[square], x), TRANSFORMS[transform](torch.square, x))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_segment_ops_are_transformed(transform):
    x = normal(len(IDS), 2)
    ours, theirs = (TRANSFORMS[transform](lambda x, f=f: f(x, IDS, 4), x) for f in (attend, attend_in_torch))
    assert_close(ours, theirs)


def test_ids_may_be_batched_or_numpys():
    x, ids, array = normal(len(IDS), 2), torch.stack([IDS, IDS.flip(0)]), IDS.numpy()
    assert_close(func.vmap(attend, (None, 0, None))(x, ids, 4), torch.stack([attend(x, row, 4) for row in ids]))
    assert_close(func.grad(total(lambda x: attend(x, array, 4)))(x), backward(lambda x: attend(x, IDS, 4), x)[0])
    assert func.vmap(attend, (0, None, None))(x[None][:0], IDS, 4).shape == (0, 4, 2)


def torch_arguments(arguments, named):
    """A function of the call's floats, and those as tensors."""
    leaves, structure = torch.utils._pytree.tree_flatten((arguments, named))
    leaves = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in leaves]
    places = [i for i, x in enumerate(leaves) if torch.is_tensor(x) and (x.is_floating_point() or x.is_complex())]

    def with_floats(*floats):
        given = dict(zip(places, floats, strict=True))
        return torch.utils._pytree.tree_unflatten([given.get(i, x) for i, x in enumerate(leaves)], structure)

    return with_floats, [leaves[i].to(torch.promote_types(leaves[i].dtype, torch.float64)) for i in places]


def has_tensors(arguments):
    leaves = torch.utils._pytree.tree_leaves(arguments)
    return any(isinstance(x, np.ndarray) for x in leaves) and not any(
        isinstance(x, np.ndarray) and x.dtype.kind in "OSTUV" for x in leaves
    )


CASES = [case for case in op_cases.CASES if has_tensors(case[1:])]


@pytest.mark.parametrize(("name", "arguments", "named"), CASES, ids=[case[0] for case in CASES])
def test_every_op(name, arguments, named):
    with_floats, floats = torch_arguments(arguments, named)

    def op(*floats):
        arguments, named = with_floats(*floats)
        return torch.utils._pytree.tree_leaves(getattr(flexor, name)(*arguments, **named))

    def inexact(*floats):
        return tuple(y.nan_to_num(0, 0, 0) for y in op(*floats) if y.is_floating_point())

    expected = op(*floats)
    graph = make_fx(op, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*floats)
    assert_close(graph(*floats), expected, equal_nan=True)
    (output,) = graph.graph.find_nodes(op="output")
    for node, y in zip(output.args[0], expected, strict=True):
        hints = [size.node.hint if isinstance(size, torch.SymInt) else size for size in node.meta["val"].shape]
        assert (node.meta["val"].dtype, hints) == (
            y.dtype,
            [n if h is not None else h for n, h in zip(y.shape, hints, strict=True)],
        )
    if not floats:
        return
    batch = func.vmap(op)(*(torch.stack([x, x]) for x in floats))
    assert_close(batch, [torch.stack([y, y]) for y in expected], equal_nan=True)
    if (
        inexact(*floats)
        and name not in ("stop_gradient", "zeros_like", "ones_like")
        and all(x.isfinite().all() for x in floats)
    ):
        leaves = [x.requires_grad_() for x in floats]
        assert torch.autograd.gradcheck(inexact, leaves, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize(("name", "kept"), [("segment_sum", 0), ("segment_mean", 0), ("segment_max", 1)])
def test_the_backward_pass_keeps_only_what_it_needs(name, kept):
    saved, x = [], normal(len(IDS), 2).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.dtype) or x, lambda x: x):
        data = x + 1
        y = getattr(flexor, name)(data, IDS, 4)
    assert saved == [torch.float64] * kept + [torch.int64]
    watched = weakref.ref(data)
    del data
    gc.collect()
    assert kept or watched() is None
    y.sum().backward()
    assert x.grad.shape == x.shape


def test_tensors_that_are_not_what_their_memory_holds():
    z = torch.complex(normal(3, 2), normal(3, 2))
    odd = torch.frombuffer(bytearray(25), dtype=torch.float32, offset=1)
    zeros = torch._efficientzerotensor(3)
    for x in z.conj(), z[0, :1].conj().imag, z.real.T, z[:1].expand(3, 2), z[1:], z[:0], z[0, 0], odd, zeros:
        result = flexor.negative(x)
        assert_close(result, -x.clone())
        assert result.is_contiguous()


@pytest.mark.parametrize("dtype", sorted(flexor._arrays._DTYPES - {"string"}))
def test_every_dtype_crosses_both_ways(dtype):
    x = torch.tensor([[0, 1, 5]]).to(getattr(torch, dtype))
    assert_close(flexor.transpose(x), x.T)
    assert_close(flexor.transpose(x.expand(2, 3)), x.expand(2, 3).T)


def test_sizes_may_be_tensors_and_numpys_integers():
    x = normal(2, 3).requires_grad_()
    assert flexor.pad(x, torch.tensor([[1, 0], [0, 2]], dtype=torch.int32)).shape == (3, 5)
    tiled = flexor.tile(flexor.reshape(x, torch.tensor([3, -1])), (np.int64(2), torch.tensor(1)))
    assert (tiled.shape, torch.autograd.grad(tiled.sum(), x)[0].unique().tolist()) == ((6, 2), [2])


@pytest.mark.parametrize("before", ["", "flexor.exp(x)"])
def test_a_forked_child_does_not_wait_for_its_parents_threads(before):
    code = f"""import os, signal, flexor, torch
torch.set_num_threads(2), flexor.set_threads(2)
x = torch.ones(4_000_000).exp()
{before}
if not os.fork():
    signal.alarm(20)
    os._exit(int(flexor.negative(x)[-1] != -x[0]))
assert os.wait()[1] == 0"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_output_that_is_not_used_gives_no_gradient():
    x = torch.zeros(1, requires_grad=True)
    flexor.function(lambda x: (x * 2, flexor.log(x), flexor.argmax(x)))(x)[0].backward()
    assert x.grad.tolist() == [2]


def test_meta_and_fake_tensors_get_shapes_and_errors():
    x, ids = torch.empty(7, 3, device="meta", requires_grad=True), torch.empty(7, dtype=torch.int64, device="meta")
    y = attend(x, ids, 4) + flexor.maximum(SQUARES["model"](x), 0.5)[:4]
    y.sum().backward()
    assert (y.shape, y.is_meta, x.grad.shape, x.grad.is_meta) == ((4, 3), True, (7, 3), True)
    with pytest.raises(flexor.InputError, match=r"on the meta device\. Give num_segments="):
        flexor.segment_sum(x, ids)
    with pytest.raises(flexor.InputError, match="segment_ids has the shape"):
        flexor.segment_sum(x, ids[1:], 4)
    with FakeTensorMode():
        assert flexor.segment_argmax(torch.empty(7, 3), torch.empty(7, dtype=torch.int32), 5).shape == (5, 3)


def test_python_numbers_decide_sizes():
    x = torch.empty(3, 2, device="meta")
    assert flexor.repeat(x, 2, 0).shape == (6, 2)
    with FakeTensorMode():
        assert flexor.repeat(torch.empty(3), [2, 0, 3]).shape == (5,)
        assert flexor.segment_sum(torch.empty(3), [0, 4, 1]).shape == (5,)


def test_autocast():
    x, w = normal(len(IDS), 2).float(), normal(2, 2).float().requires_grad_()
    with torch.autocast("cpu"):
        ours, theirs = flexor.matmul(x, w), x @ w
        summed = flexor.segment_sum(ours, IDS, 4)
        weighted = flexor.segment_sum(ours, IDS, 4, weights=x[:, 0])
        called = flexor.function(lambda x, w: x @ w)(ours, w)
        assert flexor.matmul(x.double(), w.double()).dtype == torch.float64
    assert_close(ours, theirs)
    assert [y.dtype for y in (summed, weighted, called)] == [torch.bfloat16, torch.float32, torch.float32]
    assert_close(torch.autograd.grad(summed.sum(), w)[0], torch.autograd.grad(theirs.sum(), w)[0])


def test_a_tracked_tensor_from_a_closure_is_never_a_constant():
    w = torch.tensor([3.0], requires_grad=True)
    scaled = flexor.function(lambda x: x * w)
    for x in torch.ones(1), torch.ones(1, requires_grad=True):
        with pytest.raises(flexor.UnsupportedError, match=r"PyTorch cannot differentiate.*argument.*detach"):
            scaled(x).backward()
    with pytest.raises(flexor.InputError, match="argument of its own"):
        func.grad(lambda w: flexor.function(lambda x: x * w)(torch.ones(())))(torch.ones(()))
    table = torch.tensor([2.0])
    assert func.vmap(flexor.function(lambda x: x * table))(torch.ones(2, 1)).tolist() == [[2], [2]]


def test_a_variable_may_not_change_before_the_backward_pass():
    w, x = flexor.Variable([2.0]), torch.ones(1, requires_grad=True)
    scaled, train = flexor.function(lambda x: x * w), flexor.function(lambda: w.assign_add(1))
    for change in train, lambda: w.assign([5.0]):
        assert torch.autograd.grad(scaled(x), x)[0].tolist() == w.numpy().tolist()
        y = scaled(x)
        change()
        with pytest.raises(flexor.UnsupportedError, match="assigned between"):
            y.backward()


def test_new_random_numbers_are_not_drawn_for_the_backward_pass():
    y = flexor.function(lambda x: x * flexor.random.normal([1], seed=1))(torch.ones(1, requires_grad=True))
    with pytest.raises(flexor.UnsupportedError, match="that its run has changed"):
        y.backward()
