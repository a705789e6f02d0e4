"""One job of each family through ctypes, with no package but NumPy.

LD_LIBRARY_PATH=build/lib python examples/ctypes/four_jobs.py
"""

from ctypes import c_void_p, sizeof
from typing import Any

import numpy as np

from rowcl_abi import DTYPES, OPS, Array, SampleOptions, SpanOptions, library


def check(status: int) -> None:
    if status:
        raise RuntimeError(library.rowcl_last_error().decode())


def view(array: Any) -> Array:
    """Valid for as long as the array lives."""
    strides = tuple(each // array.itemsize for each in array.strides)
    dtype = DTYPES[array.dtype.name]
    return Array(array.ctypes.data, None, 0, dtype, array.ndim, array.shape, strides)


def main() -> None:
    ctx = c_void_p()
    check(library.rowcl_context_create(None, ctx))
    x, out = np.arange(8, dtype=np.float32).reshape(4, 2), np.empty((4, 2), np.float32)

    keep, zero = np.array([[True], [False], [True], [False]]), np.zeros((), np.float32)
    check(library.rowcl_where(ctx, view(keep), view(x), view(zero), view(out)))
    print("masks:", out.tolist())

    order, sample = np.empty(4, np.int64), SampleOptions()
    check(library.rowcl_sample_options_init(sample, sizeof(sample)))
    sample.seed = 7
    check(library.rowcl_permutation(ctx, 4, view(order), sample))
    print("sampling:", order.tolist())

    check(library.rowcl_gather_rows(ctx, view(x), view(order), view(out), None))
    print("rows:", out.tolist())

    edges, spans = np.array([0, 3, 4]), SpanOptions()
    check(library.rowcl_span_options_init(spans, sizeof(spans)))
    spans.op = OPS["mean"]
    bounds = view(edges[:-1]), view(edges[1:])
    check(library.rowcl_span_reduce(ctx, view(x), *bounds, None, view(out[:2]), None, spans))
    print("spans:", out[:2].tolist())
    library.rowcl_context_destroy(ctx)


if __name__ == "__main__":
    main()
