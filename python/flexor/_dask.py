"""Ops on Dask arrays. Each block is done on its own, and partial results merge in a tree."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from flexor import _dask_segments, _kinds, _ops
from flexor._call import Call
from flexor._dask_partials import quotient, tree, widened
from flexor._errors import InputError

# Only an op that is listed is known to give the right result block by block.
_ELEMENTWISE = frozenset(
    """add subtract multiply divide floordiv floormod pow maximum minimum equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_not where cast stop_gradient negative abs sign floor ceil round square
    sqrt rsqrt exp expm1 log log1p sin cos erf tanh sigmoid relu leaky_relu elu gelu softplus silu clip isnan
    atan2""".split()  # noqa: SIM905
)
_REDUCTIONS = frozenset(f"reduce_{kind}" for kind in ("sum", "prod", "min", "max", "mean", "all", "any", "logsumexp"))


def run(call: Call) -> Any:
    _kinds.refuse_masked([x._meta for x in call.values if isinstance(x, da.Array)])
    if call.op in _ELEMENTWISE:
        return _elementwise(call)
    if call.op in _REDUCTIONS:
        return _reduce(call)
    if call.op.partition("segment_")[2] in _dask_segments.KINDS:
        return _dask_segments.run(call)
    raise InputError(
        f"{call.op}: of Dask arrays Flexor takes elementwise ops, reduce_* and segment ops. "
        "Use Dask's own, or map_blocks"
    )


def _sample(call: Call) -> Any:
    """The op on arrays of one element, which gives the result's dtype, and refuses what no block could take."""
    return _kinds.NUMPY.run(
        call.with_values(np.ones((1,) * x.ndim, x.dtype) if isinstance(x, da.Array) else x for x in call.values)
    )


def _on_blocks(call: Call, places: list[int], *blocks: Any) -> Any:
    values = dict(enumerate(call.values)) | dict(zip(places, blocks, strict=True))
    return _kinds.NUMPY.run(call.with_values(values.values()))


def _elementwise(call: Call) -> Any:
    places = [i for i, x in enumerate(call.values) if isinstance(x, da.Array | np.ndarray | list | tuple)]
    arrays = [da.asarray(call.values[i]) for i in places]
    rest = call.with_values(None if i in places else x for i, x in enumerate(call.values))
    work = partial(_on_blocks, rest, places)
    dtype = work(*(np.ones((), x.dtype) for x in arrays)).dtype
    rank = max(x.ndim for x in arrays)
    indexed = [part for x in arrays for part in (x, tuple(range(rank - x.ndim, rank)))]
    return da.blockwise(work, tuple(range(rank)), *indexed, meta=np.empty((0,) * rank, dtype), token=call.op)


def _reduce(call: Call) -> Any:
    x, mean, dtype = call.values[0], call.op == "reduce_mean", _sample(call).dtype
    x = x.astype(dtype) if x.dtype.kind in "biu" else x
    axes = range(x.ndim) if call["axis"] is None else np.ravel(_kinds.numbers(call["axis"])).tolist()
    axis = tuple(sorted({each % x.ndim for each in axes}))
    if not axis:
        return x
    result = tree(_ops.reduce_sum if mean else getattr(_ops, call.op), widened(x, mean), axis, bool(call["keepdims"]))
    if not mean:
        return result.astype(dtype)
    count = np.prod([x.shape[each] for each in axis])
    if np.isnan(count):  # The blocks' sizes are not known yet.
        count = x.map_blocks(np.ones_like, dtype=x.dtype).astype(bool).sum(axis, keepdims=bool(call["keepdims"]))
    return quotient(result, count, dtype)
