import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from nearwise.scoring import (
    SCORES,
    ClassTally,
    NumberTally,
    class_difference,
    evaluation_from_state,
    number_difference,
    score_classes,
    score_numbers,
)
from nearwise.scoring.jackknife import BUCKETS, buckets_of
from nearwise.views import Section, as_text


def votes(rows, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    actual = rng.integers(classes, size=rows)
    probabilities = rng.dirichlet(np.ones(classes), rows) + 0.3 * np.eye(classes)[actual]
    return actual, probabilities.argmax(axis=1), probabilities / 1.3


def of_classes(actual, predicted, probabilities, units=None, batch=None):
    classes = probabilities.shape[1]
    tally = ClassTally(list(range(classes)), 1 if classes == 2 else None, [1] * classes)
    return fed(tally, batch, units, actual, predicted, probabilities)


def of_numbers(actual, predicted, units=None, guess=0, batch=None):
    return fed(NumberTally(guess), batch, units, actual, predicted)


def fed(tally, batch, units, *arrays):
    for start in range(0, len(arrays[0]), batch or len(arrays[0])):
        rows = slice(start, batch and start + batch)
        tally.add(*(array[rows] for array in arrays), None if units is None else units[rows])
    return tally.evaluation()


def jackknife_error(score_of, buckets):
    replicates = np.array([score_of(buckets != bucket) for bucket in np.unique(buckets)])
    return np.sqrt((len(replicates) - 1) * replicates.var())


def test_buckets_fill_evenly_and_follow_no_cycle():
    buckets = buckets_of(np.arange(BUCKETS * 200))
    assert set(np.bincount(buckets)) == {200}
    assert len(set(buckets[::BUCKETS])) > 35


@pytest.mark.parametrize("classes", [2, 4, None])
def test_every_intervals_width_is_that_of_a_jackknife_by_brute_force(classes):
    units = np.arange(6000) // 3
    if classes:
        actual, predicted, probabilities = votes(6000, classes)
        result = of_classes(actual, predicted, probabilities, units)

        def scores(rows):
            arrays = actual[rows], predicted[None, rows], probabilities[None, rows]
            return score_classes(*arrays, 1 if classes == 2 else None)
    else:
        actual, noise = np.random.default_rng(0).normal(size=(2, 6000))
        result = of_numbers(actual, actual + noise / 2, units)

        def scores(rows):
            return score_numbers(actual[rows], (actual + noise / 2)[None, rows])

    for name, (lower, upper) in result.intervals.items():
        error = jackknife_error(lambda rows, name=name: scores(rows)[name][0], buckets_of(units))
        assert 1.97 < (upper - lower) / 2 / error < 2.25, name  # Student's t, from 9 to 40 degrees
        assert lower < result.scores[name] < upper


def test_large_samples_agree_with_wilson_and_delong():
    actual, predicted, probabilities = votes(5000)
    result = of_classes(actual, predicted, probabilities)
    wilson = stats.binomtest(int((actual == predicted).sum()), 5000).proportion_ci(method="wilson")
    assert result.intervals["accuracy"] == pytest.approx(wilson, abs=0.004)
    assert result.intervals["roc_auc"] == pytest.approx(result.auc.row(0)[2:4], abs=0.004)


def test_a_few_rows_with_no_mistake_leave_room_for_doubt():
    actual = np.repeat([0, 1], [95, 5])
    found = of_classes(actual, actual, np.eye(2)[actual]).intervals
    assert found["accuracy"] == pytest.approx((0.963, 1), abs=0.003)  # Wilson's, for 100 of 100
    assert found["sensitivity"] == pytest.approx((0.57, 1), abs=0.05)  # and for 5 of 5
    assert found["roc_auc"][0] < 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 3, 7])
@pytest.mark.parametrize("classes", [2, 3])
def test_intervals_of_a_handful_of_rows_stay_within_bounds(rows, classes):
    for seed in range(8):
        actual, predicted = np.random.default_rng(seed).integers(2, size=(2, rows)) * 1.0
        for result in of_classes(*votes(rows, classes, seed)), of_numbers(actual, predicted):
            assert result.intervals.keys() == result.scores.keys()
            for name, ends in result.intervals.items():
                if ends is not None:
                    low, high = SCORES[name].bounds
                    assert low <= ends[0] <= result.scores[name] <= ends[1] <= high
            assert rows > 1 or not any(result.intervals.values())


def test_copies_add_no_certainty():
    actual, noise = np.random.default_rng(0).normal(size=(2, 100))
    once = of_numbers(actual, actual + noise)
    rows = np.tile(np.arange(100), 4)
    copied = of_numbers(actual[rows], (actual + noise)[rows], rows)
    for name, ends in once.intervals.items():
        assert copied.intervals[name] == pytest.approx(ends)


def test_batches_change_nothing_under_units():
    units = np.random.default_rng(0).integers(90, size=9000)
    arrays = votes(9000)
    numbers = arrays[0] + 1e9, arrays[2][:, 1] + 1e9
    for evaluate, given in (of_classes, arrays), (of_numbers, numbers):
        whole, batched = (evaluate(*given, units, batch=batch) for batch in (None, 701))
        assert whole.guessing_p_value == batched.guessing_p_value
        for name, ends in whole.intervals.items():
            assert batched.intervals[name] == pytest.approx(ends, rel=1e-9)


def test_intervals_are_shown_saved_and_absent_from_older_states():
    result = of_classes(*votes(80))
    lower, upper = result.intervals["kappa"]
    assert f"{lower:.3f} to {upper:.3f}" in as_text([Section("", result.headline())])
    assert list(result.to_dict()["intervals"]["kappa"]) == [lower, upper]
    state = result.to_state()
    assert evaluation_from_state(state).intervals == result.intervals
    del state["intervals"], state["guessing_p_value"]
    older = evaluation_from_state(state)
    assert older.intervals == dict.fromkeys(result.scores)
    assert older.guessing_p_value == result.guessing_p_value
    assert "model's 95% interval" not in str(older)


def test_an_older_evaluation_of_numbers_keeps_its_t_test():
    actual, noise = np.random.default_rng(0).normal(size=(2, 30))
    gains = actual**2 - noise**2 / 2
    state = of_numbers(actual, actual + noise / 2**0.5).to_state()
    del state["intervals"], state["guessing_p_value"]
    older = evaluation_from_state(state | {"gain": [gains.mean(), 30 * gains.var()]})
    expected = stats.ttest_1samp(gains, 0, alternative="greater").pvalue
    assert older.guessing_p_value == pytest.approx(expected)


def test_the_test_of_a_few_units_is_exact():
    actual, noise = np.random.default_rng(0).normal(size=(2, 9, 4))
    gains = (actual**2 - noise**2 / 2).sum(axis=1)
    exact = stats.permutation_test(
        [gains], np.sum, permutation_type="samples", alternative="greater"
    )
    result = of_numbers(actual.ravel(), (actual + noise / 2**0.5).ravel(), np.arange(36) // 4)
    assert result.guessing_p_value == pytest.approx(exact.pvalue)


def test_one_huge_value_does_not_make_a_good_model_luck():
    actual = np.append(np.random.default_rng(0).lognormal(size=59), 5000)
    assert of_numbers(actual, actual * 0.9, guess=30).beats_guessing


def test_landing_on_the_right_side_of_the_mean_is_not_skill_among_periods():
    actual = 50 + np.random.default_rng(0).normal(size=100)
    result = of_numbers(actual, np.full(100, 45.0), np.arange(100) // 10)
    assert not result.beats_guessing
    assert "no better than these rows' own mean" in result.verdict


def test_too_few_units_give_no_verdict():
    actual = np.arange(400) % 2
    result = of_classes(actual, actual, np.eye(2)[actual], np.arange(400) // 100)
    assert (result.guessing_p_value, result.beats_guessing) == (None, False)
    assert "fewer than 5" in result.verdict


def test_a_class_that_the_model_never_saw_has_intervals_too():
    actual, predicted, probabilities = votes(300, 3)
    tally = ClassTally([0, 1, 2], None, [1, 1, 1])
    actual[-40:] = 7
    for rows in slice(0, 200), slice(200, None):
        tally.add(tally.codes(pl.Series(actual[rows])), predicted[rows], probabilities[rows])
    assert all(lower < upper for lower, upper in tally.evaluation().intervals.values())


def test_a_difference_of_means_is_a_paired_t_interval():
    actual, first, second = np.random.default_rng(0).uniform(size=(3, 31))
    first[0] = np.nan
    found = number_difference("mae", actual, first, second)
    test = stats.ttest_rel(*(np.abs(each - actual)[1:] for each in (first, second)))
    assert (found.lower, found.upper) == pytest.approx(test.confidence_interval(), rel=0.03)
    assert not found.first_is_better
    assert number_difference("mae", actual, second, actual).second_is_better


def test_a_difference_of_classes_counts_units():
    actual, *good = votes(300)
    poor = votes(300, seed=1)[1:]
    found = class_difference("kappa", actual, good, poor, 1)
    kappas = [metrics.cohen_kappa_score(actual, each[0]) for each in (good, poor)]
    assert found.difference == pytest.approx(kappas[0] - kappas[1])
    assert found.first_is_better
    rows = np.tile(np.arange(300), 3)
    sides = ([array[rows] for array in side] for side in (good, poor))
    assert class_difference("kappa", actual[rows], *sides, 1, rows).lower == pytest.approx(
        found.lower
    )
    assert class_difference("kappa", actual, good, poor, 1, 0 * actual).lower is None
