"""Who may see the page, and as whom: the token in its address alone decides."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from raoloss.cache import cache_folder

LOOPBACK = ("127.0.0.1", "localhost")  # at any port, which a tunnel may change


class Guard:
    """Serves `app` under each reviewer's /token/. A cookie would not do: browsers send it to every port of a host.

    /`ticket`/ leads to the first reviewer's once. It is for starting a browser, whose command line others can read.
    """

    def __init__(self, app: WSGIApplication, tokens: Mapping[str, str], is_local: bool = True) -> None:
        self._app, self._is_local = app, is_local
        self.tokens, self.ticket = tokens, new_token()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        given = (shift_path_info(environ) or "").encode()
        name = next((name for name, token in self.tokens.items() if hmac.compare_digest(given, token.encode())), None)
        if self._is_from_the_page(environ):
            if name and environ["PATH_INFO"]:
                return self._app(environ | {"REMOTE_USER": name}, start_response)
            if name or hmac.compare_digest(given, self.ticket.encode()):
                self.ticket, token = new_token(), self.tokens[name or next(iter(self.tokens))]
                # Relative, since a proxy may serve the page under another name and path.
                start_response("303 See Other", [("Location", f"{'../' if environ['PATH_INFO'] else ''}{token}/")])
                return []
        start_response("403 Forbidden", [("Content-Type", "text/plain")])
        return [b"Open the address that raoloss review printed last.\n"]

    def _is_from_the_page(self, environ: WSGIEnvironment) -> bool:
        """Another site's script can neither hide its origin nor add a header."""
        host, origin = environ.get("HTTP_HOST", ""), environ.get("HTTP_ORIGIN")
        if self._is_local and host.partition(":")[0] not in LOOPBACK:
            return False
        return origin is None or origin.partition("://")[2] in (host, environ.get("HTTP_X_FORWARDED_HOST"))


def new_token() -> str:
    return secrets.token_urlsafe(24)


def key_file(location: Path) -> Path:
    """It is kept apart from the review's folder, which may be shared or committed."""
    return cache_folder() / "reviews" / f"{hashlib.sha256(bytes(location.resolve())).hexdigest()[:16]}.key"


def persistent_tokens(names: Sequence[str], location: Path) -> dict[str, str]:
    """They follow from a secret that only this user can read, so a restart keeps each reviewer's address."""
    (path := key_file(location)).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        if not stream.tell():
            stream.write(new_token())
    return {name: hmac.new(path.read_bytes(), name.encode(), "sha256").hexdigest()[:40] for name in names}
