"""From a typed table to coordinates.

    Recipe        what the user asks for
    Derivation    the new columns that it asks for, which are added before all else
    Plan          each column's role, decided once from the training rows
    Prepared      the used columns as numpy arrays; nothing is learned yet
    FittedRecipe  what some of those rows teach: medians, lambdas, scales, levels, word weights

Tuning prepares once and fits once per resample, so `Prepared.fit` and `FittedRecipe.apply` touch
no polars, and leave names and summaries until they are asked for.

Each kind of step is one file in `steps/`, which explains how they work. The modules beside it are
the stages above and the statistics that steps share.
"""

from nearwise.features.derived import Derivation, with_derived
from nearwise.features.fitted import FittedRecipe
from nearwise.features.plan import Plan, draft_plan, plan_columns
from nearwise.features.prepared import Prepared
from nearwise.features.recipe import Recipe
from nearwise.features.steps import UnseenValues
from nearwise.features.target import Target
from nearwise.features.transforms import boxcox

__all__ = [
    "Derivation",
    "FittedRecipe",
    "Plan",
    "Prepared",
    "Recipe",
    "Target",
    "UnseenValues",
    "boxcox",
    "draft_plan",
    "plan_columns",
    "with_derived",
]
