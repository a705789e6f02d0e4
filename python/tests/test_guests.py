"""Other libraries' arrays are honoured or refused, and their limits on threads are kept."""

import ctypes

import numpy as np
import pyarrow as pa
import pytest
import threadpoolctl

import rowcl
from helpers import python


class Quantity(np.ndarray):
    def __array_function__(self, *arguments):
        return NotImplemented


@pytest.mark.parametrize(
    "call",
    [
        lambda metres: rowcl.where([True, False], metres, 1000),
        lambda metres: rowcl.scatter_rows(metres, [0], 1),
        lambda metres: rowcl.span_reduce([1.0, 2], [0], [2], weights=metres),
        lambda metres: rowcl.choice(metres, 1),
    ],
)
def test_an_array_with_units_is_refused(call):
    with pytest.raises(TypeError, match="strip them"):
        call(np.ones(2).view(Quantity))


def test_a_subclass_with_no_rules_of_its_own_is_a_plain_array(tmp_path):
    mapped = np.memmap(tmp_path / "rows", np.int32, "w+", shape=3)
    assert rowcl.scatter_rows(mapped, [1], 7).tolist() == [0, 7, 0]


@pytest.mark.parametrize("hold", [pa.array, lambda values: pa.chunked_array([values])])
def test_arrow_masks_work_and_nulls_are_refused(hold):
    assert rowcl.masked_select(hold([4, 5, 6]), hold([True, False, True])).tolist() == [4, 6]
    with pytest.raises(ValueError, match="mask has missing"):
        rowcl.masked_select([4, 5], hold([True, None]))
    with pytest.raises(ValueError, match="x has missing"):
        rowcl.span_reduce(hold([4, None]), [0], [2])


class FromTheFuture:
    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **options):
        capsule = np.arange(3).__dlpack__(**options)
        opened = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        ctypes.c_uint32.from_address(opened(capsule, b"dltensor_versioned")).value = 2
        return capsule


def test_an_unknown_major_version_of_dlpack_is_refused():
    with pytest.raises(TypeError, match="DLPack 2"):
        rowcl.gather_rows(FromTheFuture(), [0])


JAX = """
import jax, jax.numpy as jnp, numpy as np, pytest, rowcl

for key in jax.random.PRNGKey(1), jax.random.key(1):
    with pytest.raises(TypeError, match="JAX key"):
        rowcl.sample_logits(np.zeros((2, 9)), seed=key)
rows = rowcl.span_reduce(jnp.array([1, 2.5], jnp.bfloat16), [0], [2])
print(rows.dtype, rows.tolist(), jnp.asarray(rows).dtype)
"""


def test_a_jax_key_is_no_seed_and_bfloat16_stays_bfloat16():
    # JAX's threads would make later forks warn.
    run = python("-c", JAX)
    assert run.stdout == "bfloat16 [3.5] bfloat16\n", run.stderr


def test_threadpoolctl_sees_and_sets_the_limit():
    before = rowcl.get_threads()
    with threadpoolctl.threadpool_limits(before + 1):
        pools = {each["internal_api"]: each for each in threadpoolctl.threadpool_info()}
        assert pools["rowcl"]["num_threads"] == rowcl.get_threads() == before + 1
    assert rowcl.get_threads() == before
    rowcl.set_threads(None)


def test_trimming_leaves_arrays_alone(ctx):
    kept = rowcl.gather_rows(rowcl.to_device([4, 5], ctx=ctx), [1, 1, 0])
    ctx.trim()
    assert kept.numpy().tolist() == [5, 5, 4]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2"])
def test_an_empty_extreme_is_the_identity_of_its_op(ctx, dtype):
    x, kind = np.ones(2, dtype), np.dtype(dtype).kind
    limits = {"b": (False, True), "f": (-np.inf, np.inf)}.get(kind)
    limits = limits or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for op, limit in zip(("max", "min"), limits, strict=True):
        assert rowcl.span_reduce(x, [0, 1], [2, 1], op, ctx=ctx).tolist() == [1, limit]


def test_a_large_result_owns_memory_that_later_ones_reuse():
    ctx, x, mask = rowcl.Context("host"), np.arange(2**23, dtype=np.int32), np.array([True])
    first, second = (rowcl.where(mask, x, x, ctx=ctx) for _ in "ab")
    address = first.ctypes.data
    del first
    third = rowcl.where(~mask, x, -x, ctx=ctx)
    assert (third.ctypes.data, third.flags.owndata, third[9], second[9]) == (address, True, -9, 9)
    for size in 2**23 + 5, 3:
        second.resize(size, refcheck=False)
        assert second[:3].tolist() == [0, 1, 2]
