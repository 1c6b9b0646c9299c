import dataclasses
import json

import pytest

import nearwise as nw

FULL = nw.Recipe(
    drop=["a"],
    transform={"*": "boxcox", "price": "boxcox:0.5", "age": None},
    lump={"*": 9, "taster": 5},
    keywords={"note": ["cherry", "wet earth"]},
    ordered={"size": [1, 2.0, "many"]},
    scale=None,
)


def test_the_forms_of_a_command_line_give_the_same_recipe():
    typed = nw.Recipe(
        drop="a",
        transform=("boxcox", "price=boxcox:.50", "age=none"),
        lump=["9", "taster=5"],
        keywords=["note=cherry", "note=wet earth, cherry"],
        ordered="size=1,2,many",
        scale="none",
    )
    assert typed == FULL
    assert len({typed, FULL}) == 1


def test_a_recipe_survives_json_replace_and_its_own_repr():
    assert nw.Recipe.from_state(json.loads(json.dumps(FULL.to_state()))) == FULL
    assert eval(repr(FULL), {"Recipe": nw.Recipe}) == FULL
    changed = dataclasses.replace(FULL, text="note")
    assert (changed.text, changed.lump) == (("note",), FULL.lump)
    with pytest.raises(dataclasses.FrozenInstanceError):
        FULL.scale = "range"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "standardize"}, "Did you mean 'standard'"),
        ({"scale": True}, "scale .--scale. cannot be True"),
        ({"transform": "box-cox"}, "Did you mean 'boxcox'"),
        ({"transform": "log:2"}, "has no lambda"),
        ({"transform": "boxcox:big"}, "Lambda must be a number"),
        ({"drop": [3]}, "takes a column's name"),
        ({"lump": {"a": 0}}, "at least 1, not 0"),
        ({"lump": "taster"}, "at least 1, not 'taster'"),
        ({"keywords": ["cherry"]}, "needs a column and its words"),
        ({"keywords": {"a": [""]}}, "none of them empty"),
        ({"dummies": "drop-first"}, "dummies .--dummies. cannot be"),
        ({"match_case": "no"}, "must be True or False"),
        ({"text_dimensions": 0}, "--text-dimensions"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.Recipe(**options)
