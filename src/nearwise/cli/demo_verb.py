"""nearwise demo"""

import nearwise as nw
from nearwise.cli.common import Json, Report, check_outputs
from nearwise.cli.terminal import say
from nearwise.cli.train_verb import Out, deliver


def demo(out: Out = None, report: Report = None, as_json: Json = False) -> None:
    """Train on a real table: is a breast tumor benign or malignant?"""
    from sklearn.datasets import load_breast_cancer

    check_outputs([out, report], [])
    say("The Wisconsin breast cancer table (Wolberg, Street and Mangasarian): 569 biopsies.")
    shipped = load_breast_cancer()
    table = dict(zip(shipped.feature_names.tolist(), shipped.data.T, strict=True))
    table["diagnosis"] = shipped.target_names[shipped.target].tolist()
    deliver(nw.train(table, "diagnosis"), out, report, as_json)
    say("Now try your own table: nearwise train FILE --target COLUMN --out model.nw")
