"""The examples and samples that use PyTorch."""

import runpy

import pytest

from helpers import ROOT, python, samples


def test_pytorch_is_imported_only_on_request():
    run = python("-c", "import rowcl, sys; rowcl.permutation(99); print('torch' in sys.modules)")
    assert run.stdout == "False\n"


def test_the_span_classifier_trains_alike_both_ways():
    run = python("examples/span_classifier.py", "--steps", 3)
    assert (run.returncode, "The losses agree" in run.stdout) == (0, True), run.stderr


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
@pytest.mark.parametrize("name", ["graph_attention", "recommender"])
def test_the_loss_falls(name):
    losses = runpy.run_path(str(ROOT / f"examples/{name}.py"))["train"]()
    assert losses[-1] < 0.75 * losses[0]


def test_a_request_gets_its_tokens_alone_and_in_a_batch():
    run = python("examples/generate.py", "--tokens", 5)
    assert (run.returncode, "the same 5 tokens" in run.stdout) == (0, True), run.stderr


def test_the_processor_keeps_and_penalises_as_those_of_transformers():
    example = runpy.run_path(str(ROOT / "examples/generate.py"))
    torch, transformers = example["torch"], example["transformers"]
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompts = torch.tensor([[464, 1468, 46371, 28297], [32, 8364, 329, 8509]])

    def scores(**settings):
        torch.manual_seed(0)
        settings |= {
            "do_sample": True,
            "max_new_tokens": 8,
            "output_scores": True,
            "return_dict_in_generate": True,
        }
        return torch.stack(
            model.generate(prompts, attention_mask=prompts > 0, temperature=0.8, **settings).scores
        )

    for filters in (
        {"top_k": 50, "top_p": 0.9},
        {"top_k": 0, "top_p": 0.6},
        {"top_k": 0, "min_p": 0.1},
    ):
        processor = example["Processor"]({"repetition": 1.3}, filters | {"temperature": 0.8})
        ours, theirs = (
            scores(top_k=0, logits_processor=[processor]),
            scores(repetition_penalty=1.3, **filters),
        )
        is_kept = ours.isfinite() & theirs.isfinite()
        assert torch.equal(ours[is_kept], theirs[is_kept])
        # Rounding may move the edge by a token.
        assert (ours.isfinite() != theirs.isfinite()).sum(-1).max() <= 1 <= is_kept.sum(-1).min()


def test_two_ranks_share_one_shuffle():
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    run = python(*launcher, "examples/sharded_shuffle.py", GLOO_SOCKET_IFNAME="lo")
    assert (run.returncode, "2 ranks" in run.stdout) == (0, True), run.stderr


@pytest.mark.parametrize("code", samples("python", with_large_imports=True))
def test_samples_run(code):
    # JAX would start threads here, which the tests that fork cannot bear.
    if "import jax" in code:
        run = python("-c", code)
        assert run.returncode == 0, run.stderr
    else:
        exec(code, {})


def test_the_decoding_step_that_a_card_would_capture_draws_every_token():
    history = runpy.run_path(str(ROOT / "examples/captured_decoding.py"))["decode"]("cpu")
    assert history.min() >= 0
    assert len(history.unique()) > history.numel() / 2
