"""`rowcl.torch` on a card, as far as that goes without one. test_tensors.py runs these.

The CPU's tensors pose as CUDA's: PyTorch's DLPack table is replaced by one that changes the device,
and the stand-in for the driver takes their memory as a card's. PyTorch's own operations run at once
and are in no graph, so the jobs that are replayed have none.
"""

import contextlib
import ctypes as c

import pytest
import torch

import rowcl
from cuda_controls import Tensor, counting, stand_in

CUDA = c.CDLL("libcuda.so.1")
STREAM = c.c_void_p()
CPU, CARD = 1, 2
# While a graph lives, so must all that it uses. PyTorch's allocator for cards sees to that.
kept = []
scratch = []


def cu(function, *arguments):
    assert getattr(CUDA, f"cu{function}")(*arguments) == 0


def callback(*parameters):
    return c.PYFUNCTYPE(c.c_int, *parameters)


ALLOCATE = callback(c.POINTER(Tensor), c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p)
DESCRIBE = callback(c.py_object, c.POINTER(Tensor))
LABEL = b"dlpack_exchange_api"
in_capsule = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
OWN = (c.c_void_p * 7).from_address(in_capsule(torch.Tensor.__dlpack_c_exchange_api__, LABEL))


@ALLOCATE
def allocate(wanted, managed, *rest):
    wanted[0].device[0] = CPU
    scratch.append(wanted[0].shape[0])
    status = ALLOCATE(OWN[2])(wanted, managed, *rest)
    # Its deleter is its third word.
    (c.c_void_p * 3).from_address(managed[0])[2] = None
    return status


@DESCRIBE
def describe(tensor, described):
    kept.append(tensor)
    status = DESCRIBE(OWN[5])(tensor, described)
    described[0].device[0] = CARD
    return status


@callback(c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
def current_stream(_kind, _card, stream):
    stream[0] = STREAM
    return 0


TABLE = (c.c_void_p * 7)(*OWN)
TABLE[2], TABLE[5], TABLE[6] = (c.cast(f, c.c_void_p) for f in (allocate, describe, current_stream))
torch.Tensor.__dlpack_c_exchange_api__ = new_capsule(TABLE, LABEL, None)

import rowcl.torch as rt  # noqa: E402
from rowcl import _torch_hooks  # noqa: E402

on_the_cpu = _torch_hooks.empty
_torch_hooks.empty = lambda shape, kind, _card, _is_large=False: on_the_cpu(shape, kind, None)
stand_in.takes_host_memory = True
context = c.c_void_p()
cu("Init", 0)
cu("DevicePrimaryCtxRetain", c.byref(context), 0)
cu("CtxPushCurrent_v2", context)
cu("StreamCreate", c.byref(STREAM), 1)


@contextlib.contextmanager
def capturing():
    """Gives a function that replays."""
    graph, made = c.c_void_p(), c.c_void_p()
    cu("StreamBeginCapture_v2", STREAM, 0)
    try:
        yield lambda: cu("GraphLaunch", made, STREAM)
    finally:
        cu("StreamEndCapture", STREAM, c.byref(graph))
    cu("GraphInstantiateWithFlags", c.byref(made), graph, c.c_ulonglong(0))


NODES, EDGES = 60, 900


def inputs(seed):
    torch.manual_seed(seed)
    starts = torch.randint(NODES // 2, (NODES,))
    ends = starts + torch.randint(NODES // 2, (NODES,))
    return torch.randn(NODES, 8), torch.randint(NODES, (NODES,)), starts, ends


def both_passes(job, x, *rest):
    x = x.detach().requires_grad_()
    result = job(x, *rest)
    return result, *torch.autograd.grad(result, x, result.detach())


JOBS = {
    "gather_rows": lambda x, index, *_: rt.gather_rows(x, index),
    "scatter_rows": lambda x, index, *_: rt.scatter_rows(torch.ones_like(x), index, x, op="add"),
    "top_k": lambda x, *_: rt.top_k(x, 3)[0],
    "span_reduce": lambda x, _, *spans: rt.span_reduce(x, *spans, "logsumexp", empty=0),
    "all_spans": lambda x, *_: rt.all_spans(x, 4, "max"),
    "group_reduce": lambda x, index, *_: rt.group_reduce(x, index, "mean", count=NODES),
    "group_softmax": lambda x, index, *_: rt.group_softmax(x, index, count=NODES),
    "skipping": lambda x, index, *_: rt.group_reduce(
        x, index, "var", count=NODES, nan="skip", empty=0
    ),
    "group_scan": lambda x, index, *_: rt.group_scan(x, index, count=NODES),
}


@pytest.mark.parametrize("name", JOBS)
def test_both_passes_replay_on_other_inputs(name):
    fixed = inputs(0)
    with capturing() as replay:
        results = both_passes(JOBS[name], *fixed)
    for seed in 1, 2, 3:
        wanted = both_passes(JOBS[name], *inputs(seed))
        for tensor, values in zip(fixed, inputs(seed), strict=True):
            tensor.copy_(values)
        replay()
        assert all(map(torch.equal, results, wanted))


@pytest.mark.parametrize("name", JOBS)
def test_only_a_forward_pass_waits_and_only_for_an_index_of_the_callers(name):
    """Case 31."""
    x, *rest = inputs(0)
    both_passes(JOBS[name], x, *rest)
    with counting("waits") as forward:
        result = JOBS[name](x.requires_grad_(), *rest)
    with counting("waits") as backward:
        result.sum().backward()
    assert (forward["waits"] > 0, backward["waits"]) == (name not in ("top_k", "all_spans"), 0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda of, _, seed: of.permutation(NODES, seed=seed),
        lambda of, p, seed: of.choice(NODES, 9, p=p, seed=seed),
        lambda of, p, seed: of.choice(NODES, 9, False, p, seed=seed),
    ],
)
def test_a_replayed_draw_reads_its_seed_anew(draw):
    """On a card it is `torch.randint` that writes that seed, in the same graph."""
    seed, p = torch.tensor([0]), torch.rand(NODES)
    with capturing() as replay:
        drawn = draw(rt, p, seed)
    for value in 1, 2:
        seed.fill_(value)
        replay()
        assert drawn.tolist() == draw(rowcl, p.numpy(), value).tolist()


def test_a_compiled_backward_pass_does_not_wait_either():
    x, index, *_ = inputs(0)
    fast = torch.compile(JOBS["gather_rows"], backend="aot_eager", fullgraph=True)
    fast(x.requires_grad_(), index).sum().backward()
    result = fast(x, index)
    with counting("waits", "launches") as grown:
        result.sum().backward()
    assert grown["waits"] == 0 < grown["launches"]


def test_a_warm_training_step_on_groups_neither_waits_nor_allocates():
    sources, targets = (rowcl.Groups(ids, NODES) for ids in torch.randint(NODES, (2, EDGES)))
    x = torch.randn(NODES, 4, 8, requires_grad=True)
    attention = torch.randn(8, requires_grad=True)

    def step():
        scores = rt.gather_rows(x @ attention, sources) + rt.gather_rows(x @ attention, targets)
        weights = rt.group_softmax(scores, targets)
        messages = rt.group_reduce(x, targets, index=sources, weights=weights)
        (messages + rt.group_reduce(x, targets, "max", index=sources)).sum().backward()

    # Case 32: the first use in an operator keeps the ids on the card.
    with counting("bytes_to_host") as grown:
        step()
    assert grown == {"bytes_to_host": 0}
    scratch.clear()
    with counting("waits", "allocations") as grown:
        step()
    assert grown == {"waits": 0, "allocations": 0}
    assert scratch


def test_with_an_asynchronous_context_a_model_stops_waiting_in_both_passes():
    bag = rt.EmbeddingBag(50, 8)
    ids = torch.randint(50, (6, 5))
    with rowcl.Context(asynchronous=True) as ctx:
        bag(ids).sum().backward()
        ids[2, 1] = 50
        with counting("waits") as forward:
            result = bag(ids)
    # The backward pass keeps to that context, so the bad index does not stop a kernel.
    with counting("waits") as backward:
        result.sum().backward()
    assert (forward, backward, stand_in.fault) == ({"waits": 0}, {"waits": 0}, b"")
    with pytest.raises(IndexError, match="is 50"):
        ctx.sync()
