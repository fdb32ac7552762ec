"""Statistics and normalisations of groups. Their arguments are those of `scatter`."""

from flexor.torch_scatter.composite.logsumexp import scatter_logsumexp
from flexor.torch_scatter.composite.softmax import scatter_log_softmax, scatter_softmax
from flexor.torch_scatter.composite.std import scatter_std

__all__ = ["scatter_log_softmax", "scatter_logsumexp", "scatter_softmax", "scatter_std"]
