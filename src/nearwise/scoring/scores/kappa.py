"""Cohen's kappa."""

from nearwise.arrays import Floats
from nearwise.scoring.counts import ClassCounts
from nearwise.scoring.score import Score


def kappa(counts: ClassCounts) -> Floats:
    if len(counts.present) < 2:  # it would be 0 or 0/0, whatever is predicted
        return counts.undefined()
    return (counts.correct - counts.correct_by_chance) / (counts.n - counts.correct_by_chance)


KAPPA = Score(
    name="kappa",
    needs="labels",
    function=kappa,
    higher_is_better=True,
    bounds=(-1, 1),
    label="kappa",
    meaning="Accuracy with lucky guesses taken out: 0 is guessing, 1 is perfect.",
    tunes_threshold=True,
    order=20,
)
