"""What is known before a run: sizes as formulas, the specs of tensors, and findings."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flexor import _native
from flexor._errors import InputError

if TYPE_CHECKING:
    from flexor._trace import Tensor


class Dim:
    """The size of an axis as a formula, such as `x.1` or `max(length)`. Two are equal if they read the same."""

    __slots__ = ("_formula",)

    def __init__(self, formula: _native.Formula) -> None:
        self._formula = formula

    def subs(self, values: Mapping[str, int]) -> int | Dim:
        """Puts numbers in for atoms, which are named as they print. Unused names are ignored."""
        text = str(self._formula)
        used = tuple(name for name in values if not isinstance(name, str) or name in text)
        return size_from(self._formula.substitute(used, tuple(values[name] for name in used)))

    def __repr__(self) -> str:
        return str(self._formula)

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, Dim) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    if TYPE_CHECKING:

        def __result__(self) -> Tensor: ...


@dataclass(frozen=True)
class Spec:
    """A tensor's dtype, by its name, and its shape, which is None if even the rank is unknown.

    In a signature, a size may also be a name, which ties sizes together, or None for any.
    """

    dtype: str
    shape: tuple[int | Dim | str | None, ...] | None


@dataclass(frozen=True)
class Finding:
    """A requirement, assumption, warning or problem, with the op type and node that it comes from.

    `condition` is 1 where it holds and 0 where it does not. It is None for a warning or a problem, or if it is no
    formula. `file`, `line` and `source` give the line of the user's code that made the node, as far as that is known.
    """

    op: str
    node: str
    text: str
    condition: int | Dim | None
    file: str | None = None
    line: int | None = None
    source: str | None = None

    def __str__(self) -> str:
        said = printable(f"{self.op} '{self.node}': {self.text}")
        if self.file is None:
            return said
        return said + "\n  " + printable(f"at {self.file}:{self.line}{': ' + self.source if self.source else ''}")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def source_from(source: _native.SourceTuple) -> tuple[Any, ...]:
    """The file, line and text, or nothing. A file that a model names is read only if it is a Python source."""
    if source is None:
        return ()
    file, line, text = source
    if text is None and file.endswith(".py") and os.path.isfile(file):
        text = linecache.getline(file, line).strip() or None
    return file, line, text


def finding_from(finding: _native.FindingTuple) -> Finding:
    op, node, text, condition, source = finding
    return Finding(op, node, text, None if condition is None else size_from(condition), *source_from(source))


def port_of(spec: Any, name: str) -> tuple[str, Any, Any]:
    """The name, dtype and shape of a signature's input. A `tf.TensorSpec` may bring a name of its own."""
    if isinstance(spec, Spec):
        return name, spec.dtype, spec.shape
    if not isinstance(spec, getattr(sys.modules.get("tensorflow"), "TensorSpec", ())):
        raise InputError("an input_signature must hold a flexor.Spec or a tf.TensorSpec for each argument")
    given: Any = spec
    return given.name or name, given.dtype, None if given.shape.rank is None else given.shape.as_list()


def size_from(size: int | _native.Formula) -> int | Dim:
    return size if isinstance(size, int) else Dim(size)


def shape_from(spec: _native.SpecTuple) -> tuple[int | Dim, ...] | None:
    return None if spec[2] is None else tuple(map(size_from, spec[2]))


def spec_from(spec: _native.SpecTuple) -> Spec:
    return Spec(spec[1], shape_from(spec))
