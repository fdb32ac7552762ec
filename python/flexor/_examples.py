"""The examples that stand for a function's arguments: arrays, specs and constants."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from flexor import _kinds, _nest
from flexor._errors import InputError
from flexor._function import Function, Traced
from flexor._spec import Spec

NEEDS_EXAMPLES = "has no signature. Give an example array or a tf.TensorSpec for each of its arguments"


def is_a(thing: object, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def is_spec(value: object) -> bool:
    return isinstance(value, Spec) or is_a(value, "tensorflow", "TensorSpec")


def rank_of(array: Any) -> int:
    return len(array.shape) if hasattr(array, "shape") else np.ndim(array)


def with_arrays(value: Any) -> Any:
    """A list of numbers or strings is one array."""
    leaves = _nest.leaves(value)
    if isinstance(value, list) and leaves and all(isinstance(leaf, int | float | str | bytes) for leaf in leaves):
        array = np.asarray(value)
        return array.astype({"float64": "float32", "int64": "int32"}.get(array.dtype.name, array.dtype))
    if isinstance(value, dict):
        return {key: with_arrays(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(with_arrays, value))
    return value


def is_array(value: Any) -> bool:
    return bool(_kinds.kind_of(value)) or isinstance(value, np.generic)


def opened(array: Any, fixed: slice = slice(0)) -> Spec:
    """An array's dtype and rank, with the sizes of some axes."""
    dtype, shape = _kinds.describe(_kinds.kind_among([array]), array)
    sizes: list[Any] = [None] * len(shape)
    sizes[fixed] = shape[fixed]
    return Spec(dtype, tuple(sizes))


def with_signature(function: Function, examples: tuple[Any, ...]) -> Function:
    if function.input_signature is not None:
        return function
    if not examples and function._parameters.parameters:
        raise InputError(f"the function {NEEDS_EXAMPLES}")
    return Function(function.python_function, _nest.apply(lambda x: opened(x) if is_array(x) else x, examples))


def trace(function: Function, examples: tuple[Any, ...]) -> tuple[Traced, dict[str, Any]]:
    """The trace that serves the examples, and those by the names of its inputs."""
    examples = with_arrays(examples)
    if function.input_signature is None and examples and not any(map(is_spec, _nest.leaves(examples))):
        traced, given = function._traced_for_arguments(examples)
    else:
        function = with_signature(function, examples)
        traced = function.traced()
        given = _nest.leaves_as(function.input_signature, examples, "the examples") if examples else []
    return traced, dict(zip(traced.inputs, given, strict=False))
