"""`with ctx:` sets the default context of a thread or a task."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rowcl


def default():
    return rowcl.Groups([0]).ctx


def test_the_innermost_one_is_the_default_until_it_is_left():
    usual, outer, inner = default(), rowcl.Context(), rowcl.Context()
    with outer as entered:
        assert entered is outer is default()
        with pytest.raises(KeyError), inner:  # noqa: PT012
            assert default() is inner
            raise KeyError
        assert default() is outer
    assert default() is usual


def test_an_argument_or_a_handles_own_context_comes_first():
    groups, other = rowcl.Groups([1, 0]), rowcl.Context()
    with rowcl.Context():
        assert rowcl.group_reduce(np.array([1.0, 2.0]), groups).tolist() == [2, 1]
        assert rowcl.Groups([0], ctx=other).ctx is other


def test_other_threads_and_tasks_keep_their_own():
    usual = default()

    async def within(ctx):
        with ctx:
            await asyncio.sleep(0)
            return default() is ctx

    async def two_tasks():
        return await asyncio.gather(within(rowcl.Context()), within(rowcl.Context()))

    assert asyncio.run(two_tasks()) == [True, True]
    with rowcl.Context(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(default).result() is usual
