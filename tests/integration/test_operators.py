"""`rowcl.torch` under PyTorch's checks and transforms."""

import functools

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import rowcl
import rowcl.torch as rt

pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.jit", "ignore::FutureWarning", "ignore:The .grad attribute"
)
INDEX, STARTS, ENDS = (
    torch.tensor([3, 0, -1, 3, 4]),
    torch.tensor([0, 3, 1]),
    torch.tensor([4, 3, 5]),
)
BAG = torch.tensor([4, 1, 1, 0, 2])
ALONG = torch.tensor([[[4, 0, 1], [4, -1, 2], [0, 0, 1], [3, 3, 3], [2, 0, 4]]])


def scatter(op):
    return lambda x, y, ctx: rt.scatter_rows(x, INDEX, y, axis=1, op=op, negative="skip", ctx=ctx)


def put(op):
    return lambda x, y, ctx: rt.put_along_axis(x, ALONG, y, 1, op=op, ctx=ctx)


def reduce(op, index=None):
    return lambda x, y, ctx: rt.span_reduce(x * y, STARTS, ENDS, op, index=index, empty=1, ctx=ctx)


def group(op, **settings):
    return lambda x, y, ctx: rt.group_reduce(
        x * y, [2, 0, 0, 2, 2], op, count=4, axis=1, empty=1, **settings, ctx=ctx
    )


def holes(x):
    """A group of the first feature has nothing else."""
    return torch.where((ALONG < 1) | (ALONG == 3), torch.nan, x)


def skipping(op, **settings):
    return lambda x, y, ctx: rt.group_reduce(
        holes(x * y), [2, 0, 0, 2, 2], op, count=4, axis=1, nan="skip", empty=1, **settings, ctx=ctx
    )


def scan(op, **settings):
    return lambda x, y, ctx: rt.span_scan(
        x * y, [0, 1], [1, 5], op, **settings, ctx=ctx
    ).nan_to_num(0, 0, 0)


def scan_with_holes(op, **settings):
    return lambda x, y, ctx: rt.group_scan(
        holes(x * y), [1, 1, -1, 1, 1], op, axis=1, nan="skip", negative="skip", **settings, ctx=ctx
    ).nan_to_num(0, 0, 0)


def heads(op, factors):
    return lambda x, y, ctx: rt.group_reduce(
        x, BAG, op, count=5, axis=1, index=INDEX, negative="skip", **{factors: y[0].exp()}, ctx=ctx
    )


# Each takes two tensors of (2, 5, 3).
EVERY_MODE = {
    "where": lambda x, y, ctx: rt.where(INDEX[:, None] > 0, x, y[0], ctx=ctx),
    "gather": lambda x, y, ctx: rt.gather_rows(
        x * y, INDEX[None], axis=-2, alpha=2, negative="zero", ctx=ctx
    ),
    **{f"scatter {op}": scatter(op) for op in ("copy", "add", "mean", "max", "min")},
    **{f"put {op}": put(op) for op in ("copy", "add", "mean", "max")},
    "take": lambda x, y, ctx: rt.take_along_axis(x * y, ALONG, -2, ctx=ctx),
    "top_k": lambda x, y, ctx: rt.top_k(x * y, 2, ctx=ctx)[0],
    "masked_select": lambda x, y, ctx: rt.masked_select(x * y, ALONG > 1, ctx=ctx),
    "masked_scatter": lambda x, y, ctx: rt.masked_scatter(x, ALONG > 1, y, ctx=ctx),
    "compress": lambda x, y, ctx: rt.compress(BAG > 1, x * y, 1, ctx=ctx),
    "sum": reduce("sum"),
    "mean bag": reduce("mean", BAG),
    "weighted bag": lambda x, y, ctx: rt.span_reduce(
        x, STARTS, ENDS, index=BAG, weights=y[0, :, 0], ctx=ctx
    ),
    "padded bag": lambda x, y, ctx: rt.span_reduce(
        x, STARTS, ENDS, index=INDEX, weights=y[0, :, 0], negative="skip", ctx=ctx
    ),
    "group mean": group("mean"),
    "messages": heads("sum", "weights"),
    "running sum": scan("sum", exclusive=True),
    "best of spans": lambda x, y, ctx: rt.span_top_k(
        (x * y).flatten(), STARTS, 4 * ENDS, 2, ctx=ctx
    )[0],
    "best of groups": lambda x, y, ctx: rt.group_top_k((x * y)[0, :, 0], BAG, 2, count=5, ctx=ctx)[
        0
    ].exp(),
    "all sums": lambda x, y, ctx: rt.all_spans(x * y, 3, axis=0, layout="padded", empty=1, ctx=ctx),
}
REVERSE_MODE = {
    **{op: reduce(op) for op in ("max", "logsumexp", "var", "std", "prod")},
    **{f"group {op}": group(op, index=BAG) for op in ("min", "logsumexp", "prod")},
    **{
        f"skipping {op}": skipping(op) for op in ("sum", "var", "max", "prod", "logsumexp", "first")
    },
    "two or more": skipping("mean", min_count=2),
    "skipping weights": lambda x, y, ctx: rt.span_reduce(
        holes(x), STARTS, ENDS, "mean", weights=y[..., 0].exp(), nan="skip", empty=0, ctx=ctx
    ),
    "padded windows": lambda x, y, ctx: rt.all_spans(
        holes(x * y), 3, "last", layout="padded", nan="skip", empty=0, ctx=ctx
    ),
    "running prod": scan("prod", reverse=True),
    "running logsumexp": scan("logsumexp", exclusive=True),
    "running min": scan("min"),
    "running sum with holes": scan_with_holes("sum", reverse=True),
    "running prod with holes": scan_with_holes("prod", exclusive=True),
    "fill forward": lambda x, y, ctx: rt.group_scan(
        torch.where(ALONG == 3, torch.nan, x * y), [0] * 5, "last", axis=1, nan="skip", ctx=ctx
    ),
    "group std": group("std", ddof=1),
    "weighted mean": heads("mean", "weights"),
    "scored heads": heads("mean", "scores"),
    "group softmax": lambda x, y, ctx: rt.group_softmax(x * y, BAG, count=5, axis=1, ctx=ctx),
    "max bag": reduce("max", BAG),
    "scored bag": lambda x, y, ctx: rt.span_reduce(
        x, STARTS, ENDS, "mean", index=BAG, scores=y[..., 0], ctx=ctx
    ),
    "attention": lambda x, y, ctx: rt.all_spans(
        x, 3, "mean", scores=y[..., 0], lengths=[5, 3], ctx=ctx
    ),
    "softmax": lambda x, y, ctx: rt.span_softmax(x * y, [0, 3], [2, 5], ctx=ctx),
}
ALL = EVERY_MODE | REVERSE_MODE


def leaves(*batch, dtype=torch.float64):
    random = torch.Generator().manual_seed(0)
    return tuple(
        torch.randn(*batch, 2, 5, 3, dtype=dtype, generator=random, requires_grad=True)
        for _ in "xy"
    )


@pytest.mark.parametrize("name", ALL)
def test_derivatives_are_right_or_raise(ctx, name):
    function, is_linear = functools.partial(ALL[name], ctx=ctx), name in EVERY_MODE
    assert torch.autograd.gradcheck(function, leaves(), check_forward_ad=is_linear, fast_mode=True)
    assert torch.autograd.gradgradcheck(
        function, leaves(), check_fwd_over_rev=is_linear, fast_mode=True
    )
    if not is_linear:
        with pytest.raises(rowcl.Error, match="only in reverse mode"):
            torch.func.hessian(lambda *both: function(*both).square().sum())(*leaves())


@pytest.mark.parametrize(
    "name", ["logsumexp", "prod", "std", "scored heads", "softmax", "running prod"]
)
def test_third_derivatives_are_right(name):
    def gradient(*both):
        return torch.autograd.grad(ALL[name](*both, None).sin().sum(), both, create_graph=True)

    assert torch.autograd.gradgradcheck(gradient, leaves(), fast_mode=True)


def test_the_hessian_of_a_product_is_right_at_zeros():
    x = torch.tensor([0.0, 0, 5])
    hessian = torch.func.jacrev(torch.func.jacrev(lambda x: rt.span_reduce(x, [0], [3], "prod")[0]))
    assert hessian(x).tolist() == [[0, 5, 0], [5, 0, 0], [0, 0, 0]]


def test_a_count_has_no_gradient():
    x = holes(leaves()[0])
    counts = rt.span_reduce(x, [0], [5], "count", nan="skip")
    assert torch.equal(counts, x.isfinite().sum(1, keepdim=True))
    assert torch.equal(rt.span_scan(x, [0], [5], "count", nan="skip"), x.isfinite().cumsum(1))


@pytest.mark.parametrize("name", ALL)
def test_every_operator_that_a_pass_calls_passes_opcheck(name):
    calls = []

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            calls.extend([(operator, arguments)] * (operator.namespace == "rowcl"))
            return operator(*arguments, **keywords or {})

    with Recording():
        ALL[name](*leaves(), None).sum().backward()
    assert calls
    for number, (operator, arguments) in enumerate(calls):
        # PyTorch compiles no second derivative, and those that are not linear could not be traced.
        has_derivative = (number == 0 or name in EVERY_MODE) and "index" not in operator.name()
        fresh = [
            each.detach().clone().requires_grad_(has_derivative and each.is_floating_point())
            if torch.is_tensor(each)
            else each
            for each in arguments
        ]
        assert set(torch.library.opcheck(operator, fresh).values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", ALL)
def test_compiling_exporting_and_mapping_change_nothing(name):
    ctx = rowcl.Context() if name in ("gather", "sum") else None

    class Loss(torch.nn.Module):
        def forward(self, x, y):
            return ALL[name](x, y, ctx).sin().sum()

    torch.compiler.reset()
    loss, both = Loss(), leaves()
    wanted = torch.autograd.grad(loss(*both), both)
    for changed in (
        torch.compile(loss, fullgraph=True, backend="aot_eager"),
        torch.export.export(loss, both).module(),
    ):
        assert_close(changed(*both), loss(*both))
        assert_close(torch.autograd.grad(changed(*both), both), wanted)
    gradient, (xs, ys) = torch.func.grad(loss, (0, 1)), leaves(4)
    assert_close(gradient(*both), wanted)
    assert_close([each[3] for each in torch.vmap(gradient)(xs, ys)], list(gradient(xs[3], ys[3])))
    assert_close(torch.vmap(loss, (None, 0))(xs[0], ys)[2], loss(xs[0], ys[2]))


def test_indexes_can_be_mapped_too():
    (x, y), many = leaves(), torch.stack([BAG, BAG.flip(0)])
    for function in (
        lambda index: rt.gather_rows(x, index, axis=1),
        lambda index: rt.scatter_rows(x, index, y, axis=1),
    ):
        assert_close(torch.vmap(function)(many), torch.stack([*map(function, many)]))


def test_types_follow_pytorch_under_autocast_too():
    x, y = leaves(dtype=torch.float32)
    with torch.autocast("cpu"):
        halves = x @ torch.eye(3)
        results = [function(halves, y, None) for function in ALL.values()]
        assert rt.all_spans(halves, 2).dtype == rt.where(x > 0, halves, 0.5).dtype == torch.bfloat16
    assert {each.dtype for each in results} == {torch.float32}
    sum(each.sum() for each in results).backward()
    assert x.grad.isfinite().all()
    assert rt.span_reduce(BAG > 0, [0], [5]).tolist() == [4]


class Watching(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        self.names.append(operator.name())
        return operator(*arguments, **keywords or {})


@pytest.mark.parametrize("name", ALL)
def test_every_route_gives_the_same_bits(ctx, name):
    def both_passes():
        inputs = leaves(dtype=torch.float32)
        result = ALL[name](*inputs, ctx)
        return result, *torch.autograd.grad(result.sin().sum(), inputs)

    eager = both_passes()
    with Watching() as watching:
        dispatched = both_passes()
    with torch.no_grad():
        direct = ALL[name](*leaves(dtype=torch.float32), ctx)
    assert any(each.startswith("rowcl::") for each in watching.names)
    assert_close([direct, *dispatched], [eager[0], *eager], rtol=0, atol=0)


def test_eager_calls_pass_the_dispatcher_by():
    x, y = leaves()
    with torch.profiler.profile(acc_events=True) as profile:
        ALL["gather"](x, y, None).sum().backward()
    names = {event.name for event in profile.events()}
    assert "gather_rowsBackward" in names
    assert not [name for name in names if name.startswith("rowcl::")]


def test_the_selections_agree_with_pytorch():
    (x, y), mask, index = leaves(), ALONG > 1, ALONG.expand(2, 5, 3) % 5
    for ours, theirs in (
        (rt.take_along_axis(x, ALONG, 1), x.gather(1, index)),
        (rt.put_along_axis(x, ALONG, y, 1, op="add"), x.scatter_add(1, index, y)),
        (rt.top_k(x, 2, largest=False)[0], x.topk(2, largest=False).values),
        (rt.masked_select(x, mask), x.masked_select(mask)),
        (rt.masked_scatter(x, mask, y), x.masked_scatter(mask, y)),
        (rt.compress(BAG > 1, x, -2), x[:, BAG > 1]),
    ):
        assert_close(ours, theirs)
        assert_close(
            *(
                torch.autograd.grad(each.sin().sum(), (x, y), materialize_grads=True)
                for each in (ours, theirs)
            )
        )


def test_no_input_is_narrowed():
    assert rt.span_reduce(torch.ones(1, dtype=float), [0], [1], weights=[0.1]).item() == 0.1
    variance = rt.span_reduce(torch.tensor([2 * 10**9, 2 * 10**9 + 6]), [0], [2], "var")
    assert (variance.item(), variance.dtype) == (9, torch.float32)
    assert rt.span_reduce(torch.full((2,), 1.5e9).int(), [0], [2]).item() == 3e9
    halves = torch.tensor([0, 1], dtype=torch.bfloat16)
    pooled = rowcl.span_reduce(halves, [0], [2], "mean", scores=torch.tensor([520.0, 521]))
    assert (round(pooled.item(), 2), pooled.dtype) == (0.73, torch.bfloat16)


def test_an_unaligned_bfloat16_tensor_is_written_in_place():
    x = torch.frombuffer(bytearray(5), dtype=torch.bfloat16, offset=1).fill_(3)
    assert rowcl.scatter_rows(x, [0], 1).tolist() == [1, 3]
