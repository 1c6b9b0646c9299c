"""Option groups for resampling and for class balance."""

from typing import Annotated, Any

import nearwise as nw
from nearwise.cli.common import option
from nearwise.cli.option_groups import OptionGroup
from nearwise.cli.values import number_or_text, pairs
from nearwise.errors import NearwiseError
from nearwise.formatting import joined

TUNING = "Tuning"
_BALANCE = "Rare classes and costs"

Threshold = Annotated[
    float | None,
    option(
        "Predict the positive class from this probability, in place of the model's rule.",
        metavar="SHARE",
    ),
]


def _resampling(
    folds: Annotated[
        int | None, option("Cross-validate in N folds. Default: 10.", metavar="N", panel=TUNING)
    ] = None,
    repeats: Annotated[
        int | None, option("Repeat the cross-validation N times.", metavar="N", panel=TUNING)
    ] = None,
    bootstrap: Annotated[
        int | None, option("Use N bootstrap samples instead.", metavar="N", panel=TUNING)
    ] = None,
    leave_one_out: Annotated[
        bool, option("Hold out each row in turn instead.", "--leave-one-out", panel=TUNING)
    ] = False,
    no_resampling: Annotated[
        bool, option("Use the single --k given, untuned.", "--no-resampling", panel=TUNING)
    ] = False,
) -> Any:
    cv = {name: n for name, n in (("folds", folds), ("repeats", repeats)) if n is not None}
    asked = {
        f"--{next(iter(cv), '')}": bool(cv),
        "--bootstrap": bootstrap is not None,
        "--leave-one-out": leave_one_out,
        "--no-resampling": no_resampling,
    }
    if len(given := [name for name in asked if asked[name]]) > 1:
        raise NearwiseError(f"{joined(given)} are different ways to resample. Give only one.")
    if bootstrap is not None:
        return nw.Bootstrap(bootstrap)
    if leave_one_out:
        return nw.LeaveOneOut()
    if no_resampling:
        return None
    from nearwise.tuning import DEFAULT_CV  # here, so that --help stays quick

    return nw.CV(**cv) if cv else DEFAULT_CV


def _balance(
    classes: Annotated[
        list[str] | None,
        option("Class weights: balanced, or LABEL=WEIGHT.", metavar="WEIGHTS", panel=_BALANCE),
    ] = None,
    rows: Annotated[
        str | None, option("A column of row weights.", metavar="COLUMN", panel=_BALANCE)
    ] = None,
    threshold: Annotated[
        str | None,
        option(
            "The share of the vote that the positive class needs, or tune.",
            metavar="SHARE",
            panel=_BALANCE,
        ),
    ] = None,
    costs: Annotated[
        list[str] | None,
        option(
            "The cost of getting a row of a class wrong. Repeat it for each; others cost 1.",
            metavar="LABEL=COST",
            panel=_BALANCE,
        ),
    ] = None,
) -> Any:
    weights: Any = classes and classes[0]
    if classes and classes != ["balanced"]:
        given = pairs("--classes", classes, "--classes balanced, or --classes yes=3")
        weights = {label: number_or_text(weight) for label, weight in given}
    cutoff = None if threshold is None else number_or_text(threshold)
    by_label: Any = {k: number_or_text(v) for k, v in pairs("--costs", costs, "--costs bad=10")}
    return nw.Balance(weights, rows, cutoff, by_label or None)


Resampling = Annotated[Any, OptionGroup(_resampling)]
Balancing = Annotated[Any, OptionGroup(_balance)]
