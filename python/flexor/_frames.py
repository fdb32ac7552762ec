"""A pandas DataFrame as the inputs of a model, by the names of its columns. pandas itself is never imported."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from flexor._arrays import convert
from flexor._errors import InputError
from flexor._examples import is_a
from flexor._paths import Path, Paths
from flexor._spec import Spec

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MOST_LISTED = 30
_LISTS = list, tuple, np.ndarray
_EXAMPLE_PARSERS = {"ParseExample", "ParseExampleV2"}


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame")


def _listed(labels: Iterable[object]) -> str:
    names = list(map(repr, labels))
    rest = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + rest or "(none)"


# ---- From a column to arrays ----


def _holds_nan(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def _row(column: Any, position: int) -> str:
    (label,) = column.index[position : position + 1].tolist()
    is_plain = type(label) is int and label == position
    return f"row {position}" if is_plain else f"row {position} (index {label!r})"


def _cells(column: Any, name: str, dtype: str, may_be_nan: bool) -> NDArray[Any]:
    """Numbers, or else objects. Each kind of missing value becomes NaN."""
    missing = column.isna().to_numpy()
    if missing.any() and not may_be_nan:
        raise InputError(
            f"the column {column.name!r} has a missing value in {_row(column, int(missing.argmax()))}, which the "
            f"{dtype} input '{name}' cannot hold. Use .fillna(value) or .dropna()"
        )
    if column.dtype.kind in "biuf" and missing.any():
        return np.asarray(column.to_numpy("float64", na_value=np.nan))
    if column.dtype.kind in "biufc":
        return np.asarray(column.to_numpy(getattr(column.dtype, "numpy_dtype", None)))
    return np.where(missing, np.nan, column.astype(object).to_numpy())


def _stacked(cells: NDArray[Any], name: str, dtype: str) -> NDArray[Any]:
    """Parquet's nested lists are arrays of objects that are arrays, which unfold one level at a time."""
    while cells.dtype == object:
        rank = cells.ndim
        cells = np.array(cells.tolist(), object if dtype == "string" else None)
        if cells.ndim == rank:
            break
    is_odd = cells.dtype == object and _holds_nan(dtype)
    if is_odd and all(item is None or isinstance(item, numbers.Number) for item in cells.flat):  # Such as Decimals.
        cells = cells.astype("float64")
    return convert(cells, dtype, name, any_kind=True)


def _joined(cells: NDArray[Any], name: str, dtype: str) -> NDArray[Any]:
    """The values of a ragged tensor whose rows are the cells."""
    if not all(isinstance(cell, _LISTS) for cell in cells):
        raise InputError(f"the input '{name}' is ragged, so each cell must be a list")
    return _stacked(np.fromiter(itertools.chain.from_iterable(cells), object), name, dtype)


def _refusal(column: Any, cells: NDArray[Any], make: Callable[[NDArray[Any]], NDArray[Any]]) -> InputError:
    """For cells that `make` refuses. It finds the first row that they cannot be converted with."""

    def failure_of(rows: NDArray[Any]) -> ValueError | None:
        try:
            make(rows)
        except ValueError as error:
            return error
        return None

    at = bisect.bisect_left(range(len(cells) - 1), True, key=lambda last: bool(failure_of(cells[: last + 1])))
    place = f"the column {column.name!r} has"
    if failure := failure_of(cells[at : at + 1]):
        (cell,) = cells[at : at + 1].tolist()
        reason = failure if isinstance(failure, InputError) else "its lists differ in length"
        return InputError(f"{place} {' '.join(repr(cell).split()):.60} in {_row(column, at)}: {reason}")
    for position in at, 0:
        if column.isna().iloc[position]:
            return InputError(f"{place} a missing value in {_row(column, position)}, where other rows have lists")
    shapes = [list(make(rows).shape[1:]) for rows in (cells[at : at + 1], cells[:at])]
    return InputError(f"{place} the shape {shapes[0]} in {_row(column, at)}, but {shapes[1]} before. Pad its lists")


def _shaped(array: NDArray[Any], spec: Spec) -> NDArray[Any]:
    """With the input's trailing axes of size 1. If it has no rows, then with all of the input's axes."""
    if not spec.shape:
        return array
    if not len(array):
        return array.reshape(0, *(size if isinstance(size, int) else 0 for size in spec.shape[1:]))
    trailing = spec.shape[array.ndim :]
    return array.reshape(*array.shape, *[1] * len(trailing)) if all(size == 1 for size in trailing) else array


class _Feed(NamedTuple):
    """A column, and the input that it feeds. A ragged one has a second input for its row splits."""

    column: Any
    name: str
    splits: str | None

    def arrays(self, specs: Mapping[str, Spec]) -> dict[str, NDArray[Any]]:
        spec = specs[self.name]
        cells = _cells(self.column, self.name, spec.dtype, _holds_nan(spec.dtype) and not self.splits)
        make = functools.partial(_joined if self.splits else _stacked, name=self.name, dtype=spec.dtype)
        try:
            arrays = {self.name: _shaped(make(cells if len(cells) else np.empty(0, object)), spec)}
        except ValueError:
            raise _refusal(self.column, cells, make) from None
        if self.splits:
            arrays[self.splits] = np.cumsum([0, *map(len, cells)], dtype=specs[self.splits].dtype)
        return arrays


# ---- From inputs to columns ----


class _Frame:
    """`argument` is the function's dict of features that it stands for, or "" for all the inputs."""

    def __init__(self, frame: Any, argument: str) -> None:
        self.frame, self.argument = frame, argument
        self._places = self._places_by(str)

    def _places_by(self, name_of: Callable[[Any], str]) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, label in enumerate(self.frame.columns):
            places.setdefault(name_of(label), []).append(place)
        return places

    @functools.cached_property
    def _places_as_identifiers(self) -> dict[str, list[int]]:
        """An input that was made for the feature "petal width" is named "petal_width"."""
        return self._places_by(lambda label: re.sub(r"\W", "_", str(label)))

    def key_of(self, path: Path, name: str) -> str | None:
        """The label that an input's column would have, or None if this frame is for other inputs."""
        if not self.argument:
            return name
        key = name.removeprefix(f"{self.argument}.")
        return key if _input_named(path, f"{self.argument}.{key}") == name else None

    def column(self, key: str) -> Any:
        places = self._places.get(key) or self._places.get(key.removesuffix(":0"))
        places = places or self._places_as_identifiers.get(key.removesuffix(":0"))
        if places and len(places) > 1:
            labels = _listed(self.frame.columns[places])
            raise InputError(f"the DataFrame has {len(places)} columns for the input '{key}': {labels}")
        return self.frame.iloc[:, places[0]] if places else None


def _input_named(path: Path, name: str) -> str | None:
    """An input's own name, by any that it has."""
    with contextlib.suppress(InputError):
        return list(path.inputs)[path.native.find_input(name)]
    return None


def _parses_examples(path: Path) -> bool:
    specs = list(path.inputs.values())
    if len(specs) != 1 or specs[0].dtype != "string" or (specs[0].shape is not None and len(specs[0].shape) != 1):
        return False
    tensors = itertools.takewhile(bool, map(path.native.report().tensor, itertools.count()))
    return any(tensor and tensor[1] in _EXAMPLE_PARSERS for tensor in tensors)


class _Plan:
    """The columns that feed one signature or trace, and the inputs that nothing feeds."""

    def __init__(self, path: Path, frames: list[_Frame], given: Iterable[str]) -> None:
        self.path = path
        self.feeds: list[_Feed] = []
        fed = {_input_named(path, name) for name in given}
        wanted: list[tuple[_Frame, str, str]] = []
        for frame, name in itertools.product(frames, path.inputs):
            if name in fed or (key := frame.key_of(path, name)) is None:
                continue
            wanted.append((frame, name, key))
            if feed := self._feed(frame, name, key, fed):
                self.feeds.append(feed)
                fed |= {feed.name, feed.splits or feed.name}
        fed |= set(path.native.inputs_with_defaults())
        self.missing = [(frame, key) for frame, name, key in wanted if name not in fed]

    def _feed(self, frame: _Frame, name: str, key: str, fed: set[str | None]) -> _Feed | None:
        column = frame.column(key)
        lists = frame.column(key.removesuffix(".values")) if column is None else column
        if lists is not None and (not len(lists) or column is None or isinstance(lists.iloc[0], _LISTS)):
            splits = _input_named(self.path, f"{name.removesuffix('.values')}.row_splits")
            # A file may only hint that "x" and "x_1" are one ragged tensor, so a column for the second rules that out.
            if splits and splits not in fed and frame.column(splits) is None:
                return _Feed(lists, name, splits)
        return None if column is None else _Feed(column, name, None)

    def coverage(self) -> tuple[int, int]:
        """Lower is better."""
        return len(self.missing), -len(self.feeds)

    def casts(self) -> tuple[int, int]:
        """How many columns would change their kind, and how many their dtype."""
        pairs = [
            (str(getattr(feed.column.dtype, "numpy_dtype", feed.column.dtype)), self.path.inputs[feed.name].dtype)
            for feed in self.feeds
        ]
        return sum(own[:3] != wanted[:3] for own, wanted in pairs), sum(own != wanted for own, wanted in pairs)

    def suits(self, paths: Paths, named: dict[str, Any]) -> bool:
        """Whether its trace takes the other arguments, such as `training=True`."""
        with contextlib.suppress(InputError):
            return bool(paths.choose(named | {feed.name: self.path.inputs[feed.name] for feed in self.feeds}))
        return False

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for feed in self.feeds for name, array in feed.arrays(self.path.inputs).items()}

    def refusal(self) -> InputError:
        frame = self.missing[0][0]
        keys = [key for other, key in self.missing if other is frame]
        advice = ""
        if _parses_examples(self.path):
            advice = (
                f". The model parses '{keys[0]}' as serialised tf.train.Examples. Make one of each row with "
                "SerializeToString() and put them in that column, or load a signature that takes the features. "
                "The command makes them itself: write frame.to_json('rows.jsonl', orient='records', lines=True), and "
                "use `flexor run MODEL --inputs rows.jsonl`"
            )
        elif len(self.path.inputs) == 1 and len(next(iter(self.path.inputs.values())).shape or ()) == 2:
            advice = f". To give all its columns as one array, name the input: model({{'{keys[0]}': frame}})"
        whose = f" for '{frame.argument}'" if frame.argument else ""
        return InputError(
            f"the DataFrame{whose} has no column{'s' * (len(keys) > 1)} {_listed(keys)}. "
            f"Its columns are: {_listed(frame.frame.columns)}{advice}"
        )


def features_among(paths: Paths, named: Mapping[str, Any]) -> dict[str, Any]:
    """The frames that are given for a function's dicts of features. One that is given for a tensor is an array."""
    return {
        argument: value
        for argument, value in named.items()
        if is_frame(value)
        and not any(_input_named(path, argument) for path in paths.every)
        and any(_Frame(value, argument).key_of(path, name) for path in paths.every for name in path.inputs)
    }


def choose(paths: Paths, frame: Any, named: Mapping[str, Any]) -> tuple[Path, dict[str, Any]]:
    """As `Paths.choose`, where inputs that are not named come from the columns of a frame, which may be None."""
    features = features_among(paths, named)
    frames = [_Frame(value, argument) for argument, value in [*features.items(), ("", frame)] if value is not None]
    rest = {name: value for name, value in named.items() if name not in features}
    plans = [_Plan(path, frames, paths.names_in(rest)) for path in paths.every]
    if len(plans) > 1:
        plans = [plan for plan in plans if plan.suits(paths, rest)] or plans
        plans.sort(key=lambda plan: (plan.coverage(), plan.casts()))
    if plans[0].missing:
        raise plans[0].refusal()
    refusals = []
    for plan in plans:  # A bad value never leads to a trace that would ignore its column.
        if plan.coverage() == plans[0].coverage():
            try:
                return paths.choose(rest | plan.arrays())
            except InputError as refusal:
                refusals.append(refusal)
    raise refusals[0]
