"""The addresses that the page uses. None takes a path of the user's disk."""

import mimetypes
import tempfile
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import BadRequest

from raoloss.errors import InputError
from raoloss.review.browser import pictures
from raoloss.review.browser.failures import explained
from raoloss.review.browser.listing import Filter
from raoloss.review.browser.service import Mark, ReviewService
from raoloss.tables.spreadsheet import write_csv

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(service: ReviewService) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which browsers refuse to run
    policy = _POLICY if service.may_be_framed else f"{_POLICY}; frame-ancestors 'none'"
    app, headers = Flask(__name__), _HEADERS | {"Content-Security-Policy": policy}
    _add_files(app, service)
    _add_questions(app, service)
    _add_actions(app, service)
    service.add_routes(app)
    for kind in (InputError, OSError):
        app.register_error_handler(kind, lambda error: ({"error": explained(error)}, 409))

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in headers.items():
            response.headers.setdefault(name, value)
        return response

    return app


def _add_files(app: Flask, service: ReviewService) -> None:
    app.get("/", endpoint="page")(lambda: app.send_static_file("index.html"))

    @app.get("/picture/<any(list, card, full):size>/<int:row>/<int:index>")
    def picture(size: str, row: int, index: int) -> Response:
        rows = service.opened.rows
        if (found := rows.find(request.args.get("key", ""), row)) is None or index >= len(rows.pictures):
            abort(404)
        content, kind = pictures.encoded(rows.pictures[index], found, pictures.SIDES[size])
        return Response(content, mimetype=kind, headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/changes.csv")
    def changes() -> Response:
        with tempfile.TemporaryDirectory() as scratch:
            write_csv(service.opened.session.changes(), path := Path(scratch, "changes.csv"))
            return Response(path.read_bytes(), mimetype="text/csv")


def _add_questions(app: Flask, service: ReviewService) -> None:
    def known(row: int) -> int:
        return row if row < service.opened.session.n_rows else abort(404)

    app.get("/status")(service.status)
    app.get("/about", endpoint="about")(lambda: service.about(_reviewer()))
    app.get("/recent", endpoint="recent")(lambda: service.recent(_reviewer()))
    app.get("/card/<int:row>", endpoint="card")(lambda row: service.card(known(row)))
    app.get("/context/<int:row>", endpoint="context")(lambda row: service.context(known(row)))
    app.get("/label", endpoint="label")(lambda: {"label": service.read_label(request.args["text"])})

    @app.get("/list")
    def listed() -> dict[str, Any]:
        wanted = Filter(*(request.args.get(name, "") for name in Filter._fields))
        return service.listed(wanted, max(0, request.args.get("count", 48, int)))


def _add_actions(app: Flask, service: ReviewService) -> None:
    app.post("/answer", endpoint="answer")(lambda: service.answer(_reviewer(), _marks("marks"), _sent("request", str)))
    app.post("/note", endpoint="note")(lambda: service.note(_reviewer(), _marks("marks")))
    app.post("/undo", endpoint="undo")(lambda: service.undo(_reviewer(), _sent("request", str)))

    @app.post("/next")
    def lend() -> dict[str, Any]:
        skipped = [row for row in _sent("skipped", list) if isinstance(row, int)]
        return service.lend(_reviewer(), _sent("tab", str), _marks("held"), skipped)

    @app.post("/leave")
    def leave() -> dict[str, Any]:
        service.release(_reviewer(), _sent("tab", str))
        return {}


def _reviewer() -> str:
    """The guard sets it, from the token."""
    return request.environ["REMOTE_USER"]


def _sent(name: str, kind: type) -> Any:
    if not isinstance(request.json, dict) or not isinstance(value := request.json.get(name), kind) or value == "":
        raise BadRequest
    return value


def _marks(name: str) -> list[Mark]:
    return [_mark(sent) for sent in _sent(name, list)]


def _mark(sent: Any) -> Mark:
    match {"label": None, "seen": []} | sent if isinstance(sent, dict) else None:
        case {"row": int(row), "key": str(key), "label": str() | None as label, "seen": list(seen)}:
            if (label is None or label.strip()) and all(isinstance(one, str) for one in seen):
                return Mark(row, key, label, seen)
    raise BadRequest
