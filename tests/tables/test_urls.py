"""Downloads from a loopback server, and the secrets that a URL must not give away."""

import base64
import contextlib
import http.server
import io
import threading
import traceback
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pytest

import nearwise as nw
from nearwise.tables import public_name, write_table

CSV = b"a,b\n1,x\n2,y\n"
ROWS = [(1, "x"), (2, "y")]
PASSWORD, TOKEN = "hunter2", "t0ken"


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers as the path's first part says, and repeats the request wherever a server could."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        _, action, rest = (self.path + "/").split("/", 2)
        if action == "to":
            self.answer(302, Location=unquote(rest[:-1]))
        elif action == "loop":
            self.answer(302, Location=self.path)
        elif action == "absent":
            self.answer(404)
        elif action == "garbled":
            self.wfile.write(self.path.encode() + b"\r\n")
        elif action == "short":
            self.answer(200, CSV, **{"Content-Length": "999"})
        elif action != "silent":
            self.answer(200, {"page": b"<html>", "titled": b"A title\n\n" + CSV}.get(action, CSV))

    def answer(self, code, body=b"", **headers):
        self.send_response(code, self.path)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with serving() as running:
        yield running


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def assert_keeps_secrets(error):
    shown = "".join(traceback.format_exception(error))
    assert PASSWORD not in shown
    assert TOKEN not in shown


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/my data.csv?a=b c", "/my%20data.csv?a=b%20c"),
        ("/Köln/東.csv?q=é", "/K%C3%B6ln/%E6%9D%B1.csv?q=%C3%A9"),
        ("/my%20data%2F.csv?sig=a%2Bb+c&x=[1]#part", "/my%20data%2F.csv?sig=a%2Bb+c&x=[1]"),
        ("/package@1/a.csv\n", "/package@1/a.csv"),
    ],
)
def test_a_path_is_encoded_once(server, given, sent):
    assert nw.read(f"http://{server.host}{given}").rows() == ROWS
    assert server.requests == [(sent, None)]


@pytest.mark.parametrize(
    ("given", "meant"),
    [("ann:pw", "ann:pw"), ("a%40b:p%2F:é@[x", "a@b:p/:é@[x"), ("token", "token:")],
)
def test_a_user_and_password_are_sent(server, given, meant):
    assert nw.read(f"http://{given}@{server.host}/a.csv").rows() == ROWS
    assert server.requests == [("/a.csv", basic(meant))]


def test_credentials_follow_a_redirect_only_on_their_own_server(server):
    start = f"http://ann:pw@{server.host}/to/"
    with serving() as other:
        for place in ("", f"http://{other.host}", f"http://localhost:{server.server_port}"):
            assert nw.read(f"{start}{place}/a.csv").rows() == ROWS
    assert other.requests == [("/a.csv", None)]
    assert [header for _, header in server.requests] == [basic("ann:pw")] * 4 + [None]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent/my data.csv", "HTTP 404 Not Found"),
        ("loop/a.csv", "HTTP 302"),
        ("garbled/a.csv", "answer is not valid"),
        ("short/a.csv", "closed early"),
        ("silent/a.csv", "closed early"),
        ("page/a.csv", "web page"),
    ],
)
def test_a_failed_download_shows_no_secret(server, path, message):
    url = f"http://ann:{PASSWORD}@{server.host}/{path}?key={TOKEN}"
    with pytest.raises(nw.NearwiseError, match=message) as caught:
        nw.read(url)
    assert f"'http://{server.host}/{path}?...'" in str(caught.value)
    assert_keeps_secrets(caught.value)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (f"http://ann:{PASSWORD}/x@", "write / as %2F"),
        (f"http://ann:{PASSWORD}#x@", "write / as %2F"),
        (f"http://ann:{PASSWORD}?x@", "write / as %2F"),
        (f"s3://ann:{PASSWORD}@", "Only http and https"),
        (f" htps://ann:{PASSWORD}@", "Only http and https"),
    ],
)
def test_a_refused_address_shows_no_secret(server, start, message):
    url = f"{start}{server.host}/a.csv?key={TOKEN}"
    with pytest.raises(nw.NearwiseError, match=message) as caught:
        nw.read(url)
    assert_keeps_secrets(caught.value)
    with pytest.raises(nw.NearwiseError, match="it is a URL") as caught:
        write_table(pl.DataFrame({"a": [1]}), url)
    assert_keeps_secrets(caught.value)
    assert server.requests == []


def test_a_note_shows_no_secret(server, noted):
    _, note = noted(f"http://ann:{PASSWORD}@{server.host}/titled/a.csv?key={TOKEN}")
    assert note.startswith(f"Reading 'http://{server.host}/titled/a.csv?...': skipped 1 line")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("/home/ann/private/a.csv", "a.csv"),
        (Path("~/a?.csv"), "a?.csv"),
        ("-", "-"),
        ("https://example.org/data/a.csv", "https://example.org/data/a.csv"),
        ("https://example.org/package@1/a.csv", "https://example.org/package@1/a.csv"),
        ("HTTPS://u:p@w@example.org:8443/a.csv?k=1#f", "https://example.org:8443/a.csv?..."),
        ("https://example.org?mail=a@b&k=1", "https://example.org?..."),
        ("http://u:p@[::1]:80/a.csv#k=1", "http://[::1]:80/a.csv"),
        (Path("https://u:p@example.org/a.csv?k=1"), "https://example.org/a.csv?..."),
        ("https://u:12/34@example.org/a.csv", "https://..."),
        ("https://u:p@ss/word@example.org/a.csv", "https://..."),
        (io.BytesIO(CSV), None),
        ({"a": [1]}, None),
        (pl.DataFrame({"a": [1]}), None),
    ],
)
def test_public_name(source, name):
    assert public_name(source) == name
