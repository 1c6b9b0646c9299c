"""The states of earlier model formats, brought up to the present one."""

from collections.abc import Callable

import numpy as np

from nearwise.arrays import State
from nearwise.features import FittedRecipe


def _from_format_1(state: State) -> State:
    """Format 1 had one tie rule, one space, and class weights in its shares."""
    old = state["predictor"]
    recipe = old["recipe"] | {"encoding": {False: "numeric", True: "mixed"}[old["recipe"]["gower"]]}
    plain = {"kind": "identity", "sources": FittedRecipe.from_state(recipe).sources}
    setting = old["setting"]
    member = {
        "learn": setting["learn"],
        "embedding": old["learned"] | {"kind": "curves"} if old["learned"] else plain,
        "components": [[setting["k"], setting["weights"], 1.0]],
        "estimate_weight": 0.0,
    }
    predictor = old | {
        "recipe": recipe,
        "setting": setting | {"ties": "all"},
        "blend": {"members": [member], "ensemble": None, "layouts": [old["index"]]},
        "folds": np.random.default_rng(0).permutation(len(old["rows"])) % 5,
        "conformal": old["conformal"]
        and old["conformal"] | {"confusions": old["conformal"]["mixups"], "classes": []},
        "derivation": {"formulas": {}, "inputs": {}},
        "reading_rules": old["habits"],
        "reweights_shares": old["balance"]["classes"] is not None,
    }
    return state | {"predictor": predictor, "baselines": None, "out_of_fold": None}


# MIGRATIONS[n] takes a state of format n to format n + 1.
MIGRATIONS: dict[int, Callable[[State], State]] = {1: _from_format_1}
