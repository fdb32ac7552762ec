"""The methods and attributes of NumPy's arrays, for traced tensors and variables."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias, TypeVar, cast

from flexor import _indexing, _kinds, _ops
from flexor._arrays import dtype_name
from flexor._errors import InputError, TraceError, UnsupportedError

if TYPE_CHECKING:
    from flexor._trace import Tensor, Trace

Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
Method = TypeVar("Method", bound=Callable[..., Any])


def active_trace() -> Trace | None:
    from flexor._trace import active  # That module's tensors derive from this one's class.

    return active.get()


def _method(traced: Method) -> Method:
    """Outside a trace it is NumPy's own, on a variable's value. `out` is there since NumPy's functions pass it."""
    name, positional = traced.__name__, traced.__code__.co_varnames[1 : traced.__code__.co_argcount]

    @functools.wraps(traced)
    def call(self: Any, *args: Any, **named: Any) -> Any:
        if not active_trace():
            return getattr(self.numpy(), name)(*args, **named)
        given = dict(zip(positional, args, strict=False)) | named
        if given.get("out") is not None:
            raise UnsupportedError(f"{name}: a traced value cannot be written to 'out'. Use the result")
        if given.get("order") not in (None, "C"):
            raise UnsupportedError(f"{name}: a traced value has only the order 'C', not {given['order']!r}")
        return traced(self, *args, **named)

    return cast("Method", call)


def _is_inexact(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def _sum_dtype(x: Any, dtype: Any) -> str:
    if dtype is not None:
        return dtype_name(dtype)
    return "uint64" if "uint" in x.dtype else "int64" if "int" in x.dtype or x.dtype == "bool" else x.dtype


def _mean_dtype(x: Any, dtype: Any) -> str:
    return dtype_name(dtype) if dtype is not None else x.dtype if _is_inexact(x.dtype) else "float64"


def _widened(dtype: str) -> str:
    return "float32" if dtype.endswith("float16") else dtype


def _masked(x: Tensor, where: Any, fill: Any) -> Tensor:
    return x if where is True else _ops.where(_ops.broadcast_to(_as_tensor(where), _ops.shape(x)), x, fill)


def _as_tensor(value: Any) -> Tensor:
    trace = active_trace()
    assert trace
    return trace.tensor(trace.value(value))


def _count(x: Tensor, axis: Any, keepdims: bool, where: Any) -> Tensor:
    if where is True:
        return _ops.size(x, axis)
    return _ops.broadcast_to(_as_tensor(where), _ops.shape(x)).sum(axis, keepdims=keepdims)


def _mean(x: Tensor, axis: Any, keepdims: bool, where: Any) -> Tensor:
    if where is True:
        return _ops.reduce_mean(x, axis, keepdims)
    return x.sum(axis, keepdims=keepdims, where=where) / _count(x, axis, keepdims, where).astype(x.dtype)


def _extreme(x: Any, greatest: bool, axis: Any, keepdims: bool, initial: Any, where: Any) -> Tensor:
    if initial is None and where is not True:
        raise InputError(f"{'max' if greatest else 'min'}: with 'where' it needs 'initial'")
    found: Tensor = (_ops.reduce_max if greatest else _ops.reduce_min)(_masked(x, where, initial), axis, keepdims)
    return found if initial is None else (_ops.maximum if greatest else _ops.minimum)(found, initial)


def _position(x: Any, find: Callable[[Any, Any], Any], axis: Any, keepdims: bool) -> Tensor:
    """The first NaN wins, as in NumPy, where the ops pass over it."""
    line, along = (x.ravel(), 0) if axis is None else (x, axis)
    found: Tensor = find(line, along)
    if "float" in x.dtype:
        missing = _ops.isnan(line)
        found = _ops.where(_ops.reduce_any(missing, along), _ops.argmax(missing, along), found)
    if not keepdims:
        return found
    return found.reshape([1] * x.ndim) if axis is None else _ops.expand_dims(found, axis)


def _one_or_many(values: tuple[Any, ...]) -> Any:
    """Both of NumPy's forms, as in reshape(2, 3) and reshape((2, 3))."""
    return values[0] if len(values) == 1 and (values[0] is None or _indexing.is_array(values[0])) else values


class Methods(_kinds.Symbol):
    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def shape(self) -> Any: ...
        @property
        def ndim(self) -> int: ...
        def __result__(self) -> Tensor: ...

    @property
    def size(self) -> Any:
        """The number of elements: an int, or a `Dim`."""
        return _ops.size(self) if self.shape is None else math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return _ops.transpose(self)

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-1, -2)

    # ---- Reductions ----

    @_method
    def sum(
        self,
        axis: Axes = None,
        dtype: Any = None,
        out: None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Tensor:
        x = self.astype(_sum_dtype(self, dtype))
        reduce = _ops.reduce_any if x.dtype == "bool" else _ops.reduce_sum
        total = reduce(_masked(x, where, False), axis, keepdims)
        return total if initial is None else total + initial

    @_method
    def prod(
        self,
        axis: Axes = None,
        dtype: Any = None,
        out: None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Tensor:
        product = _ops.reduce_prod(_masked(self.astype(_sum_dtype(self, dtype)), where, True), axis, keepdims)
        return product if initial is None else product * initial

    @_method
    def min(
        self, axis: Axes = None, out: None = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Tensor:
        return _extreme(self, False, axis, keepdims, initial, where)

    @_method
    def max(
        self, axis: Axes = None, out: None = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Tensor:
        return _extreme(self, True, axis, keepdims, initial, where)

    @_method
    def all(self, axis: Axes = None, out: None = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
        return _ops.reduce_all(_masked(self.astype("bool"), where, True), axis, keepdims)

    @_method
    def any(self, axis: Axes = None, out: None = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
        return _ops.reduce_any(_masked(self.astype("bool"), where, False), axis, keepdims)

    @_method
    def mean(
        self, axis: Axes = None, dtype: Any = None, out: None = None, keepdims: bool = False, *, where: Any = True
    ) -> Tensor:
        own = _mean_dtype(self, dtype)
        return _mean(self.astype(_widened(own)), axis, keepdims, where).astype(own)

    @_method
    def var(
        self,
        axis: Axes = None,
        dtype: Any = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Tensor:
        own = _mean_dtype(self, dtype)
        x = self.astype(_widened(own))
        deviations = _masked(x - _mean(x, axis, True, where), where, 0)
        total = _ops.square(abs(deviations) if "complex" in own else deviations).sum(axis, keepdims=keepdims)
        freedom = _ops.maximum(_count(x, axis, keepdims, where).astype(total.dtype) - ddof, 0)
        return total / freedom if "complex" in own else (total / freedom).astype(own)

    @_method
    def std(
        self,
        axis: Axes = None,
        dtype: Any = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Tensor:
        own = _mean_dtype(self, dtype)
        variance = self.var(axis, _widened(own), None, ddof, keepdims, where=where)
        root = _ops.where(variance == 0, 0, _ops.sqrt(variance))  # The gradient is 0 where the root has none.
        return root if "complex" in own else root.astype(own)

    @_method
    def argmin(self, axis: SupportsIndex | None = None, out: None = None, *, keepdims: bool = False) -> Tensor:
        return _position(self, _ops.argmin, axis, keepdims)

    @_method
    def argmax(self, axis: SupportsIndex | None = None, out: None = None, *, keepdims: bool = False) -> Tensor:
        return _position(self, _ops.argmax, axis, keepdims)

    @_method
    def cumsum(self, axis: SupportsIndex | None = None, dtype: Any = None, out: None = None) -> Tensor:
        return _ops.cumsum(self, axis, dtype)

    # ---- Layout ----

    @_method
    def reshape(self, *shape: Any, order: Literal["C"] = "C") -> Tensor:
        return _ops.reshape(self, _one_or_many(shape))

    @_method
    def ravel(self, order: Literal["C"] = "C") -> Tensor:
        return _ops.reshape(self, (self.size,))

    @_method
    def flatten(self, order: Literal["C"] = "C") -> Tensor:
        return self.ravel()

    @_method
    def transpose(self, *axes: Axes) -> Tensor:
        return _ops.transpose(self, _one_or_many(axes) if axes else None)

    @_method
    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        order = list(range(self.ndim))
        if wrong := [axis for axis in (axis1, axis2) if not -len(order) <= axis < len(order)]:
            raise InputError(f"swapaxes: axis {wrong[0]} is out of range for rank {len(order)}")
        order[axis1], order[axis2] = order[axis2], order[axis1]
        return _ops.transpose(self, order)

    @_method
    def squeeze(self, axis: Axes = None) -> Tensor:
        """With no axis, the trace serves the calls with the same axes of size 1; a signature leaves the rank open."""
        if axis is None and self.shape is not None:
            try:
                axis = [each for each, size in enumerate(self.shape) if size == 1]
            except TraceError:
                return _ops.squeeze(self)
        return self.copy() if isinstance(axis, list | tuple) and not axis else _ops.squeeze(self, axis)

    @_method
    def repeat(self, repeats: Any, axis: SupportsIndex | None = None) -> Tensor:
        return _ops.repeat(self, repeats, axis)

    @_method
    def take(
        self, indices: Any, axis: int | None = None, out: None = None, mode: Literal["raise", "wrap", "clip"] = "raise"
    ) -> Tensor:
        x, axis = (self.ravel(), 0) if axis is None else (self.copy(), axis)
        index = _indexing.as_index(active_trace(), indices).astype("int64")
        if mode == "wrap":
            return _ops.gather(x, index % _ops.size(x, axis), axis)
        if mode == "clip":
            return _ops.gather(x, index.clip(0, _ops.size(x, axis) - 1), axis)
        if mode != "raise":
            raise InputError(f"take: its mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
        return _ops.gather(x, _indexing.from_start(x, axis, index), axis)

    # ---- Elements ----

    @_method
    def copy(self, order: Literal["C"] = "C") -> Tensor:
        return _as_tensor(self)

    @_method
    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        return _ops.cast(self, dtype)

    @_method
    def clip(self, min: Any = None, max: Any = None, out: None = None) -> Tensor:
        return _ops.clip(self, min, max)

    @_method
    def round(self, decimals: int = 0, out: None = None) -> Tensor:
        if not decimals or (decimals > 0 and "int" in self.dtype):
            return _ops.round(self)
        x, factor = self.astype(_widened(_mean_dtype(self, None))), 10.0 ** abs(decimals)
        rounded = _ops.round(x * factor) / factor if decimals > 0 else _ops.round(x / factor) * factor
        return rounded.astype(self.dtype)

    @_method
    def dot(self, other: Any, /, out: None = None) -> Tensor:
        rank = other.ndim if hasattr(other, "ndim") else _as_tensor(other).ndim
        if not rank or not self.ndim:
            return _ops.multiply(self, other)
        if rank <= 2:
            return _ops.matmul(self, other)
        stacked = "ABCDEFGHIJKL"[: rank - 2]
        operands: list[Any] = [self, other]
        return cast("Tensor", _ops.einsum(operands, f"...i,{stacked}ij->...{stacked}j"))

    @_method
    def argsort(
        self, axis: SupportsIndex | None = -1, kind: Any = None, order: None = None, *, stable: bool | None = None
    ) -> Tensor:
        return _ops.argsort(self, axis, kind, stable=stable)

    @_method
    def searchsorted(self, v: Any, side: Literal["left", "right"] = "left", sorter: Any = None) -> Tensor:
        return _ops.searchsorted(self, v, side, sorter)

    @_method
    def nonzero(self) -> tuple[Tensor, ...]:
        return _ops.nonzero(self)
