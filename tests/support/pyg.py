"""PyG 2.8 calls torch.jit.script as it is imported, to mark two classes. PyTorch 2.16 no longer has that function."""

from unittest import mock

import torch


def import_pyg():
    with mock.patch.object(torch.jit, "script", lambda target: target, create=True):
        import torch_geometric
    return torch_geometric
