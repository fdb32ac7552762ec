"""Eager ops under `tf.GradientTape`.

Each op is one node of the framework's. Its gradient is a traced function of the op's tensors and the incoming
gradients, which is applied as a node in turn, so it can be differentiated as often as the op.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flexor import _kinds, _native, _nest, _ops, _trace
from flexor._call import Call, Role
from flexor._errors import UnsupportedError
from flexor._function import Function
from flexor._gradients import gradients
from flexor._tensorflow import TensorFlow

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


def _tensorflow_node(kind: TensorFlow, step: _Step, tensors: Sequence[Any], like: Sequence[Any]) -> Any:
    """`like` has the dtypes and shapes of a derivative's outputs."""
    tf = kind.tf
    # In a graph, TensorFlow's accumulators pass over a custom gradient.
    if not tf.executing_eagerly() and kind.has_tangent(list(tensors)):
        raise _forward_mode_refusal(step.op, "inside tf.function")

    def run(inputs: Sequence[Any]) -> Any:
        if tf.executing_eagerly() or not step.levels:
            with kind.record.stop_recording():
                return step.run(inputs)
        dtypes = [x.dtype for x in like]
        outputs = tf.numpy_function(lambda *arrays: step.derive(arrays), inputs, dtypes, stateful=False)
        return [tf.ensure_shape(output, x.shape) for output, x in zip(outputs, like, strict=True)]

    def node(*inputs: Any) -> Any:
        outputs = run(inputs)

        def backward(*given: Any) -> Any:
            weights = [
                tf.zeros_like(y) if x is None else tf.convert_to_tensor(x) for x, y in zip(given, outputs, strict=True)
            ]
            wanted = [x.dtype.is_floating or x.dtype.is_complex for x in inputs]
            sources = [x for x, marked in zip(inputs, wanted, strict=True) if marked]
            return step.back(wanted, lambda derived: _tensorflow_node(kind, derived, [*inputs, *weights], sources))

        return outputs, backward

    return tf.custom_gradient(node)(*tensors)


def under_tensorflow(kind: TensorFlow, call: Call, run: Callable[[Call], Any]) -> Any:
    tf = kind.tf
    idle = tf.executing_eagerly() and not kind.is_recording()  # A node costs many times a small op.
    operands = [] if idle or call.op in _CONSTANT else call.operands()
    dtype = kind.common_dtype(operands) if operands else None
    if dtype is None or not (dtype.is_floating or dtype.is_complex):
        return run(call)

    def other(x: Any) -> Any:
        if _kinds.kind_of(x) is not kind:
            return x.as_list() if isinstance(x, tf.TensorShape) else x
        x = tf.convert_to_tensor(x)
        known = None if kind.is_inexact(x) else tf.get_static_value(x)
        return x if known is None else known

    values = call.converted(lambda x: tf.convert_to_tensor(x, None if _kinds.kind_of(x) else dtype), other)
    step, tensors = _step(call.with_values(values), tf.is_tensor, run, even_ties=False)
    return _tensorflow_node(kind, step, tensors, ())[0]
