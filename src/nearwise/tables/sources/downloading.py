"""Download a table over HTTP. urllib is slow to import, so only a URL loads this module."""

import base64
import contextlib
import http.client
import string
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from nearwise.errors import NearwiseError
from nearwise.tables.sources.archives import spool
from nearwise.tables.sources.urls import is_host, split_url

_TIMEOUT = 60  # seconds of silence


def download(url: str, cleanup: contextlib.ExitStack) -> Path:
    """Copy what the URL holds to a temporary file."""
    scheme, credentials, host, rest = split_url(url)
    if scheme not in ("http", "https"):
        raise NearwiseError("Only http and https addresses can be read. Download the file first.")
    if not is_host(host):
        raise NearwiseError(
            "The address has no valid port. In a password, write / as %2F, ? as %3F and # as %23."
        )
    try:
        host = host.encode("idna").decode()
        opener = urllib.request.build_opener(_BasicAuth(scheme, host, credentials))
        address = f"{scheme}://{host}{quote(rest, safe=string.punctuation)}"
        with opener.open(address, timeout=_TIMEOUT) as response:
            path = spool(response, cleanup)
            if getattr(response, "length", None):  # bytes that were promised and never came
                raise http.client.IncompleteRead(b"")
            return path
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = _reason(error)
    # Raised out here, so that no traceback shows urllib's error, which may quote the address.
    raise NearwiseError(
        f"The download failed ({reason}). Check the address, or download the file first."
    )


class _BasicAuth(urllib.request.BaseHandler):
    """Sends the user and password to the URL's own server, and to none that it redirects to."""

    def __init__(self, scheme: str, host: str, credentials: str) -> None:
        self._origins = {(scheme, host.lower()), ("https", host.lower())} if credentials else set()
        user, _, password = credentials.partition(":")
        self._header = "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if (request.type, request.host.lower()) in self._origins:
            request.add_unredirected_header("Authorization", self._header)
        return request

    https_request = http_request


def _reason(error: object) -> str:
    """Why a download failed, in words that come from neither the address nor the server."""
    if isinstance(error, urllib.error.HTTPError):
        error.close()
        return f"HTTP {error.code} {http.client.responses.get(error.code, '')}".strip()
    if isinstance(error, urllib.error.URLError):
        return _reason(error.reason)
    if isinstance(error, http.client.IncompleteRead | http.client.RemoteDisconnected):
        return "the connection closed early"
    if isinstance(error, TimeoutError):
        return f"no answer for {_TIMEOUT} seconds"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "the address or the server's answer is not valid"
