"""Branches, loops and printing. In a trace they become part of the graph, and outside one they are Python's own."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from flexor import _kinds, _native, _nest, _ops, _trace
from flexor._errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from flexor._types import Flag, Foreign, Traced, TracedOrAny

    _Leaf = Traced[Any] | NDArray[Any] | np.generic | complex
    _Nest = TypeVar("_Nest", bound=tuple[Any, ...] | list[Any] | dict[Any, Any] | None)
    _Tensors = TypeVar("_Tensors", bound=Sequence[_trace.Tensor])
    _Result = TypeVar("_Result")
    _Other = TypeVar("_Other")

Values = list[_native.Value]


def _part(trace: _trace.Trace, build: Callable[[list[_trace.Tensor]], Values]) -> Callable[[Values], Values]:
    def call(parameters: Values) -> Values:
        outer = trace.part
        trace.part = (*outer, object())
        try:
            return build([trace.tensor(parameter) for parameter in parameters])
        finally:
            trace.part = outer

    return call


def _values_like(trace: _trace.Trace, leaves: list[Any], models: list[Any]) -> Values:
    return [trace.value(leaf, model.dtype) for leaf, model in zip(leaves, models, strict=True)]


@overload
def cond(pred: Traced[_Result], true_fn: Callable[[], _Leaf], false_fn: Callable[[], _Leaf]) -> _Result: ...
@overload
def cond(pred: Traced[Any], true_fn: Callable[[], _Nest], false_fn: Callable[[], object]) -> _Nest: ...
@overload
def cond(
    pred: int | Flag | NDArray[Any] | Foreign[Any], true_fn: Callable[[], _Result], false_fn: Callable[[], _Other]
) -> _Result | _Other: ...
def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    """What one of two functions returns, by a boolean. Their results must be arranged alike, with equal dtypes."""
    trace = _trace.active.get()
    if not trace or not isinstance(pred, _kinds.Symbol):
        return true_fn() if pred else false_fn()
    model: Any = None

    def then(_: object) -> Values:
        nonlocal model
        model = _nest.apply(lambda leaf: None if leaf is None else trace.tensor(trace.value(leaf)), true_fn())
        return [trace.value(leaf) for leaf in _nest.leaves(model) if leaf is not None]

    def otherwise(_: object) -> Values:
        pairs = list(
            zip(_nest.leaves_as(model, false_fn(), "cond: what false_fn returns"), _nest.leaves(model), strict=True)
        )
        if any((leaf is None) != (other is None) for leaf, other in pairs):
            raise InputError("cond: one function returns None where the other returns a value")
        return [trace.value(leaf, other.dtype) for leaf, other in pairs if other is not None]

    results = map(trace.tensor, trace.scope.branch(trace.value(pred), _part(trace, then), _part(trace, otherwise)))
    return _nest.apply(lambda leaf: None if leaf is None else next(results), model)


@overload
def while_loop(cond: Callable[..., object], body: Callable[..., object], loop_vars: _Tensors) -> _Tensors: ...  # type: ignore[overload-overlap]
@overload
def while_loop(
    cond: Callable[..., object], body: Callable[..., object], loop_vars: tuple[Traced[TracedOrAny] | complex, ...]
) -> tuple[TracedOrAny, ...]: ...
@overload
def while_loop(cond: Callable[..., object], body: Callable[..., object], loop_vars: Sequence[object]) -> Any: ...
def while_loop(cond: Callable[..., object], body: Callable[..., object], loop_vars: Sequence[object]) -> Any:
    """Replaces a tuple or list of values by `body(*values)` while `cond(*values)`, and returns the last ones.

    The body keeps each value's dtype and rank. It may change sizes, and is then traced again with those unknown.
    """

    def step(values: Any) -> list[Any]:
        result = body(*values)
        alone = len(loop_vars) == 1 and not (isinstance(result, tuple | list) and len(result) == 1)
        return _nest.leaves_as(loop_vars, (result,) if alone else result, "while_loop: what the body returns")

    trace = _trace.active.get()
    if not trace:
        values = loop_vars
        while cond(*values):
            values = _nest.rebuild(loop_vars, step(values))
        return values
    initial = [trace.value(leaf) for leaf in _nest.leaves(loop_vars)]
    results = trace.scope.loop(
        initial,
        len(initial),
        _part(trace, lambda carried: _values_like(trace, step(_nest.rebuild(loop_vars, carried)), carried)),
        _part(trace, lambda carried: [trace.value(cond(*_nest.rebuild(loop_vars, carried)))]),
    )
    return _nest.rebuild(loop_vars, map(trace.tensor, results))


@overload
def scan(fn: Callable[[Any, Any], object], elems: _trace.Tensor, initializer: _Leaf | None = None) -> _trace.Tensor: ...
@overload
def scan(fn: Callable[[Any, Any], object], elems: object, initializer: object = None) -> Any: ...
def scan(fn: Callable[[Any, Any], object], elems: Any, initializer: Any = None) -> Any:
    """Each state of `state = fn(state, element)` along the first axis of `elems`, stacked, as `tf.scan` gives them.

    Both may be tuples, lists or dicts of arrays. Without an initializer, the first element is the first state.
    """
    if initializer is None:
        rest = scan(fn, _nest.apply(lambda x: x[1:], elems), _nest.apply(lambda x: x[0], elems))
        pairs = zip(_nest.leaves(elems), _nest.leaves(rest), strict=True)
        return _nest.rebuild(elems, (_ops.concat([x[:1], states]) for x, states in pairs))
    sequences, starts = _nest.leaves(elems), _nest.leaves(initializer)

    def step(states: list[Any], slices: Any) -> list[Any]:
        result = fn(_nest.rebuild(initializer, states), _nest.rebuild(elems, slices))
        return _nest.leaves_as(initializer, result, "scan: what the function returns")

    trace = _trace.active.get()
    if not trace:
        history = [starts]
        for slices in zip(*sequences, strict=True):
            history.append(step(history[-1], slices))
        columns = zip(*history, strict=True)
        return _nest.rebuild(
            initializer, (_ops.stack(x[1:]) if x[1:] else _trace.as_array(x[0])[None][:0] for x in columns)
        )
    count = len(starts)
    body = _part(trace, lambda given: 2 * _values_like(trace, step(given[:count], given[count:]), given[:count]))
    results = trace.scope.loop([trace.value(leaf) for leaf in starts + sequences], count, body, None)
    return _nest.rebuild(initializer, map(trace.tensor, results[count:]))


def print(*values: object) -> None:
    """Prints values on a line of the standard output. In a trace it does so each time the function runs."""
    if trace := _trace.active.get():
        shown = [
            x if _kinds.kind_of(x) or any(map(_kinds.kind_of, _nest.leaves(x))) else str(x) for x in values or [""]
        ]
        trace.scope.print([trace.value(value) for value in shown])
    else:
        builtins.print(*(x.numpy() if isinstance(x, _kinds.Symbol) else x for x in values))
