"""What a page holds, apart from how it looks."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearwise.findings import Finding
from nearwise.views import Section

_SHOWN_FINDINGS = 30
_SUSPICIOUS = ("leak", "proxy", "seen_rows", "near_copies", "exact_fit")


@dataclass(frozen=True)
class Tile:
    """A headline figure, what to compare it with, and how to read it."""

    label: str
    value: str
    beside: str
    meaning: str


@dataclass(frozen=True)
class Picture:
    name: str
    source: str  # a data URL
    caption: str
    width: int  # in CSS pixels, at its natural size
    height: int


@dataclass(frozen=True)
class CodeBlock:
    """Code to copy."""

    label: str
    code: str


@dataclass(frozen=True)
class Folded:
    """Parts that are hidden until the reader opens them."""

    title: str
    parts: Sequence["Part"]


# A list is a row of pictures, where None is a plot that did not apply.
Part = Section | CodeBlock | Folded | list[Picture | None]


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    chapters: Sequence[Chapter]
    subtitle: str = ""
    verdict: str = ""
    tiles: Sequence[Tile] = ()
    findings: Sequence[Finding] | None = None  # None where the result makes no checks
    findings_in_first_chapter: bool = False  # and not under a heading of their own

    @property
    def shown_findings(self) -> list[tuple[Finding, bool]]:
        """Each with whether it casts doubt on the scores."""
        return [(f, f.code in _SUSPICIOUS) for f in (self.findings or ())[:_SHOWN_FINDINGS]]

    @property
    def suspicious(self) -> bool:
        return any(finding.code in _SUSPICIOUS for finding in self.findings or ())


def paragraphs(*sentences: str) -> Section:
    return Section("", sentences)
