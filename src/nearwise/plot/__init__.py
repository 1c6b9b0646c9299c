"""Figures of results, reached as `nw.plot.<name>`.

A plot draws what a result already holds. It takes `ax`, which is matplotlib axes, an empty figure
to fill, or None for a new pyplot figure, and returns the axes that it drew on. `canvas` has what
all plots share: panels, colors, a bound on the points drawn, and the way users' text is written.
"""

from nearwise.plot.columns import distributions, importance
from nearwise.plot.contributions import effect, reasons
from nearwise.plot.cutoffs import gain, thresholds
from nearwise.plot.differences import comparison
from nearwise.plot.linear_groups import box, scatter
from nearwise.plot.linear_residuals import (
    assumptions,
    qq,
    residual_histogram,
    residual_order,
    residual_spread,
    residuals,
)
from nearwise.plot.neighborhoods import neighborhood
from nearwise.plot.outcomes import confusion, predicted
from nearwise.plot.probabilities import calibration, precision_recall, roc
from nearwise.plot.score_curves import tuning
from nearwise.plot.timeline import errors_over_time

__all__ = [
    "assumptions",
    "box",
    "calibration",
    "comparison",
    "confusion",
    "distributions",
    "effect",
    "errors_over_time",
    "gain",
    "importance",
    "neighborhood",
    "precision_recall",
    "predicted",
    "qq",
    "reasons",
    "residual_histogram",
    "residual_order",
    "residual_spread",
    "residuals",
    "roc",
    "scatter",
    "thresholds",
    "tuning",
]
