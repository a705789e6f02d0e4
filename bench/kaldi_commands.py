"""Row commands recorded from Kaldi 5.5.1172, run through rowcl. The tests use this too.

Each line of the data has a command and the CRC-32 of Kaldi's result. A view is a window of matrix
number `m`; `this` is the destination, but the source for the `ToRows` kinds.
"""

import gzip
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import rowcl


def load() -> list[dict[str, Any]]:
    with gzip.open(Path(__file__).with_suffix(".jsonl.gz"), "rt") as lines:
        return [json.loads(line) for line in lines]


def _filled(view: dict[str, int]) -> Any:
    """Rows are padded to 16 bytes, as Kaldi pads them."""
    rows, columns = np.ogrid[: view["m_rows"], : (view["m_cols"] + 3) // 4 * 4]
    values = (view["m"] * 7919 + rows * 131 + columns * 31) % 2039 - 1019
    return values.astype(np.float32) / 8


class Command:
    """One command on matrices of its own, which `place` may move to a device."""

    def __init__(self, record: dict[str, Any], place: Callable[[Any], Any] = lambda x: x) -> None:
        self.fields = fields = record["cmd"]
        self.kind: str = fields["kind"]
        self.alpha: float = fields["alpha"]
        others = fields.get("views") or [fields["src"]]
        views = {view["m"]: view for view in (fields["this"], *others)}
        storage = {m: place(_filled(view))[:, : view["m_cols"]] for m, view in views.items()}

        def window(view: dict[str, int]) -> Any:
            row, column = view["row"], view["col"]
            return storage[view["m"]][row : row + view["rows"], column : column + view["cols"]]

        self.this, self.others = window(fields["this"]), [window(view) for view in others]
        written = others if "ToRows" in self.kind else [fields["this"]]
        self._written = [storage[m] for m in sorted({view["m"] for view in written})]
        self._place = place

    def plan(self, ctx: rowcl.Context | None = None) -> rowcl.RowPlan:
        index = self.fields.get("pairs") or self.fields["indexes"]
        return rowcl.RowPlan(index, [len(each) for each in self.others], negative="zero", ctx=ctx)

    def prepare(self, ctx: rowcl.Context | None = None) -> Callable[[], object]:
        """Does what Kaldi does once for a computation, and gives what it does every minibatch."""
        this, others = self.this, self.others
        options: dict[str, Any] = {"alpha": self.alpha, "ctx": ctx}
        if self.kind == "kAddRowRanges":
            bounds = [self._place(each) for each in np.array(self.fields["ranges"], np.int32).T]
            options.update(out=this, accumulate=True)
            return lambda: rowcl.span_reduce(others[0], *bounds, **options)
        options["op"] = "add" if "Add" in self.kind else "copy"
        if "Matrix" in self.kind:
            return lambda: rowcl.copy_rows(this, others[0], **options)
        plan = self.plan(ctx)
        if "ToRows" in self.kind:
            return lambda: plan.scatter(others, this, **options)
        return lambda: plan.gather(others, out=this, **options)

    def checksum(self) -> int:
        """Over the written matrices, dense, with -0 made +0."""
        crc = 0
        for matrix in self._written:
            crc = zlib.crc32((np.asarray(matrix) + np.float32(0)).tobytes(), crc)
        return crc

    def bytes_moved(self) -> int:
        """Each row that must be read or written, once."""
        adds, entries = "Add" in self.kind, len(self.this)
        if "ranges" in self.fields:
            ranges = [range(*each) for each in self.fields["ranges"] if each[0] < each[1]]
            used, sources = len(ranges), len({row for each in ranges for row in each})
        else:
            index = self.fields.get("pairs") or [
                [i] for i in self.fields.get("indexes", range(entries))
            ]
            live = [tuple(each) for each in index if each[0] >= 0]
            used, sources = len(live), len(set(live))
        rows = sources + (2 * used if adds else entries)
        return int(4 * self.this.shape[1] * rows)
