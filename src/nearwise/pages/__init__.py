"""A result as one HTML page that needs no network and runs no script.

A page is data first: `content` defines it, and `model_page` and `result_pages` fill it, from the
result's own sections where they can, so that the terminal and the page word things alike. The other
`model_` modules hold the chapters of a model's page, and `worked_example` explains one prediction.
`pictures` and `svg` turn plots into embedded images. `rendering` fills in page.html, whose
autoescape and `views.as_html` keep users' text as text.
"""

from nearwise.pages.rendering import report

__all__ = ["report"]
