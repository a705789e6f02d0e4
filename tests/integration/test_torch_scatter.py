"""`rowcl.torch_scatter` stands in for the package: in TorchScript, and under its name."""

import inspect
import io

import pytest
import torch
from torch.testing import assert_close

from helpers import python
from rowcl import torch_scatter

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")
FUNCTIONS = [name for name in torch_scatter.__all__ if name != "broadcast"]


def arguments(name):
    rows = 3 if name.startswith("gather") else 6
    x = torch.randn(rows, generator=torch.Generator().manual_seed(0), requires_grad=True)
    return x, torch.tensor([0, 2, 2, 6] if name.endswith("csr") else [0, 0, 2, 2, 2, 2])


def with_gradient(function, x, *rest, **more):
    results = function(x, *rest, **more)
    results = results if isinstance(results, tuple) else (results,)
    return *results, *torch.autograd.grad(results[0].square().sum(), x)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_can_be_scripted_saved_and_loaded(name):
    function, stored = getattr(torch_scatter, name), io.BytesIO()
    torch.jit.save(torch.jit.script(function), stored)
    loaded = torch.jit.load(io.BytesIO(stored.getvalue()))
    # TorchScript stores no defaults.
    parameters = list(inspect.signature(function).parameters.values())[2:]
    defaults = {each.name: each.default for each in parameters}
    wanted = with_gradient(function, *arguments(name))
    # The third run is the optimised one.
    for _ in range(3):
        assert_close(with_gradient(loaded, *arguments(name), **defaults), wanted)
    if "out" in defaults:
        x, index = arguments(name)
        outs = torch.ones(2, len(wanted[0]))
        function(x.detach(), index, out=outs[0])
        loaded(x.detach(), index, **defaults | {"out": outs[1]})
        assert_close(*outs)


def test_a_script_keeps_a_call_that_only_writes_to_out():
    @torch.jit.script
    def twice(x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        out = torch.zeros(2)
        before = out + 0
        torch_scatter.scatter_sum(x, index, 0, out)
        torch_scatter.scatter_sum(x, index, 0, out)
        return before + (out + 0)

    for _ in range(3):
        assert twice(torch.ones(3), torch.tensor([1, 0, 1])).tolist() == [2, 4]


def test_a_call_with_its_size_compiles_whole():
    def job(x, index):
        return torch_scatter.scatter_mean(x, index, dim_size=3)

    compiled = torch.compile(job, backend="aot_eager", fullgraph=True)
    assert_close(with_gradient(compiled, *arguments("")), with_gradient(job, *arguments("")))


UNDER_ITS_NAME = """
import sys, torch, rowcl.torch_scatter
sys.modules["torch_scatter"] = rowcl.torch_scatter

import torch_scatter.scatter, torch_scatter.segment_coo, torch_scatter.segment_csr
import torch_scatter.testing
from torch_scatter import __version__, scatter
from torch_scatter.composite import scatter_logsumexp, scatter_softmax
from torch_scatter.scatter import scatter_max
from torch_scatter.utils import broadcast
import torch_geometric
from torch_geometric.nn import GCNConv, SAGEConv

assert torch_geometric.typing.WITH_TORCH_SCATTER and __version__ == "2.1.2"
x, edges = torch.randn(5, 3), torch.randint(5, (2, 9))
assert broadcast(edges[0, :5], x, 0).shape == (5, 3)
assert torch.equal(scatter(x, edges[0, :5], 0, reduce="max"), scatter_max(x, edges[0, :5], 0)[0])
for layer in GCNConv(3, 4), GCNConv(3, 4, aggr="max"), SAGEConv(3, 4):
    torch.testing.assert_close(torch.jit.script(layer)(x, edges), layer(x, edges))
"""


def test_pyg_scripts_its_layers_with_it_installed_as_torch_scatter():
    run = python("-c", UNDER_ITS_NAME)
    assert run.returncode == 0, run.stderr
