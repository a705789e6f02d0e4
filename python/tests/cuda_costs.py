"""What calls on a card wait for and allocate. test_cuda.py runs these on the stand-in."""

import itertools

import numpy as np
import pytest

import rowcl
from cuda_arrays import WithInterface, WithTable, cu, new_stream
from cuda_controls import counting, pending, stand_in

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3000, 8), np.float32)
IDS = RANDOM.integers(50, size=len(X))


def test_a_warm_gather_takes_at_most_ten_driver_calls(stream):
    x, index, out = (WithTable(each, stream) for each in (X, IDS, X))
    rowcl.gather_rows(x, index, out=out)
    with counting("calls", "waits", "allocations") as grown:
        rowcl.gather_rows(x, index, out=out)
    assert grown["calls"] <= 10
    assert (grown["waits"], grown["allocations"]) == (1, 0)


def test_calls_on_two_streams_do_not_wait_for_each_other(stream):
    def scatter(stream):
        dst = WithInterface(0 * X[:50], stream)
        return rowcl.scatter_rows(
            dst, WithInterface(IDS, stream), WithInterface(X, stream), op="add"
        )

    wanted = rowcl.scatter_rows(0 * X[:50], IDS, X, op="add").tolist()
    for asynchronous in False, True:
        with rowcl.Context(asynchronous=asynchronous):
            first = scatter(stream)
            waiting = pending()
            assert scatter(new_stream()).read() == wanted
            assert pending() == waiting > 0
            assert first.read() == wanted


def test_an_array_of_rowcls_orders_the_streams_that_share_it(stream):
    rows = rowcl.gather_rows(WithInterface(X, stream), WithInterface(IDS, stream))
    out = rowcl.copy_rows(WithInterface(0 * X, new_stream()), rows)
    del rows
    assert out.read() == X[IDS].tolist()


def test_groups_are_never_checked_again(stream):
    """Case 31."""
    x, groups = WithTable(X, stream), rowcl.Groups(WithTable(IDS, stream))
    rowcl.gather_rows(x, groups)
    with counting("waits", "launches") as grown:
        rows = rowcl.gather_rows(x, groups)
    assert grown == {"waits": 0, "launches": 1}
    assert rows.read() == X[IDS].tolist()
    with pytest.raises(IndexError, match="out of range for 10 rows"):
        rowcl.gather_rows(WithTable(X[:10], stream), groups)


def test_dropping_a_handle_or_a_shared_result_waits_for_nothing(stream):
    """Case 32."""
    ids = WithInterface(IDS, stream)
    made = [rowcl.Groups(ids), rowcl.Sampler(WithInterface(IDS + 1.0, stream))]
    made.append(rowcl.gather_rows(WithInterface(X, stream), made[0]))
    assert made[-1].__cuda_array_interface__
    with counting("waits", "live", "pending") as grown:
        made.clear()
    assert (grown["waits"], grown["pending"]) == (0, 0)
    assert grown["live"] <= -3


def test_scratch_is_the_librarys_and_a_lack_of_it_writes_and_leaks_nothing(stream):
    dst, index, x = (WithTable(each, stream) for each in (0 * X[:50], IDS, X))
    for allowed in itertools.count():
        WithTable.allocations_left = allowed
        try:
            rowcl.scatter_rows(dst, index, x, op="add")
            break
        except MemoryError as error:
            message = str(error)
        finally:
            WithTable.allocations_left = -1
            assert not WithTable.lent
        assert "allocator has no room" in message
        assert not dst.numpy().any()
    assert allowed > 1
    assert dst.read() == rowcl.scatter_rows(0 * X[:50], IDS, X, op="add").tolist()
    with counting("allocations") as grown:
        rowcl.scatter_rows(dst, index, x, op="add")
    assert grown == {"allocations": 0}


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("shape", [(1 << 22, 64), (1 << 28, 1), (233_017, 1152)])
@pytest.mark.parametrize("mean_length", [200, 5000, 100_000])
def test_segments_of_a_gigabyte_take_little_scratch(shape, mean_length, asynchronous, stream):
    """Case 30."""
    ctx = rowcl.Context(asynchronous=asynchronous)
    rows, width = shape
    offsets = np.sort(RANDOM.integers(rows, size=min(rows // mean_length + 2, 50_000)))
    before, stand_in.memory_bytes = stand_in.memory_bytes, 4 << 30
    stand_in.runs_only_checks = True
    try:
        address = int(cu("MemAlloc", 4 * rows * width))
        x = WithInterface(X[0], stream, shape=shape, data=(address, False))
        bounds = WithInterface(offsets[:-1], stream), WithInterface(offsets[1:], stream)
        out = WithInterface(np.zeros((len(offsets) - 1, width), np.float32), stream)
        used = stand_in.peak_bytes = stand_in.used_bytes
        rowcl.span_reduce(x, *bounds, out=out, ctx=ctx)
        ctx.sync()
        cu("MemFree", address)
    finally:
        stand_in.memory_bytes, stand_in.runs_only_checks = before, False
    assert 0 < stand_in.peak_bytes - used < 64e6
