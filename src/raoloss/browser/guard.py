"""Who may see the page: only a browser on this machine that was given its address."""

import secrets
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

_HOSTS = ("127.0.0.1", "localhost")  # at any port, which a tunnel may change


class Guard:
    """Serves `app` under /`token`/. A cookie would not do: browsers send it to every port of a host.

    /`ticket`/ leads there once. It is for starting a browser, whose command line other users can read.
    """

    def __init__(self, app: WSGIApplication) -> None:
        self._app = app
        self.token, self.ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        host, given = environ.get("HTTP_HOST", ""), (shift_path_info(environ) or "").encode()
        if host.partition(":")[0] in _HOSTS and environ.get("HTTP_ORIGIN") in (None, f"http://{host}"):
            if secrets.compare_digest(given, self.token.encode()):
                return self._app(environ, start_response)
            if secrets.compare_digest(given, self.ticket.encode()):
                self.ticket = secrets.token_urlsafe(24)
                start_response("303 See Other", [("Location", f"/{self.token}/")])
                return []
        start_response("403 Forbidden", [("Content-Type", "text/plain")])
        return [b"Open the address that raoloss review printed. It is new at each start.\n"]
