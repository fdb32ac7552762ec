"""Gradients of traced values. The library builds them as more of the same graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import numpy as np

from flexor import _kinds, _nest, _ops, _trace
from flexor._arrays import dtype_name
from flexor._errors import InputError, TraceError
from flexor._function import Function
from flexor._variable import Variable

if TYPE_CHECKING:
    from flexor._types import Gradient, Traced

    _Source = _trace.Tensor | Variable
    _Listed = TypeVar("_Listed", bound=Traced[Any])
    _Key = TypeVar("_Key")


def gradients(values: Any, sources: Any, weights: Any = None) -> Any:
    """Arranged as the sources are."""
    trace = _trace.current()
    for source in _nest.leaves(sources):
        if not isinstance(source, _trace.Tensor | Variable):
            raise InputError(f"gradients: a source must be a traced value or a flexor.Variable, not {source!r:.80}")
    tensors = [trace.tensor(trace.value(value)) for value in _nest.leaves(values)]
    given = [None] * len(tensors) if weights is None else _nest.leaves_as(values, weights, "output_gradients")
    found = trace.scope.gradients(
        [trace.value(tensor) for tensor in tensors],
        [None if x is None else trace.value(x, tensor.dtype) for x, tensor in zip(given, tensors, strict=True)],
        [
            source._origin(trace) if isinstance(source, _trace.Tensor) else trace.value(source)
            for source in _nest.leaves(sources)
        ],
    )
    return _nest.rebuild(sources, map(trace.tensor, found))


class GradientTape:
    """TensorFlow's way to ask for gradients, inside a traced function.

    The whole trace is on every tape, so `watch` is never needed and `gradient` may be called any number of times.
    """

    def __init__(self, persistent: bool = False) -> None:
        if not _trace.active.get():
            raise TraceError("a GradientTape works inside a flexor.function. Outside one, use flexor.grad")

    def __enter__(self) -> GradientTape:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def watch(self, tensor: object) -> None:
        """Does nothing, since every traced value is watched."""

    @overload
    def gradient(self, target: object, sources: _Source, output_gradients: object = None) -> _trace.Tensor: ...
    @overload
    def gradient(
        self, target: object, sources: Mapping[_Key, _Source], output_gradients: object = None
    ) -> dict[_Key, _trace.Tensor]: ...
    @overload
    def gradient(
        self,
        target: object,
        sources: list[_Listed],
        output_gradients: object = None,
    ) -> list[_trace.Tensor]: ...
    @overload
    def gradient(self, target: object, sources: object, output_gradients: object = None) -> Any: ...
    def gradient(self, target: Any, sources: Any, output_gradients: Any = None) -> Any:
        """The gradient of the sum of `target`, times `output_gradients`, for each value or variable in `sources`.

        Each may be a tuple, list or dict. A source that the target does not depend on gets zeros.
        """
        return gradients(target, sources, output_gradients)


def _apart(leaf: Any) -> Any:
    """A value of its own, so that the function's other paths to the same one do not count."""
    if isinstance(leaf, Variable):
        return leaf
    trace = _trace.current()
    tensor = trace.tensor(trace.value(leaf))
    return _ops.cast(tensor, tensor.dtype)


def _float_dtype(arguments: Any) -> str:
    """What a Python float among these becomes: float64 if their floats are all of double precision."""
    dtypes = {dtype_name(x.dtype) for x in _nest.leaves(arguments) if isinstance(x, np.generic) or _kinds.kind_of(x)}
    inexact = {dtype for dtype in dtypes if "float" in dtype or "complex" in dtype}
    return "float64" if inexact and inexact <= {"float64", "complex128"} else "float32"


def _differentiated(
    func: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool, answer: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    positions = [argnums] if isinstance(argnums, int) else list(argnums)

    def with_arguments(args: Sequence[Any], change: Callable[[Any], Any]) -> list[Any]:
        if any(not -len(args) <= position < len(args) for position in positions):
            raise InputError(f"argnums is {argnums}, but the function is given {len(args)} positional arguments")
        chosen = {position % len(args) for position in positions}
        return [_nest.apply(change, x) if position in chosen else x for position, x in enumerate(args)]

    def traced(*args: Any, **kwargs: Any) -> Any:
        own = with_arguments(args, _apart)
        result = func(*own, **kwargs)
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise InputError("with has_aux, the function must return a pair")
        value = result[0] if has_aux else result
        shape = getattr(value, "shape", ()) if _nest.leaves(value)[0] is value else "several values"
        if shape not in ((), None):
            raise InputError(f"the function must return a scalar, not {shape}. Sum it, or use a GradientTape")
        found = gradients(value, [own[position] for position in positions])
        return answer(result, found[0] if isinstance(argnums, int) else tuple(found))

    compiled = Function(traced)

    @functools.wraps(func, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        # A Python float would otherwise be traced as a constant, once for each value.
        def as_input(leaf: Any) -> Any:
            return _trace.as_array(leaf, _float_dtype((args, kwargs))) if type(leaf) is float else leaf

        return compiled(*with_arguments(args, as_input), **kwargs)

    vars(call)["autograph_info__"] = None  # As a Function has.
    return call


def value_and_grad(
    func: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives what `func` does, which must be a scalar, and its gradient.

    That is with respect to the positional argument `argnums`, or a tuple for several. An argument is an array or a
    `Variable`, or a tuple, list or dict of them. With `has_aux`, `func` returns a pair of the scalar and anything else.
    Outside a trace, the new function is compiled as `flexor.function` would.
    """
    return _differentiated(func, argnums, has_aux, lambda result, found: (result, found))


@overload
def grad(func: Callable[..., object], argnums: Literal[0] = 0, has_aux: Literal[False] = False) -> Gradient: ...
@overload
def grad(
    func: Callable[..., object], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]: ...
def grad(func: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Like `value_and_grad`, but the function gives just the gradient; with `has_aux`, that and the pair's second."""
    return _differentiated(func, argnums, has_aux, lambda result, found: (found, result[1]) if has_aux else found)
