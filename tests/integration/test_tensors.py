"""Tensors of every kind go in, and those that come out are like any other."""

import pytest
import torch

import rowcl
import rowcl.torch as rt
import rowcl.torch_scatter as ts
from helpers import ROOT, STAND_IN, python

X = torch.arange(1.0, 7).reshape(3, 2)


@pytest.mark.parametrize("module", [rowcl, rt])
def test_integers_with_the_negative_bit_are_read_with_their_sign(module):
    negated = torch.tensor([-2, -1])._neg_view()
    assert module.gather_rows(negated, [0]).tolist() == [2]
    assert module.gather_rows(X, negated, negative="wrap")[:, 0].tolist() == [5, 3]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("module", [rowcl, rt])
@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.complex32])
def test_types_without_arithmetic_are_moved(module, dtype):
    x, mask = X.to(dtype), X > 2
    for got, wanted in (
        (module.gather_rows(x, [2, 0]), X[[2, 0]]),
        (module.where(mask, x, x[:1]), torch.where(mask, X, X[:1])),
        (module.where(mask, x, 0), torch.where(mask, X, 0)),
        (module.masked_select(x, mask), X[mask]),
        (module.scatter_rows(x.clone(), [0], x[2:]), X[[2, 1, 2]]),
    ):
        assert got.dtype == dtype
        assert torch.equal(got.view(torch.uint8), wanted.to(dtype).view(torch.uint8))
    with pytest.raises(TypeError, match=str(dtype)):
        rowcl.span_reduce(x, [0], [1])


def test_ids_may_be_unsigned_and_a_huge_one_is_named():
    assert rt.group_reduce(X, torch.tensor([1, 0, 1]).to(torch.uint32))[:, 0].tolist() == [3, 6]
    with pytest.raises(IndexError, match=r"ids\[2\] is 288230376151711744"):
        rt.group_reduce(X, torch.tensor([5, 5, 2**58]))


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("rows", [0, 1, 5 << 20])
def test_a_result_has_pytorchs_own_storage(rows):
    """Only then can it grow, and on a card only then does `record_stream` know it."""
    for _ in range(2):
        result = rowcl.gather_rows(X, torch.zeros(rows, dtype=torch.int64))
        larger = torch.ones(rows + 100, 2)
        assert torch.equal(torch.add(larger, 1, out=result), larger + 1)


@pytest.mark.parametrize(
    "hold",
    [lambda t: t[1:], torch.Tensor.untyped_storage, torch.Tensor.numpy, torch.Tensor.__dlpack__],
)
def test_the_memory_of_a_large_result_is_reused_only_when_nothing_holds_it(hold):
    def large():
        return rowcl.gather_rows(X, torch.zeros(5 << 20, dtype=torch.int64))

    rowcl.Context().trim()
    result = large()
    address = result.data_ptr()
    del result
    result = large()
    assert result.data_ptr() == address
    held = hold(result)
    del result
    assert large().data_ptr() != address
    del held


def test_cuda_graphs_leave_out_only_the_operators_that_must_wait_for_a_shape():
    """Case 33."""
    names = "gather_rows", "group_reduce", "masked_scatter", "masked_select", "flatnonzero"
    tags = [getattr(torch.ops.rowcl, name).default.tags for name in names]
    assert [torch.Tag.cudagraph_unsafe in each for each in tags] == [False] * 3 + [True] * 2


def test_tensors_that_pose_as_cudas():
    """The loader reads its path only as a process starts."""
    tests = ROOT / "tests/integration/posing_tensors.py"
    run = python("-m", "pytest", "-p", "no:cacheprovider", tests, LD_LIBRARY_PATH=str(STAND_IN))
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr


@pytest.mark.parametrize("function", [ts.scatter_max, ts.scatter_sum, ts.scatter_std])
def test_an_out_of_another_shape_is_refused(function):
    with pytest.raises(ValueError, match=r"out has shape \(2, 3\)"):
        function(torch.ones(2, 1), torch.tensor([0, 1]), 0, out=torch.zeros(2, 3))
    with pytest.raises(ValueError, match=r"out has shape \(2, 3\)"):
        ts.segment_csr(torch.ones(2, 1), torch.tensor([0, 1, 2]), out=torch.zeros(2, 3))


def test_a_mean_of_halves_into_out_does_not_overflow():
    src, index = torch.full((100,), 1000.0).half(), torch.zeros(100, dtype=torch.int64)
    assert ts.scatter_mean(src, index, out=torch.zeros(1).half()).tolist() == [1000]
