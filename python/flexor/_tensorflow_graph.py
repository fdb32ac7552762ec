"""Calls inside `tf.function` or a graph of TensorFlow 1, which become TensorFlow's own ops through the save rules."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from flexor import _kinds, _nest, _trace
from flexor._call import Call, Role
from flexor._errors import UnsupportedError
from flexor._program import Graph, Inlined, Program
from flexor._tensorflow_import import import_graph

if TYPE_CHECKING:
    from flexor._tensorflow import TensorFlow

_STATE_ADVICE = (
    ". Or pass what changes, such as tf.Variables or a seed of two integers, as arguments, "
    "or freeze variables with flexor.save and flexor.load"
)


def _add(kind: TensorFlow, graph: Graph, tensors: Sequence[Any], what: str, advice: str = "") -> list[Any]:
    try:
        serialised = graph.trace.scope.graph_def(*graph.ends()).tobytes()
    except UnsupportedError as error:
        raise UnsupportedError(f"{what}: {error}. Make the call through tf.py_function{advice}") from None
    tf = kind.tf

    def imported(*inputs: Any) -> list[Any]:
        return import_graph(tf, serialised, inputs, len(graph.outputs))

    # A forward accumulator can follow lists of tensors only through a function.
    wrapped = kind.is_recording() and b"TensorList" in serialised and kind.has_tangent(tensors)
    with tf.name_scope(re.sub(r"\W+", "_", what.removeprefix("a "))):
        results: list[Any] = (tf.function(imported, autograph=False) if wrapped else imported)(*tensors)
    for result, output in zip(results, graph.outputs, strict=True):
        sizes = graph.trace.scope.spec(graph.trace.value(output))[2]
        result.set_shape(sizes and [size if isinstance(size, int) else None for size in sizes])
    return results


def call(kind: TensorFlow, call: Call) -> Any:
    """The op is traced on what TensorFlow knows of its arguments. Known indices and sizes can decide static shapes."""
    tf = kind.tf
    operands = call.operands()
    dtype = kind.common_dtype(operands) if operands else None
    tensors, inputs = [], []

    def traced(value: Any, name: str, role: int) -> Any:
        if _kinds.kind_of(value) is not kind:
            return value.as_list() if isinstance(value, tf.TensorShape) else value
        tensor = tf.convert_to_tensor(value)
        if role == Role.SETTING or (role != Role.OPERAND and not kind.is_inexact(tensor)):
            known = tf.get_static_value(tensor)
            if known is not None:
                return known
        tensors.append(tensor)
        inputs.append(trace.input(name, *kind.describe(tensor)))
        return inputs[-1]

    def argument(value: Any, name: str, role: int) -> Any:
        if role == Role.OPERAND and value is not None and _kinds.kind_of(value) is not kind:
            value = tf.convert_to_tensor(value, dtype)
        return _nest.apply(lambda leaf: traced(leaf, name, role), value)

    with _trace.Trace() as trace:
        result = trace.call(call.with_values(map(argument, call.values, call.names, call.roles)))
    return _nest.rebuild(result, _add(kind, Graph(trace, inputs, _nest.leaves(result)), tensors, call.op))


def apply(kind: TensorFlow, program: Program, inputs: Sequence[Any]) -> list[Any]:
    """An input that is a tuple stands for any tensor of that shape."""
    tf = kind.tf
    given = [
        tf.zeros(x, type.dtype) if isinstance(x, tuple) else x if isinstance(x, np.ndarray | int) else kind.tensor(x)
        for x, type in zip(inputs, program.types, strict=True)
    ]
    graph = program.graph([kind.describe(x)[1] if tf.is_tensor(x) else x for x in given])
    callee = program.callee.trace if isinstance(program, Inlined) else graph.trace
    if variables := [x for x in callee.captured if _kinds.kind_of(x) is kind and not isinstance(x, tf.Tensor)]:
        raise UnsupportedError(
            f"{program.what} holds the value that the variable '{variables[0].name}' had when it was traced, "
            "and so cannot follow it in a graph of TensorFlow's. Pass the variable as an argument"
        )
    results = _add(kind, graph, list(filter(tf.is_tensor, given)), program.what, _STATE_ADVICE)
    for source in callee.used.values():
        if hasattr(source, "_is_frozen_in_graph"):
            source._is_frozen_in_graph = True
    return results
