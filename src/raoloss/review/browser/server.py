"""Listen, on loopback unless told otherwise, until the user stops it."""

import logging
import socket
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import waitress
from waitress import wasyncore

from raoloss.errors import InputError
from raoloss.review.browser.guard import LOOPBACK, Guard, new_token, persistent_tokens
from raoloss.review.browser.routes import create_app
from raoloss.review.browser.service import ReviewService
from raoloss.review.session import system_user

_PORTS = range(20_000, 30_000)  # below those that systems hand out, and above those that browsers block
_THREADS = 8  # for each reviewer: a browser opens six connections, and an answer must not wait behind pictures
_MOST_BYTES = 2**24  # of a request
_STOP_DELAY = 0.1  # seconds


class Server:
    """`location` is where the answers are kept. It fixes the usual port, and the addresses of named reviewers."""

    def __init__(
        self, service: ReviewService, location: Path, host: str = LOOPBACK[0], port: int | None = None
    ) -> None:
        listener, names = _listener(host, port, location), service.reviewers
        tokens = persistent_tokens(names, location) if names else {system_user(): new_token()}
        guard = Guard(create_app(service), tokens, is_local=host in LOOPBACK)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        self._service, self._sockets, self._stopping = service, dict[int, Any](), threading.Event()
        self._server = waitress.create_server(
            guard,
            self._sockets,
            sockets=[listener],
            threads=_THREADS * min(len(tokens), 4),
            connection_limit=400,
            max_request_body_size=_MOST_BYTES,
            clear_untrusted_proxy_headers=False,
        )
        usual, self.port = usual_port(location), listener.getsockname()[1]
        self.taken_port = usual if port is None and self.port != usual else None
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        origin = f"http://{name}:{self.port}"
        self.addresses = {reviewer: f"{origin}/{token}/" for reviewer, token in tokens.items()}
        self.one_time_address = f"{origin}/{guard.ticket}/"

    def serve(self) -> None:
        """Returns after Ctrl-C, or `stop`."""
        self._service.start()
        try:
            with suppress(KeyboardInterrupt):
                while not self._stopping.is_set():
                    wasyncore.loop(_STOP_DELAY, map=self._sockets, count=1)
        finally:
            self._server.task_dispatcher.shutdown()
            wasyncore.close_all(self._sockets)
            self._service.close()

    def stop(self) -> None:
        """For another thread than the one that serves."""
        self._stopping.set()


def usual_port(location: Path) -> int:
    """A review keeps its port, since a browser keeps unsent answers by port and can then deliver them."""
    return _PORTS[zlib.crc32(bytes(location.resolve())) % len(_PORTS)]


def _listener(host: str, port: int | None, location: Path) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in [usual_port(location), 0] if port is None else [port]:
        try:
            return socket.create_server((host, number), family=family)
        except OSError as error:
            reason = error.strerror
    raise InputError(f"Cannot listen on {host}, port {number}. Choose another --port or --host. {reason}")
