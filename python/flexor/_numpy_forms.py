"""NumPy's way of calling an op, where a row of the table cannot express it. Each takes the op's place in `flexor`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, cast

from flexor import _ops
from flexor._errors import InputError

if TYPE_CHECKING:
    from flexor._types import Operand, T

_LABELS = dict(enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"))


def _subscripts(sublist: Any) -> str:
    try:
        return "".join("..." if label is ... else _LABELS[operator.index(label)] for label in sublist)
    except (KeyError, TypeError):
        raise InputError(
            f"einsum: it takes subscripts as a string that comes first, or after each operand as a list of `...` "
            f"and integers below {len(_LABELS)}, not {sublist!r:.80}"
        ) from None


def einsum(subscripts: str | Operand[T], /, *operands: str | Operand[T], optimize: object = False) -> T:
    """Sums of products over the axes that the subscripts name, as `numpy.einsum` gives them.

    Args:
        subscripts: A letter for each axis of each operand, with commas between operands, and then perhaps `->` and the
            result's letters. By default those are the letters that appear once, in order. `...` stands for any other
            axes. NumPy's other form, with a list of integers after each operand, works too. So does the order of
            C and of the reference: a list of the operands, and then the subscripts.
        operands: Up to 64 arrays. An axis of size 1 broadcasts.
        optimize: Changes nothing. Operands are always multiplied in pairs, first those whose product has fewest axes.

    Example:
        >>> import flexor, numpy as np
        >>> flexor.einsum("ij,j->i", np.array([[1, 2], [3, 4]]), np.array([10, 1]))
        array([12, 34])
    """
    if isinstance(subscripts, list | tuple) and len(operands) == 1 and isinstance(operands[0], str):
        subscripts, operands = operands[0], tuple(cast("list[Any]", subscripts))
    if not isinstance(subscripts, str):
        given = (subscripts, *operands)
        if len(given) < 2:
            raise InputError("einsum: it needs subscripts and at least one operand")
        operands, result = given[:-1:2], given[-1:] if len(given) % 2 else ()
        subscripts = "->".join([",".join(map(_subscripts, given[1::2])), *map(_subscripts, result)])
    return _ops.einsum(operands, subscripts)
