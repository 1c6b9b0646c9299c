"""Neighbors to predictions: the one vote behind tuning, prediction and the estimators.

The search merges identical rows into points, so a point casts one ballot for all of its rows: a
weight per class, or a weighted sum per output. Counting a vote is then the same sum for classes
and for numbers, and a hundred thousand tied copies cost as much as one row.

    voters      the fitted rows: outcomes, weights, ids
    ballots     voters merged by point
    own_rows    ballots without the rows that have the query's id
    counting    the kernels: who votes, with what weight, and who wins
    custom      weights from the user's own function of the distances
    electorate  the interface over them
    balance     class weights, row weights and the decision threshold
"""

from nearwise.voting.balance import Balance, apply_threshold
from nearwise.voting.counting import SETTLED_BY, WEIGHTS
from nearwise.voting.custom import Weigher
from nearwise.voting.electorate import Electorate, Votes
from nearwise.voting.voters import NO_ID, Voters

__all__ = [
    "NO_ID",
    "SETTLED_BY",
    "WEIGHTS",
    "Balance",
    "Electorate",
    "Voters",
    "Votes",
    "Weigher",
    "apply_threshold",
]
