"""Python's operators and slicing, in terms of the ops."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flexor import _kinds, _ops
from flexor._errors import InputError

if TYPE_CHECKING:
    from flexor._trace import Tensor
    from flexor._types import T, Traced


def _unary(op: Callable[[Any], Any]) -> "Callable[[Traced[T]], T]":
    return lambda x: op(x)


def _binary(op: Callable[[Any, Any], Any]) -> "tuple[Callable[[Traced[T], Any], T], Callable[[Traced[T], Any], T]]":
    return lambda x, y: op(x, y), lambda x, y: op(y, x)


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
    __abs__ = _unary(_ops.abs)


def _is_array(entry: Any) -> bool:
    return isinstance(entry, list) or getattr(entry, "ndim", 0) > 0


class Operators(Arithmetic):
    __slots__ = ()

    __matmul__, __rmatmul__ = _binary(_ops.matmul)
    __and__, __rand__ = _binary(_ops.logical_and)
    __or__, __ror__ = _binary(_ops.logical_or)
    __invert__ = _unary(_ops.logical_not)

    @property
    def T(self) -> Any:
        return _ops.transpose(self)

    def __getitem__(self, key: Any) -> Any:
        """NumPy's basic indexing; or one array, of indices or booleans, for the first axis."""
        if _is_array(key):
            return (_ops.boolean_mask if str(getattr(key, "dtype", "")) == "bool" else _ops.gather)(self, key)
        bounds = []
        masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
        for place, entry in enumerate(key if isinstance(key, tuple) else (key,)):
            if _is_array(entry):
                raise InputError("an array must be the only index. Use flexor.gather with an axis, or flexor.gather_nd")
            parts = (entry.start, entry.stop, entry.step) if isinstance(entry, slice) else (None, None, None)
            if isinstance(entry, slice):
                masks["begin_mask"] |= (entry.start is None) << place
                masks["end_mask"] |= (entry.stop is None) << place
            elif entry is None or entry is ...:
                masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= 1 << place
            else:
                masks["shrink_axis_mask"] |= 1 << place
                parts = (entry, None, None)
            bounds.append([usual if part is None else part for part, usual in zip(parts, (0, 0, 1), strict=True)])
        begin, end, strides = ([bound[which] for bound in bounds] for which in range(3))
        return _ops.strided_slice(self, begin, end, strides, **masks)
