import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.features import plan_columns

pytestmark = pytest.mark.filterwarnings("error::nearwise.NearwiseWarning")


def fit(values, **options):
    return nw.Recipe(**options).fit({"c": values})


def ones(fitted, values):
    """For each row, the names of the coordinates that are not 0."""
    rows = fitted.transform({"c": values}).to_dicts()
    return [" ".join(name for name, value in row.items() if value) for row in rows]


def test_each_level_and_missing_get_an_unscaled_column():
    fitted = fit(["b", "a", None, "a"])
    assert fitted.names == ["c_a", "c_b", "c_missing"]
    assert fitted.transform({"c": ["a", None]}).rows() == [(1, 0, 0), (0, 0, 1)]


def test_real_levels_called_other_and_missing_stay_apart():
    values = ["other"] * 3 + ["missing"] * 3 + ["x", "y", None]
    fitted = fit(values, lump=2)
    found = ones(fitted, ["missing", "other", None, "x", "y"])
    assert found == ["c_missing", "c_other", "c_missing_2", "c_other_2", "c_other_2"]
    assert len(set(fitted.keys)) == 4


def test_lumping_and_the_dropped_level_do_not_depend_on_row_order():
    values = list("aabbccddee")
    for order in (values, values[::-1]):
        assert fit(order, lump={"c": 2}).names == ["c_a", "c_b", "c_other"]
        assert fit(order, dummies="drop-most-frequent").names == ["c_b", "c_c", "c_d", "c_e"]


def test_many_levels_are_lumped_by_default():
    values = [f"v{n}" for n in range(200)] * 5
    fitted = fit(values)
    assert (fitted.width, [f.code for f in fitted.findings]) == (51, ["many_levels"])
    unlumped = fit(values, lump={"c": None})
    assert (unlumped.width, unlumped.findings) == (200, ())


def test_unseen_levels_give_one_warning():
    fitted = nw.Recipe().fit({"a": ["x", "y"], "b": ["p", "q"]})
    with pytest.warns(nw.NearwiseWarning, match="'z' in 'a' and 'r' in 'b'") as caught:
        found = fitted.transform({"a": ["x", None, "z"], "b": ["p", "r", "r"]})
    assert len(caught) == 1
    assert found.rows() == [(1, 0, 1, 0), (0, 0, 0, 0), (0, 0, 0, 0)]


def test_an_unseen_level_joins_the_lump_but_a_lumped_one_does_not_warn():
    fitted = fit(list("aaabc"), lump=1)
    assert ones(fitted, ["b"]) == ["c_other"]
    with pytest.warns(nw.NearwiseWarning, match="'z' in 'c'"):
        assert ones(fitted, ["z"]) == ["c_other"]


def test_another_spelling_is_the_level_only_where_one_fits():
    fitted = fit(["Male", "AA", "Aa", "aa"] * 20)
    assert fitted.width == 4
    new = pl.DataFrame({"c": [" male ", "Male", "aA"]})
    with pytest.warns(nw.NearwiseWarning, match="training: 'aA' in 'c'"):
        stray, usual, unclear = fitted.encode(new)
    assert stray.tolist() == usual.tolist()
    assert (usual.sum(), unclear.sum()) == (1, 0)


def test_a_held_out_spelling_is_treated_as_at_prediction():
    frame = pl.DataFrame({"c": ["Male", "Female", "male"]})
    data = plan_columns(frame, nw.Recipe()).prepare(frame)
    assert data.fit([0, 1]).apply(data).tolist() == [[0, 1], [1, 0], [0, 1]]


def test_a_category_that_is_constant_in_the_fit_counts_for_nothing():
    frame = pl.DataFrame({"c": ["a", "a", "b", None], "on": [True, True, False, False]})
    data = plan_columns(frame, nw.Recipe()).prepare(frame)
    assert data.fit([0, 1]).apply(data).tolist() == [[0, 0]] * 4


@pytest.mark.parametrize("copies", [1, 20])
def test_numbers_as_levels_match_whatever_their_type(copies):
    fitted = fit([10, 9, 2012] * copies, categorical="c")
    assert fitted.names == ["c_9", "c_10", "c_2012"]
    with pytest.warns(nw.NearwiseWarning, match=r"'9\.5'"):
        assert ones(fitted, [2012.0, 9.5] * copies) == ["c_2012", ""] * copies


def test_ordered_levels_become_their_positions():
    sizes = ["S", "M", "L"]
    asked = fit(["L", "S", "M"], ordered={"c": sizes}, scale=None)
    typed = fit(pl.Series(["L", "S", "M"], dtype=pl.Enum(sizes)), scale=None)
    for fitted in (asked, typed):
        with pytest.warns(nw.NearwiseWarning, match="'XL' in 'c'"):
            assert fitted.transform({"c": ["S", "l", "XL", None]})["c"].to_list() == [1, 3, 2, 2]
    with pytest.raises(nw.NearwiseError, match="gives no place to 'XL' of 'c'"):
        fit(["S", "XL"], ordered="c=S,M,L")


def test_keywords_are_literal_and_ignore_case_unless_asked():
    texts = ["Cherry (a.b)", "cherry axb", None]
    words = {"c": ["cherry", "(a.b"]}
    assert fit(texts, keywords=words).transform({"c": texts}).rows() == [(1, 1), (1, 0), (0, 0)]
    exact = fit(texts, keywords=words, match_case=True)
    assert exact.transform({"c": texts}).rows() == [(0, 1), (1, 0), (0, 0)]


def test_names_are_snake_case_and_never_collide():
    names = ["totalCharges", "Total Charges", "total_charges_2", "^.*$", "*", "Größe %", "custID"]
    table = {name: np.arange(2.0) for name in names} | {"pay": ["<=50K", ">50K"]}
    frame = pl.DataFrame(table)
    fitted = plan_columns(frame, nw.Recipe()).prepare(frame).fit()
    assert fitted.names == [
        *["total_charges", "total_charges_3", "total_charges_2", "column", "column_2"],
        *["größe_percent", "cust_id", "pay_le_50k", "pay_gt_50k"],
    ]
    assert fitted.sources == [*names, "pay", "pay"]
