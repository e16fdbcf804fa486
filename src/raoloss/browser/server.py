"""Listen on loopback, until the user stops it."""

import logging
import socket
import zlib
from pathlib import Path

import waitress

from raoloss.browser.guard import Guard
from raoloss.browser.routes import create_app
from raoloss.browser.service import ReviewService
from raoloss.errors import InputError
from raoloss.workflow.run import Run

_HOST = "127.0.0.1"
_PORTS = range(20_000, 30_000)  # below those that systems hand out, and above those that browsers block
_THREADS = 8  # a browser opens six connections, and an answer must not wait behind pictures


class Server:
    def __init__(self, run: Run, port: int | None = None) -> None:
        listener = _listener(port, run.folder)
        self._service = ReviewService(run)
        guard = Guard(create_app(self._service))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        self._server = waitress.create_server(guard, sockets=[listener], threads=_THREADS)
        usual, used = usual_port(run.folder), listener.getsockname()[1]
        self.taken_port = usual if port is None and used != usual else None
        origin = f"http://{_HOST}:{used}"
        self.address, self.one_time_address = f"{origin}/{guard.token}/", f"{origin}/{guard.ticket}/"

    def serve(self) -> None:
        """Returns after Ctrl-C."""
        try:
            self._server.run()
        finally:
            self._server.close()
            self._service.close()


def usual_port(folder: Path) -> int:
    """A folder keeps its port, since a browser keeps unsent answers by port and can then deliver them."""
    return _PORTS[zlib.crc32(bytes(folder.resolve())) % len(_PORTS)]


def _listener(port: int | None, folder: Path) -> socket.socket:
    try:
        return socket.create_server((_HOST, usual_port(folder) if port is None else port))
    except OSError as error:
        if port is not None:
            raise InputError(f"Cannot listen on port {port}. Choose another --port. {error.strerror}") from None
    return socket.create_server((_HOST, 0))
