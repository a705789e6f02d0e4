"""Positions past 2^31."""

import numpy as np

import rowcl

ROWS, WIDTH = 2049, 2**20


def test_masks_and_rows_reach_past_two_to_the_31_elements(ctx):
    picks = np.zeros(WIDTH, bool)
    picks[[0, -1]] = True
    mask = np.broadcast_to(picks, (ROWS, WIDTH))
    assert rowcl.flatnonzero(mask, ctx=ctx)[-2:].tolist() == [2**31, 2**31 + WIDTH - 1]
    labels = np.arange(ROWS, dtype=np.int32)[:, None]
    assert rowcl.masked_select(labels, mask, ctx=ctx).tolist() == np.repeat(labels, 2).tolist()

    x = np.zeros((ROWS, WIDTH), np.uint8)
    values = (np.arange(2 * ROWS) % 251).astype(np.uint8)
    rowcl.masked_scatter(x, mask, values, ctx=ctx)
    assert x[:, [0, -1]].ravel().tolist() == values.tolist()
    assert np.array_equal(rowcl.gather_rows(x, [ROWS - 1], ctx=ctx), x[-1:])
    rowcl.assign_where(x, labels == ROWS - 1, 9, ctx=ctx)
    assert (x[-1] == 9).all()
    assert not x[-2, 1:-1].any()
