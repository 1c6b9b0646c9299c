"""What to know about a table and a model before trusting a score.

The audit screens every column cheaply, and resamples only as much as it can afford:

    auditing      `audit`, and the brief version within `train`
    budget        how many rows and columns to score, from an estimate of the work
    screening     each column by itself, as ranks or levels, and its association with the target
    ablation      the model's score on any subset of its columns, by tuning's own loop
    pure_subsets  blanks and values whose rows nearly all have one outcome
    linear_pairs  two columns from which the target can be calculated
    leaks         the rules that turn this evidence into `leak` findings
    proxies       the rules for a `proxy` finding
    result        `Audit`, the result

These run in every `train`, even with the audit off:

    outliers           wild cells, and missing-value codes such as -999
    training_findings  copied rows, rare classes, and a model no better than guessing
    severity           the order of all findings
    wording            column names, scores and options as messages give them

`description` is apart from the audit: it summarises each column of a table, for `describe`.
"""

from nearwise.checks.auditing import audit, audit_training
from nearwise.checks.result import Audit
from nearwise.checks.severity import ranked
from nearwise.checks.training_findings import check_rows_and_scores

__all__ = ["Audit", "audit", "audit_training", "check_rows_and_scores", "ranked"]
