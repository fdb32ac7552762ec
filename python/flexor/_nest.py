"""Values in tuples, lists and dicts, to any depth."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from flexor._errors import InputError

_CONTAINERS = dict, tuple, list


def _children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if not isinstance(value, _CONTAINERS):
        return None
    return value.items() if isinstance(value, dict) else enumerate(value)


def named_leaves(value: Any, name: str, step: str = "{}[{!r}]") -> Iterator[tuple[str, Any]]:
    """Each leaf with its path, such as `batch[0]`. `step` formats a path and a key as a longer path."""
    children = _children(value)
    if children is None:
        yield name, value
    for key, child in children or ():
        yield from named_leaves(child, step.format(name, key), step)


def leaves(value: Any) -> list[Any]:
    if not isinstance(value, _CONTAINERS):
        return [value]
    found: list[Any] = []
    for child in value.values() if isinstance(value, dict) else value:
        found += leaves(child) if isinstance(child, _CONTAINERS) else [child]
    return found


def leaves_as(model: Any, value: Any, what: str) -> list[Any]:
    """What `value` has in the place of each of the model's leaves. Lists and tuples stand for each other."""
    children = _children(model)
    if children is None:
        return [value]
    if isinstance(model, dict):
        fits = isinstance(value, dict) and value.keys() == model.keys()
    else:
        fits = isinstance(value, tuple | list) and len(value) == len(model)
    if not fits:
        raise InputError(
            f"{what} must be arranged as {apply(lambda _: ..., model)}, not as {apply(lambda _: ..., value)}".replace(
                "Ellipsis", "_"
            )
        )
    return [leaf for key, child in children for leaf in leaves_as(child, value[key], what)]


def apply(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: apply(function, child) for key, child in value.items()}
    if not isinstance(value, tuple | list):
        return function(value)
    children = [apply(function, child) for child in value]
    return children if isinstance(value, list) else getattr(value, "_make", tuple)(children)


def rebuild(model: Any, items: Iterable[Any]) -> Any:
    """The model, with these in the place of its leaves."""
    rest = iter(items)
    return apply(lambda _: next(rest), model)


def key_of(function: Callable[[Any], Hashable], value: Any) -> Hashable:
    """Equal for values that are arranged alike, and for whose leaves the function is."""
    children = _children(value)
    return (
        function(value)
        if children is None
        else (type(value), *((key, key_of(function, child)) for key, child in children))
    )
