"""Bags and `Groups` fit what PyTorch programs do with them."""

import io
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rowcl
import rowcl.torch as rt
from helpers import python

pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.jit", "ignore::FutureWarning", "ignore:Sparse invariant"
)


def both_bags(**settings):
    theirs, ours = torch.nn.EmbeddingBag(10, 3, **settings), rt.EmbeddingBag(10, 3, **settings)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


@pytest.mark.parametrize("has_offsets", [False, True])
def test_a_bag_exports_with_a_dynamic_batch(has_offsets):
    def inputs(bags):
        ids = torch.randint(10, (bags, 4))
        return (ids.flatten()[1:], 3 * torch.arange(bags)) if has_offsets else (ids,)

    theirs, ours = both_bags(padding_idx=2)
    sizes = [{0: torch.export.Dim(name)} for name in ("terms", "bags")[: 1 + has_offsets]]
    exported = torch.export.export(ours, inputs(5), dynamic_shapes=sizes).module()
    for given in map(inputs, (2, 9)):
        assert_close(exported(*given), theirs(*given))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("padding_idx", [None, 4])
def test_a_sparse_bag_compiles_whole(backend, padding_idx):
    torch.compiler.reset()
    theirs, ours = both_bags(sparse=True, padding_idx=padding_idx)
    ids = torch.tensor([[1, 4, 1], [4, 4, 4], [7, 1, 0]])
    for bags in theirs, torch.compile(ours, backend=backend, fullgraph=True):
        bags(ids).square().sum().backward()
    assert ours.weight.grad.is_sparse
    assert_close(ours.weight.grad.to_dense(), theirs.weight.grad.to_dense())


def test_a_bag_takes_a_jagged_batch():
    offsets = torch.tensor([0, 2, 2, 5])
    ids = torch.nested.nested_tensor_from_jagged(torch.tensor([1, 4, 9, 9, 0]), offsets)
    weights = torch.nested.nested_tensor_from_jagged(torch.rand(5), offsets)
    theirs, ours = both_bags(mode="sum")
    for more in {}, {"per_sample_weights": weights}:
        assert_close(ours(ids, **more), theirs(ids, **more))


def test_groups_of_tokens_and_their_experts_keep_their_shape():
    chosen = torch.tensor([[2, 0], [1, 2], [2, 1]])
    groups, table = rowcl.Groups(chosen, 4), torch.randn(4, 5, requires_grad=True)
    assert groups.order.tolist() == [1, 2, 5, 0, 3, 4]
    assert groups.offsets.tolist() == [0, 1, 3, 6, 6]
    for each in groups, pickle.loads(pickle.dumps(groups)):
        ours, theirs = rt.gather_rows(table, each), table[chosen]
        assert_close(ours, theirs)
        assert_close(*(torch.autograd.grad(rows.square().sum(), table) for rows in (ours, theirs)))
    assert rt.group_reduce(torch.ones(6), groups).tolist() == [1, 2, 3, 0]


def test_a_row_of_an_edge_index_is_a_tensor_like_any_other():
    from torch_geometric import EdgeIndex

    edges = EdgeIndex([[0, 1, 1], [2, 0, 2]], sparse_size=(3, 3))
    x = torch.tensor([1.0, 2, 4], requires_grad=True)
    for sources, targets in edges, map(rowcl.Groups, edges):
        assert rt.group_reduce(x, targets, index=sources).tolist() == [2, 0, 3]


LOADING = """
import sys, {}
state = torch.load(sys.argv[1])
assert rowcl.group_reduce(torch.ones(3), state["groups"]).tolist() == [0, 2]
assert state["plan"].gather([torch.arange(5)]).tolist() == [3, 1]
assert state["sampler"].draw(2).tolist() == [1, 1]
"""


@pytest.mark.parametrize("imports", ["torch, rowcl", "rowcl, torch, rowcl.torch"])
def test_a_checkpoint_loads_with_pytorchs_defaults(tmp_path, imports):
    state = {
        "groups": rowcl.Groups(torch.tensor([1, -1, 1]), negative="skip"),
        "plan": rowcl.RowPlan(np.array([3, 1]), 5),
        "sampler": rowcl.Sampler(torch.tensor([0, 1], dtype=torch.bfloat16)),
    }
    torch.save(state, tmp_path / "state.pt")
    run = python("-c", LOADING.format(imports), tmp_path / "state.pt")
    assert run.returncode == 0, run.stderr


def test_loading_makes_nothing_but_rowcls_own_objects():
    class Other:
        def __reduce__(self):
            return rowcl._pickles.restore, (2, "set_threads", "numpy", {"count": 1})

    stored = io.BytesIO()
    torch.save(Other(), stored)
    with pytest.raises(rowcl.Error, match="makes none of rowcl's objects"):
        torch.load(io.BytesIO(stored.getvalue()))


AS_RELEASED = """
import sys, torch

schema = "(Tensor x, Tensor ids, Tensor? index, str negative, SymInt count, Tensor? factors, "
schema += "bool scored, str op, int ddof, Scalar? empty, ScalarType dtype, "
schema += "int axis, int ctx) -> Tensor"
torch.library.define("rowcl::group_reduce", schema)
torch.library.register_fake("rowcl::group_reduce", lambda x, *_: x.new_empty(2))

class Model(torch.nn.Module):
    def forward(self, x, ids):
        rest = None, "error", 2, None, False, "max", 0, None, torch.float32, 0, 0
        return torch.ops.rowcl.group_reduce(x, ids, *rest)

torch.export.save(torch.export.export(Model(), (torch.ones(3), torch.arange(3))), sys.argv[1])
"""


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
def test_a_program_exported_with_the_operators_of_0_3_0_still_runs(tmp_path):
    run = python("-c", AS_RELEASED, tmp_path / "model.pt2")
    assert run.returncode == 0, run.stderr
    x = torch.tensor([1.0, 2, 4], requires_grad=True)
    result = torch.export.load(tmp_path / "model.pt2").module()(x, torch.tensor([0, 1, 0]))
    result.sum().backward()
    assert (result.tolist(), x.grad.tolist()) == ([4, 2], [0, 1, 1])
