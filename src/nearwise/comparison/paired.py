"""Each candidate's score, and its difference from the best on the same resamples."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import stdtrit

from nearwise.arrays import Floats
from nearwise.comparison.candidates import Answers
from nearwise.errors import NearwiseError
from nearwise.scoring import SCORES, class_difference, number_difference
from nearwise.tuning import Dataset, HeldOut, Resamples
from nearwise.tuning.loop import score_held_out

_QUANTILE = 0.975


def score_tables(
    answers: Mapping[str, Sequence[Answers]], data: Dataset, resamples: Resamples, score: str
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """A row for each candidate, the best first; and one for each resample too, unless pooled."""
    means, winners = (
        np.array([np.concatenate([part[field] for part in parts]) for parts in answers.values()])
        for field in range(2)
    )
    predictions = HeldOut(np.concatenate(resamples.held_out), means, winners)
    scored = score_held_out(predictions, resamples, [], data.scorer, score)
    values, names = scored.means[score], list(answers)
    if np.isnan(values).all():
        raise NearwiseError(
            f"{score} is undefined on these held-out rows. Compare by another score (--score)."
        )
    order = np.argsort(-values if SCORES[score].higher_is_better else values, kind="stable")
    best, by_resample = int(order[0]), None
    if scored.by_resample is None:
        margins = [_pooled_margin(predictions, at, best, data, resamples, score) for at in order]
    else:
        scores = scored.by_resample[score]
        margins = [corrected_margin(scores[:, at] - scores[:, best], resamples) for at in order]
        columns = {
            "model": np.repeat(names, len(scores)),
            "resample": np.tile(np.arange(len(scores)), len(names)),
            score: scores.T.ravel(),
        }
        by_resample = pl.DataFrame(columns).fill_nan(None)
    gaps = values[order] - values[best]
    table = {"model": [names[at] for at in order], score: values[order]}
    table |= {f"{score}_se": scored.errors[score][order], "difference": gaps}
    table |= {"lower": gaps - margins, "upper": gaps + margins}
    return pl.DataFrame(table).fill_nan(None), by_resample


def corrected_margin(differences: Floats, resamples: Resamples) -> float:
    """Half of the 95% interval of the mean difference, by Nadeau and Bengio's correction.

    Resamples share most of the rows that they fit on, so their differences vary less than those of
    separate tables would. The ratio of held-out to fitted rows makes up for that.
    """
    known = differences[np.isfinite(differences)]
    if len(known) < 2:
        return math.nan
    fitted = sum(len(np.unique(resamples[n][0])) for n in range(len(resamples)))
    variance = known.var(ddof=1) * (1 / len(known) + resamples.n_held_out / fitted)
    return float(stdtrit(len(known) - 1, _QUANTILE) * math.sqrt(variance))


def _pooled_margin(
    predictions: HeldOut, at: int, best: int, data: Dataset, resamples: Resamples, score: str
) -> float:
    """Folds too small to score are pooled, and the interval is the jackknife's over the rows."""
    rows, means, winners = predictions
    units, outcome = rows if resamples.units is None else resamples.units[rows], data.outcome
    if outcome.labels:
        first, second = ((winners[each], means[each]) for each in (at, best))
        gap = class_difference(
            score, data.actual[rows], first, second, outcome.positive, units, data.extra_scores
        )
    else:
        own, leading = (outcome.in_own_units(means[each]) for each in (at, best))
        gap = number_difference(score, data.actual[rows], own, leading, units, data.extra_scores)
    return math.nan if gap.lower is None or gap.upper is None else (gap.upper - gap.lower) / 2
