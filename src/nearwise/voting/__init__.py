"""Neighbors to predictions: the one vote behind tuning, prediction and the estimators.

The search merges identical rows into points, so the vote first adds up each point's rows: a weight
for each class, or a weighted sum for each output. Classes and numbers are then counted by the same
sum, and a hundred thousand tied copies cost as much as one row.

    voters          the fitted rows: outcomes, weights and ids
    point_totals    the voters added up by point
    same_id         those totals without the rows that have the query's id
    other_ids       a search that reaches past the rows with the query's id
    weighting       how much a voter counts, by its distance or rank
    tally           a vote's sums, and which class wins
    counting        the kernel: who votes, at each k
    custom_weights  weights from the user's own function of the distances
    counter         `VoteCounter`, the interface over them
    imputing        blanks filled in by a vote of the nearest rows
    balance         class weights, row weights and the decision threshold
"""

from nearwise.voting.balance import Balance, apply_threshold, reweighted
from nearwise.voting.counter import VoteCounter, Votes
from nearwise.voting.counting import TIES
from nearwise.voting.custom_weights import WeightFunction
from nearwise.voting.tally import SETTLED_BY
from nearwise.voting.voters import NO_ID, Voters
from nearwise.voting.weighting import WEIGHTS

__all__ = [
    "NO_ID",
    "SETTLED_BY",
    "TIES",
    "WEIGHTS",
    "Balance",
    "VoteCounter",
    "Voters",
    "Votes",
    "WeightFunction",
    "apply_threshold",
    "reweighted",
]
