"""The learned spaces. To add one, add a file here with a subclass of `Embedding`."""

import importlib
import pkgutil

from nearwise.arrays import State
from nearwise.learning.embedding import Embedding

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

KINDS: dict[str, type[Embedding]] = {each.kind: each for each in Embedding.__subclasses__()}
# For each value of `learn`, the class that fits it.
STYLES = {style: each for each in KINDS.values() for style in each.styles}


def embedding_state(embedding: Embedding) -> State:
    return {"kind": embedding.kind} | embedding.to_state()


def embedding_from_state(state: State) -> Embedding:
    return KINDS[state["kind"]].from_state(state)
