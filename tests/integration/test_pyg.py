"""An accelerated model of PyTorch Geometric against the stock one."""

import copy
import itertools
import pickle

import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex, nn

import rowcl
from rowcl import _pyg_layers
from rowcl.pyg import accelerate, describe

pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.jit", "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:Sparse"
)
NODES, WIDTH = 12, 4
YES_NO = [False, True]
REDUCERS = {"aggr": ["sum", "mean", "max", "min"], "flow": ["source_to_target", "target_to_source"]}
ATTENTION = {
    "heads": [1, 3],
    "concat": YES_NO,
    "negative_slope": [0.2, 0.5],
    "dropout": [0, 0.5],
    "add_self_loops": YES_NO,
    "edge_dim": [None, 1, 2],
    "fill_value": ["mean", 1.0],
    "bias": YES_NO,
    "residual": YES_NO,
    "aggr": ["sum", "mean"],
    "flow": REDUCERS["flow"],
}
OPTIONS = {
    "GCNConv": {"improved": YES_NO, "cached": YES_NO, "normalize": YES_NO, "bias": YES_NO}
    | {"add_self_loops": [None, False]}
    | REDUCERS,
    "SAGEConv": {"normalize": YES_NO, "root_weight": YES_NO, "project": YES_NO, "bias": YES_NO}
    | REDUCERS,
    "GINConv": {"eps": [0, 0.5], "train_eps": YES_NO} | REDUCERS,
    "GraphConv": {"bias": YES_NO} | REDUCERS,
    "LGConv": {"normalize": YES_NO} | REDUCERS,
    "GATConv": ATTENTION,
    "GATv2Conv": ATTENTION | {"share_weights": YES_NO},
}
WEIGHTED = "GCNConv", "GraphConv", "LGConv"
each_layer = pytest.mark.parametrize("name", OPTIONS)


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Graphs of any size go to rowcl here. Lists its reductions."""
    monkeypatch.setattr(_pyg_layers, "FEWEST_FUSED", 0)
    monkeypatch.setattr(_pyg_layers, "FEWEST_AGGREGATED", 0)
    seen, reduce = [], _pyg_layers.rt.group_reduce

    def listed(*arguments, **more):
        seen.append(1)
        return reduce(*arguments, **more)

    monkeypatch.setattr(_pyg_layers.rt, "group_reduce", listed)
    torch.manual_seed(0)
    return seen


def new_layer(name, inputs=WIDTH, **options):
    sizes = {"GINConv": [torch.nn.Linear(WIDTH, 5)], "LGConv": []}.get(name, [inputs, 5])
    return getattr(nn, name)(*sizes, **options).double()


def features(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def graphs():
    """The last nodes are isolated. There are self loops and duplicates, or no edges at all."""
    edges = torch.randint(NODES - 2, (2, 30))
    edges[:, :4] = torch.tensor([[3, 3, 1, 1], [3, 3, 5, 5]])
    return edges, edges[:, :0]


def both_passes(model, *inputs, **more):
    torch.manual_seed(1)
    result = model(*inputs, **more)
    given = itertools.chain(*[each if isinstance(each, tuple) else [each] for each in inputs])
    leaves = [
        each for each in (*given, *model.parameters()) if each is not None and each.requires_grad
    ]
    loss = (result * torch.arange(result.numel()).view(result.shape).sin()).sum()
    return result, torch.autograd.grad(loss, leaves, materialize_grads=True)


def assert_alike(stock, *inputs, **more):
    ours = accelerate(copy.deepcopy(stock))
    assert_close(both_passes(ours, *inputs, **more), both_passes(stock, *inputs, **more))


@each_layer
def test_a_fused_layer_is_the_stock_one_over_its_options(name, calls):
    for turn in range(48):
        options = {
            key: values[torch.randint(len(values), ())] for key, values in OPTIONS[name].items()
        }
        for edges in graphs():
            more = []
            if options.get("edge_dim"):
                more = [features(edges.shape[1], options["edge_dim"])]
            elif name in WEIGHTED and turn % 2 and options["aggr"] in ("sum", "mean"):
                more = [features(edges.shape[1]).detach().exp().requires_grad_()]
            layer = new_layer(name, **options)
            calls.clear()
            assert_alike(layer, features(NODES, WIDTH), edges, *more)
            # A max or a min of weighted messages stays with PyG.
            is_normalised = name in ("GCNConv", "LGConv") and options["normalize"]
            assert calls or (is_normalised and options["aggr"] in ("max", "min")), options
        torch.manual_seed(turn)


@pytest.mark.parametrize("name", [name for name in OPTIONS if name not in ("GCNConv", "LGConv")])
def test_a_bipartite_graph_is_fused(name, calls):
    edges = torch.stack([torch.randint(NODES, (30,)), torch.randint(6, (30,))])
    layer = new_layer(name, (WIDTH, WIDTH))
    assert_alike(layer, (features(NODES, WIDTH), features(7, WIDTH)), edges)
    assert calls
    if name != "GATv2Conv":
        assert_alike(layer, (features(NODES, WIDTH), None), edges, size=(NODES, 9))


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv"])
@pytest.mark.parametrize("targets", [NODES, 7])
def test_a_pair_of_features_flows_backwards_as_in_pyg(name, targets):
    options = {"root_weight" if name == "SAGEConv" else "add_self_loops": False}
    layer = new_layer(name, (WIDTH, WIDTH), flow="target_to_source", **options)
    assert_alike(
        layer, (features(NODES, WIDTH), features(targets, WIDTH)), torch.randint(7, (2, 30))
    )


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GINConv", "GraphConv", "LGConv"])
def test_a_batch_of_signals_shares_one_graph(name, calls):
    assert_alike(new_layer(name), features(3, NODES, WIDTH), graphs()[0])
    assert calls


@each_layer
@pytest.mark.filterwarnings("ignore:Converting sparse tensor")
def test_other_forms_of_edges_give_the_same(name):
    edges, x = graphs()[0].unique(dim=1).contiguous(), features(NODES, WIDTH)
    assert_alike(new_layer(name), x, EdgeIndex(edges, sparse_size=(NODES, NODES)))
    ones = torch.ones(edges.shape[1], dtype=torch.float64)
    assert_alike(
        new_layer(name), x, torch.sparse_coo_tensor(edges, ones, (NODES, NODES)).coalesce()
    )


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_attention_weights_can_be_asked_for(name):
    stock, inputs = new_layer(name, heads=2), (features(NODES, WIDTH), graphs()[0])
    ours = accelerate(copy.deepcopy(stock))
    assert_close(*(each(*inputs, return_attention_weights=True) for each in (ours, stock)))


@pytest.mark.parametrize(
    "aggr", ["sum", "mean", "max", "min", "var", "std", "softmax", ["mean", "std", "max"]], ids=str
)
def test_any_other_layer_aggregates_on_rowcl(aggr, calls):
    stock = nn.EdgeConv(torch.nn.Linear(2 * WIDTH, 5), aggr).double()
    for edges in graphs():
        assert_alike(stock, features(NODES, WIDTH), edges)
    assert calls
    assert describe(accelerate(stock)) == {"": "aggregates on rowcl"}


def new_model():
    layers = [(nn.GCNConv(WIDTH, 6), "x, edges -> x"), (nn.GATConv(6, 3, 2), "x, edges -> x")]
    return nn.Sequential("x, edges", [*layers, (nn.GENConv(6, 6, learn_t=True), "x, edges -> x")])


def test_a_checkpoint_goes_both_ways_and_the_model_copies_and_pickles(calls):
    stock, ours = new_model().double(), accelerate(new_model().double())
    inputs = features(NODES, WIDTH), graphs()[0]
    for source, target in (stock, ours), (accelerate(new_model().double()), stock):
        target.load_state_dict(source.state_dict())
        assert_close(target(*inputs), source(*inputs))
    assert repr(ours) == repr(stock)
    for twin in copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)), accelerate(ours):
        assert [*describe(twin).values()] == ["fused", "fused", "aggregates on rowcl"]
        assert_close(both_passes(twin, *inputs), both_passes(ours, *inputs))
    # PyG's own classes are as they were.
    calls.clear()
    stock(*inputs)
    new_model().double()(*inputs)
    assert not calls


def test_the_model_trains_under_autocast():
    stock, inputs = new_model(), (torch.randn(NODES, WIDTH), graphs()[0])
    ours = accelerate(copy.deepcopy(stock))
    with torch.autocast("cpu"):
        results = [both_passes(each, *inputs) for each in (ours, stock)]
    assert_close(results[0][0], results[1][0], atol=0.1, rtol=0.1)
    assert all(each.isfinite().all() for each in results[0][1])


@each_layer
def test_a_fused_layer_compiles_whole(name, monkeypatch):
    monkeypatch.undo()
    torch.compiler.reset()
    options = {"add_self_loops": False} if "add_self_loops" in OPTIONS[name] else {}
    stock = new_layer(
        name, flow="target_to_source" if name == "GINConv" else "source_to_target", **options
    )
    graphs = []

    def listing(graph, _):
        graphs.append(graph.code)
        return graph

    ours = torch.compile(accelerate(copy.deepcopy(stock)), backend=listing, fullgraph=True)
    inputs = features(NODES, WIDTH), torch.randint(NODES, (2, 40_000))
    assert_close(both_passes(ours, *inputs), both_passes(stock, *inputs))
    assert "rowcl" in graphs[0]


def through_numpy(edges):
    edges.numpy()[1, 7:] = 11


def through_data(edges):
    edges.data[0, 7:] = 11


@pytest.mark.parametrize("change", [through_numpy, through_data, lambda edges: edges.add_(1)])
@pytest.mark.parametrize("name", ["SAGEConv", "GATConv", "GENConv"])
def test_edges_that_change_in_place_are_never_stale(name, change):
    stock, inputs = new_layer(name), (features(NODES, WIDTH), graphs()[0])
    ours = accelerate(copy.deepcopy(stock))
    before = ours(*inputs)
    change(inputs[1])
    assert_close(both_passes(ours, *inputs), both_passes(stock, *inputs))
    assert not torch.allclose(before, ours(*inputs))


def test_edges_that_were_sorted_in_inference_mode_serve_training():
    stock, inputs = new_layer("GATConv"), (features(NODES, WIDTH), graphs()[0])
    ours = accelerate(copy.deepcopy(stock))
    with torch.inference_mode():
        ours(*inputs)
    assert_close(both_passes(ours, *inputs), both_passes(stock, *inputs))


def test_edges_are_sorted_once_for_all_layers_and_steps(monkeypatch):
    made = []
    monkeypatch.setattr(
        "rowcl._pyg_edges.Groups", lambda *given: made.append(1) or rowcl.Groups(*given)
    )
    model, edges = accelerate(nn.GCN(WIDTH, WIDTH, 3).double()), graphs()[0]
    for _ in range(2):
        both_passes(model, features(NODES, WIDTH), edges.clone())
    assert len(made) == 2


class Doubling(nn.SAGEConv):
    def message(self, x_j):
        return 2 * x_j


def test_what_is_not_fully_known_runs_as_it_did_and_says_why(calls):
    hooked, explained = new_layer("SAGEConv"), new_layer("SAGEConv")
    layers = [Doubling(WIDTH, 5), new_layer("SAGEConv", aggr="median"), hooked, explained]
    stock = torch.nn.ModuleList(layers).double()
    ours, inputs = accelerate(copy.deepcopy(stock)), (features(NODES, WIDTH), graphs()[0])
    mask = torch.randn(30, dtype=torch.float64)
    for model in ours, stock:
        model[2].register_message_forward_hook(lambda _layer, _inputs, messages: 3 * messages)
        model[3].explain = True
        model[3]._edge_mask, model[3]._loop_mask = mask, torch.ones(30, dtype=torch.bool)
    for pair in zip(ours, stock, strict=True):
        assert_close(*(both_passes(each, *inputs) for each in pair))
    assert not calls
    assert [*describe(ours).values()] == [
        "unchanged: it has its own message",
        "unchanged: rowcl has nothing for its MedianAggregation",
        "unchanged for now: it has hooks",
        "unchanged for now: it is being explained or decomposed",
    ]
    ours[3].explain = False
    ours[3](*inputs)
    assert calls


def test_a_small_graph_stays_with_pyg(calls, monkeypatch):
    monkeypatch.setattr(_pyg_layers, "FEWEST_FUSED", 1000)
    assert_alike(new_layer("SAGEConv"), features(NODES, WIDTH), graphs()[0])
    assert not calls


def test_an_edge_to_no_node_is_an_index_error():
    with pytest.raises(IndexError):
        accelerate(new_layer("SAGEConv"))(features(NODES, WIDTH), torch.tensor([[0], [NODES]]))
