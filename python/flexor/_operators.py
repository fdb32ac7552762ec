"""Python's operators and indexing, in terms of the ops."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from flexor import _indexing, _kinds, _ops
from flexor._errors import InputError
from flexor._methods import Methods, active_trace

if TYPE_CHECKING:
    from flexor._trace import Tensor
    from flexor._types import BinaryOperator, T, Traced, UnaryOperator


def _unary(op: Callable[[Any], Any]) -> "UnaryOperator":
    return cast("UnaryOperator", lambda x: op(x))


def _binary(op: Callable[[Any, Any], Any]) -> "tuple[BinaryOperator, BinaryOperator]":
    return cast("BinaryOperator", lambda x, y: op(x, y)), cast("BinaryOperator", lambda x, y: op(y, x))


class Arithmetic(_kinds.Symbol):
    __slots__ = ()
    __array_ufunc__ = None  # So that an array on the left leaves the operator to us.

    if TYPE_CHECKING:

        def __result__(self) -> Tensor: ...  # What an op gives for it: see _types.pyi.

    __add__, __radd__ = _binary(_ops.add)
    __sub__, __rsub__ = _binary(_ops.subtract)
    __mul__, __rmul__ = _binary(_ops.multiply)
    __truediv__, __rtruediv__ = _binary(_ops.divide)
    __floordiv__, __rfloordiv__ = _binary(_ops.floordiv)
    __mod__, __rmod__ = _binary(_ops.floormod)
    __pow__, __rpow__ = _binary(_ops.pow)
    __lt__, __gt__ = _binary(_ops.less)
    __le__, __ge__ = _binary(_ops.less_equal)
    __neg__ = _unary(_ops.negative)
    __pos__ = _unary(lambda x: _ops.multiply(x, 1))
    __abs__ = _unary(_ops.abs)


def _exclusive_or(x: Any, y: Any) -> Any:
    """Unlike not_equal it refuses integers, of which NumPy would compare each bit."""
    return _ops.logical_and(_ops.logical_or(x, y), _ops.logical_not(_ops.logical_and(x, y)))


class Operators(Arithmetic, Methods):
    __slots__ = ()

    __matmul__, __rmatmul__ = _binary(_ops.matmul)
    __and__, __rand__ = _binary(_ops.logical_and)
    __or__, __ror__ = _binary(_ops.logical_or)
    __xor__, __rxor__ = _binary(_exclusive_or)
    __invert__ = _unary(_ops.logical_not)

    def __getitem__(self: "Traced[T]", key: Any) -> "T":
        """NumPy's indexing, basic and advanced."""
        return cast("T", _item(self, key if isinstance(key, tuple) else (key,)))


def _item(x: Any, key: tuple[Any, ...]) -> Any:
    if not any(map(_indexing.is_array, key)):
        return _indexing.sliced(x, key)
    if trace := active_trace():
        return _indexing.picked(trace, x, key)
    _kinds.refuse_masked(key)
    try:
        return np.asarray(x.numpy()[key])
    except IndexError as error:
        raise InputError(str(error)) from None
