"""Segment ops on Dask arrays, made of sums, products and extremes whose partial results merge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from flexor import _kinds, _ops
from flexor._arrays import STRING_KINDS
from flexor._call import Call
from flexor._dask_partials import quotient, tree, widened
from flexor._errors import InputError


def _reduce_block(op: str, count: int, fill: Any, data: Any, ids: Any) -> Any:
    return getattr(_ops, op)(data, ids, count, fill=fill)[None]


def _merged(kind: str, data: Any, ids: Any, count: int) -> Any:
    """The sum, prod, min or max of each segment. An empty one holds what would change no other."""
    fill = getattr(_ops, f"reduce_{kind}")(np.empty(0, data.dtype))
    axes = (0, *range(2, data.ndim + 1))
    parts = da.blockwise(
        partial(_reduce_block, f"segment_{kind}", count, fill),
        (0, 1, *axes[1:]),
        data,
        axes,
        ids,
        (0,),
        new_axes={1: count},
        adjust_chunks={0: 1},
        meta=np.empty((0,) * (data.ndim + 1), data.dtype),
        token=f"segment_{kind}",
    )
    return tree(getattr(_ops, f"reduce_{kind}"), parts, 0)


def _pick(table: Any, ids: Any) -> Any:
    return np.concatenate([np.zeros((1, *table.shape[1:]), table.dtype), table])[
        np.maximum(ids.astype(np.int64), -1) + 1
    ]


def _spread(table: Any, ids: Any) -> Any:
    """Each id's row of a table, and zeros for a negative id."""
    rest = range(2, table.ndim + 1)
    return da.blockwise(_pick, (0, *rest), table, (1, *rest), ids, (0,), concatenate=True, meta=table._meta)


def _column(x: Any, rank: int) -> Any:
    return x[(..., *[None] * (rank - x.ndim))]


@dataclass
class _Rows:
    """One row of data for each of a vector of ids."""

    data: Any
    ids: Any
    count: int
    missing: Any  # Which elements are left out, or None.
    ddof: int

    def merged(self, kind: str, x: Any, neutral: Any = 0) -> Any:
        """Of anything that is shaped as the data. `neutral` is what changes nothing."""
        x = x if self.missing is None else da.where(self.missing, np.asarray(neutral, x.dtype), x)
        return _merged(kind, x, self.ids, self.count)

    def spread(self, table: Any) -> Any:
        return _spread(table, self.ids)

    def sizes(self) -> Any:
        """How many elements each segment has, in a shape that broadcasts to the result's."""
        if self.missing is not None:
            return self.merged("sum", da.ones_like(self.data, np.int64))
        return _column(self.merged("sum", da.ones_like(self.ids, np.int64)), self.data.ndim)

    def positions(self) -> Any:
        return _column(da.ones_like(self.ids, np.int64).cumsum(0) - 1, self.data.ndim)


def _plain(kind: str, rows: _Rows) -> Any:
    return rows.merged(kind, rows.data, getattr(_ops, f"reduce_{kind}")(np.empty(0, rows.data.dtype)))


def _mean(root: bool, rows: _Rows) -> Any:
    divisor = da.maximum(rows.sizes(), 1)
    return quotient(_plain("sum", rows), da.sqrt(divisor) if root else divisor, rows.data.dtype)


def _exponentials(shares: bool, rows: _Rows) -> Any:
    greatest = _plain("max", rows)
    shift = da.where(da.isfinite(greatest), greatest, 0)
    powers = _ops.exp(_ops.subtract(rows.data, rows.spread(shift)))
    totals = rows.merged("sum", powers)
    if not shares:
        return _ops.log(totals) + shift
    dropped = _column(rows.ids < 0, powers.ndim) | (False if rows.missing is None else rows.missing)
    return _ops.where(dropped, 0, _ops.divide(powers, rows.spread(totals)))


def _positions(kind: str, rows: _Rows) -> Any:
    none = np.iinfo(np.int64).max
    hits = (rows.data == rows.spread(_plain(kind, rows))) | (rows.data != rows.data)
    return rows.merged("min", da.where(hits, rows.positions(), none), none)


def _variance(root: bool, rows: _Rows) -> Any:
    """The mean is taken off twice, since a large one is rounded by more than the deviations can bear."""
    sizes, left = rows.sizes(), rows.data
    for _ in range(2):
        mean = quotient(rows.merged("sum", left), da.maximum(sizes, 1), left.dtype)
        left = _ops.subtract(left, rows.spread(mean))
    squares = rows.merged("sum", _ops.square(_ops.abs(left)))
    result = da.where(sizes > rows.ddof, squares / da.maximum(sizes - rows.ddof, 1), np.nan)
    return da.sqrt(result) if root else result


def _end(kind: str, rows: _Rows) -> Any:
    positions = rows.positions()
    ends = rows.merged(kind, positions, -1 if kind == "max" else np.iinfo(np.int64).max)
    data = rows.data.astype(np.int8) if rows.data.dtype == bool else rows.data
    return rows.merged("sum", da.where(positions == rows.spread(ends), data, np.zeros((), data.dtype)))


def _count(rows: _Rows) -> Any:
    return da.broadcast_to(rows.sizes(), (rows.count, *rows.data.shape[1:]))


# What each gives for the segments that are not empty.
KINDS: dict[str, Callable[[_Rows], Any]] = {
    **{kind: partial(_plain, kind) for kind in ("sum", "prod", "min", "max")},
    "mean": partial(_mean, False),
    "sqrt_n": partial(_mean, True),
    "logsumexp": partial(_exponentials, False),
    "softmax": partial(_exponentials, True),
    "argmin": partial(_positions, "min"),
    "argmax": partial(_positions, "max"),
    "var": partial(_variance, False),
    "std": partial(_variance, True),
    "first": partial(_end, "min"),
    "last": partial(_end, "max"),
    "count": _count,
}


def _ids_of_block(rows: int, places: Any, splits: Any) -> Any:
    _ops.segment_count(row_splits=splits)  # It refuses those that do not rise from 0.
    if splits[-1] != rows:
        raise InputError(f"the row splits must go from 0 to {rows}, not to {splits[-1]}")
    return np.searchsorted(splits, places, "right").astype(np.int64) - 1


def _ids_of_splits(op: str, splits: Any, chunks: tuple[int, ...]) -> Any:
    if splits.ndim != 1 or np.isnan(splits.size + sum(chunks)):
        raise InputError(f"{op}: on Dask arrays, row_splits must be a vector, and the sizes of all blocks known")
    places = da.arange(sum(chunks), chunks=(chunks,))
    work = partial(_ids_of_block, sum(chunks))
    return da.blockwise(work, "i", places, "i", splits, "j", concatenate=True, meta=np.empty(0, np.int64))


def _starts_with(shape: tuple[int, ...], start: tuple[int, ...]) -> bool:
    """A size that is not known yet fits any."""
    return len(shape) >= len(start) and all(a == b or np.isnan(a + b) for a, b in zip(shape, start, strict=False))


def _flat(x: Any, ids: Any) -> Any:
    """With the leading axes that are those of the ids as one."""
    return x if ids.ndim == 1 else x.reshape(ids.size, *x.shape[ids.ndim :])


def _checked_block(op: str, size: int, indices: Any) -> Any:
    if (outside := indices[(indices < 0) | (indices >= size)]).size:
        raise InputError(f"{op}: one of the indices is {outside[0]}, which is not in [0, {size})")
    return indices


def _in_range(op: str, indices: Any, size: int) -> Any:
    """Dask's own indexing would count a negative one from the end."""
    return indices.map_blocks(partial(_checked_block, op, size), meta=indices._meta)


def _rows(call: Call, axis: int, dtype: Any) -> tuple[Any, Any]:
    """The ids, and a row for each of them when they are flattened."""
    given, indices, weights = (None if call[x] is None else da.asarray(call[x]) for x in ("data", "indices", "weights"))
    assert given is not None
    data = da.moveaxis(given, axis, 0).astype(dtype)
    if call["row_splits"] is None:
        ids = da.asarray(call["segment_ids"])
    else:
        ids = _ids_of_splits(call.op, da.asarray(call["row_splits"]), (data if indices is None else indices).chunks[0])

    def misfit(name: str, x: Any) -> InputError:
        along = f" along axis {axis}" if x is given else ""
        return InputError(
            f"{call.op}: segment_ids has the shape {ids.shape}, which does not fit {name} of {x.shape}{along}"
        )

    if indices is not None and not (indices.ndim == ids.ndim and _starts_with(indices.shape, ids.shape)):
        raise misfit("indices", indices)
    if (axis and ids.ndim != 1) or (indices is None and not _starts_with(data.shape, ids.shape)):
        raise misfit("data", given)
    data = _flat(data, ids) if indices is None else data[_in_range(call.op, indices.ravel(), data.shape[0])]
    if weights is not None:
        if weights.ndim < ids.ndim or not _starts_with((*ids.shape, *data.shape[1:]), weights.shape):
            raise InputError(
                f"{call.op}: weights has the shape {weights.shape}, but must have that of the ids, {ids.shape}, "
                f"and then any leading axes of a row, {data.shape[1:]}"
            )
        data = data * _column(_flat(weights, ids).astype(dtype), data.ndim)
    return ids, data


def _with_data(call: Call) -> Call:
    """segment_count may be given no data, and then its ids first. The ids then stand for the data."""
    named = dict(zip(call.names, call.values, strict=True))
    data, ids, splits = named["data"], named["segment_ids"], named["row_splits"]
    if data is not None and splits is None and da.asarray(data).dtype.kind in "iu":
        if ids is None:
            named["segment_ids"] = data
        elif np.ndim(ids) == 0 and named["num_segments"] is None:
            named["segment_ids"], named["num_segments"] = data, ids
    if data is None:
        if ids is None or named["indices"] is not None or named["weights"] is not None:
            raise InputError("segment_count: on Dask arrays with no data, it takes only segment_ids and num_segments")
        named["data"] = ids
    return call.with_values(named.values())


def _count_of_segments(call: Call, ids: Any) -> int:
    count = None if call["num_segments"] is None else int(call["num_segments"])
    if call["row_splits"] is not None:
        cut = len(call["row_splits"]) - 1
        if cut < 0 or count not in (None, cut):
            raise InputError(f"{call.op}: row_splits has {cut + 1} elements, and needs one more than the segments")
        return cut
    if count is not None and count < 0:
        raise InputError(f"{call.op}: num_segments is {count}, and must not be negative")
    return max(int(_ops.reduce_max(ids)) + 1, 0) if count is None else count


def run(call: Call) -> Any:
    call = _with_data(call) if call.op == "segment_count" else call
    op, kind, axis = getattr(_ops, call.op), call.op.partition("segment_")[2], int(call["axis"] or 0)
    dtype = _kinds.NUMPY.common_dtype([np.empty(0, x.dtype) if isinstance(x, da.Array) else x for x in call.operands()])
    if np.dtype(dtype).kind in STRING_KINDS:
        raise InputError(f"{call.op}: of Dask arrays it takes no strings")
    # Calls on no rows refuse what no block could take, and give the result for an empty segment.
    settings = {name: call[name] for name in ("fill", "skipna", "ddof") if name in call.names}
    nothing, no_ids = np.empty(0, dtype), np.empty(0, np.int64)
    cuts = {"segment_ids": no_ids, "num_segments": 1, "row_splits": [0, 0]}
    op(nothing, **{name: x for name, x in cuts.items() if call[name] is not None}, **settings)
    empty = op(nothing, no_ids, 1, **settings)

    if dtype.kind in "biu" and kind in ("sum", "mean", "sqrt_n", "var", "std"):
        dtype = empty.dtype
    ids, data = _rows(call, axis, widened(np.empty(0, dtype), kind == "mean").dtype)
    missing = data != data if call["skipna"] and data.dtype.kind in "fc" else None
    rows = _Rows(data, ids.ravel(), _count_of_segments(call, ids), missing, int(call["ddof"] or 0))
    result = KINDS[kind](rows)
    if call.op in ("unsorted_segment_min", "unsorted_segment_max"):
        result = getattr(_ops, f"{kind}imum")(result, op(nothing, no_ids, 1))
    result = result.astype(empty.dtype)
    if kind != "softmax":
        result = da.where(rows.sizes() == 0, empty, result)
    elif ids.ndim != 1:
        result = result.reshape(*ids.shape, *result.shape[1:])
    return da.moveaxis(result, 0, axis)
