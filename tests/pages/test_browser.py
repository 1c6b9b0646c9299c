"""The pages as Chromium lays them out. One launch measures every page at every width."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from awkward import HOSTILE, LONG, blobs, houses

import nearwise as nw

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")

PAGES = ["two", "hostile", "letters", "evaluation", "audit", "explanation", "regression", "means"]
WIDTHS = [1280, 360]
# A page goes in a frame, since a headless window cannot be as narrow as a phone.
MEASURE = """<pre id="measured"></pre><script>
onload = () => measured.textContent = JSON.stringify(Object.fromEntries(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, root = page.documentElement;
    page.querySelectorAll("details").forEach(folded => folded.open = true);
    return [frame.name, {
      overflow: root.scrollWidth - root.clientWidth,
      text: page.body.innerText,
      foreign: page.querySelectorAll("script, b, link, iframe, object, [onerror]").length,
      drawn: [...page.images].map(image => image.naturalWidth > 0),
      links: [...page.querySelectorAll("[src], [href]")].map(
        node => (node.getAttribute("src") ?? node.getAttribute("href")).slice(0, 5)),
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
    }];
  })));
</script>"""


def chromium(folder, *arguments):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # it will not start as root otherwise
        flags.append("--no-sandbox")
    command = [CHROMIUM, *flags, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target, folder = "<b>y</b>", tmp_path_factory.mktemp("pages")
    table = blobs([*HOSTILE, LONG], 210, [*HOSTILE, LONG], target)
    hostile = nw.train(table, target, k=[3, 5])
    letters = [f"{letter} {LONG}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    results = [
        nw.train(blobs(["no", "yes\ufffe\x00"], 100), "y", k=[3, 5]),
        hostile,
        nw.train(blobs(letters, 520), "y", k=3, audit=False),
        hostile.holdout,
        hostile.audit,
        hostile.explain(table[:2]),
        nw.regress(houses().rename({"age": LONG}), f"price ~ {LONG}", by="zone"),
        nw.group_means(table, LONG, by=target),
    ]
    for name, result in zip(PAGES, results, strict=True):
        nw.report(result, folder / f"{name}.html")
    return folder


@pytest.fixture(scope="module")
def measured(folder):
    sources = {name: (folder / f"{name}.html").read_text(encoding="utf-8") for name in PAGES}
    frames = "".join(
        f'<iframe name="{name} {width}" width="{width}" srcdoc="{html.escape(source)}"></iframe>'
        for name, source in sources.items()
        for width in WIDTHS
    )
    (frameset := folder / "frames.html").write_text(MEASURE + frames, encoding="utf-8-sig")
    dom = chromium(folder, "--dump-dom", frameset.as_uri())
    return json.loads(html.unescape(re.search('<pre id="measured">(.*?)</pre>', dom, re.S)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_and_needs_nothing_else(measured, name, width):
    page = measured[f"{name} {width}"]
    assert page["overflow"] == 0
    assert page["drawn"]
    assert all(page["drawn"])
    assert set(page["links"]) <= {"data:", "#part"}
    assert page["requests"] == page["foreign"] == 0


@pytest.mark.parametrize("name", ["hostile", "evaluation", "audit", "means"])
def test_hostile_text_stays_text(measured, name):
    assert [text for text in HOSTILE if text not in measured[f"{name} 360"]["text"]] == []


def test_a_page_prints_with_its_pictures(folder):
    chromium(folder, f"--print-to-pdf={folder / 'two.pdf'}", (folder / "two.html").as_uri())
    printed = (folder / "two.pdf").read_bytes()
    assert 3 <= len(re.findall(rb"/Type /Page\b", printed)) <= 11
    assert b"/Subtype /Image" in printed
