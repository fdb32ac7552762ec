"""A program as the op `torch.ops.flexor.call`: its kernel, abstract shapes, derivatives and batching rule."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _C, Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from flexor import _abstract, _native, _program
from flexor._errors import UnsupportedError
from flexor._program import SIZE, Program, Purity, Type, is_inexact
from flexor._torch_tensors import AT_ONCE, RECORDED, view, way_for, wrap
from flexor._transforms import Backward, Batched, Forward, picked, spread

Run = Callable[[Program, Sequence[Any]], Sequence[Any]]
_SCHEMA = "(str program, Tensor[] tensors, SymInt[] sizes) -> Tensor[]"
_in_graphs: set[Program] = set()  # A graph holds only a program's name, and may outlive the function or model.


def apply(program: Program, inputs: Sequence[Any], way: int) -> Sequence[Any]:
    if way == AT_ONCE:
        return _run(program, inputs)
    if way == RECORDED:
        return _Node.apply(program, _run, *inputs)  # type: ignore[no-any-return]
    if any(type.dtype == "string" for type in program.types) or "string" in program.dtypes:
        raise UnsupportedError(f"{program.what}: PyTorch's graphs and transforms cannot hold its strings")
    pure, impure = register()
    op = pure if isinstance(program, _program.OpProgram) or program.purity == Purity.PURE else impure
    return op(program.name, *_apart(program, inputs))  # type: ignore[no-any-return]


def pinned(value: Any) -> Any:
    """The number that a symbol is now. PyTorch's graph then serves only that one."""
    kind = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}.get(type(value))
    return kind(value) if kind else value


# ---- Inputs: one list here, and one of tensors and one of sizes for PyTorch ----


def _apart(program: Program, inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    sizes = [type == SIZE for type in program.types]
    return picked(inputs, [not is_size for is_size in sizes]), picked(inputs, sizes)


def _together(name: str, tensors: Sequence[Any], sizes: Sequence[Any]) -> tuple[Program, list[Any]]:
    program, rest = _program.named(name), (iter(tensors), iter(sizes))
    return program, [next(rest[type == SIZE]) for type in program.types]


def _shapes(inputs: Sequence[Any]) -> list[Any]:
    return [tuple(x.shape) if isinstance(x, Tensor) else x for x in inputs]


# ---- Running, and shapes in place of that ----

# PyTorch's threads spin for milliseconds after each of its ops, so Flexor's work goes to them. A fork leaves none.
_parallel = getattr(ctypes.CDLL(_C.__file__), "GOMP_parallel", None)
_openmp = [ctypes.cast(_parallel, ctypes.c_void_p).value or 0] if _parallel else []
os.register_at_fork(after_in_child=_openmp.clear)


def _run(program: Program, inputs: Sequence[Any]) -> Sequence[Any]:
    arrays = [
        x if not isinstance(x, Tensor) else view(x) if read else tuple(x.shape)
        for x, read in zip(inputs, program.reads, strict=False)
    ]
    if _openmp and torch.get_num_threads() > 1:
        _native.lend_openmp(_openmp[0])
    try:
        outputs = list(map(wrap, program.run(arrays)))
    finally:
        _native.lend_openmp(0)
    if "bfloat16" in program.dtypes:  # Without ml_dtypes, NumPy holds it as float32.
        return [y.bfloat16() if dtype == "bfloat16" else y for y, dtype in zip(outputs, program.dtypes, strict=True)]
    return outputs


class _Symbols(_abstract.Sizes):
    def min(self, a: Any, b: Any) -> Any:
        return torch.sym_min(a, b)

    def max(self, a: Any, b: Any) -> Any:
        return torch.sym_max(a, b)

    def broadcast(self, a: Any, b: Any) -> Any:
        return torch.broadcast_shapes((a,), (b,))[0]

    def number(self, size: Any) -> Any:
        return int(size) if isinstance(size, torch.SymInt) and size.node.has_hint() else size

    def of_data(self, program: Program, formula: str) -> Any:
        return torch.library.get_ctx().new_dynamic_size()


def _empty_outputs(program: Program, inputs: Sequence[Any], sizes: _abstract.Sizes, like: Any) -> list[Any]:
    pairs = zip(program.shapes(_shapes(inputs), sizes), program.dtypes, strict=True)
    return [torch.empty(shape, dtype=getattr(torch, dtype), device=like) for shape, dtype in pairs]


def _kernel(name: str, tensors: list[Any], sizes: list[int]) -> Sequence[Any]:
    return _run(*_together(name, tensors, sizes))


def _fake(name: str, tensors: list[Any], sizes: list[Any]) -> list[Any]:
    program, inputs = _together(name, tensors, sizes)
    if not any(map(torch._subclasses.fake_tensor.is_fake, tensors)):
        return _empty_outputs(program, inputs, _abstract.Sizes("on the meta device"), "meta")
    if program.steps[0][0] == "local":
        _in_graphs.add(program)
    device = next((x.device for x in tensors if x.device.type != "cpu"), "cpu")
    return _empty_outputs(program, inputs, _Symbols("while PyTorch traces"), device)


# ---- Derivatives ----


def _plan(program: Program, wanted: tuple[bool, ...], ranks: tuple[int, ...]) -> tuple[Any, ...]:
    """The types of the outputs' gradients, and which inputs the backward pass reads."""
    given = tuple(
        Type(dtype, rank) if is_inexact(dtype) else None for dtype, rank in zip(program.dtypes, ranks, strict=True)
    )
    try:
        return given, program.form(Backward, wanted, given).reads[: len(wanted)]
    except UnsupportedError:  # It is raised again if a backward pass comes here.
        return given, program.reads


def _keep(context: Any, program: Program, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    context.program, context.state = program, program.state()
    context.set_materialize_grads(False)
    if forward_ad._current_level >= 0:
        context.inputs = [None if isinstance(x, Tensor) else x for x in inputs]
        context.save_for_forward(*[x for x in inputs if isinstance(x, Tensor)])
    context.wanted = wanted = context.needs_input_grad[2:]
    if True not in wanted or not any(map(is_inexact, program.dtypes)):
        return
    context.given, reads = program.form(_plan, wanted, tuple([y.ndim for y in outputs]))
    kept, context.others = [], []
    for x, read in zip(inputs, reads, strict=True):
        if isinstance(x, Tensor) and read:
            kept.append(x)
        context.others.append(x if not isinstance(x, Tensor) else None if read else tuple(x.shape))
    context.save_for_backward(*kept)


def _stand_in(shape: tuple[Any, ...], type: Type, like: Any) -> Any:
    return torch.zeros((), dtype=getattr(torch, type.dtype), device=like.device).expand(shape)


class _Node(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    """Unlike an `autograd.Function`, this serves one level of `torch.func`'s transforms, as a built-in op's does."""

    @staticmethod
    def forward(context: Any, program: Program, run: Run, *inputs: Any) -> Any:
        outputs = tuple(run(program, inputs))
        _keep(context, program, inputs, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        program, wanted = context.program, context.wanted
        given = tuple([None if x is None else type for x, type in zip(gradients, context.given, strict=True)])
        if not any(given):
            return (None,) * (2 + len(wanted))
        if program.state() != context.state:
            raise UnsupportedError(f"a variable of {program.what} was assigned between its run and its backward pass")
        backward, kept = program.form(Backward, wanted, given), iter(context.saved_tensors)
        inputs = [next(kept) if x is None else x for x in context.others] + picked(gradients, given)
        way = way_for(inputs)
        if way != AT_ONCE or backward is not program.form(Backward, wanted, context.given):
            pairs = zip(inputs, backward.types, strict=True)
            inputs = [_stand_in(x, type, inputs[-1]) if isinstance(x, tuple) else x for x, type in pairs]
        return None, None, *spread(apply(backward, inputs, way), wanted)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        varied, kept = tuple(x is not None for x in tangents[2:]), iter(context.saved_tensors)
        forward = context.program.form(Forward, varied)
        if True not in forward.inexact:
            return (None,) * len(forward.inexact)
        # PyTorch turns forward mode off here, but a jvp around this one needs it.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(next(kept)).primal if x is None else x for x in context.inputs]
            inputs = primals + picked(tangents[2:], varied)
            return tuple(spread(apply(forward, inputs, way_for(inputs)), forward.inexact))


_Node.__name__ = "FlexorOp"


def _autograd(op: Any, keys: Any, name: str, tensors: list[Any], sizes: list[Any]) -> Any:
    records, has_tangents = _C.is_grad_enabled(), _C._is_fwd_grad_enabled()

    def below(*_: Any) -> Any:
        # A node turns both modes off, but the transforms around this one have yet to see the op.
        with (
            torch.set_grad_enabled(records),
            forward_ad._set_fwd_grad_enabled(has_tangents),
            _C._AutoDispatchBelowAutograd(),
        ):
            return op.redispatch(keys & _C._after_autograd_keyset, name, tensors, sizes)

    if not (records and any(x.requires_grad for x in tensors)) and forward_ad._current_level < 0:
        return below()
    program, inputs = _together(name, tensors, sizes)
    with enable_single_level_autograd_function():
        return list(_Node.apply(program, below, *inputs))


# ---- Batching ----


def _batched(program: Program, inputs: Sequence[Any], mapped: tuple[bool, ...]) -> Sequence[Any]:
    batched, first = program.form(Batched, mapped), picked(inputs, mapped)[0]
    if isinstance(first.shape[0], int) and not first.shape[0]:
        return _empty_outputs(batched, inputs, _abstract.Sizes("for an empty batch"), first.device)
    return apply(batched, inputs, way_for(inputs))


def _vmap(_: Any, axes: Any, name: str, tensors: list[Any], sizes: list[Any]) -> Any:
    moved = [x if axis is None else x.movedim(axis, 0) for x, axis in zip(tensors, axes[1], strict=True)]
    program, inputs = _together(name, moved, sizes)
    mapped = _together(name, [axis is not None for axis in axes[1]], [False] * len(sizes))[1]
    outputs = list(_batched(program, inputs, tuple(mapped)) if any(mapped) else apply(program, inputs, way_for(inputs)))
    return outputs, [0 if any(mapped) else None] * len(outputs)


def _batched_gradients(name: str, tensors: list[Any], sizes: list[Any]) -> Any:
    """For `is_grads_batched` and `vectorize`, which use an older vmap. What lacks a level's axis gets one of size 0."""
    program, inputs = _together(name, tensors, sizes)
    level = _C._vmapmode_increment_nesting()
    _C._vmapmode_decrement_nesting()
    mapped: tuple[bool, ...] = ()
    while not any(mapped) and (level := level - 1) > 0:
        opened = [torch._remove_batch_dim(x, level, 0, 0) if torch.is_tensor(x) else None for x in inputs]
        mapped = tuple(x is not None and len(x) > 0 for x in opened)
    if not any(mapped):
        raise UnsupportedError(f"{program.what}: a batch of gradients must not be empty")
    inputs = [x if mark else whole for x, whole, mark in zip(opened, inputs, mapped, strict=True)]
    return [torch._add_batch_dim(y, 0, level) for y in _batched(program, inputs, mapped)]


@functools.cache
def register() -> tuple[Any, Any]:
    """The op for pure programs, and one for the others, which PyTorch neither drops nor reorders."""
    library = torch.library.Library("flexor", "DEF")
    ops = []
    for name in "call", "call_in_order":
        library.define(name + _SCHEMA, tags=(torch.Tag.pt2_compliant_tag,))
        ops.append(op := getattr(torch.ops.flexor, name).default)
        library.impl(name, _kernel, "CompositeExplicitAutograd")
        library.impl(name, functools.partial(_autograd, op), "Autograd", with_keyset=True)
        library.impl(name, _batched_gradients, "Batched")
        torch.library.register_fake(op, _fake, lib=library)
        torch.library.register_vmap(op, _vmap, lib=library)
    torch.library._register_effectful_op(ops[1], torch.library.EffectType.ORDERED, lib=library)
    _libraries.append(library)
    return ops[0], ops[1]


_libraries: list[Any] = []  # Its ops last as long as a library does.
