"""Calls in CUDA graphs. test_cuda.py runs these on the stand-in."""

import gc

import numpy as np
import pytest

import rowcl
from cuda_arrays import Graph, WithInterface, WithTable, cu, new_stream
from cuda_controls import counting, stand_in

ROWS, WIDTH, GROUPS = 2500, 6, 40
IDS = np.random.default_rng(9).integers(GROUPS, size=ROWS)


def inputs(seed):
    """Each seed has other lengths of spans, from short and apart to long and overlapping."""
    random = np.random.default_rng(seed)
    longest = [40, 3, 300, 2000][seed]
    starts = random.integers(ROWS - longest, size=GROUPS)
    offsets = np.sort(random.integers(ROWS, size=GROUPS + 1))
    return {
        "x": random.standard_normal((ROWS, WIDTH), np.float32),
        "small": random.standard_normal((GROUPS, WIDTH), np.float32),
        "logits": random.standard_normal((2, 3000), np.float32),
        "weights": random.random(ROWS, np.float32),
        "mask": random.random((ROWS, WIDTH)) < 0.2 * (seed + 1),
        "ids": random.zipf(1.2 + seed, ROWS) % GROUPS,
        "index": random.integers(ROWS, size=ROWS),
        "columns": random.integers(WIDTH, size=(ROWS, 2)),
        "starts": starts,
        "ends": starts + random.integers(1, longest + 1, size=GROUPS),
        "lefts": offsets[:-1],
        "rights": offsets[1:],
        "lengths": random.integers(ROWS, size=()),
        "history": random.integers(3000, size=(2, 50)),
        "seeds": random.integers(1 << 60, size=2),
        "steps": random.integers(100, size=2),
        "draws": np.zeros(20, np.int64),
    }


class Arguments(dict):
    """Places an input when a job first asks for it, or makes a handle."""

    def __init__(self, values, place, handles):
        super().__init__()
        self.values, self.place, self.handles = values, place, handles

    def __getattr__(self, name):
        if name in self.handles:
            return self.handles[name]
        if name not in self:
            self[name] = self.place(self.values[name])
        return self[name]


def handles():
    return {
        "groups": rowcl.Groups(IDS, GROUPS),
        "plan": rowcl.RowPlan(IDS, GROUPS),
        "sampler": rowcl.Sampler(IDS + 1.0),
    }


JOBS = {
    "where": lambda a: rowcl.where(a.mask, a.x, 2),
    "assign_where": lambda a: rowcl.assign_where(a.x, a.mask, -1),
    "masked_scatter": lambda a: rowcl.masked_scatter(a.x, a.mask, rowcl.where(a.mask, 1.5, a.x)),
    "copy_rows": lambda a: rowcl.copy_rows(a.x, 3, op="mul"),
    "gather_rows": lambda a: rowcl.gather_rows(a.x, a.index),
    "gather_rows by groups": lambda a: rowcl.gather_rows(a.small, a.groups),
    "scatter_rows copy": lambda a: rowcl.scatter_rows(a.small, a.ids, a.x),
    "scatter_rows add": lambda a: rowcl.scatter_rows(a.small, a.ids, a.x, op="add"),
    "scatter_rows by groups": lambda a: rowcl.scatter_rows(a.small, a.groups, a.x, op="max"),
    "take_along_axis": lambda a: rowcl.take_along_axis(a.x, a.columns, 1),
    "put_along_axis": lambda a: rowcl.put_along_axis(a.x, a.columns, 1, 1, op="add"),
    "RowPlan.gather": lambda a: a.plan.gather(a.small),
    "RowPlan.scatter": lambda a: a.plan.scatter(a.small, a.x, op="add"),
    "permutation": lambda a: rowcl.permutation(20, seed=1, out=a.draws),
    "choice": lambda a: rowcl.choice(ROWS, 30, p=a.weights, seed=1),
    "choice without replacement": lambda a: rowcl.choice(ROWS, 900, False, a.weights, seed=1),
    "Sampler": lambda a: a.sampler.draw(20, seed=1, out=a.draws),
    "span_choice": lambda a: rowcl.span_choice(a.starts, a.ends, 3, p=a.weights, seed=1),
    "span_choice without replacement": lambda a: rowcl.span_choice(
        a.starts, a.ends, 3, False, a.weights, seed=1
    ),
    "top_k": lambda a: rowcl.top_k(a.logits, 5),
    "top_k of many": lambda a: rowcl.top_k(a.logits, 2000),
    "sample_logits": lambda a: rowcl.sample_logits(
        a.logits, top_p=0.9, seed=a.seeds, start=a.steps, return_logprob=True
    ),
    "filter_logits": lambda a: rowcl.filter_logits(a.logits, top_k=30, top_p=0.8),
    "penalize_logits": lambda a: rowcl.penalize_logits(a.logits, a.history, repetition=1.3),
    "span_reduce": lambda a: rowcl.span_reduce(a.x, a.starts, a.ends),
    "span_reduce of bags": lambda a: rowcl.span_reduce(
        a.x, a.lefts, a.rights, "mean", index=a.index, weights=a.weights
    ),
    "span_reduce_grad": lambda a: rowcl.span_reduce_grad(a.small, a.x, a.starts, a.ends, "var"),
    "span_reduce_grad of segments": lambda a: rowcl.span_reduce_grad(
        a.small, a.x, a.lefts, a.rights, "max"
    ),
    "span_softmax": lambda a: rowcl.span_softmax(a.x, a.lefts, a.rights),
    "span_softmax_grad": lambda a: rowcl.span_softmax_grad(a.x, a.x, a.lefts, a.rights),
    "all_spans": lambda a: rowcl.all_spans(a.x, 3, "max", layout="padded", lengths=a.lengths),
    "all_spans with scores": lambda a: rowcl.all_spans(a.x, 2, "mean", scores=a.weights),
    "all_spans_grad": lambda a: rowcl.all_spans_grad(rowcl.all_spans(a.x, 3), a.x, 3, "max"),
    "group_reduce": lambda a: rowcl.group_reduce(a.x, a.ids, "logsumexp", count=GROUPS),
    "group_reduce by groups": lambda a: rowcl.group_reduce(a.x, a.groups, index=a.index),
    "group_reduce_grad": lambda a: rowcl.group_reduce_grad(
        a.small, a.x, a.ids, index=a.index, weights=a.weights
    ),
    "group_softmax": lambda a: rowcl.group_softmax(a.x, a.ids, count=GROUPS),
    "group_softmax_grad": lambda a: rowcl.group_softmax_grad(a.x, a.x, a.groups),
}


def bits(results):
    each = results if isinstance(results, tuple) else (results,)
    return [(one.numpy() if isinstance(one, WithTable) else one).tobytes() for one in each]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("name", JOBS)
def test_a_replay_on_other_inputs_gives_the_bits_of_the_built_in_device(name, asynchronous, stream):
    job = JOBS[name]
    with rowcl.Context(asynchronous=asynchronous) as ctx:
        made = handles()
        # A first run on the host shows which inputs the job has. The card's first run is captured.
        used = Arguments(inputs(0), np.copy, made)
        job(used)
        there = Arguments(inputs(0), lambda values: WithTable(values, stream), made)
        for input_name in used:
            getattr(there, input_name)
        with Graph(stream) as graph:
            results = job(there)
        for seed in 1, 2, 3:
            job(Arguments(inputs(0), lambda values: WithTable(values, stream), made))
            values = inputs(seed)
            for input_name, array in there.items():
                array.write(values[input_name])
            graph.replay()
            assert bits(results) == bits(job(Arguments(values, np.copy, made)))
        ctx.sync()


def captured_gather(stream, ctx):
    x, index = WithInterface([1.0, 2.0], stream), WithInterface([0], stream)
    out = WithInterface([0.0], stream)
    with Graph(stream) as graph:
        rowcl.gather_rows(x, index, out=out, ctx=ctx)

    def replay(row):
        index.write([row])
        graph.replay()
        return out.read()

    return replay


def test_bad_data_in_a_replay_stops_the_kernel(stream):
    replay = captured_gather(stream, None)
    assert replay(1) == [2]
    with pytest.raises(AssertionError, match="StreamSynchronize"):
        replay(2)
    assert stand_in.fault == b"check_indexes: it has stopped itself"
    stand_in.fault = b""


def test_an_asynchronous_context_keeps_the_fault_of_a_replay_and_later_ones_run(stream):
    ctx = rowcl.Context(asynchronous=True)
    replay = captured_gather(stream, ctx)
    for _ in range(2):
        assert [replay(row) for row in (1, 7, 0)] == [[2], [2], [1]]
        with pytest.raises(IndexError, match=r"index\[0\] is 7"):
            ctx.sync()
        ctx.sync()


@pytest.mark.parametrize(
    ("job", "way_out"),
    [
        (lambda a: rowcl.masked_select(a.x, a.mask), "`out` where the size"),
        (lambda a: rowcl.group_reduce(a.x, a.ids), "`count` for groups"),
        (lambda a: rowcl.gather_rows(a.x, [1, 2]), "index in host memory"),
        (lambda a: rowcl.Groups(a.ids, GROUPS), "capturing"),
        (lambda a: rowcl.sample_logits(a.x), "Pass a seed"),
    ],
)
def test_what_a_graph_cannot_hold_is_refused_before_anything_is_enqueued(job, way_out, stream):
    there = Arguments(inputs(0), lambda values: WithTable(values, stream), {})
    assert None not in (there.x, there.mask, there.ids)
    with counting("launches") as grown, Graph(stream), pytest.raises(rowcl.Error, match=way_out):
        job(there)
    assert grown == {"launches": 0}


def test_garbage_that_is_collected_during_a_capture_does_it_no_harm(stream):
    ctx = rowcl.Context("cuda")
    other = new_stream()
    rows = rowcl.gather_rows(WithInterface(IDS, other), WithInterface([1], other), ctx=ctx)
    assert rows.__cuda_array_interface__
    garbage = [ctx, rows, rowcl.Groups(WithInterface(IDS, other), ctx=ctx)]
    garbage += [rowcl.Sampler(WithInterface(IDS + 1.0, other), ctx=ctx), garbage]
    del ctx, rows
    with counting("device_waits", "used_bytes") as grown, Graph(stream):
        del garbage
        gc.collect()
    assert grown["device_waits"] == 0
    assert grown["used_bytes"] < -3 * IDS.nbytes
    cu("StreamSynchronize", other)
