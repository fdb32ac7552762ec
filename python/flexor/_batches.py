"""Batches of rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from flexor import _kinds, _nest
from flexor._errors import InputError

if TYPE_CHECKING:
    from flexor._types import Foreign

    _Arrays = TypeVar("_Arrays")


@overload
def batches(
    arrays: Foreign[Any] | Sequence[Foreign[Any]] | Mapping[Any, Foreign[Any]],
    batch_size: int,
    *,
    shuffle: bool = ...,
    seed: int | None = ...,
    epochs: int | None = ...,
    start: int = ...,
) -> Iterator[Any]: ...
@overload
def batches(
    arrays: _Arrays,
    batch_size: int,
    *,
    shuffle: bool = ...,
    seed: int | None = ...,
    epochs: int | None = ...,
    start: int = ...,
) -> Iterator[_Arrays]: ...
def batches(
    arrays: Any,
    batch_size: int,
    *,
    shuffle: bool = False,
    seed: int | None = None,
    epochs: int | None = 1,
    start: int = 0,
) -> Iterator[Any]:
    """The same rows of each array in a tuple, list or dict, arranged as that is. An epoch's last batch may be short.

    With `shuffle`, each epoch has an order of its own, which a `seed` fixes. `epochs=None` never ends. `start` is the
    number of batches to leave out, counted across epochs: a run that resumes gives its step, and the same seed.
    """
    _kinds.refuse_masked(_nest.leaves(arrays))
    columns = [np.asarray(array) for array in _nest.leaves(arrays)]
    lengths = {column.shape[:1] for column in columns}
    if len(lengths) != 1 or lengths == {()}:
        raise InputError(f"batches: the arrays must share a first axis, but are {[x.shape for x in columns]}")
    if batch_size < 1 or start < 0:
        raise InputError(f"batches: it needs batch_size >= 1 and start >= 0, not {batch_size} and {start}")
    count, first = len(columns[0]), int(start)
    each = -(-count // batch_size)

    def generate() -> Iterator[Any]:
        for epoch in itertools.count(first // each) if epochs is None else range(first // each, epochs):
            order = np.arange(count)
            if shuffle:
                np.random.default_rng(None if seed is None else [seed, epoch]).shuffle(order)
            for begin in range(max(first - epoch * each, 0) * batch_size, count, batch_size):
                yield _nest.rebuild(arrays, (column[order[begin : begin + batch_size]] for column in columns))

    return generate() if count else iter(())
