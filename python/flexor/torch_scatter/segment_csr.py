"""Reductions and a gather by ranges: group `i` runs from `indptr[..., i]` up to `indptr[..., i + 1]`.

The axes of `indptr` are the first ones of `src`. What `out` holds takes no part in a reduction.
"""

import torch
from torch import Tensor

from flexor.torch_scatter._groups import ArgumentError, Ranges, check_out, greatest_plus_one, last_axis, resized
from flexor.torch_scatter._reduce import extreme, reduced


def _ranges(src: Tensor, indptr: Tensor, out: Tensor | None) -> Ranges:
    dim = last_axis(indptr, src, "indptr")
    groups = Ranges(src.shape, indptr)
    if out is not None:
        check_out(out, src, dim, groups.count)
    return groups


def _reduced(src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str) -> Tensor:
    result = reduced(_ranges(src, indptr, out), src, None, reduce)
    return result if out is None else out.copy_(result)


def _extreme(src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str) -> tuple[Tensor, Tensor]:
    values, positions = extreme(_ranges(src, indptr, out), src, None, reduce)
    return values if out is None else out.copy_(values), positions


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """Reduces each range of `src` that `indptr` marks, by sum, add, mean, min or max."""
    return _reduced(src, indptr, out, reduce)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The sum of each group; 0 if it is empty."""
    return _reduced(src, indptr, out, "sum")


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Another name for `segment_sum_csr`."""
    return _reduced(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The mean of each group; 0 if it is empty. That of integers is truncated."""
    return _reduced(src, indptr, out, "mean")


def segment_min_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The least of each group, and its first position; 0 and `src.size(indptr.dim() - 1)` if it is empty."""
    return _extreme(src, indptr, out, "min")


def segment_max_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The greatest of each group, and its first position; 0 and `src.size(indptr.dim() - 1)` if it is empty."""
    return _extreme(src, indptr, out, "max")


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each slice of `src` over its range. What is in no range is 0, or stays as it is in `out`."""
    dim = last_axis(indptr, src, "indptr")
    length = greatest_plus_one(indptr[..., -1:] - 1) if out is None else check_out(out, src, dim)
    groups = Ranges(resized(src.shape, dim, length), indptr)
    if groups.count != src.size(dim):
        raise ArgumentError(f"indptr has {groups.count} ranges, but src has {src.size(dim)} slices along axis {dim}")
    if out is None:
        return groups.spread(src)
    covered = groups.spread(src.new_ones((*src.shape[: dim + 1], *[1] * (src.dim() - dim - 1)), dtype=torch.bool))
    return out.copy_(torch.where(covered, groups.spread(src), out))
