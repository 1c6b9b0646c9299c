"""A mask gives what brute force finds among the allowed rows, at the unmasked distances."""

import pickle

import numpy as np
import pytest
from search_oracle import assert_same, rows_of

from nearwise import NearwiseError
from nearwise.search import Index


@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "gower"])
@pytest.mark.parametrize("share", [0.01, 0.2, 0.6, 0.99, 1])
def test_a_mask_only_removes_rows(share, distance, digits):
    rng = np.random.default_rng(0)
    points, queries = (np.round(2 * rng.normal(size=(n, 3)), digits) for n in (3000, 60))
    index = Index(points, distance)
    apart, rows = index.query(queries, len(points))
    scattered, one_side = rng.random(len(points)), points[:, 0].argsort().argsort() / len(points)
    for mask in scattered < share, one_side < share:
        allowed = [each[mask[rows]].reshape(len(queries), -1) for each in (apart, rows)]
        for k in 1, 9, int(mask.sum()):
            assert_same(index.query(queries, k, among=mask), [each[:, :k] for each in allowed])
            assert_same(index.query(queries[0], k, mask), [each[:1, :k] for each in allowed])
        starts, found, _ = Index(points, distance).neighbors(queries, 9, among=mask)
        for query, (own, numbers) in enumerate(zip(*allowed, strict=True)):
            voters = numbers[own <= own[8] * (1 + 1e-9)]
            listed = found[starts[query] : starts[query + 1]]
            assert set(listed) == set(index.point_of_row[voters])
            assert [row for row in rows_of(index, listed) if mask[row]] == sorted(voters)


def test_a_mask_that_is_changed_in_place_is_read_again():
    index, mask = Index([[0], [1], [2]]), np.array([True, False, False])
    assert index.query([2], 1, mask)[1] == 0
    mask[1] = True
    assert index.query([2], 1, mask)[1] == 1
    assert pickle.loads(pickle.dumps(index)).query([2], 1, mask)[1] == 1


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([0, 1, 2], "True or False for each row"),
        ([[True], [True, False]], "True or False for each row"),
        ([True, False], "the index has 3 rows"),
        ([True, False, False], "k is 2, but among allows only 1 row"),
        ([False] * 3, "allows only 0 rows"),
    ],
)
def test_an_unusable_mask_is_refused(mask, message):
    with pytest.raises(NearwiseError, match=message):
        Index([[0], [1], [2]]).query([0], 2, among=mask)
