import contextlib
import json
import random

import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.expressions.parser import MAX_LENGTH

rng = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        **{name: rng.uniform(1, 9, 60) for name in ["y", "x", "z", "unit price", "a`b", "$x.*"]},
        "g": ["b", "a", "c"] * 20,
        "h": [True] * 30 + [False] * 30,
        "k": [10, 2] * 30,
    }
)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ 1", "(Intercept)"),
        ("y ~ x + x", "(Intercept) x"),
        ("y ~ z:x + x", "(Intercept) x z:x"),
        ("y ~ x * g", "(Intercept) x gb gc x:gb x:gc"),
        ("y ~ g * h", "(Intercept) gb gc hTRUE gb:hTRUE gc:hTRUE"),
        ("y ~ g + g:x", "(Intercept) gb gc ga:x gb:x gc:x"),
        ("y ~ 0 + g + h", "ga gb gc hTRUE"),
        ("y ~ x - 1", "x"),
        ("y ~ -1 + x + g", "x ga gb gc"),
        ("y ~ x * z - x:z", "(Intercept) x z"),
        ("y ~ (x + z):h + h", "(Intercept) hTRUE x:hFALSE x:hTRUE z:hFALSE z:hTRUE"),
        ("y ~ (x + z + h)^2", "(Intercept) x z hTRUE x:z x:hTRUE z:hTRUE"),
        ("y ~ factor(k)", "(Intercept) factor(k)10"),
        ("sqrt( Y )~log(X)+I(z^2)", "(Intercept) log(x) I(z^2)"),
        ("y ~ ln(x) + log(x) + I(x / z) + exp(z)", "(Intercept) log(x) I(x/z) exp(z)"),
        ("y ~ factor(floor(x / 5))", "(Intercept) factor(floor(x/5))1"),
        ("y ~ `a``b` + log(`$x.*`)", "(Intercept) `a``b` log(`$x.*`)"),
    ],
)
def test_terms_are_named_and_ordered_as_in_r(formula, names):
    assert nw.regress(TABLE, formula).terms["term"].to_list() == names.split()


def test_a_dot_is_every_column_without_another_job():
    result = nw.regress(TABLE.select("y", "x", "z", "unit price", "g"), "y ~ . - z", by="g")
    assert result.terms["term"].to_list()[:4] == ["(Intercept)", "x", "`unit price`", "(Intercept)"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y x", "the outcome, a ~, and then the predictors"),
        (None, "A formula is text"),
        ("y ~", "expected a column's name after 'y ~', but it ends there"),
        ("~ x", "at the start"),
        ("y ~ (x", r"expected '\)'"),
        ("y ~ x / z", "found '/'"),
        ("y ~ unit price", "no column 'unit'.*backticks"),
        ("y ~ `unit prize`", "Did you mean 'unit price'"),
        ("y ~ mean(x)", "'mean' is not a function"),
        ("y ~ log(x, 2)", "takes 1 argument"),
        ("y ~ I(2)", "names no column"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ 0", "nothing to fit"),
        ("log(y) ~ y", "'y' is on both sides"),
        ("g ~ x", "'g' is a category"),
        ("y ~ log(g)", "'g' is a category"),
        pytest.param("y ~ " + "x+" * MAX_LENGTH, "the limit is 50,000", id="long"),
        pytest.param("y ~ " + "(" * 5000 + "x", "more than 50 deep", id="deep"),
        ("y ~ " + "*".join(f"I({c}^{p})" for c in "xzk" for p in range(2, 10)), "2,000 terms"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.regress(TABLE, formula)


def test_python_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for formula in [f"y ~ {code}", f"y ~ I({code})", f"{code} ~ x"]:
        with pytest.raises(nw.NearwiseError):
            nw.regress(TABLE, formula)
    named = TABLE.rename({"x": code})
    expected = nw.regress(TABLE, "y ~ x").terms["estimate"]
    assert nw.regress(named, f"y ~ `{code}`").terms["estimate"].equals(expected)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("error")
def test_any_text_gives_a_result_or_a_refusal():
    draw = random.Random(0)
    names = ["x", "z", "g", "h", "k", "log(x)", "I(x^2)", "factor(k)", "sqrt(h)", "(x+g)", "0", "."]
    names += ["I(x/z)", "I(x>4)", "log2(x+z)", "upper(g)", "length(g||k)"]
    noise = [*"~()^`'\\$\n\x00²é9", "log(", "I(", "^2", "y", ""]
    fitted = 0
    for _ in range(400):
        parts = [draw.choice(["y", "log(y)", "sqrt(y)", "h"]), "~", draw.choice(names)]
        for _ in range(draw.randrange(4)):
            parts += [draw.choice("++*:-"), draw.choice(names)]
        if draw.random() < 0.4:
            parts.insert(draw.randrange(len(parts) + 1), draw.choice(noise))
        with contextlib.suppress(nw.NearwiseError):
            result = nw.regress(TABLE, " ".join(parts))
            json.dumps([result.to_dict(), str(result)], allow_nan=False)
            assert result.predict(TABLE)["lower"].null_count() == 0
            fitted += 1
    assert 100 < fitted < 350
