import polars as pl
import pytest

from nearwise import NearwiseError
from nearwise.scoring import choose_positive, sorted_labels


def test_labels_are_sorted_in_their_own_type():
    assert sorted_labels(pl.Series([10, 2, None, 2])) == [2, 10]
    assert sorted_labels(pl.Series(["high risk", "<=50K"])) == ["<=50K", "high risk"]
    levels = pl.Enum(["low", "middle", "high"])
    assert sorted_labels(pl.Series(["high", "low"], dtype=levels)) == ["low", "high"]


@pytest.mark.parametrize(
    ("labels", "counts", "expected"),
    [
        ([0, 1], [1, 9], 1),
        ([1, 2], [9, 1], 0),
        ([0.0, 1.0], [1, 9], 1),
        ([False, True], [1, 9], 1),
        (["No", "Yes"], [1, 9], 1),
        (["TRUE", "false"], [9, 1], 0),
        (["bad", "good"], [1, 9], 0),
        (["bad", "good"], [5, 5], 1),
        ([1.5, 2.5], [9, 1], 1),
        ([0, 1, 2], [5, 1, 5], None),
    ],
)
def test_the_default_positive_class(labels, counts, expected):
    assert choose_positive(labels, counts) == expected


@pytest.mark.parametrize(
    ("labels", "asked", "expected"),
    [
        ([0, 1], 0, 0),
        ([0, 1], "0", 0),
        ([0.0, 1.0, 2.0], "2", 2),
        ([False, True], "false", 0),
        ([False, True], "Yes", 1),
        (["AA", "Aa", "aa"], "aa", 2),
        (["No", "Yes"], "no", 0),
    ],
)
def test_an_asked_for_class_is_found_from_its_text(labels, asked, expected):
    assert choose_positive(labels, [1] * len(labels), asked) == expected


def test_an_unknown_positive_class_gets_the_nearest():
    with pytest.raises(NearwiseError, match=r"is 'Chrun', which is not one .* mean 'Churn'\?"):
        choose_positive(["Churn", "Stay"], [1, 1], "Chrun")
