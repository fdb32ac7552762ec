"""Reductions and a gather along the last axis of an index, whose axes are the first ones of `src`.

`out` and `dim_size` are as for `scatter`. torch_scatter needs this index sorted, and here any order will do.
"""

from torch import Tensor

from flexor.torch_scatter._groups import Indexed, check_out, last_axis, resized, scattered
from flexor.torch_scatter._reduce import extreme, reduced


def _reduced(src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None, reduce: str) -> Tensor:
    return reduced(scattered(src, index, last_axis(index, src, "index"), out, dim_size), src, out, reduce)


def _extreme(
    src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None, reduce: str
) -> tuple[Tensor, Tensor]:
    return extreme(scattered(src, index, last_axis(index, src, "index"), out, dim_size), src, out, reduce)


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the elements of `src` that have the same `index`, by sum, add, mean, min or max."""
    return _reduced(src, index, out, dim_size, reduce)


def segment_sum_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """The sum of each group; 0 if it is empty."""
    return _reduced(src, index, out, dim_size, "sum")


def segment_add_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Another name for `segment_sum_coo`."""
    return _reduced(src, index, out, dim_size, "sum")


def segment_mean_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """The mean of each group; 0 if it is empty. That of integers is truncated."""
    return _reduced(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The least of each group, and its first position; 0 and `index.size(-1)` if it is empty."""
    return _extreme(src, index, out, dim_size, "min")


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The greatest of each group, and its first position; 0 and `index.size(-1)` if it is empty."""
    return _extreme(src, index, out, dim_size, "max")


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The slice of `src` that each entry of `index` names."""
    dim = last_axis(index, src, "index")
    if out is not None:
        check_out(out, src, dim, index.size(dim))
    result = Indexed(resized(src.shape, dim, index.size(dim)), index, dim, src.size(dim)).spread(src)
    return result if out is None else out.copy_(result)
