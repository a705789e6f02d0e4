"""The examples and samples that use PyTorch."""

import pytest

from helpers import python, samples


def test_pytorch_is_imported_only_on_request():
    run = python("-c", "import rowcl, sys; rowcl.permutation(99); print('torch' in sys.modules)")
    assert run.stdout == "False\n"


def test_the_span_classifier_trains_alike_both_ways():
    run = python("examples/span_classifier.py", "--steps", 3)
    assert (run.returncode, "The losses agree" in run.stdout) == (0, True), run.stderr


def test_a_request_gets_its_tokens_alone_and_in_a_batch():
    run = python("examples/generate.py", "--tokens", 5)
    assert (run.returncode, "the same 5 tokens" in run.stdout) == (0, True), run.stderr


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


@pytest.mark.parametrize("code", samples("python", with_torch=True))
def test_samples_run(code):
    exec(code, {})
