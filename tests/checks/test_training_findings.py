"""Findings about rows and scores, and the order of all findings."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearwise as nw
from nearwise.checks import check_rows_and_scores, ranked
from nearwise.tuning import Dataset


def table(rows=300, cut=0.0, signal=2.0):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, rows))
    y = signal * x + rng.normal(size=rows)
    return pl.DataFrame({"x": x, "z": z, "y": np.where(y > cut, "yes", "no")})


def found(frame, holdout=None, **options):
    data = Dataset.of(frame, "y", **options)
    findings = [*check_rows_and_scores(data, holdout), *(each.finding() for each in data.guesses)]
    return {finding.code: finding.message for finding in findings}


@pytest.mark.parametrize("group", [None, "site"])
def test_copied_rows_are_counted(group):
    once = table().with_columns(site=pl.int_range(300) % 7)
    assert found(once, group=group) == {}
    assert found(pl.concat([once, once[:2]]), group=group) == {}
    twice = found(pl.concat([once, once]), group=group)
    assert twice["copied_rows"].startswith("300 of the 600 rows are copies")


def test_copies_that_arise_by_chance_are_not():
    assert found(table().with_columns(pl.col("x", "z").round())) == {}


def test_the_presidential_table_pasted_twice(shared, recwarn):
    def codes(file):
        return [each.code for each in nw.train(shared / "data" / file, "Win/Loss", k=5).findings]

    assert "copied_rows" not in codes("course/presidential.csv")
    assert "copied_rows" in codes("messy/presidential_pasted_twice.csv")


def test_imbalance_until_it_is_dealt_with():
    lopsided = table(cut=3.7)
    share = (lopsided["y"] == "yes").mean()
    assert found(lopsided)["imbalance"].startswith(f"Class 'yes' has {share:.1%} of the rows")
    assert found(lopsided, balance=nw.Balance("balanced")) == {}
    assert found(table(cut=1.5)) == {}


@pytest.mark.parametrize("signal", [0, 2])
def test_no_skill_on_the_test_rows_or_else_in_resampling(signal):
    frame = table(signal=signal)
    tested = found(frame, nw.train(frame, "y", k=5, audit=False).holdout)
    resampled = {finding.code: finding.message for finding in nw.audit(frame, "y", k=5).findings}
    if signal:
        assert tested == resampled == {}
    else:
        assert "on 60 test rows" in tested["no_skill"]
        assert "in resampling" in resampled["no_skill"]


def test_findings_are_ranked_by_seriousness():
    order = ["leak", "proxy", "seen_rows", "no_skill", "imbalance", "brand_new", "identifier"]
    findings = [nw.Finding(code, (), "first") for code in order]
    second_leak = nw.Finding("leak", (), "second")
    given = [*reversed(findings), second_leak, findings[2]]
    assert ranked(given) == [findings[0], second_leak, *findings[1:]]


def test_pasting_a_table_twice_does_not_flatter_its_score(shared, recwarn):
    clean, twice = (
        nw.train(shared / "data" / name, "Win/Loss", auto=False, audit=False).holdout.scores[
            "kappa"
        ]
        for name in ("course/presidential.csv", "messy/presidential_pasted_twice.csv")
    )
    assert twice == pytest.approx(clean, abs=0.03)


def test_that_nothing_varies_comes_before_what_follows_from_it():
    findings = [nw.Finding(code, (), "") for code in ("constant", "no_skill", "all_constant")]
    assert [found.code for found in ranked(findings)] == ["all_constant", "no_skill", "constant"]


def test_a_pandas_category_of_numbers_keeps_its_labels_as_the_target():
    frame = pd.DataFrame({"x": np.arange(60) / 7, "y": pd.Categorical([0] * 56 + [1] * 4)})
    [message] = [f.message for f in nw.audit(frame, "y", k=3).findings if f.code == "imbalance"]
    assert message.startswith("Class 1 has")


def test_as_many_copies_as_chance_gives_are_no_finding():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({name: rng.integers(20, size=1000) for name in "abc"})
    table = table.with_columns(y=pl.Series(rng.integers(2, size=1000)))
    assert len(table) - table.n_unique() > 20
    findings = nw.train(table, "y", k=3, audit=False).findings
    assert "copied_rows" not in [finding.code for finding in findings]


def advice(model):
    return {finding.code: finding.message for finding in model.findings}


def test_class_weights_help_where_they_are_advised():
    frame, options = table(4000, cut=3.2), {"k": 25, "audit": False}
    before = nw.train(frame, "y", **options)
    assert advice(before)["imbalance"].endswith("--classes balanced")
    after = nw.train(frame, "y", balance=nw.Balance("balanced"), **options)
    assert "imbalance" not in advice(after)
    recalls = [model.holdout.scores["sensitivity"] for model in (before, after)]
    assert recalls[1] > recalls[0] + 0.2


def test_class_weights_are_not_advised_after_a_threshold_was_tuned():
    model = nw.train(table(600, cut=3.2), "y", k=25, learn="none", auto=True, audit=False)
    assert model.predictor.setting.threshold is not None
    assert "imbalance" not in advice(model)


def test_a_threshold_is_advised_where_the_rows_are_ranked_well_and_it_helps():
    frame, options = table(4000, cut=1.8, signal=0.7), {"k": 75, "audit": False}
    before = advice(nw.train(frame, "y", **options))["no_skill"]
    assert before.endswith("--threshold tune")
    assert "Add rows" not in before
    after = nw.train(frame, "y", balance=nw.Balance(threshold="tune"), **options)
    assert "no_skill" not in advice(after)
    noise = nw.train(table(4000, cut=1.5, signal=0), "y", **options)
    assert "Add rows" in advice(noise)["no_skill"]


def test_a_wider_range_of_k_helps_where_it_is_advised():
    frame = table(2000, signal=0.8)
    before = nw.train(frame, "y", k=[1, 3, 5], audit=False)
    after = nw.train(frame, "y", auto=False, audit=False)
    assert "k_at_edge" in advice(before)
    assert "k_at_edge" not in advice(after)
    assert after.tuning["kappa"].max() > before.tuning["kappa"].max() + 0.03
