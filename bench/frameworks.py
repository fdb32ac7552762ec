"""Races Flexor inside PyTorch and JAX against PyG and JAX's own ops, and prints a table as Markdown.

usage: frameworks.py MATCH THREADS...
"""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import race
from eager import LARGE_SEGMENTS, duration, jitted, segment_name

import flexor

EDGES, WIDTH, HEADS, CHECKED_STEPS = 200_000, 64, 4, 3
NODE_COUNTS = [10_000, 20_000]  # The dense layers, which both sides share, take time in proportion to this.
SMALL_NODES, SMALL_EDGES = 300, 1300

# Each way in. Its call returns what is compared. Of the contestants, "Flexor" comes first and its peer second.
Ways = dict[str, Callable[[], Any]]


def import_pyg() -> Any:
    """PyG 2.8 calls torch.jit.script as it is imported, which PyTorch 2.16 no longer has."""
    import torch

    with mock.patch.object(torch.jit, "script", lambda target: target, create=True):
        import torch_geometric
    return torch_geometric


def random_edges(nodes: int, edges: int) -> Any:
    """Distinct and in no order. Each node has a loop, so that no layer spends its time on adding them."""
    import torch

    random = np.random.default_rng(0)
    sources, hops = np.divmod(random.choice(nodes * (nodes - 1), edges - nodes, replace=False), nodes - 1)
    pairs = np.hstack([[sources, (sources + hops + 1) % nodes], [np.arange(nodes)] * 2])
    return torch.from_numpy(np.ascontiguousarray(random.permutation(pairs, axis=1)))


def network(name: str) -> Any:
    import torch

    layers = import_pyg().nn
    layer = {
        "GraphSAGE": partial(layers.SAGEConv, WIDTH, WIDTH),
        "GAT": partial(layers.GATConv, WIDTH, WIDTH // HEADS, heads=HEADS, add_self_loops=False),
    }[name]

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first, self.second = layer(), layer()

        def forward(self, x: Any, edges: Any) -> Any:
            return self.second(self.first(x, edges).relu(), edges)

    return Network()


def training(name: str, nodes: int, compiled: bool) -> Ways:
    import torch

    import flexor.pyg

    torch.manual_seed(0)
    torch.compiler.reset()
    stock, edge_index = network(name), random_edges(nodes, EDGES)
    x, labels = torch.randn(nodes, WIDTH), torch.randint(WIDTH, (nodes,))

    def stepper(model: Any, edges: Any) -> Callable[[], Any]:
        optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)

        def loss_of() -> Any:
            return torch.nn.functional.cross_entropy(model(x, edges), labels)

        forward = torch.compile(loss_of, fullgraph=True, dynamic=False) if compiled else loss_of

        def step() -> Any:
            optimizer.zero_grad()
            loss = forward()
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step

    ways = {
        "Flexor": stepper(flexor.pyg.fuse(copy.deepcopy(stock)), edge_index),
        "PyG": stepper(copy.deepcopy(stock), edge_index),
    }
    if name == "GraphSAGE" and not compiled:  # torch.compile takes no sparse tensors, and GAT fuses nothing for them.
        adjacency = import_pyg().utils.to_torch_csr_tensor(edge_index.flip(0), size=nodes)
        ways["PyG on a CSR matrix"] = stepper(copy.deepcopy(stock), adjacency)
    return ways


def small_sum() -> Ways:
    import torch

    from flexor import torch_scatter

    torch.manual_seed(0)
    messages, given = torch.randn(SMALL_EDGES, WIDTH, requires_grad=True), torch.randn(SMALL_NODES, WIDTH)
    index = torch.randint(SMALL_NODES, (SMALL_EDGES,))

    def both_passes(function: Callable[..., Any], *arguments: object) -> Any:
        sums = function(messages, index, *arguments)
        return sums.detach(), *torch.autograd.grad(sums, messages, given)

    return {
        "Flexor": partial(both_passes, flexor.segment_sum, SMALL_NODES),
        "PyG": partial(both_passes, import_pyg().utils.scatter, 0, SMALL_NODES),
        "flexor.torch_scatter": partial(both_passes, torch_scatter.scatter_sum, 0, None, SMALL_NODES),
    }


def under_jit(kind: str, rows: int, width: int, count: int, order: str) -> Ways:
    import jax

    random = np.random.default_rng(0)
    data = random.random((rows, width) if width > 1 else rows, np.float32)
    ids = (random.zipf(1.2, rows) - 1) % count if order == "Zipf" else random.integers(0, count, rows)
    data, ids = jax.numpy.asarray(data), jax.numpy.asarray(np.sort(ids) if order == "sorted" else ids, np.int32)
    ours = partial(getattr(flexor, f"segment_{kind}"), num_segments=count, fill=-np.inf if kind == "max" else None)
    theirs = partial(getattr(jax.ops, f"segment_{kind}"), num_segments=count, indices_are_sorted=order == "sorted")
    return {
        "Flexor": jitted(ours, data, ids),
        "JAX": jitted(theirs, data, ids),
        "JAX: promise_in_bounds": jitted(partial(theirs, mode="promise_in_bounds"), data, ids),
    }


WORKS: dict[str, Callable[[], Ways]] = {
    **{
        f"{name} step, {nodes:,} nodes, {mode}": partial(training, name, nodes, mode == "compiled")
        for name in ("GraphSAGE", "GAT")
        for nodes in NODE_COUNTS
        for mode in ("eager", "compiled")
    },
    f"sum of {SMALL_EDGES:,} edges, forward and backward": small_sum,
    **{
        f"jax.jit: {segment_name(kind, *size)}": partial(under_jit, kind, *size)
        for kind in ("max", "sum")
        for size in LARGE_SEGMENTS
    },
}


def answers(call: Callable[[], Any], repeats: int) -> np.ndarray:
    results = [call() for _ in range(repeats)]
    return np.concatenate([np.ravel(part) for each in results for part in (each if type(each) is tuple else [each])])


def enter(name: str) -> list[str]:
    """In a worker: returns the contestants. A training step's later losses show that its gradients are right."""
    flexor.set_threads(race.threads)
    race.entries.clear()
    ways, repeats = WORKS[name](), CHECKED_STEPS if " step" in name else 1
    ours = answers(ways["Flexor"], repeats)
    # JAX's long float32 sums drift.
    tolerance = 1e-2 if "segment sum" in name else 0 if "segment max" in name else 1e-4
    for way, call in ways.items():
        if way != "Flexor":
            np.testing.assert_allclose(
                ours, answers(call, repeats), tolerance, tolerance / 10, err_msg=f"{name}: {way}"
            )
        race.entries[way] = [call]
    return list(dict.fromkeys(map(race.contestant_of, ways)))


def main(match: str, thread_counts: list[int]) -> None:
    workers = [race.Worker(threads) for threads in thread_counts]
    print("\n| work | Flexor | peer | speed-up | also |\n|---|--:|--:|--:|---|")
    for name in WORKS:
        if match in name:
            contestants = [worker.call(enter, name) for worker in workers][0]
            times = race.race(workers)
            ours, peer, *others = (times[contestant] for contestant in contestants)
            cells = [name, f"{duration(ours)} ({ours.threads})", f"{peer.way}, {duration(peer)} ({peer.threads})"]
            cells.append(f"{peer.seconds / ours.seconds:.2f}x")
            cells.append("; ".join(f"{other.way}, {duration(other)} ({other.threads})" for other in others))
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], list(map(int, sys.argv[2:])))
