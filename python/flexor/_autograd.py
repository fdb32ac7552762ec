"""Eager ops under torch's autograd and `tf.GradientTape`.

Each op is one node of the framework's. Its gradient is a traced function of the op's tensors and the incoming
gradients, which is applied as a node in turn, so it can be differentiated as often as the op.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from flexor import _kinds, _native, _nest, _ops, _trace
from flexor._call import Call, Role
from flexor._errors import UnsupportedError
from flexor._function import Function
from flexor._gradients import gradients
from flexor._torch import Torch

_CONSTANT = {"stop_gradient", "zeros_like", "ones_like", "shape", "size"}


def _forward_mode_refusal(op: str, where: str) -> UnsupportedError:
    return UnsupportedError(f"{op}: Flexor's ops have no forward-mode derivative {where}. Use reverse mode instead")


def _filled(template: list[Any], tensors: Sequence[Any]) -> Any:
    rest = iter(tensors)
    return _nest.apply(lambda leaf: next(rest) if leaf is ... else leaf, template)


@Function
def _derivative(
    op: str, template: list[Any], levels: tuple[tuple[bool, ...], ...], even_ties: bool, tensors: list[Any]
) -> Any:
    """The template has `...` for each of the op's tensors. Each level takes the gradients of the level before, for the
    tensors that it marks, and weighs its outputs by the tensors that follow those."""
    values = _filled(template, tensors)
    formals = list(_native.ops[op][1].values())
    several = len(values) - len(formals) + 1
    trace = _trace.current()
    outputs = [trace.call(Call(op, [values[:several], *values[several:]] if formals[0] == Role.OPERANDS else values))]
    if even_ties and op in ("maximum", "minimum"):
        outputs = [(outputs[0] + getattr(_ops, op)(*reversed(values))) * 0.5]
    for wanted in levels:
        sources = [tensor for tensor, marked in zip(tensors, wanted, strict=False) if marked]
        outputs = gradients(outputs, sources, tensors[len(wanted) :][: len(outputs)])
    return outputs


@dataclass(frozen=True)
class _Step:
    """An op, or one of its derivatives."""

    op: str
    template: list[Any]
    forward: Callable[[Sequence[Any]], Any]
    even_ties: bool
    levels: tuple[tuple[bool, ...], ...] = ()

    def derive(self, tensors: Sequence[Any]) -> list[Any]:
        return list(_derivative(self.op, self.template, self.levels, self.even_ties, list(tensors)))

    def run(self, tensors: Sequence[Any]) -> list[Any]:
        return self.derive(tensors) if self.levels else [self.forward(tensors)]

    def back(self, wanted: Sequence[bool], apply: Callable[[_Step], Sequence[Any]]) -> list[Any]:
        """A gradient for each tensor that is wanted, and None for the others."""
        found = iter(apply(replace(self, levels=(*self.levels, tuple(wanted)))))
        return [next(found) if marked else None for marked in wanted]


def _step(
    call: Call, is_tensor: Callable[[Any], bool], run: Callable[[Call], Any], even_ties: bool
) -> tuple[_Step, list[Any]]:
    """Sizes become scalar inputs, so that one trace serves them all and still knows every rank."""

    def plain(value: Any, role: int) -> Any:
        if value is None or role < Role.NUMBERS or any(map(is_tensor, _nest.leaves(value))):
            return value
        listed = np.asarray(_kinds.numbers(value)).tolist()
        return listed if role == Role.SETTING else _nest.apply(lambda number: np.asarray(number)[()], listed)

    values = [
        np.asarray(_kinds.numbers(x)) if role == Role.ARRAY and x is not None and not is_tensor(x) else plain(x, role)
        for x, role in zip(call.values, call.roles, strict=True)
    ]
    template = _nest.apply(lambda leaf: ... if is_tensor(leaf) else leaf, values)

    def forward(tensors: Sequence[Any]) -> Any:
        return run(call.with_values(_filled(template, tensors)))

    return _Step(call.op, template, forward, even_ties), list(filter(is_tensor, _nest.leaves(values)))


@functools.cache
def _torch_node(torch: Any) -> Any:
    class FlexorOp(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, step: _Step, *tensors: Any) -> Any:
            context.step = step
            context.save_for_backward(*tensors)
            return tuple(step.run(tensors))

        @staticmethod
        def backward(context: Any, *given: Any) -> Any:
            wanted, tensors = context.needs_input_grad[1:], context.saved_tensors
            return None, *context.step.back(wanted, lambda step: FlexorOp.apply(step, *tensors, *given))

        @staticmethod
        def jvp(context: Any, *tangents: Any) -> NoReturn:
            raise _forward_mode_refusal(context.step.op, "under PyTorch")

    return FlexorOp


def under_torch(kind: Torch, call: Call) -> Any:
    torch = kind.torch
    if kind.has_tangent(call.values) and call.op not in _CONSTANT:
        result = kind.run(call.with_values(x.detach() if torch.is_tensor(x) else x for x in call.values))
        if kind.is_inexact(result):
            raise _forward_mode_refusal(call.op, "under PyTorch")
        return result
    if (
        not torch.is_grad_enabled()
        or not any(getattr(x, "requires_grad", False) for x in call.values)
        or call.op in _CONSTANT
    ):
        return kind.run(call)
    if torch._C._are_functorch_transforms_active():
        raise kind.refusal("on a tensor that requires a gradient under a transform of torch.func")
    operands = call.operands()
    dtype = kind.common_dtype(operands) if operands else None
    arrays = [x for x, role in zip(call.values, call.roles, strict=True) if role == Role.ARRAY]

    def is_tensor(x: Any) -> bool:
        return kind.is_inexact(x) or (torch.is_tensor(x) and any(x is array for array in arrays))

    call = call.with_values(call.converted(lambda x: kind.tensor(x, dtype), lambda x: x))
    step, tensors = _step(call, is_tensor, kind.run, even_ties=True)
    return _torch_node(torch).apply(step, *tensors)[0]
