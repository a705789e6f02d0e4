"""Tensors and traces that must give the right answer or an error."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import rowcl
import rowcl.torch as rt
from helpers import python


@pytest.mark.parametrize("left", [0, 16])
@pytest.mark.parametrize("module", [rowcl, rt])
def test_a_tensor_whose_storage_has_shrunk_is_refused(module, left):
    whole = torch.ones(1 << 20)
    part = whole[1000:]
    whole.untyped_storage().resize_(left)
    with pytest.raises(rowcl.Error, match="src is not a plain tensor"):
        module.gather_rows(part, [5])
    with pytest.raises(rowcl.Error, match="out is not a plain tensor"):
        rowcl.gather_rows(torch.ones(1), torch.zeros(len(part), dtype=int), out=part)


DISTRIBUTED = """
import pytest, rowcl, torch, torch.distributed as distributed
from torch.distributed.tensor import DeviceMesh, Shard, distribute_tensor

distributed.init_process_group("gloo", rank=0, world_size=1, store=distributed.HashStore())
sharded = distribute_tensor(torch.ones(99, 2), DeviceMesh("cpu", [0]), [Shard(0)])
for each in sharded, sharded[:, 1:]:
    with pytest.raises(rowcl.Error, match="not a plain tensor"):
        rowcl.gather_rows(each, [3])
distributed.destroy_process_group()
"""


def test_a_distributed_tensor_is_refused():
    run = python("-c", DISTRIBUTED)
    assert run.returncode == 0, run.stderr


def test_the_mean_of_many_halves_has_a_gradient(ctx):
    src = torch.ones(80_000, dtype=torch.half, requires_grad=True)
    dst, index = torch.zeros(1, dtype=torch.half), torch.zeros(80_000, dtype=int)
    mean = rt.scatter_rows(dst, index, src, op="mean", ctx=ctx)
    mean.backward(torch.full_like(mean, 800))
    assert torch.equal(src.grad, torch.full_like(src, 0.01))


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_a_complex_gather_has_a_gradient(ctx, dtype):
    x = torch.tensor([1 + 2j, 3j], dtype=dtype, requires_grad=True)
    rt.gather_rows(x, [1, 1, 0], ctx=ctx).backward(torch.tensor([1j, 2, 4 + 1j], dtype=dtype))
    assert x.grad.tolist() == [4 + 1j, 2 + 1j]


class Gather(torch.nn.Module):
    def forward(self, x):
        return rt.gather_rows(x, torch.tensor([2, 0]))


def along(function):
    return lambda x: torch.func.jvp(function, (x,), (torch.tensor([1.0, 2, 3]),))[1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "traced",
    [
        lambda x: torch.compile(along(Gather()), backend="aot_eager")(x),
        lambda x: torch.compile(along(Gather()), backend="aot_eager", fullgraph=True)(x),
        lambda x: along(torch.export.export(Gather(), (x,)).module())(x),
    ],
)
def test_a_tangent_through_a_trace_is_right_or_an_error(traced):
    torch.compiler.reset()
    try:
        outcome = traced(torch.ones(3)).tolist()
    except Exception as error:
        outcome = str(error)
    assert outcome == [3, 1] or "forward mode" in outcome


@pytest.mark.parametrize("early", [False, True])
def test_a_trace_of_a_plain_function_is_refused_and_one_of_an_operator_is_right(early):
    with pytest.raises(rowcl.Error, match=r"rowcl\.torch"):
        make_fx(lambda x: rowcl.gather_rows(x, [2, 0]), pre_dispatch=early)(torch.ones(3))
    assert make_fx(Gather(), pre_dispatch=early)(torch.ones(3))(torch.arange(3.0)).tolist() == [
        2,
        0,
    ]


def test_an_index_without_values_is_refused_beside_real_data():
    index = torch.zeros(2, dtype=int, device="meta")
    for call in (
        lambda: rowcl.gather_rows(torch.ones(3), index),
        lambda: rt.gather_rows(torch.ones(3), index),
        lambda: rt.span_reduce(torch.ones(3), index, index),
    ):
        with pytest.raises(rowcl.Error, match="meta"):
            call()
    assert rt.gather_rows(torch.ones(3, device="meta"), index).is_meta
