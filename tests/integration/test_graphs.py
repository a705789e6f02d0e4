"""Groups, bags and the names of torch_scatter in PyTorch programs."""

import copy
import gc
import weakref

import pytest
import torch
from torch.testing import assert_close

import rowcl
import rowcl.torch as rt
from rowcl import torch_scatter

pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.jit", "ignore::FutureWarning", "ignore:Sparse invariant"
)
INPUT, OFFSETS = torch.tensor([1, 2, 4, 5, 4, 3, 2, 9, 4]), torch.tensor([0, 4, 4, 8])


def layer(x, weights, targets, sources):
    scores = rt.group_softmax(rt.gather_rows(x, sources).sum(-1) * weights, targets)
    return rt.group_reduce(x, targets, index=sources, weights=scores).square().sum()


def test_a_compiled_layer_takes_new_groups_with_no_new_graph():
    compiled, random = (
        torch.compile(layer, backend="aot_eager", fullgraph=True),
        torch.Generator().manual_seed(0),
    )
    for turn in range(3):
        edges = torch.randint(6, (2, 20), generator=random)
        leaves = [
            torch.rand(shape, generator=random, requires_grad=True)
            for shape in ((6, 2, 3), (20, 2))
        ]
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            result = compiled(*leaves, *(rowcl.Groups(each, 6) for each in edges))
        gc.collect()
        wanted = layer(*leaves, *edges)
        assert_close(
            [result, *torch.autograd.grad(result, leaves)],
            [wanted, *torch.autograd.grad(wanted, leaves)],
        )


def test_both_passes_get_the_groups_and_then_let_them_go(monkeypatch):
    seen, known = [], rowcl._torch_arguments.known
    monkeypatch.setattr(
        rowcl._torch_arguments, "known", lambda each: seen.append(type(known(each))) or known(each)
    )
    groups = rowcl.Groups(torch.tensor([1, 0, 1]))
    result = rt.group_reduce(torch.ones(2, requires_grad=True), groups, index=groups)
    twin = weakref.ref(groups._tensor._groups)
    del groups
    result.sum().backward()
    del result
    assert (seen, twin()) == ([rowcl.Groups] * 4, None)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("padding_idx", [None, 4, -1])
@pytest.mark.parametrize("form", ["offsets", "last", "matrix"])
def test_bags_are_those_of_pytorch(mode, padding_idx, form):
    settings = {
        "mode": mode,
        "padding_idx": padding_idx,
        "include_last_offset": form == "last",
        "dtype": torch.float64,
    }
    theirs, ours = torch.nn.EmbeddingBag(10, 3, **settings), rt.EmbeddingBag(10, 3, **settings)
    ours.load_state_dict(theirs.state_dict())
    inputs = {
        "offsets": (INPUT, OFFSETS),
        "last": (INPUT[:8].int(), OFFSETS.int()),
        "matrix": (INPUT.view(3, 3), None),
    }[form]
    weights = (
        torch.rand(inputs[0].shape, dtype=torch.float64, requires_grad=True)
        if mode == "sum"
        else None
    )

    def passes(bags, forward=None):
        result = (bags if forward is None else forward)(*inputs, weights)
        leaves = [bags.weight] + [weights] * (mode == "sum")
        return [
            result,
            *(each.to_dense() for each in torch.autograd.grad(result.square().sum(), leaves)),
        ]

    assert_close(passes(ours), passes(theirs))
    if padding_idx == 4:
        torch.compiler.reset()
        assert_close(
            passes(ours, torch.compile(ours, backend="aot_eager", fullgraph=True)), passes(theirs)
        )
    ours.sparse = mode != "max"
    assert_close(passes(ours), passes(theirs))


@pytest.mark.parametrize(
    "optimiser", [torch.optim.SGD, torch.optim.Adagrad, torch.optim.SparseAdam]
)
def test_sparse_gradients_train_as_those_of_pytorch(optimiser):
    theirs = torch.nn.EmbeddingBag(10, 3, sparse=True)
    ours = rt.EmbeddingBag.from_pretrained(
        copy.deepcopy(theirs.weight.data), freeze=False, sparse=True
    )
    (gradient,) = torch.autograd.grad(ours(INPUT, OFFSETS).sum(), ours.weight)
    assert (gradient.is_coalesced(), gradient.indices().tolist()) == (True, [[1, 2, 3, 4, 5, 9]])
    for bags in ours, theirs:
        steps = optimiser(bags.parameters(), lr=0.1)
        for _ in range(3):
            steps.zero_grad()
            bags(INPUT, OFFSETS).square().sum().backward()
            steps.step()
    assert_close(ours.weight, theirs.weight)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (
            lambda x: rt.embedding_bag(INPUT, x, torch.tensor([0, 8, 4])),
            r"embedding_bag: span \[1\] is \[8, 4\)",
        ),
        (
            lambda x: rt.embedding_bag(INPUT - 2, x, OFFSETS, padding_idx=0),
            r"embedding_bag: index\[0\] is -1",
        ),
        (lambda x: rt.embedding_bag(INPUT, x, OFFSETS, max_norm=1), "max_norm"),
        (
            lambda x: rt.EmbeddingBag(10, 3, scale_grad_by_freq=True)(INPUT, OFFSETS),
            "scale_grad_by_freq",
        ),
        (
            lambda x: torch_scatter.scatter_max(x[:9], INPUT, 0, dim_size=9),
            r"scatter_max: ids\[7\] is 9",
        ),
        (
            lambda x: torch_scatter.scatter(x[:3], INPUT.view(3, 3), dim_size=9),
            r"scatter: index\[2, 1\] is 9",
        ),
        (
            lambda x: torch_scatter.segment_csr(x, OFFSETS.flip(0)),
            r"segment_csr: span \[0\] is \[8, 4\)",
        ),
    ],
)
def test_errors_name_the_function_that_was_called(call, text):
    with pytest.raises(rowcl.Error, match=text):
        call(torch.ones(10, 3))


@pytest.mark.parametrize("shape", [(5,), (2, 5), (2, 5, 3)])
@pytest.mark.parametrize(
    ("name", "theirs"), [("sum", "sum"), ("mean", "mean"), ("mul", "prod"), ("max", "amax")]
)
def test_a_scatter_with_any_index_is_that_of_pytorch(shape, name, theirs):
    random = torch.Generator().manual_seed(0)
    src = torch.randn(2, 5, 3, dtype=torch.float64, generator=random, requires_grad=True)
    index = torch.randint(4, shape, generator=random)
    start = torch.full((2, 6, 3), float(name == "mul"), dtype=torch.float64)
    wanted = start.scatter_reduce(
        1, torch_scatter.broadcast(index, src, 1), src, theirs, include_self=False
    )
    assert_close(torch_scatter.scatter(src, index, 1, dim_size=6, reduce=name), wanted)
    assert torch.autograd.gradcheck(
        lambda x: torch_scatter.scatter(x, index, 1, reduce=name), src, fast_mode=True
    )


def test_an_empty_max_is_zero_and_its_index_the_length():
    src = torch.tensor([-2.0, -1.0, -3.0])
    for values, index in (
        torch_scatter.scatter_max(src, torch.tensor([0, 0, 2])),
        torch_scatter.segment_max_csr(src, torch.tensor([0, 2, 2, 3])),
    ):
        assert (values.tolist(), index.tolist()) == ([-1, 0, -3], [1, 3, 2])


def test_a_generator_is_a_seed_that_moves_on():
    draws = [rowcl.permutation(99, seed=torch.Generator().manual_seed(5)).tolist() for _ in "ab"]
    seed, logits = torch.Generator().manual_seed(5), torch.zeros(1, 10**5)
    assert (
        draws[0]
        == draws[1]
        == rowcl.permutation(99, seed=seed).tolist()
        != rowcl.permutation(99, seed=seed).tolist()
    )
    assert rowcl.sample_logits(logits, seed=[seed.manual_seed(1)]) == rowcl.sample_logits(
        logits, seed=seed.manual_seed(1)
    )
