import numpy as np
import pytest
import torch

import rowcl
import rowcl.torch

X = np.arange(1, 36, dtype=np.float32).reshape(7, 5) % 11
MASK = X % 3 == 0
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
        lambda x: rowcl.torch.span_reduce(x, starts, ends, op, empty=0, ctx=ctx), x
    )
    assert torch.autograd.gradcheck(
        lambda x: rowcl.torch.all_spans(
            x, 3, op, layout="padded", lengths=[5, 3], empty=0, ctx=ctx
        ),
        x,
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
    rowcl.copy_rows(tensor[1], 7)
    assert tensor.sum(1).tolist() == [0, 28, 0]


def test_results_come_in_the_kind_of_the_inputs():
    on_device, tensor = rowcl.to_device(X), torch.tensor(X)
    assert type(rowcl.where(MASK, X, 0)) is np.ndarray
    assert type(rowcl.where(MASK, tensor, X)) is torch.Tensor
    assert type(rowcl.where(MASK, tensor, on_device)) is rowcl.DeviceArray


def test_bfloat16_tensors_stay_bfloat16(ctx):
    ones = torch.ones(4096, dtype=torch.bfloat16)
    total = rowcl.span_reduce(ones, [0], [4096], ctx=ctx)
    assert (total.dtype, total.item()) == (torch.bfloat16, 4096)
    assert torch.equal(
        rowcl.where([0], ones[:1], 0.3, ctx=ctx), torch.tensor([0.3], dtype=torch.bfloat16)
    )
    assert rowcl.to_device(total, ctx=ctx).numpy().tolist() == [4096]


def test_tensors_are_read_and_written_as_arrays_are(ctx):
    x, index = torch.tensor(X.T).T, torch.tensor([6, 0, 3, 3, 1, 6, 6])
    assert torch.equal(rowcl.masked_select(x, torch.tensor(MASK), ctx=ctx), x[MASK])
    assert torch.equal(rowcl.gather_rows(x, index, ctx=ctx), x[index])
    assert (
        rowcl.choice(5, 3, False, x, seed=1).tolist()
        == rowcl.choice(5, 3, False, X, seed=1).tolist()
    )
    wanted = x.index_add(0, index, x)
    assert rowcl.scatter_rows(x, index, x, op="add", ctx=ctx) is x
    assert torch.equal(x, wanted)
    x.resize_(100, 100)


@pytest.mark.parametrize(
    ("text", "tensor"),
    [
        ("device meta", torch.zeros(3, device="meta")),
        ("rowcl.torch", torch.zeros(3, requires_grad=True)),
        ("not a plain tensor", torch.zeros(3).to_sparse()),
        ("does not take", torch.zeros(3, dtype=torch.float8_e4m3fn)),
    ],
)
def test_unsuitable_tensors_are_refused_with_the_cause(text, tensor):
    with pytest.raises(rowcl.Error, match=text):
        rowcl.all_spans(tensor, 1)


def sums(x, op="sum"):
    return rowcl.torch.span_reduce(x, [0, 2], [2, 3], op, empty=5)


# PyTorch's forward mode scripts its own decompositions, which it has deprecated.
uses_jit = pytest.mark.filterwarnings("ignore:`torch.jit")


@uses_jit
def test_second_derivatives_and_tangents_are_right():
    x, functional = torch.tensor([1.0, 2, 4]), torch.autograd.functional
    hessian = functional.hessian(lambda x: sums(x).square().sum(), x)
    assert hessian.tolist() == [[2, 2, 0], [2, 2, 0], [0, 0, 2]]
    assert functional.jvp(sums, x, torch.ones(3))[1].tolist() == [2, 1]
    for function in (
        lambda x: rowcl.torch.span_reduce(x, [0, 3, 1], [4, 3, 2], "mean", empty=5),
        lambda x: rowcl.torch.all_spans(x, 3, layout="padded", empty=5),
        lambda x: rowcl.torch.gather_rows(x, [3, -1, 3], alpha=2, negative="zero"),
    ):
        x = leaf(4, 2, dtype=torch.float64)
        assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(function, x)


@uses_jit
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_derivative_or_a_trace_is_right_or_raises():
    x, forward = torch.tensor([1.0, 2, 4]), torch.autograd.forward_ad
    hessian = torch.autograd.functional.hessian(lambda x: sums(x, "max").square().sum(), x)
    assert torch.equal(hessian, torch.diag(torch.tensor([0.0, 2, 2])))
    with forward.dual_level():
        for function in (lambda x: sums(x, "max"), lambda x: rowcl.gather_rows(x, [0])):
            with pytest.raises(rowcl.Error, match=r"tangent|reverse mode"):
                function(forward.make_dual(x, torch.ones(3)))
    with pytest.raises(rowcl.Error, match=r"jit\.trace"):
        torch.jit.trace(lambda x: rowcl.where([1, 0, 1], x, 0), x)
    assert torch.equal(torch.jit.trace(sums, x)(3 * x), sums(3 * x))


# Dynamo looks at `grad` after any graph break, and hides that warning only from display.
@uses_jit
@pytest.mark.filterwarnings("ignore:The .grad attribute")
def test_torch_compile_breaks_its_graph_around_rowcl():
    def step(x):
        mixed = rowcl.where(x.detach() > 1.5, x.detach(), 0) + rowcl.permutation(3, seed=1)[0]
        return sums(2 * x + mixed).square().sum()

    compiled = torch.compile(step, backend="aot_eager")
    for scale in (1, 3):
        x = scale * leaf(3)
        assert_same_with_gradient(compiled(x), step(x), x)


def test_bfloat16_logits_keep_their_likeliest_token(ctx):
    logits = torch.tensor([1, 3, 2, 0], dtype=torch.bfloat16).expand(50, 4)
    for top_p in (1e-4, 0):
        assert rowcl.sample_logits(logits, top_p=top_p, ctx=ctx).tolist() == [1] * 50


def test_a_gradient_that_is_known_to_be_zero_goes_through():
    x = leaf(3, 2)
    torch.sgn(rowcl.torch.gather_rows(x, [2, 0])).sum().backward()
    assert torch.equal(x.grad, torch.zeros(3, 2))


def test_a_tensor_of_one_element_is_a_population_and_no_count():
    assert rowcl.choice(torch.tensor([40]), 3).tolist() == [40, 40, 40]
    assert rowcl.permutation(torch.tensor([40])).tolist() == [40]
    assert len(rowcl.permutation(torch.tensor(40))) == 40


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_value_that_overflows_a_half_warns(dtype):
    with pytest.warns(RuntimeWarning, match="overflow"):
        rowcl.assign_where(torch.zeros(1, dtype=dtype), True, torch.finfo(torch.float32).min)
    rowcl.assign_where(torch.zeros(1, dtype=dtype), True, -torch.inf)


@pytest.mark.filterwarnings("ignore:This process.*fork", "ignore:This DataLoader")
def test_forked_workers_draw_what_the_parent_would():
    sampler = rowcl.Sampler(X[0])
    # The parent has used OpenCL, and has a pool of threads.
    rowcl.to_device(sampler.draw(10**6))

    class Draws(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, number):
            return sampler.draw(10**5, seed=number)

    forked = torch.utils.data.DataLoader(Draws(), num_workers=2, multiprocessing_context="fork")
    assert torch.equal(torch.cat([*forked]), torch.cat([*torch.utils.data.DataLoader(Draws())]))
