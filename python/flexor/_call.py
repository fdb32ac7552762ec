"""A call of an op, as those who convert its arguments see it."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

from flexor import _native
from flexor._arrays import dtype_name
from flexor._errors import InputError


class Role(IntEnum):
    """The library's fx_role."""

    OPERAND = 0
    OPERANDS = 1
    ARRAY = 2
    NUMBERS = 3
    SETTING = 4


class Call:
    """`values`, `names` and `roles` go together, with an entry for each operand of an op that takes several."""

    __slots__ = ("names", "op", "roles", "values")

    def __init__(self, op: str, values: Iterable[Any]) -> None:
        formals = _native.ops[op][1]
        self.op, self.values, self.names, self.roles = op, list(values), list(formals), list(formals.values())
        for name in "dtype", "index_type":
            if name in formals and self[name] is not None:
                self.values[self.names.index(name)] = dtype_name(self[name])
        if self.roles[0] == Role.OPERANDS:
            if not isinstance(self.values[0], Iterable):
                raise InputError(f"{op}: its '{self.names[0]}' must be a list, not {type_name(self.values[0])}")
            operands = list(self.values[0])
            self.values[:1] = operands
            self.names[:1] = self.names[:1] * len(operands)
            self.roles[:1] = [Role.OPERAND] * len(operands)

    def __getitem__(self, name: str) -> Any:
        return self.values[self.names.index(name)] if name in self.names else None

    def operands(self) -> list[Any]:
        """Those that are given of the values that must have one dtype."""
        return [x for x, role in zip(self.values, self.roles, strict=True) if not role and x is not None]

    def converted(self, operand: Callable[[Any], Any], other: Callable[[Any], Any]) -> list[Any]:
        pairs = zip(self.values, self.roles, strict=True)
        return [None if x is None else other(x) if role else operand(x) for x, role in pairs]

    def with_values(self, values: Iterable[Any]) -> "Call":
        changed = object.__new__(Call)
        changed.op, changed.names, changed.roles, changed.values = self.op, self.names, self.roles, list(values)
        return changed


def type_name(value: Any) -> str:
    kind = type(value)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
