"""rowcl among other libraries: workers, pyopencl and PyTorch Geometric."""

import pytest
import torch
from numpy.testing import assert_array_equal

import rowcl
import rowcl.torch as rt
from helpers import python

WORKERS = """
import numpy as np, rowcl, torch

class Draws(torch.utils.data.Dataset):
    def __init__(self):
        self.sampler, self.plan = rowcl.Sampler(torch.arange(9.0)), rowcl.RowPlan([3, 1], 5)
    def __len__(self):
        return 4
    def __getitem__(self, number):
        return self.plan.gather([self.sampler.draw(5, seed=number)])

if __name__ == "__main__":
    from distributed import Client

    spawned = torch.utils.data.DataLoader(Draws(), num_workers=2, multiprocessing_context="spawn")
    print(torch.equal(torch.cat([*spawned]), torch.cat([*torch.utils.data.DataLoader(Draws())])))
    sampler = rowcl.Sampler(np.arange(99.0))
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None) as client:
        windows = [client.submit(sampler.draw, 50, seed=1, start=start) for start in (0, 50, 100)]
        print(np.array_equal(np.concatenate(client.gather(windows)), sampler.draw(150, seed=1)))
"""


def test_spawned_loaders_and_dask_workers_draw_what_one_process_would(tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    run = python(tmp_path / "workers.py")
    assert run.stdout == "True\nTrue\n", run.stderr


PYOPENCL = """
import numpy as np, pyopencl as cl, pyopencl.array, rowcl

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
host = np.arange(12, dtype=np.float32).reshape(4, 3)
x = cl.array.to_device(queue, host)
for ctx in (None, rowcl.Context(queue, asynchronous=True)):
    rows = rowcl.gather_rows(x[1:].T, [2, 0], ctx=ctx)
    assert isinstance(rows, cl.array.Array) and (rows.get() == host[1:].T[[2, 0]]).all()
    window = x[2:]
    assert rowcl.copy_rows(window, 1, op="add", ctx=ctx) is window
    host[2:] += 1
    assert (x.get() == host).all()
    assert rowcl.top_k(x, 1, ctx=ctx)[0].get().tolist() == host[:, 2:].tolist()
print(ctx.device.name == queue.device.name)
"""


def test_pyopencl_arrays_go_in_and_come_out():
    run = python("-c", PYOPENCL)
    assert run.stdout == "True\n", run.stderr


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning"
)
@pytest.mark.parametrize("fused", [False, True])
def test_graph_attention_on_sampled_neighbours_equals_pytorch_geometric(ctx, fused):
    from torch_geometric.nn import GATConv

    torch.manual_seed(0)
    nodes, heads, width = 60, 4, 5
    degrees = torch.randint(12, (nodes,))
    neighbours, edges = torch.randint(nodes, (int(degrees.sum()),)), degrees.cumsum(0)
    drawn = rowcl.span_choice(edges - degrees, edges, 6, False, seed=1, ctx=ctx)
    counts = (drawn >= 0).sum(1)
    assert_array_equal(counts, degrees.clamp(max=6))
    sources, targets = neighbours[drawn[drawn >= 0]], torch.repeat_interleave(counts)
    bounds = counts.cumsum(0) - counts, counts.cumsum(0)

    layer, x = (
        GATConv(7, width, heads, add_self_loops=False),
        torch.randn(nodes, 7, requires_grad=True),
    )
    h = layer.lin(x).view(nodes, heads, width)
    scores = rt.gather_rows((h * layer.att_src).sum(-1), sources) + rt.gather_rows(
        (h * layer.att_dst).sum(-1), targets
    )
    scores = torch.nn.functional.leaky_relu(scores, 0.2)
    pooling = (
        {"op": "mean", "scores": scores.T}
        if fused
        else {"weights": rt.span_softmax(scores, *bounds, ctx=ctx).T}
    )
    ours = rt.span_reduce(h.transpose(0, 1), *bounds, index=sources, ctx=ctx, **pooling)
    ours, theirs = (
        ours.transpose(0, 1).flatten(1) + layer.bias,
        layer(x, torch.stack([sources, targets])),
    )
    torch.testing.assert_close(ours, theirs)
    inputs, upstream = (x, *layer.parameters()), torch.randn_like(theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, inputs, upstream) for y in (ours, theirs)), atol=1e-4, rtol=1e-4
    )


EVENTS = """
import threading, numpy as np, pyopencl as cl, pyopencl.array, rowcl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, other = cl.CommandQueue(context), cl.CommandQueue(context)
x = cl.array.zeros(queue, 4, np.float32)
rowcl.gather_rows(x, [3, 0])
gate, values = cl.UserEvent(context), np.arange(4, dtype=np.float32)
x.add_event(cl.enqueue_copy(other, x.data, values, wait_for=[gate], is_blocking=False))
other.flush()
threading.Timer(0.3, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
rows = rowcl.gather_rows(x, [3, 0])
print(x.events[-1] == rows.events[-1], rows.get().tolist())
"""


def test_the_events_of_a_pyopencl_array_are_awaited_and_added_to():
    run = python("-c", EVENTS)
    assert run.stdout == "True [3.0, 0.0]\n", run.stderr


# Threads are told by their ids: a helper has its name only once it has run, which no call awaits.
LENT = """
import os, torch, rowcl

def gather(x, index):
    before = set(os.listdir("/proc/self/task"))
    is_right = rowcl.gather_rows(x, index).tolist() == wanted
    return is_right, len(set(os.listdir("/proc/self/task")) - before)

torch.set_num_threads(3)
x, index = torch.rand(4000, 300), torch.randperm(4000)
wanted = x[index].tolist()
print(*gather(x, index))
if os.fork() == 0:
    os._exit(not gather(x, index)[0])
print(os.wait()[1])
print(*gather(x.numpy(), index.numpy()))
"""


def test_tensors_use_the_threads_of_pytorch_but_not_in_a_forked_child():
    run = python("-c", LENT, ROWCL_THREADS="2")
    assert run.stdout == "True 0\n0\nTrue 1\n", run.stderr
