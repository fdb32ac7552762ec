"""A layer that flexor.pyg has fused gives the results and gradients of PyG's own."""

import copy
import functools
import pickle
import re

import pytest
import torch
from torch.testing import assert_close

from flexor import pyg
from support.pyg import import_pyg

geometric = import_pyg()
nn = geometric.nn

NODES, EDGES, WIDTH = 7, 20, 4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def calls(monkeypatch):
    """An entry for each call that took the fused path."""
    seen, propagate = [], pyg.propagate
    monkeypatch.setattr(pyg, "propagate", lambda *arguments: seen.append(1) or propagate(*arguments))
    return seen


def features(*shape):
    return torch.rand(shape or (NODES, WIDTH), dtype=torch.float64).add(0.1).requires_grad_()


def edges(targets=NODES, count=EDGES):
    """The last target has none."""
    return torch.stack([torch.randint(NODES, (count,)), torch.randint(targets - 1, (count,))])


def assert_same(ours, stock, *arguments, **keywords):
    def outcome(layer):
        torch.manual_seed(1)
        result = layer(*arguments, **keywords)
        inputs = [x for x in torch.utils._pytree.tree_leaves(arguments) if getattr(x, "requires_grad", False)]
        return result, torch.autograd.grad(result.sin().sum(), [*inputs, *layer.parameters()], materialize_grads=True)

    assert_close(outcome(ours), outcome(stock))


def assert_fuses_alike(stock, *arguments, **keywords):
    assert_same(pyg.fuse(copy.deepcopy(stock.double())), stock, *arguments, **keywords)


@pytest.mark.parametrize("reduce", ["sum", "add", "mean", "min", "max"])
@pytest.mark.parametrize("heads", [None, (), (2,)])
def test_propagate(reduce, heads):
    x, edge_index = features(NODES, 2, 3), edges(5)
    inputs = [x] if heads is None else [x, features(EDGES, *heads)]
    messages = x[edge_index[0]] * (1 if heads is None else inputs[1].view(EDGES, -1, 1))
    results = (
        pyg.propagate(x, edge_index, *inputs[1:], reduce=reduce, dim_size=5),
        geometric.utils.scatter(messages, edge_index[1], 0, 5, reduce),
    )
    assert_close(*[(result, torch.autograd.grad(result.sin().sum(), inputs)) for result in results])


@pytest.mark.parametrize("edge_index", [[[0], [-1]], [[-1], [0]], [[0], [NODES]], [[NODES], [0]], [[0], [0], [0]]])
def test_bad_edges_are_refused(edge_index):
    with pytest.raises(ValueError, match=r"-1|7|\[3, 1\]"):
        pyg.propagate(features(), torch.tensor(edge_index))


UNWEIGHTED = {
    "SAGEConv": lambda: nn.SAGEConv(WIDTH, 3),
    "SAGEConv max": lambda: nn.SAGEConv(WIDTH, 3, aggr="max"),
    "GINConv": lambda: nn.GINConv(torch.nn.Linear(WIDTH, 3)),
    "MFConv": lambda: nn.MFConv(WIDTH, 3),
    "GraphConv": lambda: nn.GraphConv(WIDTH, 3, aggr="mean"),
    "GATConv": lambda: nn.GATConv(WIDTH, 3, heads=2, dropout=0.3),
    "GATv2Conv": lambda: nn.GATv2Conv(WIDTH, 3, heads=2, concat=False),
}
WEIGHTED = {
    "GCNConv": lambda: nn.GCNConv(WIDTH, 3),
    "GraphConv": lambda: nn.GraphConv(WIDTH, 3),
    "GatedGraphConv": lambda: nn.GatedGraphConv(WIDTH, 2),
    "ARMAConv": lambda: nn.ARMAConv(WIDTH, 3, 2),
    "LGConv": nn.LGConv,
    "APPNP": lambda: nn.APPNP(2, 0.1),
    "SGConv": lambda: nn.SGConv(WIDTH, 3, 2),
    "SSGConv": lambda: nn.SSGConv(WIDTH, 3, 0.1),
    "TAGConv": lambda: nn.TAGConv(WIDTH, 3),
    "MixHopConv": lambda: nn.MixHopConv(WIDTH, 3),
    "ChebConv": lambda: nn.ChebConv(WIDTH, 3, 2),
    "GATConv": lambda: nn.GATConv(WIDTH, 3, heads=2, edge_dim=1),
}


def test_every_layer_that_is_fused_is_tested():
    assert {name.split()[0] for name in [*UNWEIGHTED, *WEIGHTED]} == set(pyg._WEIGHTS) - {"MessagePassing"}


@pytest.mark.parametrize("name", UNWEIGHTED)
def test_layers_on_plain_bipartite_and_empty_graphs(name, calls):
    layer = UNWEIGHTED[name]()
    assert_fuses_alike(layer, features(), edges())
    assert_fuses_alike(layer, features(), edges(count=0))
    assert_fuses_alike(layer, features(), geometric.EdgeIndex(edges(), sparse_size=(NODES, NODES)))
    assert_fuses_alike(layer, (features(), features(5, WIDTH)), edges(5))
    assert len(calls) == 4


@pytest.mark.parametrize("name", WEIGHTED)
def test_layers_with_edge_weights(name, calls):
    assert_fuses_alike(WEIGHTED[name](), features(), edges(), features(EDGES))
    assert calls


def test_sizes_and_batches(calls):
    assert_fuses_alike(nn.SAGEConv(WIDTH, 3), (features(), None), edges(5), size=(NODES, 5))
    assert_fuses_alike(nn.GATConv(WIDTH, 3), (features(), None), edges(5), size=(NODES, 5))
    assert_fuses_alike(nn.GCNConv(WIDTH, 3), features(2, NODES, WIDTH), edges())
    assert len(calls) == 3
    with pytest.raises(ValueError, match="expected size 3"):
        pyg.fuse(nn.SAGEConv(WIDTH, 3).double())(features(), edges(), size=(3, NODES))


class Doubling(nn.SAGEConv):
    def message(self, x_j):
        return 2 * x_j


class Disguised(nn.SAGEConv):
    @functools.wraps(nn.SAGEConv.message)
    def message(self, x_j):
        return 2 * x_j


class Updating(nn.SAGEConv):
    def update(self, inputs):
        return inputs + 1


class Propagating(nn.SAGEConv):
    def propagate(self, edge_index, x, size):
        return x[0]


@pytest.mark.parametrize(
    "make",
    [
        Doubling,
        Disguised,
        Updating,
        Propagating,
        functools.partial(nn.SAGEConv, aggr="std"),
        functools.partial(nn.SAGEConv, aggr=["sum", "max"]),
        functools.partial(nn.SAGEConv, flow="target_to_source"),
        functools.partial(nn.GCNConv, decomposed_layers=2),
        nn.TransformerConv,
    ],
)
def test_other_layers_are_left_alone(make, calls):
    with pytest.warns(UserWarning, match="no layer that it can fuse"):
        assert_fuses_alike(make(WIDTH, WIDTH), features(), edges())
    assert not calls


def explain(layer):
    layer.explain, layer._edge_mask = True, torch.linspace(-1, 1, EDGES)


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: setattr(layer, "message", lambda x_j: 2 * x_j),
        lambda layer: setattr(layer, "aggr_module", nn.aggr.StdAggregation()),
        lambda layer: layer.register_message_forward_hook(lambda _, inputs, output: 2 * output),
        lambda layer: layer.aggr_module.register_forward_hook(lambda _, inputs, output: 2 * output),
        explain,
    ],
)
def test_a_layer_that_changes_after_it_was_fused(change, calls):
    stock = nn.SAGEConv(WIDTH, 3).double()
    ours = pyg.fuse(copy.deepcopy(stock))
    change(stock), change(ours)
    assert_same(ours, stock, features(), edges())
    assert not calls


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_sparse_matrix_takes_pygs_path(calls):
    assert_fuses_alike(
        nn.GINConv(torch.nn.Identity()),
        features(),
        geometric.utils.to_torch_csc_tensor(edges(), size=NODES).double().t(),
    )
    assert not calls


def test_copies_stay_fused_and_have_the_same_state(calls):
    stock = nn.GAT(WIDTH, WIDTH, 2, heads=2).double()
    ours = pyg.fuse(pyg.fuse(copy.deepcopy(stock)))
    assert_close(ours.state_dict(), stock.state_dict())
    for other in copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)):
        assert_same(other, stock, features(), edges())
        assert other.convs[0].propagate.args[0] is other.convs[0]
    assert len(calls) == 4


class Network(torch.nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, x, edge_index):
        for layer in self.layers:
            x = layer(x, edge_index)
        return x


@pytest.mark.parametrize("backend", ["eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_with_no_graph_break(backend):
    def recording(graph, inputs):
        codes.append(graph.code)
        return torch._dynamo.lookup_backend(backend)(graph, inputs)

    torch.compiler.reset()
    stock, codes = Network(nn.SAGEConv(WIDTH, WIDTH), nn.GCNConv(WIDTH, WIDTH), nn.GATConv(WIDTH, 3, 2)).double(), []
    compiled = torch.compile(pyg.fuse(copy.deepcopy(stock)), fullgraph=True, dynamic=True, backend=recording)
    assert_same(compiled, stock, features(), edges())
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(compiled, stock, features(11, WIDTH), edges(count=31))
    assert re.findall(r"segment_(\w+)\(", codes[-1]) == ["mean", "sum", "softmax", "sum"]
