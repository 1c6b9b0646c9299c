"""A model as one screen of text: what was done, which k won, how good it is, what to watch."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from nearwise.checks.leaks import FEWEST_AUDITED_ROWS
from nearwise.features.donors import DONORS
from nearwise.findings import Finding
from nearwise.formatting import counted, joined, listing, percent, printable, quoted
from nearwise.model.assessment.baselines import PLAIN_KNN, best_rival, standing
from nearwise.model.assessment.coverage import LEVEL
from nearwise.model.learned_summary import blend_section, format_score, learning_sections
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.scoring import SCORES, Evaluation
from nearwise.views import Block, Bullet, Section, TextTable

_SHOWN_KS = 10
_SHOWN_FINDINGS = 6
_SHOWN_COSTS = 4
_SCALED = {
    "standard": "standardised so that none counts more for its units",
    "range": "scaled to run from 0 to 1",
    "robust": "scaled by median and quartiles",
    None: "left unscaled",
}
_VOTES = {
    "uniform": "each counts equally",
    "distance": "nearer ones count more (1 / distance)",
    "optimal": "nearer ones count more (optimal rank weights)",
}


def summarise(
    predictor: Predictor,
    tuning: pl.DataFrame,
    holdout: Evaluation | None,
    baselines: pl.DataFrame | None,
    findings: list[Finding],
    record: Record,
    audited: bool,
) -> list[Section]:
    steps = [
        *_preparation(predictor, record),
        _columns(predictor, record),
        *_blanks(predictor, record),
        *_rows(record),
        *_balance(predictor),
    ]
    if added := len(predictor.rows) - record.fitted_rows:
        steps.append(f"Later added {counted(added, 'row')}, which the scores below do not reflect.")
    return [
        Section("", [_title(predictor)]),
        Section("What was done", [Bullet(step) for step in steps]),
        *_method(predictor, tuning, record),
        _quality(predictor, holdout, baselines, record),
        Section("What to watch", _cautions(findings, audited, record.training_rows)),
    ]


def _method(predictor: Predictor, tuning: pl.DataFrame, record: Record) -> list[Section]:
    if not predictor.is_blend:
        return [*learning_sections(predictor, tuning, record), _choice(predictor, tuning, record)]
    section = blend_section(predictor, tuning, record)
    return [Section(section.title, [*section.blocks, *_threshold(predictor)])]


def _title(predictor: Predictor) -> str:
    outcome = predictor.outcome
    title = f"kNN {outcome.task} of {quoted(outcome.target.column)}"
    if outcome.target.transform:
        scale = f"averaged on the {outcome.target.transform} scale"
        return f"{title}, {scale}; predictions and scores are in its own units."
    if not outcome.labels:
        adjustment = predictor.blend.adjustment
        adjusted = ", adjusted" if adjustment is not None and adjustment.strength else ""
        return f"{title}: it predicts the average of the nearest rows{adjusted}."
    title += f": {len(outcome.labels)} classes ({listing(outcome.labels, limit=3)})."
    if outcome.positive is None:
        return title
    return f"{title} The positive class is {quoted(outcome.labels[outcome.positive])}."


def _preparation(predictor: Predictor, record: Record) -> Iterator[str]:
    if record.where is not None:
        kept = f"{record.fitted_rows:,} of {counted(record.table_rows, 'row')}"
        yield f"Kept {kept}, where {printable(record.where, 120)}."
    formulas = {name: record.recipe.derive[name] for name in predictor.derivation.formulas}
    if parts := [f"{quoted(name)} as {printable(formulas[name], 60)}" for name in formulas]:
        more = [f"{len(parts) - 3} more"] * (len(parts) > 3)
        yield f"Derived {joined(parts[:3] + more)}."


def _columns(predictor: Predictor, record: Record) -> str:
    used = predictor.recipe.schema
    roles = Counter(role for column in used for role in record.roles[column].split(" and "))
    numbers = roles["number"] + roles["date"] + roles["ordered"]
    scaled, coded = _SCALED[record.recipe.scale], " as 0/1 columns"
    if predictor.is_blend:
        return _learned_columns(roles, record)
    if predictor.recipe.encoding == "mixed":
        scaled, coded = "each over its range", ", matching or not"
    if transformed := len(predictor.recipe.transformed):
        scaled = f"{'' if transformed == numbers else f'{transformed} '}transformed, then {scaled}"
    parts = {
        f"{counted(numbers, 'number')}, {scaled}": numbers,
        f"{counted(roles['category'], 'category', 'categories')}{coded}": roles["category"],
        **_other_columns(roles),
    }
    compared = "; ".join(part for part in parts if parts[part])
    return (
        f"{'Auto' if record.auto else 'Plain kNN'} compared rows on {compared}.{_dropped(record)}"
    )


def _learned_columns(roles: Counter[str], record: Record) -> str:
    parts = {
        counted(roles["number"] + roles["ordered"], "number"): roles["number"] + roles["ordered"],
        counted(roles["date"], "date"): roles["date"],
        counted(roles["category"], "category", "categories"): roles["category"],
        **_other_columns(roles),
    }
    used = joined([part for part in parts if parts[part]])
    return f"Auto learned how to compare rows on {used}.{_dropped(record)}"


def _other_columns(roles: Counter[str]) -> dict[str, int]:
    return {
        counted(roles["flag"], "yes/no column"): roles["flag"],
        f"keywords in {counted(roles['keywords'], 'column')}": roles["keywords"],
        f"the words of {counted(roles['text'], 'column')}": roles["text"],
        f"{counted(roles['vector'], 'column')} of vectors": roles["vector"],
        counted(roles["place"] // 2, "place"): roles["place"],
    }


def _dropped(record: Record) -> str:
    dropped = [column for column, role in record.roles.items() if role == "dropped"]
    return f" Dropped {listing(dropped, limit=3)}." if dropped else ""


def _blanks(predictor: Predictor, record: Record) -> Iterator[str]:
    """A sentence for each treatment. In a category, a blank is simply one more level."""
    rows, by_treatment = predictor.rows, defaultdict[str, dict[str, float]](dict)
    for column, kind in predictor.recipe.schema.items():
        if kind not in ("text", "boolean") and (blanks := rows[column].null_count()):
            by_treatment[_treatment(predictor, record, column)][column] = blanks / len(rows)
    for treatment, shares in by_treatment.items():
        parts = [
            f"{quoted(column)} ({percent(shares[column], 0 if shares[column] > 0.01 else 1)})"
            for column in sorted(shares, key=lambda column: -shares[column])[:3]
        ]
        yield f"{treatment} in {joined(parts + [f'{len(shares) - 3} more'] * (len(shares) > 3))}."


def _treatment(predictor: Predictor, record: Record, column: str) -> str:
    role = record.roles[column]
    if role == "vector":
        return "Filled in blanks with the mean vector"
    if record.recipe.impute == "neighbors" and role not in ("place", "category"):
        return f"Filled in blanks with the mean of the {DONORS} most similar rows"
    usual = "the middle of the places" if role == "place" else "the median"
    if predictor.is_blend:
        return f"Filled in blanks with {usual}, and learned what being blank means,"
    if predictor.recipe.encoding == "mixed":
        return "Left blanks out of the distance"
    return f"Filled in blanks with {usual}"


def _rows(record: Record) -> Iterator[str]:
    training, testing = counted(record.training_rows, "row"), counted(record.test_rows, "row")
    if record.refitted:
        share = percent(record.test_rows / (record.test_rows + record.training_rows), 0)
        latest = f"the latest by {quoted(record.time)}, " if record.time else ""
        whole = f"whole groups of {quoted(record.group)}, " if record.group else ""
        yield f"Set aside {testing} ({latest}{whole}{share}) as a test, and trained on {training}."
    elif record.test_rows:
        yield f"Trained on {training}, and tested on a separate table of {testing}."
    else:
        yield f"Trained on all {training}."
    if record.refitted:
        yield f"Scored the test rows once, then refitted on all {record.fitted_rows:,} rows."


def _balance(predictor: Predictor) -> Iterator[str]:
    balance = predictor.balance
    weighted = ["class"] * bool(balance.classes) + [quoted(balance.rows)] * bool(balance.rows)
    if weighted:
        yield f"Weighted the votes by {joined(weighted)}."
    if (costs := predictor.costs) is not None:
        dearest = np.argsort(-costs, kind="stable")[:_SHOWN_COSTS]
        parts = [f"{quoted(predictor.outcome.labels[at])} {costs[at]:,.12g}" for at in dearest]
        parts += ["others no more"] * (len(costs) > len(dearest))
        yield f"Chose the least expected cost, where getting a row wrong costs: {', '.join(parts)}."


def _choice(predictor: Predictor, tuning: pl.DataFrame, record: Record) -> Section:
    k, rule = predictor.setting.k, _rule(predictor)
    if record.chosen is None:
        return Section(f"k = {k}, as given", [rule])
    chosen, label = tuning.row(record.chosen, named=True), SCORES[record.score].label
    value, error = (_score(record.score, chosen[record.score + end]) for end in ("", "_se"))
    result = f"{label} {value}" + (
        f" (standard error {error})" if chosen[f"{record.score}_se"] else ""
    )
    method = f"{record.resampling}{', with the predictions pooled' * record.pooled}"
    if len(tuning) == 1:
        return Section(f"k = {k}, as given", [rule, f"By {method}: {result}."])
    ks = tuning["k"].unique().sort()
    tried = f"{len(ks)} values of k from {ks[0]} to {ks[-1]}" if len(ks) > 1 else f"k = {k}"
    if others := [name for name in _settings(tuning) if name != "k"]:
        tried += f", with each choice of {joined(others)}"
    won = (
        "did best"
        if record.select == "best"
        else "is the largest within a standard error of the best"
    )
    verdict = f"k = {k} {won}: {result}. A winner's score is a little optimistic."
    curve = _curve(tuning, record.chosen, record.score)
    return Section(f"Which k won: {k}", [f"Tried {tried}, by {method}.", curve, verdict, rule])


def _settings(tuning: pl.DataFrame) -> list[str]:
    return [name for name in tuning.columns if name.removesuffix("_se") not in SCORES]


def _curve(tuning: pl.DataFrame, chosen: int, score: str) -> TextTable:
    """Score against k with the other settings as chosen: the winner, and an even spread."""
    best = tuning.row(chosen, named=True)
    alike = [pl.col(name).eq_missing(best[name]) for name in _settings(tuning) if name != "k"]
    ks, values = tuning.filter(True, *alike).sort("k").select("k", score)
    shown = np.unique(np.linspace(0, len(ks) - 1, _SHOWN_KS).round().astype(int))
    winner = ks.to_list().index(best["k"])
    shown[np.abs(shown - winner).argmin()] = winner
    header = ["k", *(f"[{k}]" if k == best["k"] else str(k) for k in ks.gather(shown))]
    return TextTable(
        header, [[SCORES[score].label, *(_score(score, v) for v in values.gather(shown))]]
    )


def _score(name: str, value: float | None) -> str:
    return format_score(SCORES[name], value)


def _rule(predictor: Predictor) -> str:
    setting = predictor.setting
    weights = _VOTES.get(setting.weights, f"nearer ones count more ({setting.weights} weights)")
    nearest = "nearest row" if setting.k == 1 else f"{setting.k} nearest rows"
    distance = f"{'learned ' * bool(setting.metric.learn)}{setting.metric.distance} distance"
    rule = f"A prediction asks the {nearest} by {distance}{f'; {weights}' * (setting.k > 1)}."
    return " ".join([rule, *_threshold(predictor)])


def _threshold(predictor: Predictor) -> Iterator[str]:
    threshold, outcome = predictor.setting.threshold, predictor.outcome
    if threshold is not None and outcome.positive is not None:
        positive = quoted(outcome.labels[outcome.positive])
        yield f"{positive} needs {percent(threshold, 0)} of the vote."
    elif predictor.threshold is not None and outcome.positive is not None:
        positive = quoted(outcome.labels[outcome.positive])
        yield f"At these costs, {positive} needs {percent(predictor.threshold)} of the vote."


def _quality(
    predictor: Predictor, holdout: Evaluation | None, baselines: pl.DataFrame | None, record: Record
) -> Section:
    if holdout is None:
        advice = "No rows were set aside, so there is no honest score. Evaluate it on new rows."
        return Section("How good it is", [advice])
    title = f"How good it is, on {counted(holdout.n, 'test row')}"
    hint = [] if record.auto else ["auto=True (--auto) usually does better."]
    blocks = holdout.headline(record.score)
    remarks = [*_rivals(baselines, record.score), *_coverage(predictor, record), *hint]
    blocks[1] = " ".join([holdout.verdict, *remarks])
    return Section(title, blocks)


def _rivals(baselines: pl.DataFrame | None, score: str) -> Iterator[str]:
    if baselines is None or (best := best_rival(baselines, score)) is None:
        return
    named = f"{best['model']} ({SCORES[score].label} {format_score(SCORES[score], best[score])})"
    yield {
        1: f"It clearly beats the best simple rival, {named}.",
        0: f"As far as this test can tell, a simple rival is as good: {named}.",
        -1: f"A simple rival is clearly better: {named}.",
    }[standing(best, score)]
    if best["model"] != PLAIN_KNN:
        for value in baselines.filter(model=PLAIN_KNN)[score]:
            yield f"Plain kNN scores {format_score(SCORES[score], value)}."


def _coverage(predictor: Predictor, record: Record) -> Iterator[str]:
    """Later rows are not like earlier ones, so under time it is always worth knowing."""
    if record.coverage is not None and record.time is not None:
        kind = "label sets" if predictor.outcome.labels else "intervals"
        yield f"Its {percent(LEVEL, 0)} {kind} held {percent(record.coverage, 0)} of the outcomes."


def _cautions(findings: list[Finding], audited: bool, rows: int) -> list[Block]:
    blocks: list[Block] = [Bullet(finding.message) for finding in findings[:_SHOWN_FINDINGS]]
    if (more := len(findings) - _SHOWN_FINDINGS) > 0:
        blocks.append(f"And {more} more, in model.findings (--json).")
    if blocks:
        return blocks
    if not audited:
        return ["Nothing stood out, with the leak audit off."]
    if rows < FEWEST_AUDITED_ROWS:
        return ["There are too few rows to check for leaks."]
    return ["Checked for leaks, and nothing stood out."]
