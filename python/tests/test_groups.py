"""Groups, and what spans have gained with them."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl
from helpers import FORMS

F = np.float32
OPS = {"sum": np.sum, "mean": np.mean, "max": np.max, "prod": np.prod, "std": np.std}


def test_padding_does_not_count_in_a_mean(ctx):
    table, settings = F([100, 2, 4]), {"index": [1, 2, -1], "negative": "skip", "ctx": ctx}
    assert rowcl.span_reduce(table, [0], [3], "mean", **settings) == 3
    assert rowcl.group_reduce(table, [0, 0, 0], "mean", **settings) == 3
    assert rowcl.span_reduce(table, [0, 2], [3, 3], "max", return_index=True, **settings)[
        1
    ].tolist() == [1, -1]
    assert rowcl.span_reduce_grad([6], table, [0], [3], "mean", **settings).tolist() == [0, 3, 3]


def test_a_weighted_mean_divides_by_its_weights(ctx):
    for weights, wanted in ([3, 1], 4), ([0, 0], 7):
        settings = {"weights": weights, "empty": 7, "ctx": ctx}
        assert rowcl.group_reduce(F([2, 10]), [0, 0], "mean", **settings) == wanted
        assert rowcl.span_reduce(F([2, 10]), [0], [2], "mean", **settings) == wanted


def test_a_softmax_goes_by_its_own_group(ctx):
    assert rowcl.group_softmax(F([-400, 7, -400]), [1, 0, 1], ctx=ctx).tolist() == [0.5, 1, 0.5]


def test_the_first_of_equal_maxima_wins(ctx):
    x, ids = F([-2, -1, -1]), [0, 0, 0]
    values, index = rowcl.group_reduce(x, ids, "max", count=2, return_index=True, ctx=ctx)
    assert (values.tolist(), index.tolist()) == ([-1, -np.inf], [1, -1])
    assert rowcl.group_reduce_grad([1, 1], x, ids, "max", ctx=ctx).tolist() == [0, 1, 0]


def test_the_gradient_of_a_product_is_right_at_zeros(ctx):
    for x, wanted in ([2, 0, 5], [0, 10, 0]), ([0, 0, 5], [0, 0, 0]), ([2, 3, 5], [15, 10, 6]):
        assert rowcl.group_reduce_grad([1], F(x), [0, 0, 0], "prod", ctx=ctx).tolist() == wanted
        assert rowcl.span_reduce_grad([1], F(x), [0], [3], "prod", ctx=ctx).tolist() == wanted
    assert rowcl.all_spans(np.int8([100, 100]), 2, "prod", layout="padded", ctx=ctx).tolist() == [
        [100, 10_000],
        [100, 1],
    ]


def test_one_term_has_no_variance_with_ddof(ctx):
    x = F([5, 1, 3])
    assert_array_equal(rowcl.group_reduce(x, [0, 1, 1], "var", ddof=1, ctx=ctx), [np.nan, 2])
    assert_array_equal(rowcl.span_reduce(x, [0, 1], [1, 3], "var", ddof=1, ctx=ctx), [np.nan, 2])
    assert_array_equal(rowcl.all_spans(x, 2, "var", ddof=1, ctx=ctx), [np.nan] * 3 + [8, 2])


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis_of_any_view_is_reduced_as_in_numpy(ctx, op, axis):
    random = np.random.default_rng(0)
    x, ids, index = (
        F(random.random((7, 8, 14)))[:, 1:, ::-2],
        np.arange(20) % 3,
        random.integers(7, size=20),
    )
    wanted = np.stack([OPS[op](x.take(index[ids == i], axis), axis) for i in range(3)], axis)
    result = rowcl.group_reduce(x, ids, op, axis=axis, index=index, ctx=ctx)
    assert_allclose(result, wanted, rtol=1e-5)
    for form in FORMS.values():
        groups = rowcl.Groups(form(ids.astype("u2")), ctx=ctx)
        assert_array_equal(
            rowcl.group_reduce(form(x), groups, op, axis=axis, index=form(index)), result
        )


def test_weights_may_differ_by_head_and_their_gradient_sums_over_the_rest(ctx):
    random = np.random.default_rng(0)
    x, weights, grad = (F(random.random(shape)) for shape in ((2, 5, 3, 4), (9, 3), (2, 2, 3, 4)))
    ids, index = np.arange(9) % 2, random.integers(5, size=9)
    settings = {"axis": 1, "index": index, "weights": weights, "ctx": ctx}
    into, of = np.eye(2)[ids], np.eye(5)[index]
    assert_allclose(
        rowcl.group_reduce(x, ids, **settings),
        np.einsum("tg,th,bthf->bghf", into, weights, x[:, index]),
        rtol=1e-5,
    )
    of_x, of_weights = rowcl.group_reduce_grad(grad, x, ids, **settings)
    assert_allclose(of_x, np.einsum("tr,th,bthf->brhf", of, weights, grad[:, ids]), rtol=1e-5)
    assert_allclose(of_weights, (grad[:, ids] * x[:, index]).sum((0, 3)), rtol=1e-5)


def test_groups_stand_for_their_ids(ctx):
    ids, x = np.array([2, 0, 2, 1]), F([1, 2, 4, 8])
    groups = rowcl.Groups(ids, ctx=ctx)
    ids[:] = 9
    assert (groups.count, groups.order.tolist(), groups.offsets.tolist()) == (
        3,
        [1, 3, 0, 2],
        [0, 1, 2, 4],
    )
    assert rowcl.gather_rows(x, groups).tolist() == [4, 1, 4, 2]
    assert rowcl.scatter_rows(np.zeros(4, F), groups, x, op="add").tolist() == [2, 8, 5, 0]
    assert rowcl.scatter_rows(np.zeros(4, F), groups, x).tolist() == [2, 8, 4, 0]
    assert rowcl.span_reduce(x, [0], [4], index=groups) == 11
    assert copy.deepcopy(groups) is groups


def test_groups_serve_the_host_and_the_device():
    x = F([1, 2, 4])
    for groups in rowcl.Groups([1, 0, 1]), rowcl.Groups(rowcl.to_device(np.array([1, 0, 1]))):
        for terms in x, rowcl.to_device(x):
            assert np.asarray(rowcl.group_reduce(terms, groups)).tolist() == [2, 5]


def test_groups_pickle():
    groups = pickle.loads(pickle.dumps(rowcl.Groups([1, -1, 0], 3, negative="skip")))
    assert rowcl.group_reduce(F([1, 2, 4]), groups).tolist() == [4, 1, 0]


def test_nothing_to_reduce_gives_empty_groups(ctx):
    assert rowcl.group_reduce(np.zeros((0, 2), F), [], ctx=ctx).shape == (0, 2)
    assert (
        rowcl.group_reduce(np.zeros(0, F), [-1], index=[-1], count=1, negative="skip", ctx=ctx) == 0
    )
    assert rowcl.group_reduce(F([]), rowcl.Groups([], 2, ctx=ctx), "prod").tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (
            lambda x: rowcl.group_reduce(x, [0, 5], count=3),
            IndexError,
            r"group_reduce: ids\[1\] is 5",
        ),
        (lambda x: rowcl.Groups([0, -2]), IndexError, r"Groups: ids\[1\] is -2"),
        (lambda x: rowcl.Groups([2**62]), IndexError, r"ids\[0\] is 4611686018427387904"),
        (lambda x: rowcl.Groups([0.5]), TypeError, "ids has type f64"),
        (
            lambda x: rowcl.group_reduce(x, rowcl.Groups([0, 1, 1])),
            ValueError,
            "3 terms, and x has 2",
        ),
        (
            lambda x: rowcl.group_reduce(x, rowcl.Groups([0, 1]), count=3),
            ValueError,
            "has 2 groups",
        ),
        (lambda x: rowcl.group_reduce(x, [0, 1], weights=[1]), ValueError, r"must be \(2,\)"),
        (lambda x: rowcl.group_reduce(x, [0, 1], ddof=1), ValueError, "only var and std"),
        (lambda x: rowcl.group_reduce(x, [0, 1], negative="wrap"), ValueError, "error or skip"),
        (
            lambda x: rowcl.group_softmax(x, rowcl.Groups([0, 1]), ctx=rowcl.Context()),
            ValueError,
            "another context",
        ),
    ],
)
def test_errors_name_their_cause(call, kind, text):
    with pytest.raises(kind, match=text):
        call(F([1, 2]))
