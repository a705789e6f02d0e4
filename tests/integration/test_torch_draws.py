"""The draws of `rowcl.torch` behave as PyTorch's own."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import rowcl
import rowcl.torch as rt

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit", "ignore::FutureWarning")
WEIGHTS = torch.arange(1.0, 501)
LOGITS = torch.zeros(8, 500)
STARTS, ENDS = torch.tensor([0, 100]), torch.tensor([400, 500])
DRAWS = {
    "choice": lambda of, **more: of.choice(500, (2, 4), **more),
    "weighted": lambda of, **more: of.choice(500, 8, False, WEIGHTS, **more),
    "rows": lambda of, **more: of.choice(500, 4, p=WEIGHTS.expand(2, -1), start=3, **more),
    "permutation": lambda of, **more: of.permutation(500, stream=2**63 + 1, **more),
    "window": lambda of, **more: of.permutation(500, start=490, rows=2, first_row=5, **more),
    "span_choice": lambda of, **more: of.span_choice(STARTS, ENDS, 4, **more),
    "weighted spans": lambda of, **more: of.span_choice(STARTS, ENDS, 4, False, WEIGHTS, **more),
    "sample_logits": lambda of, **more: of.sample_logits(LOGITS, top_p=0.9, **more),
}
each_draw = pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)


@each_draw
@pytest.mark.parametrize("seed", [7, 2**64 - 1, -3])
def test_a_seed_gives_the_draws_of_the_plain_function(ctx, draw, seed):
    ours = draw(rt, seed=seed, ctx=ctx)
    assert_close(ours, torch.as_tensor(draw(rowcl, seed=seed)))


@each_draw
def test_draws_follow_manual_seed_or_their_generator(draw):
    def twice(generator):
        return torch.stack([draw(rt, generator=generator) for _ in range(2)])

    torch.manual_seed(1)
    first = twice(None)
    torch.manual_seed(1)
    state = torch.get_rng_state()
    own = twice(torch.Generator().manual_seed(1))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(first, twice(None))
    assert torch.equal(first, own)
    assert not torch.equal(*first)


@each_draw
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_draws_differ_within_a_run_and_between_runs(draw, backend):
    torch.compiler.reset()
    both = torch.compile(lambda: (draw(rt), draw(rt)), backend=backend, fullgraph=True)
    torch.manual_seed(1)
    first, second = both(), both()
    torch.manual_seed(1)
    assert_close(both(), first)
    assert len({tuple(each.flatten().tolist()) for each in (*first, *second)}) == 4


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_draws_the_same_rows_in_its_backward_pass(use_reentrant):
    x = torch.arange(1.0, 501, requires_grad=True)
    rows = checkpoint(lambda x: rt.choice(x, 9, False).square(), x, use_reentrant=use_reentrant)
    rows.sum().backward()
    assert_close(x.grad[x.grad > 0], 2 * rows.detach().sqrt().sort().values)


def test_a_draw_lies_on_the_device_that_is_asked_for():
    assert rt.choice(9, 3, device="meta").is_meta
    with torch.device("meta"):
        assert rt.permutation(9).shape == (9,)
    with pytest.raises(rowcl.Error, match="device is meta, and the tensors are on cpu"):
        rt.choice(500, 3, p=WEIGHTS, device="meta")


@each_draw
def test_a_generator_beside_a_seed_is_refused(draw):
    with pytest.raises(rowcl.Error, match="a seed or a generator, not both"):
        draw(rt, seed=1, generator=torch.Generator())


def test_only_a_row_without_a_seed_follows_the_generator():
    def tokens(state):
        torch.manual_seed(state)
        return rt.sample_logits(LOGITS[:3], seed=[1, None, 2**64 - 3], top_k=[None, -1, 400])

    wanted = rowcl.sample_logits(LOGITS[:2], seed=[1, -3], top_k=[0, 400])
    assert torch.equal(tokens(0), tokens(0))
    assert torch.equal(tokens(0)[::2], wanted)
    assert len({int(tokens(state)[1]) for state in range(9)}) > 4


def test_log_probabilities_never_drop_a_gradient():
    logits = torch.randn(500, requires_grad=True)
    token, logprob = rt.sample_logits(logits.detach(), return_logprob=True)
    assert_close(logprob, logits.log_softmax(0)[token].detach(), atol=1e-4, rtol=0)
    assert rt.sample_logits(logits).shape == ()
    with pytest.raises(rowcl.Error, match="logits"):
        rt.sample_logits(logits, return_logprob=True)
