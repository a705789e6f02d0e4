import numpy as np
import pytest
import torch

import rowcl
import rowcl.torch

OPS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}


def leaf(*shape, dtype=torch.float32):
    return torch.randn(
        shape, dtype=dtype, generator=torch.Generator().manual_seed(0), requires_grad=True
    )


def assert_same_with_gradient(ours, theirs, x):
    upstream = leaf(*theirs.shape).detach()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, x, upstream)[0] for y in (ours, theirs)), atol=1e-4, rtol=1e-4
    )


def sliced(x, starts, ends, op):
    return torch.stack([OPS[op](x[:, a:b], 1) for a, b in zip(starts, ends, strict=True)], 1)


@pytest.mark.parametrize("op", OPS)
def test_spans_agree_with_autograd_on_a_loop_of_slices(ctx, op):
    x = leaf(2, 90, 20)
    starts, ends = [0, 5, 5, 31, 89, 2], [90, 6, 70, 65, 90, 40]
    assert_same_with_gradient(
        rowcl.torch.span_reduce(x, starts, ends, op, ctx=ctx), sliced(x, starts, ends, op), x
    )
    bounds = rowcl.span_bounds(90, 5, min_width=2, ctx=ctx)
    assert_same_with_gradient(
        rowcl.torch.all_spans(x, 5, op, min_width=2, ctx=ctx), sliced(x, *bounds, op), x
    )


@pytest.mark.parametrize("op", OPS)
def test_span_gradients_agree_with_finite_differences(ctx, op):
    x = leaf(2, 5, 2, dtype=torch.float64)
    starts, ends = [[0, 3, 2], [1, 1, 4]], [[5, 3, 4], [2, 5, 5]]
    assert torch.autograd.gradcheck(
        lambda x: rowcl.torch.span_reduce(x, starts, ends, op, ctx=ctx), x
    )
    assert torch.autograd.gradcheck(
        lambda x: rowcl.torch.all_spans(x, 3, op, layout="padded", lengths=[5, 3], ctx=ctx), x
    )


def test_gather_adds_the_gradients_of_duplicates(ctx):
    x, index = leaf(4, 3), torch.tensor([3, 0, -1, 3])
    assert_same_with_gradient(
        rowcl.torch.gather_rows(x, index, alpha=2, negative="wrap", ctx=ctx), 2 * x[index], x
    )


def test_autograd_notices_a_saved_tensor_that_rowcl_changed():
    x, scale = leaf(3), torch.ones(3)
    product = x * scale
    rowcl.assign_where(scale, True, 2)
    with pytest.raises(RuntimeError, match="inplace"):
        product.sum().backward()


def test_tensors_are_shared_and_not_copied():
    tensor = torch.zeros(4, 3).T
    assert np.shares_memory(rowcl._inputs.data("x", tensor), tensor.numpy())
