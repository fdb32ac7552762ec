"""The shapes of a program's outputs before it runs, in a framework's own symbols."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from flexor import _native
from flexor._errors import InputError

if TYPE_CHECKING:
    from flexor._program import Program

# The optional arguments by which ops fix a size that data would decide.
FIXING_SIZES = {"num_segments", "maxlen", "size", "length", "total_repeat_length", "total_length", "num_rows"}
OF_SHAPES, OF_DATA = 1, 2  # Of the library's fx_formula_kind.


class Sizes:
    """A framework's arithmetic on sizes, beside Python's operators. This one is for ints. `where` is for a message."""

    def __init__(self, where: str) -> None:
        self.where = where

    def min(self, a: Any, b: Any) -> Any:
        return min(a, b)

    def max(self, a: Any, b: Any) -> Any:
        return max(a, b)

    def broadcast(self, a: Any, b: Any) -> Any:
        return b if a == 1 else a

    def number(self, size: Any) -> Any:
        """The int that a symbol is this time, where no formula will do; or the symbol, if it has none."""
        return size

    def of_data(self, program: Program, formula: str) -> Any:
        """A size that data decides. It is asked for once for each formula."""
        raise InputError(
            f"{program.what}: data decides a size of its result, {formula}, which must be known {self.where}. "
            + program.advice()
        )


def _formulas(program: Program, inputs: Sequence[Any], symbols: dict[str, Any]) -> list[Any]:
    names: dict[str, str] = {}

    def name(size: Any) -> Any:
        if isinstance(size, int | np.ndarray):
            return size
        found = names.setdefault(str(size), f"size_{len(names)}")
        symbols[found] = size
        return found

    graph = program.graph([tuple(map(name, x)) if isinstance(x, tuple) else name(x) for x in inputs])
    return [graph.trace.scope.spec(value)[2] for value in graph.ends()[1]]


def _is_vague(shape: tuple[int | _native.Formula, ...] | None) -> bool:
    return shape is None or any(not isinstance(size, int) and size.depends_on() > OF_DATA for size in shape)


def shapes(program: Program, inputs: Sequence[Any], sizes: Sizes) -> list[tuple[Any, ...]]:
    symbols: dict[str, Any] = {}
    found = _formulas(program, inputs, symbols)
    if symbols and any(map(_is_vague, found)):
        numbers = [tuple(map(sizes.number, x)) if isinstance(x, tuple) else sizes.number(x) for x in inputs]
        found = _formulas(program, numbers, symbols)
    if None in found:
        raise InputError(f"{program.what}: data decides the rank of its result, which must be known {sizes.where}")
    functions = {"__builtins__": {}, "min": sizes.min, "max": sizes.max, "broadcast": sizes.broadcast}
    values: dict[str, Any] = {}

    def value(size: int | _native.Formula) -> Any:
        if isinstance(size, int):
            return size
        if (text := str(size)) not in values:
            # A formula is in Python's syntax, and one of shapes holds no name but those that were given above.
            known = size.depends_on() == OF_SHAPES
            values[text] = eval(text, functions, symbols) if known else sizes.of_data(program, text)
        return values[text]

    return [tuple(map(value, shape)) for shape in found]
