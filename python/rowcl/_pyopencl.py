"""pyopencl's arrays as `DeviceArray`s and back, with no copy."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from ._abi import library
from ._context import Context, Handle
from ._device_array import DeviceArray
from ._errors import BadValueError, check
from ._foreign import is_opencl_array
from ._inputs import native_type


@functools.lru_cache(maxsize=8)
def _context_of(queue: Any) -> Context:
    return Context(queue)


def _raw(function: Any, handle: Handle) -> int:
    raw = ctypes.c_size_t()
    check(function(ctypes.c_void_p(handle.pointer), ctypes.byref(raw)))
    return raw.value


def _adopted(name: str, array: Any, ctx: Context, queue: Any) -> DeviceArray:
    dtype = native_type(name, array)
    if dtype != array.dtype or any(
        step % dtype.itemsize for step in (array.offset, *array.strides)
    ):
        raise BadValueError(f"{name} is a pyopencl array whose elements are swapped or unaligned")
    # Its own queue may hold work that left no event.
    if array.queue not in (None, queue):
        array.queue.finish()
    if array.events:
        sys.modules["pyopencl"].enqueue_barrier(queue, wait_for=array.events)
    if array.size == 0:
        buffer = Handle("buffer", ctx._handle.pointer, 0)
    elif isinstance(array.base_data, sys.modules["pyopencl"].MemoryObjectHolder):
        buffer = Handle("buffer", ctx._handle.pointer, array.base_data.int_ptr, maker="from_cl_mem")
    else:
        raise BadValueError(f"{name} is a pyopencl array that is not in an OpenCL buffer")
    strides = tuple(step // dtype.itemsize for step in array.strides)
    return DeviceArray(ctx, dtype, array.shape, strides, array.offset // dtype.itemsize, buffer)


def _handed_out(array: DeviceArray, queue: Any) -> Any:
    cl, size = sys.modules["pyopencl"], array.dtype.itemsize
    data = cl.Buffer.from_int_ptr(_raw(library.rowcl_buffer_get_cl_mem, array._buffer))
    strides = tuple(size * stride for stride in array._strides)
    return cl.array.Array(
        queue, array.shape, array.dtype, data=data, offset=size * array._offset, strides=strides
    )


def call_with_adopted(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    arrays = {
        id(each): (name, each)
        for name, value in given.items()
        for each in (value if isinstance(value, list | tuple) else [value])
        if is_opencl_array(each)
    }
    queues = [each.queue for _, each in arrays.values() if each.queue is not None]
    ctx = given.get("ctx") or getattr(given.get("self"), "ctx", None)
    if ctx is None and not queues:
        raise BadValueError("no pyopencl array has a queue, so ctx must be given")
    ctx = ctx or _context_of(queues[0])
    queue = sys.modules["pyopencl"].CommandQueue.from_int_ptr(
        _raw(library.rowcl_context_get_cl_queue, ctx._handle)
    )
    adopted = {key: _adopted(name, each, ctx, queue) for key, (name, each) in arrays.items()}
    originals = {id(adopted[key]): each for key, (_, each) in arrays.items()}

    def inward(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [adopted.get(id(each), each) for each in value]
        return adopted.get(id(value), value)

    def outward(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(outward, value))
        if id(value) in originals:
            return originals[id(value)]
        return _handed_out(value, queue) if isinstance(value, DeviceArray) else value

    result = outward(
        function(**{name: inward(value) for name, value in given.items()} | {"ctx": ctx})
    )
    done = sys.modules["pyopencl"].enqueue_marker(queue)
    for each in (*originals.values(), *(result if isinstance(result, tuple) else [result])):
        if is_opencl_array(each):
            each.add_event(done)
    return result
