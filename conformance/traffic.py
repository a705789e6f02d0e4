"""Runs each job once, and prints the least bytes that it could move, and how often it may."""

import sys

import numpy as np

import rowcl

ROWS, COLUMNS = 16, 4096


def done(name: str, least_bytes: int, passes: float = 1) -> None:
    print(f"job {name} {least_bytes} {passes + 0.1}", flush=True)


def moving() -> None:
    random = np.random.default_rng(0)
    a, b, out = (random.random((ROWS, COLUMNS), dtype=np.float32) for _ in range(3))
    size, mask, index = a.nbytes, a < 0.5, random.permutation(ROWS)
    even_rows, selected = np.arange(ROWS)[:, None] % 2 == 0, int(4 * mask.sum())

    rowcl.copy_rows(out, a)
    done("copy", 2 * size)
    rowcl.copy_rows(out, a, op="add")
    done("add", 3 * size)
    rowcl.where(even_rows, a, b, out=out)
    done("where-rows", 2 * size)
    rowcl.where(mask, a, b, out=out)
    done("where-elements", 3 * size + mask.size)
    rowcl.assign_where(out, even_rows, a)
    done("assign-rows", size)
    rowcl.gather_rows(a, index, out=out, negative="zero")
    done("gather", 2 * size)
    # Each 16-byte piece reads its row's index. A GPU merges a warp's reads; Oclgrind counts each.
    rowcl.gather_rows(a, index, out=out)
    done("dense-gather", 2 * size + size // 4)
    # The first also fills a stock of zeros, which serves many calls.
    for name, passes in ("first-scatter", 1.1), ("scatter", 1):
        rowcl.scatter_rows(out, index, a)
        done(name, 2 * size, passes)
    rowcl.RowPlan(np.arange(ROWS) % 8, [ROWS]).gather([a], out=out)
    done("plan", 2 * size)
    # The mask is read twice, since a call that fails must know so before it writes.
    rowcl.masked_scatter(out, mask, a)
    done("masked-scatter", 2 * selected + 2 * mask.size)


def sampling() -> None:
    random = np.random.default_rng(0)
    logits = 3 * random.standard_normal((1, 128_256), dtype=np.float32)
    rowcl.sample_logits(logits, top_k=50, top_p=0.9, seed=1)
    done("top-k", logits.nbytes, passes=2)
    rowcl.sample_logits(logits, temperature=0.8, seed=1)
    done("temperature", logits.nbytes, passes=2)
    rowcl.sample_logits(logits.reshape(2, -1), top_p=0.9, seed=1)
    done("top-p", logits.nbytes, passes=3)
    # Eight groups share one row, and each also reads what the others have found.
    rowcl.sample_logits(logits, top_p=0.9, seed=1)
    done("spread-top-p", logits.nbytes, passes=3.7)
    weights = random.random(2**17, dtype=np.float32)
    draws = rowcl.choice(weights.size, weights.size // 10, False, weights, seed=1)
    done("weighted", weights.nbytes + draws.nbytes, passes=10.3)


if __name__ == "__main__":
    {"moving": moving, "sampling": sampling}[sys.argv[1]]()
