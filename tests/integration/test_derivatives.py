"""On every route, a tensor that needs a gradient gets the right one, or the call raises."""

import io

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional

import rowcl
import rowcl.torch as rt
from rowcl import torch_scatter

X = torch.arange(1.0, 7).reshape(3, 2)
DST, FIRST, MASK = X.clone(), X[:1], X > 2

# Each takes a tensor of one number where a plain number is expected.
AS_A_NUMBER = {
    "alpha of a gather": lambda module, t: module.gather_rows(X, [0], alpha=t),
    "alpha of a scatter": lambda module, t: module.scatter_rows(DST, [0], FIRST, alpha=t),
    "empty of spans": lambda module, t: module.span_reduce(X, [1], [1], empty=t),
    "empty of all spans": lambda module, t: module.all_spans(X, 2, layout="padded", empty=t),
    "empty of groups": lambda module, t: module.group_reduce(X, [0, 2, 2], empty=t),
    "weights": lambda module, t: module.span_reduce(X, [0], [3], weights=[t, 1.0, 2.0]),
    "scores": lambda module, t: module.group_reduce(X, [0, 0, 0], "mean", scores=(t, t, t)),
    "a source": lambda module, t: module.scatter_rows(DST, [0], [[t, t]]),
    "a branch": lambda module, t: module.where(MASK, X, [t, t]),
}


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
@pytest.mark.parametrize("module", [rowcl, rt])
@pytest.mark.parametrize("use", AS_A_NUMBER)
def test_a_derivative_is_never_dropped_with_a_number(module, use):
    def call(t):
        return AS_A_NUMBER[use](module, t).sum()

    two = torch.tensor(2.0)
    with pytest.raises(rowcl.Error, match="would be lost"):
        call(two.clone().requires_grad_())
    with forward_ad.dual_level(), pytest.raises(rowcl.Error, match="would be lost"):
        call(forward_ad.make_dual(two, two))
    with pytest.raises(rowcl.Error, match="would be lost"):
        torch.func.grad(call)(two)
    assert call(two) == call(2.0)


def test_a_sparse_bag_has_second_derivatives():
    def penalty_gradients(bag):
        table, weights = X.clone().requires_grad_(), torch.tensor([1.0, 2, 3], requires_grad=True)
        total = bag(torch.tensor([2, 0, 2]), table, torch.tensor([0, 1]), weights).sum()
        (of_weights,) = torch.autograd.grad(total, weights, create_graph=True)
        return torch.autograd.grad(total + of_weights.square().sum(), table)[0].to_dense()

    def sparse(ids, table, offsets, weights):
        return rt.embedding_bag(
            ids, table, offsets, mode="sum", sparse=True, per_sample_weights=weights
        )

    def plain(ids, table, _, weights):
        return table[ids] * weights[:, None]

    assert torch.equal(penalty_gradients(sparse), penalty_gradients(plain))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "function",
    [
        lambda ids: rt.embedding_bag(ids, torch.ones(5, 2), torch.tensor([0])),
        lambda ids: rt.group_reduce(ids.float(), ids),
        lambda ids: rt.gather_rows(torch.ones(5), ids, alpha=ids.sum()),
        lambda ids: torch_scatter.scatter(ids.float(), ids),
    ],
)
def test_a_jit_trace_that_would_keep_a_size_or_a_value_is_refused(function):
    with pytest.raises(rowcl.Error, match=r"torch\.jit\.trace"):
        torch.jit.trace(function, torch.tensor([1, 2]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "function",
    [
        lambda x, ids: rt.group_reduce(x, ids, count=3, weights=x),
        lambda x, ids: rt.group_softmax(x, ids),
        lambda x, ids: rt.span_reduce(x, ids, ids + 1, index=ids, weights=x),
        lambda x, ids: rt.scatter_rows(x, ids, 1.0, op="add"),
        lambda x, ids: rt.put_along_axis(x, ids, x, 0),
        lambda x, ids: rt.compress(ids > 1, rt.where(ids > 1, x, 0), 0),
        lambda x, ids: rt.masked_scatter(x, ids > 1, rt.masked_select(x, ids > 0)),
        lambda x, ids: rt.all_spans(rt.top_k(x, 2)[0], 2),
    ],
)
def test_any_other_jit_trace_serves_other_sizes(function):
    traced = torch.jit.trace(function, (torch.rand(3), torch.tensor([1, 2, 0])))
    arguments = torch.arange(5.0), torch.tensor([2, 0, 1, 2, 2])
    assert torch.equal(traced(*arguments), function(*arguments))


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_gradient_follows_the_numpy_index_of_its_forward_pass():
    x, index = X.clone().requires_grad_(), np.array([0, 0])
    result = torch.compile(lambda x, index: rt.gather_rows(x, index), fullgraph=True)(x, index)
    index[:] = 2
    result.sum().backward()
    assert x.grad[:, 0].tolist() == [2, 0, 0]


@pytest.mark.filterwarnings("ignore")
def test_groups_still_skip_when_their_tensor_is_copied_or_saved():
    padded = rowcl.Groups([0, -1, 0], negative="skip")

    class Pool(torch.nn.Module):
        def forward(self, x):
            shares = rt.group_softmax(x * 0, padded)
            return rt.group_reduce(x, padded) + rt.group_reduce(
                shares, [0, 0, 0], count=1, index=padded
            )

    x = X.clone().requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        Pool()(x).sum().backward()
    assert x.grad[:, 0].tolist() == [1, 0, 1]
    saved = io.BytesIO()
    torch.export.save(torch.export.export(Pool(), (X,)), saved)
    assert torch.export.load(saved).module()(X).tolist() == [[7, 9]]


def test_complex_sums_have_pytorchs_gradients():
    x = torch.randn(3, 2, dtype=torch.complex128, requires_grad=True)
    weights = torch.randn(3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x, weights: rt.group_reduce(x, [1, 0, 1], weights=weights), (x, weights)
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.uint32, torch.int64])
def test_padding_gets_no_row_of_a_sparse_gradient(dtype):
    bag = rt.EmbeddingBag(5, 2, mode="sum", sparse=True, padding_idx=0)
    bag(torch.tensor([[3, 0, 0]]).to(dtype)).sum().backward()
    assert bag.weight.grad.is_coalesced()
    assert bag.weight.grad.indices().tolist() == [[3]]


def test_a_sparse_gradient_of_only_padding_can_be_added_to():
    bag = rt.EmbeddingBag(5, 2, mode="sum", sparse=True, padding_idx=0)
    for ids in [[0, 0]], [[1, 2]]:
        bag(torch.tensor(ids)).sum().backward()
    assert bag.weight.grad.to_dense()[:, 0].tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize("padding", [None, 0])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_offsets_start_at_zero_as_in_pytorch(padding, dtype):
    ids, offsets = torch.tensor([0, 1, 2, 1], dtype=dtype), torch.tensor([1, 3], dtype=dtype)
    with pytest.raises(RuntimeError, match="offsets"):
        functional.embedding_bag(ids, X, offsets, padding_idx=padding)
    with pytest.raises(ValueError, match=r"offsets\[0\] is 1"):
        rt.embedding_bag(ids, X, offsets, padding_idx=padding)
