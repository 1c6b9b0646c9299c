"""The order in which findings are shown."""

from collections.abc import Iterable

from nearwise.findings import Finding

_OTHER = "any other code"
_ORDER = (
    # The score is too good to be true.
    *("leak", "proxy", "seen_rows", "near_copies", "repeated_groups", "time_order"),
    # The score is true, and poor or shaky.
    *("all_constant", "missing_code", "outlier", "no_skill", "rival_as_good", "low_coverage"),
    *("copied_rows", "unseen_class", "rare_class", "imbalance", "k_at_edge"),
    *("informative_missing", _OTHER),
    # The model might be better with another recipe.
    *("not_positive", "code_as_number", "year_as_number", "many_levels"),
    # Something was left out.
    *("missing_target", "zero_weight", "free_text", "identifier", "constant"),
)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Each finding once, the most serious first. Those of one code keep their order."""
    return sorted(
        dict.fromkeys(findings),
        key=lambda finding: _ORDER.index(finding.code if finding.code in _ORDER else _OTHER),
    )
