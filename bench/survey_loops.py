"""The survey's rivals in Numba. NumPy allocates their results.

A loop whose name ends in `_1d` is for one column. Indexes are made unsigned, which saves Numba's
test for a negative one. None of the loops checks an index, or looks for NaN.
"""

from typing import Any

import numpy as np
from numba import prange


def gather_1d(out: Any, x: Any, index: Any) -> None:
    for i in prange(len(out)):
        out[i] = x[np.uint64(index[i])]


def gather(out: Any, x: Any, index: Any) -> None:
    for i in prange(len(out)):
        row = np.uint64(index[i])
        for j in range(x.shape[1]):
            out[i, j] = x[row, j]


def where_1d(out: Any, mask: Any, a: Any, b: Any) -> None:
    for i in prange(len(out)):
        first, second = a[i], b[i]
        out[i] = first if mask[i] else second


def where(out: Any, mask: Any, a: Any, b: Any) -> None:
    for i in prange(len(out)):
        row = a[i] if mask[i] else b[i]
        for j in range(len(row)):
            out[i, j] = row[j]


def compress_1d(out: Any, mask: Any, x: Any) -> int:
    """With no branch, into room for one more."""
    count = 0
    for i in range(len(x)):
        out[np.uint64(count)] = x[i]
        count += mask[i]
    return count


def compress(out: Any, mask: Any, x: Any) -> int:
    count = 0
    for i in range(len(x)):
        if mask[i]:
            for j in range(x.shape[1]):
                out[np.uint64(count), j] = x[i, j]
            count += 1
    return count


def top_k(values: Any, index: Any, x: Any, lowest: Any) -> None:
    """Insertion into a sorted list, which few elements of a long row reach."""
    k = values.shape[1]
    for i in prange(len(x)):
        best, places, row = values[i], index[i], x[i]
        best[:] = last = lowest
        for j in range(len(row)):
            if row[j] > last:
                at = min(j, k - 1)
                while at and best[np.uint64(at - 1)] < row[j]:
                    best[np.uint64(at)] = best[np.uint64(at - 1)]
                    places[np.uint64(at)] = places[np.uint64(at - 1)]
                    at -= 1
                best[np.uint64(at)] = row[j]
                places[np.uint64(at)] = j
                last = best[np.uint64(k - 1)]


def group_sum_1d(out: Any, x: Any, ids: Any) -> None:
    for i in range(len(x)):
        out[np.uint64(ids[i])] += x[i]


def group_sum(out: Any, x: Any, ids: Any) -> None:
    for i in range(len(x)):
        row = np.uint64(ids[i])
        for j in range(x.shape[1]):
            out[row, j] += x[i, j]


def group_max_1d(out: Any, x: Any, ids: Any) -> None:
    for i in range(len(x)):
        row = np.uint64(ids[i])
        out[row] = max(out[row], x[i])


def group_max(out: Any, x: Any, ids: Any) -> None:
    for i in range(len(x)):
        row = np.uint64(ids[i])
        for j in range(x.shape[1]):
            out[row, j] = max(out[row, j], x[i, j])


def group_mean_1d(out: Any, x: Any, ids: Any, counts: Any) -> None:
    counts[:] = 0
    for i in range(len(x)):
        row = np.uint64(ids[i])
        out[row] += x[i]
        counts[row] += 1
    for i in range(len(out)):
        out[i] /= max(counts[i], 1)


def group_mean(out: Any, x: Any, ids: Any, counts: Any) -> None:
    counts[:] = 0
    for i in range(len(x)):
        row = np.uint64(ids[i])
        counts[row] += 1
        for j in range(x.shape[1]):
            out[row, j] += x[i, j]
    for i in range(len(out)):
        share = out.dtype.type(1 / max(counts[i], 1))
        for j in range(x.shape[1]):
            out[i, j] *= share


def segment_sum_1d(out: Any, x: Any, offsets: Any) -> None:
    for i in prange(len(out)):
        total, terms = out.dtype.type(0), x[offsets[i] : offsets[i + 1]]
        for j in range(len(terms)):
            total += terms[j]
        out[i] = total


def segment_sum(out: Any, x: Any, offsets: Any) -> None:
    for i in prange(len(out)):
        for j in range(x.shape[1]):
            out[i, j] = 0
        for row in range(offsets[i], offsets[i + 1]):
            for j in range(x.shape[1]):
                out[i, j] += x[np.uint64(row), j]


def segment_max_1d(out: Any, x: Any, offsets: Any, lowest: Any) -> None:
    for i in prange(len(out)):
        best, terms = lowest, x[offsets[i] : offsets[i + 1]]
        for j in range(len(terms)):
            best = max(best, terms[j])
        out[i] = best


def segment_max(out: Any, x: Any, offsets: Any, lowest: Any) -> None:
    for i in prange(len(out)):
        for j in range(x.shape[1]):
            out[i, j] = lowest
        for row in range(offsets[i], offsets[i + 1]):
            for j in range(x.shape[1]):
                out[i, j] = max(out[i, j], x[np.uint64(row), j])


def bags_1d(out: Any, x: Any, offsets: Any, index: Any, weights: Any) -> None:
    for i in prange(len(out)):
        total = out.dtype.type(0)
        for term in range(offsets[i], offsets[i + 1]):
            total += weights[np.uint64(term)] * x[np.uint64(index[np.uint64(term)])]
        out[i] = total


def bags(out: Any, x: Any, offsets: Any, index: Any, weights: Any) -> None:
    for i in prange(len(out)):
        for j in range(x.shape[1]):
            out[i, j] = 0
        for term in range(offsets[i], offsets[i + 1]):
            row, weight = np.uint64(index[np.uint64(term)]), weights[np.uint64(term)]
            for j in range(x.shape[1]):
                out[i, j] += weight * x[row, j]


def heads(out: Any, x: Any, offsets: Any, order: Any, sources: Any, weights: Any) -> None:
    """The edges were sorted beforehand. `sources` is in that order, and `weights` is not."""
    for i in prange(len(out)):
        out[i] = 0
        for place in range(offsets[i], offsets[i + 1]):
            edge, row = np.uint64(order[np.uint64(place)]), np.uint64(sources[np.uint64(place)])
            for head in range(x.shape[1]):
                weight = weights[edge, head]
                for j in range(x.shape[2]):
                    out[i, head, j] += weight * x[row, head, j]


def features(out: Any, x: Any, offsets: Any, order: Any, sources: Any, weights: Any) -> None:
    """The same with a weight for each feature."""
    for i in prange(len(out)):
        for j in range(x.shape[1]):
            out[i, j] = 0
        for place in range(offsets[i], offsets[i + 1]):
            edge, row = np.uint64(order[np.uint64(place)]), np.uint64(sources[np.uint64(place)])
            for j in range(x.shape[1]):
                out[i, j] += weights[edge, j] * x[row, j]
