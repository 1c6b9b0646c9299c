"""Recognise a URL, and name it without the secrets that its user part and its query may hold."""

import re

# A scheme of one letter would be a Windows drive. pathlib turns "https://" into "https:/".
_SCHEME = re.compile(r"\s*(https?(?=:/)|[a-z][a-z0-9+.-]+(?=://)):/+", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(:[0-9]*)?")


def is_url(address: str) -> bool:
    """Whether the address has a scheme, even one that cannot be downloaded."""
    return _SCHEME.match(address) is not None


def split_url(url: str) -> tuple[str, str, str, str]:
    """The scheme, the `user:password`, the `host:port` and all that follows them.

    `urlsplit` is not used because it raises on some passwords, and quotes them in its error.
    """
    _, scheme, rest = _SCHEME.split(url.strip(), maxsplit=1)
    authority = re.split("[/?#]", rest, maxsplit=1)[0]
    credentials, _, host = authority.rpartition("@")
    return scheme.lower(), credentials, host, rest.removeprefix(authority)


def is_host(host: str) -> bool:
    """Whether this is a name with at most a numeric port, and not the start of a password."""
    return _HOST_AND_PORT.fullmatch(host) is not None


def redact_url(url: str) -> str:
    """The URL without its user, password and fragment, and with "?..." in place of its query."""
    scheme, credentials, host, rest = split_url(url)
    # A raw /, ? or # in a password ends the host early, so any part could then be the password.
    if not is_host(host) or ("@" in rest and (credentials or ":" in host)):
        return f"{scheme}://..."
    path, _, query = rest.partition("#")[0].partition("?")
    return f"{scheme}://{host}{path}{'?...' if query else ''}"
