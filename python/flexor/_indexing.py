"""NumPy's indexing, in terms of the ops."""

import functools
from typing import Any

import numpy as np

from flexor import _kinds, _nest, _ops
from flexor._errors import InputError


def is_array(entry: Any) -> bool:
    """Whether an entry of an index picks, where others slice. A single boolean does."""
    shape = getattr(entry, "shape", ())
    return isinstance(entry, list | tuple | range | bool) or _is_mask(entry) or shape is None or len(shape) > 0


def _is_mask(entry: Any) -> bool:
    return str(getattr(entry, "dtype", "")).endswith("bool")


def _wide(index: Any) -> Any:
    """Traced integers as int32 or int64, which mix."""
    dtype = index.dtype if isinstance(index, _kinds.Symbol) else ""
    return _ops.cast(index, "int64") if "int" in dtype and dtype not in ("int32", "int64") else index


def sliced(x: Any, entries: tuple[Any, ...] | list[Any]) -> Any:
    """Basic indexing: by integers, slices, None and an ellipsis."""
    bounds = []
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    for place, entry in enumerate(entries):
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
    begin, end, strides = ([_wide(bound[which]) for bound in bounds] for which in range(3))
    return _ops.strided_slice(x, begin, end, strides, **masks)


def as_index(trace: Any, entry: Any) -> Any:
    """An array of integers or booleans, as a traced value."""
    if not any(isinstance(leaf, _kinds.Symbol) for leaf in _nest.leaves(entry)):
        entry = np.asarray(_kinds.numbers(entry))
    index = trace.tensor(trace.value(entry))
    if "int" not in index.dtype and index.dtype != "bool":
        raise InputError(f"an array that is an index must hold integers or booleans, not {index.dtype}")
    return index


def from_start(x: Any, axis: int, index: Any) -> Any:
    """Positions along an axis, of which none counts from the end. One that is out of range stays, to be reported."""
    if index.dtype.startswith("uint"):
        return index
    index = _wide(index)
    moved = index + _ops.cast(_ops.size(x, axis), index.dtype)
    return _ops.where((index < 0) & (moved >= 0), moved, index)


def _width(index: Any) -> int:
    """The number of axes that it picks from."""
    return max(index.ndim, 1) if _is_mask(index) else 1


def _coordinates(x: Any, axis: int, index: Any) -> list[Any]:
    """The positions that an index picks, in an int64 array for each of its axes of x."""
    if not _is_mask(index):
        return [_ops.cast(from_start(x, axis, index), "int64")]
    sizes = x.shape[axis : axis + index.ndim]
    columns = [
        _ops.reshape(_ops.range(_ops.size(x, axis + i)), (-1, *[1] * (len(sizes) - i - 1))) for i in range(len(sizes))
    ]
    return [_ops.boolean_mask(_ops.broadcast_to(column, sizes), index) for column in columns]


def _pick_along(x: Any, axis: int, index: Any) -> Any:
    if _is_mask(index):
        return _ops.boolean_mask(x, index, axis)
    return _ops.gather(x, from_start(x, axis, index), axis)


def _pick_together(x: Any, picks: dict[int, Any], place: int) -> Any:
    """`picks` has the indices by their first axis. They broadcast, and the axes of that shape go at `place`."""
    coordinates = [each for axis, index in picks.items() for each in _coordinates(x, axis, index)]
    zeros = functools.reduce(_ops.add, map(_ops.zeros_like, coordinates))
    axes = [axis + i for axis, index in picks.items() for i in range(_width(index))]
    x = _ops.transpose(x, [*axes, *(axis for axis in range(x.ndim) if axis not in axes)])
    found, count = _ops.gather_nd(x, _ops.stack([each + zeros for each in coordinates], -1)), zeros.ndim
    return _ops.transpose(found, [*range(count, count + place), *range(count), *range(count + place, found.ndim)])


def picked(trace: Any, x: Any, key: tuple[Any, ...]) -> Any:
    """Advanced indexing. The other entries are applied first, with the axes of the arrays left whole."""
    entries = [as_index(trace, entry) if is_array(entry) else entry for entry in key]
    if len(entries) == 1 and entries[0].shape != ():  # This needs no rank.
        return _pick_along(x, 0, entries[0])
    # Integers count as arrays here. Unless all stand side by side, NumPy puts the axes that they make first.
    places = [i for i, entry in enumerate(entries) if not (entry is None or entry is ... or isinstance(entry, slice))]
    adjacent = places[-1] - places[0] < len(places)
    named = [entry for entry in entries if entry is not None and entry is not ...]
    spare = x.ndim - sum(entry.ndim if _is_mask(entry) else 1 for entry in named)
    if spare < 0:
        raise InputError(f"there are too many indices for {x.shape}")
    basic: list[Any] = []
    picks, axis = {}, 0
    for entry in entries:
        if is_array(entry):
            # A single boolean is a mask of a new axis.
            basic += [slice(None)] * _width(entry) if entry.ndim else [None]
            picks[axis] = entry if entry.ndim else entry[None]
            axis += _width(entry)
        else:
            basic.append(entry)
            axis += spare if entry is ... else entry is None or isinstance(entry, slice)
    if sum(entry is ... for entry in basic) > 1 or not all(map(_is_whole, basic)):
        x = sliced(x, basic)
    first = min(picks)
    if len(picks) == 1 and (adjacent or not first):
        return _pick_along(x, first, picks[first])
    return _pick_together(x, picks, first if adjacent else 0)


def _is_whole(entry: Any) -> bool:
    return entry is ... or (isinstance(entry, slice) and entry.start is entry.stop is entry.step is None)
