"""The mean and the variance of each group, over Dask's chunks of data with missing values."""

from typing import Any

import numpy as np
from dask.delayed import delayed

import rowcl


def moments(x: Any, ids: Any, count: int) -> Any:
    """The count, mean and variance of each group in one chunk. All are 0 where it is empty."""
    ops = "count", "mean", "var"
    return np.stack(
        [rowcl.group_reduce(x, ids, op, count=count, nan="skip", empty=0) for op in ops]
    )


def merged(a: Any, b: Any) -> Any:
    """The same for two parts together, by the formula of Chan, Golub and LeVeque."""
    total, gap = a[0] + b[0], b[1] - a[1]
    share = b[0] / np.maximum(total, 1)
    variance = (1 - share) * a[2] + share * b[2] + share * (1 - share) * gap**2
    return np.stack([total, a[1] + share * gap, variance])


def mean_and_variance(x: Any, ids: Any, count: int) -> tuple[Any, Any]:
    """`x` is a Dask array of (rows,) or (rows, columns). The variance has pandas' ddof of 1."""
    x = x.rechunk(dict.fromkeys(range(1, x.ndim), -1))
    chunks = zip(x.blocks, ids.rechunk(x.chunks[:1]).blocks, strict=True)
    parts = [delayed(moments)(values, labels, count) for values, labels in chunks]
    while len(parts) > 1:
        parts = [*parts[2:], delayed(merged)(*parts[:2])]
    n, mean, variance = parts[0].compute()
    return np.where(n > 0, mean, np.nan), variance * n / np.where(n > 1, n - 1, np.nan)
