"""What other CUDA libraries see of rowcl. test_cuda.py runs these on the stand-in."""

import multiprocessing

import numpy as np
import pytest

import rowcl
from cuda_arrays import WithInterface, WithTable, cu, download, enter, new_stream
from cuda_controls import pending

X = np.arange(6.0).reshape(3, 2)
pytestmark = pytest.mark.usefixtures("stream")


def test_cards_come_between_opencl_and_the_host():
    assert [each.name for each in rowcl.devices()[-3:]] == ["cuda", "cuda:1", "host"]
    assert rowcl.Context().device.name == "cuda"


def test_the_interface_gives_device_arrays_that_offer_it_too(stream):
    rows = rowcl.gather_rows(WithInterface(X, stream), WithInterface([2, 0], stream))
    assert (type(rows), pending()) == (rowcl.DeviceArray, 1)
    shown = rows[1:].__cuda_array_interface__
    assert (shown["shape"], shown["typestr"], shown["strides"][1]) == ((1, 2), "<f8", 8)
    assert download(shown["data"][0], X[0], shown["stream"]).tolist() == [0, 1]


def test_strides_are_followed_and_what_would_be_lost_is_refused(stream):
    columns = WithInterface(X, stream, shape=(2, 3), strides=(8, 16))
    assert rowcl.gather_rows(columns, [1]).numpy().tolist() == [[1, 3, 5]]
    for changes, cause in (
        ({"mask": columns}, "mask"),
        ({"data": (columns.address, True)}, "read-only"),
        ({"data": (X.ctypes.data, False)}, "not in CUDA's memory"),
        ({"data": (columns.address + 1, False), "shape": (1, 2)}, "unaligned"),
    ):
        with pytest.raises(rowcl.Error, match=cause):
            rowcl.copy_rows(WithInterface(X, stream, **changes), 0)


def test_arrays_of_two_streams_are_both_waited_for(stream):
    x, out = WithInterface(X, stream), WithInterface(0 * X, new_stream())
    rowcl.copy_rows(out, x)
    assert (pending(), out.read()) == (0, X.tolist())


class StillComputing(WithInterface):
    """As JAX's arrays: the interface names no stream, and only DLPack waits."""

    def __init__(self, values, stream):
        super().__init__(values, stream, version=2)
        del self.__cuda_array_interface__["stream"]

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **_):
        cu("StreamSynchronize", self.stream)


def test_an_array_that_names_no_stream_is_waited_for(stream):
    assert rowcl.gather_rows(StillComputing(X, stream), [2]).numpy().tolist() == [[4, 5]]


class OnlyDlpack:
    def __init__(self, array, old):
        self.__dlpack_device__ = array.__dlpack_device__
        self.__dlpack__ = (lambda stream=None: array.__dlpack__()) if old else array.__dlpack__


@pytest.mark.parametrize("old", [False, True])
def test_dlpack_goes_both_ways(old):
    shared = OnlyDlpack(rowcl.to_device(X, ctx=rowcl.Context("cuda:1", asynchronous=True)).T, old)
    assert shared.__dlpack_device__() == (2, 1)
    rows = rowcl.gather_rows(shared, [1])
    assert ("cuda:1" in repr(rows), rows.numpy().tolist()) == (True, [[1, 3, 5]])


def test_a_library_with_a_table_makes_the_results_and_only_checks_are_waited_for(stream):
    x, index = WithTable(X, stream), WithTable([2, 0], stream)
    rows = rowcl.gather_rows(x, index)
    assert (type(rows), pending(), rows.read()) == (WithTable, 1, [[4, 5], [0, 1]])
    with pytest.raises(IndexError, match=r"gather_rows: index\[0\] is 2"):
        rowcl.gather_rows(rows, index)
    cu("CtxSynchronize")
    mask = WithTable(np.uint8([1, 0]), stream)
    chosen = rowcl.where(mask, x, 9)
    assert (pending() >= 3, chosen.read()) == (True, [[0, 9], [2, 9], [4, 9]])
    assert rowcl.masked_select(x, mask).read() == [0, 2, 4]


def test_a_plan_only_enqueues(stream):
    plan, x = rowcl.RowPlan([2, 0], 3), WithTable(X, stream)
    plan.gather(x).read()
    rows = plan.gather(WithTable(X + 1, stream))
    assert (pending(), rows.read()) == (2, [[5, 6], [1, 2]])


def test_each_stream_has_its_own_scratch():
    random, jobs = np.random.default_rng(0), []
    for _ in range(3):
        WithTable.current = stream = new_stream()
        arrays = np.zeros((9, 2)), random.integers(9, size=3000), random.random((3000, 2))
        dst = rowcl.scatter_rows(*(WithTable(each, stream) for each in arrays), op="add")
        jobs.append((dst, rowcl.scatter_rows(*arrays, op="add")))
    for dst, wanted in reversed(jobs):
        assert dst.read() == wanted.tolist()


def test_a_call_goes_to_either_card_but_not_to_both(stream):
    here = WithInterface(X, stream)
    enter(1)
    there = WithInterface(X, new_stream(), 1)
    assert rowcl.span_reduce(there, [0], [3]).numpy().tolist() == [[6, 9]]
    with pytest.raises(ValueError, match=r"is on cuda(:1)?, and \w+ is on cuda"):
        rowcl.copy_rows(here, there)
    cu("CtxPopCurrent")


def test_an_array_that_went_to_opencl_is_told_how_to_meet_cudas(stream, monkeypatch):
    """Case 34."""
    monkeypatch.delenv("ROWCL_DEVICE", raising=False)
    elsewhere = rowcl.to_device(X, ctx=rowcl.Context("Portable"))
    with pytest.raises(ValueError, match=r"with a context on the device 'cuda'"):
        rowcl.copy_rows(WithInterface(X, stream), elsewhere)


def _in_a_child(array):
    with pytest.raises(rowcl.Error, match="forked"):
        rowcl.gather_rows(array, [0])
    assert rowcl.gather_rows(X, [1]).tolist() == [[2, 3]]


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_a_forked_child_is_refused_the_card_but_not_the_host(stream):
    array = WithInterface(X, stream)
    rowcl.gather_rows(array, [0])
    child = multiprocessing.get_context("fork").Process(target=_in_a_child, args=[array])
    child.start()
    child.join()
    assert child.exitcode == 0
