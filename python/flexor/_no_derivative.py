"""Results of functions and models, which PyTorch and TensorFlow cannot differentiate.

Left alone they would be constants to the framework, and a part of its derivative would vanish. So they are joined to
their sources by a node that raises when a derivative must pass through it. A call that needs none works as ever.
"""

import functools
from collections.abc import Iterable
from typing import Any, NoReturn

from flexor import _kinds
from flexor._errors import UnsupportedError


def _refuse(kind: _kinds.Kind, what: str) -> NoReturn:
    raise UnsupportedError(
        f"{kind.name} cannot differentiate {what} by a tensor from its closure. Pass that as an argument or, "
        f"to have it count as a constant, through {kind.detach}"
    )


@functools.cache
def _torch_node(kind: Any) -> Any:
    class FlexorCall(kind.torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, what: str, results: list[Any], *sources: Any) -> Any:
            context.what = what
            return tuple(results)

        @staticmethod
        def backward(context: Any, *given: Any) -> NoReturn:
            _refuse(kind, context.what)

        jvp = backward

    return FlexorCall


def _joined(kind: Any, what: str, results: list[Any], sources: list[Any]) -> Any:
    if kind.name == "PyTorch":
        return _torch_node(kind).apply(what, results, *sources)
    node = kind.tf.custom_gradient(lambda *_: (results, lambda *_: _refuse(kind, what)))
    return node(*map(kind.tf.convert_to_tensor, sources))


def wrap(kind: _kinds.Kind, arrays: Iterable[Any], sources: Iterable[Any], what: str) -> list[Any]:
    """The arrays that `what` has computed from `sources`, as those of a kind."""
    return join(kind, [kind.wrap(array) for array in arrays], sources, what)


def join(kind: _kinds.Kind, results: list[Any], sources: Iterable[Any], what: str) -> list[Any]:
    if not kind.is_recording():
        return results
    tracked = [source for source in sources if _kinds.kind_of(source) is kind and kind.tracks(source)]
    places = [place for place, x in enumerate(results) if kind.is_inexact(x)] if tracked else []
    if places:
        for place, result in zip(places, _joined(kind, what, [results[i] for i in places], tracked), strict=True):
            results[place] = result
    return results
