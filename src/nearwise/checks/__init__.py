"""What to know about a table and a model before trusting a score.

The audit screens every column cheaply, and resamples only as much as it can afford:

    budget       how many rows and columns to score, from an estimate of the work
    screening    each column as one key that hides nothing, and its closeness to the target
    ablation     the model's score on any subset of its columns, by tuning's own loop
    gaps         columns that give the target away by being blank
    leaks        the rules for a `leak` finding
    proxies      the rules for a `proxy` finding
    auditing     `audit`, and the brief version within `train`
    importance   the result
    cautions     copied rows, imbalance, and a model no better than guessing
    seriousness  the order of all findings
    wording      names and options as the sentences give them

`description` is apart from the audit: it summarises each column of a table, for `describe`.
"""

from nearwise.checks.auditing import audit, audit_training
from nearwise.checks.result import Audit
from nearwise.checks.severity import ranked
from nearwise.checks.training_findings import check_rows_and_scores

__all__ = ["Audit", "audit", "audit_training", "check_rows_and_scores", "ranked"]
