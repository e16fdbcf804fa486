"""The addresses that the page uses. None takes a path of the user's disk."""

import mimetypes
from importlib.resources import files
from typing import Any

from flask import Flask, Response, abort, request, send_file
from werkzeug.exceptions import BadRequest

from raoloss.browser.listing import Filter
from raoloss.browser.service import Mark, ReviewService
from raoloss.errors import InputError
from raoloss.workflow.outputs import REPORT

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(service: ReviewService) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which browsers refuse to run
    app = Flask(__name__)
    _add_files(app, service)
    _add_questions(app, service)
    _add_actions(app, service)
    for error in (InputError, OSError):
        app.register_error_handler(error, lambda error: ({"error": str(error)}, 409))

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return app


def _add_files(app: Flask, service: ReviewService) -> None:
    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/page.css")
    def look() -> Response:
        return Response(files("raoloss.report").joinpath("templates/page.css").read_bytes(), mimetype="text/css")

    @app.get("/report")
    def report() -> Response:
        return Response((service.run.folder / REPORT).read_bytes(), headers={"Content-Security-Policy": _REPORT_POLICY})

    @app.get("/picture/<int:row>/<int:index>")
    def picture(row: int, index: int) -> Response:
        if row >= len(service.run.frame) or index >= len(service.rows.pictures):
            abort(404)
        content, kind = service.rows.pictures.encoded(row, index)
        return Response(content, mimetype=kind, headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/corrected")
    def corrected() -> Response:
        response = send_file(service.download.path or abort(404), as_attachment=True)
        response.cache_control.no_store = True
        return response


def _add_questions(app: Flask, service: ReviewService) -> None:
    app.get("/about")(service.about)
    app.get("/status")(service.status)
    app.get("/state")(service.state)

    @app.get("/card/<int:row>")
    def card(row: int) -> dict[str, Any]:
        return service.card(row) if row < len(service.run.frame) else abort(404)

    @app.get("/list")
    def listed() -> dict[str, Any]:
        wanted = Filter(*(request.args.get(name, "") for name in Filter._fields))
        return service.listed(wanted, max(0, request.args.get("start", 0, int)))


def _add_actions(app: Flask, service: ReviewService) -> None:
    @app.post("/answer")
    def answer() -> dict[str, int]:
        return {"gone": service.answer(*_action())}

    @app.post("/undo")
    def undo() -> dict[str, int]:
        return {"gone": service.undo(*_action())}

    @app.post("/retrain")
    def retrain() -> dict[str, Any]:
        service.retraining.start()
        return service.status()

    @app.post("/corrected")
    def correct() -> dict[str, Any]:
        return service.download.prepare(service.run)


def _action() -> tuple[list[Mark], str]:
    match request.json:
        case {"marks": list(marks), "request": str(name)} if name:
            return [_mark(mark) for mark in marks], name
    raise BadRequest


def _mark(sent: object) -> Mark:
    match sent:
        case {"row": int(row), "key": str(key), "label": str() | None as label}:
            if label is None or label.strip():
                return Mark(row, key, label)
    raise BadRequest
