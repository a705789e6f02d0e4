"""pyopencl's arrays as `DeviceArray`s and back, with no copy. The binding calls these."""

import functools
from typing import Any

import pyopencl as cl
import pyopencl.array

from ._errors import BadValueError
from ._rowcl import Context, DeviceArray

_context_on = functools.lru_cache(maxsize=8)(Context)


def context_of(arrays: list[Any]) -> Context:
    queues = [each.queue for each in arrays if each.queue is not None]
    if not queues:
        raise BadValueError("no pyopencl array has a queue, so ctx must be given")
    return _context_on(queues[0])


def _queue_of(ctx: Context) -> Any:
    return cl.CommandQueue.from_int_ptr(ctx._queue())


def adopted(name: str, array: Any, ctx: Context) -> DeviceArray:
    dtype, queue = array.dtype, _queue_of(ctx)
    if not dtype.isnative or any(step % dtype.itemsize for step in (array.offset, *array.strides)):
        raise BadValueError(f"{name} is a pyopencl array whose elements are swapped or unaligned")
    if array.size and not isinstance(array.base_data, cl.MemoryObjectHolder):
        raise BadValueError(f"{name} is a pyopencl array that is not in an OpenCL buffer")
    # Its own queue may hold work that left no event.
    if array.queue not in (None, queue):
        array.queue.finish()
    if array.events:
        cl.enqueue_barrier(queue, wait_for=array.events)
    mem = array.base_data.int_ptr if array.size else 0
    return DeviceArray._adopt(ctx, mem, dtype, array.offset, array.shape, array.strides)


def handed_out(array: DeviceArray) -> Any:
    mem, offset, strides = array._share()
    data = cl.Buffer.from_int_ptr(mem)
    return pyopencl.array.Array(
        _queue_of(array.ctx), array.shape, array.dtype, data=data, offset=offset, strides=strides
    )


def add_event(arrays: list[Any], ctx: Context) -> None:
    done = cl.enqueue_marker(_queue_of(ctx))
    for array in arrays:
        array.add_event(done)
