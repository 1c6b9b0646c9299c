"""`report`: from a result to a file."""

from pathlib import Path

import jinja2
from markupsafe import Markup

import nearwise
from nearwise.checks import Audit
from nearwise.comparison import Comparison
from nearwise.errors import NearwiseError
from nearwise.formatting import printable
from nearwise.linear import Correlation, GroupMeans, Regression
from nearwise.model import Explanation, Model
from nearwise.pages import linear_pages, result_pages
from nearwise.pages.content import CodeBlock, Folded, Page
from nearwise.pages.model_page import model_page
from nearwise.runtime.files import PathLike, check_writable, replacing
from nearwise.scoring import Evaluation
from nearwise.views import Result, Section, as_html


def report(result: Result, path: PathLike) -> Path:
    """Write a result as one HTML page, with its plots, that works offline.

    Parameters
    ----------
    result : Result
        A model, evaluation, audit, explanation, comparison, regression, correlation or group means.
    path : str or path
        The file to write. An existing file is replaced only once the new one is whole.

    Returns
    -------
    pathlib.Path
        Where the page was written.

    Examples
    --------
    >>> import nearwise as nw
    >>> from sklearn.datasets import load_iris
    >>> table = load_iris(as_frame=True).frame
    >>> model = nw.train(table, "target", k=5, audit=False)
    >>> nw.report(model, "iris.html").name
    'iris.html'
    """
    destination = check_writable(path)
    text = _rendered(_page_of(result))
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
    return destination


def _page_of(result: object) -> Page:
    match result:
        case Model():
            return model_page(result)
        case Evaluation():
            return result_pages.evaluation_page(result)
        case Audit():
            return result_pages.audit_page(result)
        case Explanation():
            return result_pages.explanation_page(result)
        case Comparison():
            return result_pages.comparison_page(result)
        case Regression():
            return linear_pages.regression_page(result)
        case Correlation():
            return linear_pages.correlation_page(result)
        case GroupMeans():
            return linear_pages.means_page(result)
    raise NearwiseError(
        f"There is no report of {type(result).__name__}. Pass a model, an evaluation, an audit, an "
        "explanation, or the result of nw.compare, nw.regress, nw.group_means or nw.correlation "
        "(nw.correlate gives only its table)."
    )


def _rendered(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nearwise.pages", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": printable, "html": lambda section: Markup(as_html([section]))}
    environment.tests["section"] = lambda part: isinstance(part, Section)
    environment.tests["code"] = lambda part: isinstance(part, CodeBlock)
    environment.tests["folded"] = lambda part: isinstance(part, Folded)
    return environment.get_template("page.html").render(page=page, version=nearwise.__version__)
