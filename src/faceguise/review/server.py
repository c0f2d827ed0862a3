"""The review page's server. It listens on loopback, and answers only its own page."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import flask
import numpy as np
from pydantic import BaseModel, NonNegativeInt, ValidationError
from werkzeug.serving import make_server

from faceguise.core.progress import say
from faceguise.errors import FaceguiseError
from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import CRITERIA, Change, Verdicts
from faceguise.photos.images import encode_image
from faceguise.review.screens import Screens
from faceguise.workspace.layout import Workspace
from faceguise.workspace.results import filtered_pool

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Request(BaseModel, strict=True):
    at: NonNegativeInt
    changes: list[Change]


def review_app(method: str, pool: FaceSet, real: FaceSet, verdicts: Verdicts) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=Path(__file__).parent / "page", static_url_path="")
    app.config |= {"TRUSTED_HOSTS": ["127.0.0.1", "localhost"], "MAX_CONTENT_LENGTH": 2**14}
    screens, faces = Screens(pool), FaceSet.join([pool, real])
    rows = {image: row for row, image in enumerate(faces.table.id)}

    def state(place: int | None) -> dict[str, Any]:
        return screens.around(place, verdicts.read()) | {"method": method, "criteria": CRITERIA}

    @app.before_request
    def refuse_other_sites() -> None:
        headers, own = flask.request.headers, flask.request.host_url.rstrip("/")
        if headers.get("Origin", own) != own or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            flask.abort(403)

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/images/<image>")
    def picture(image: str) -> flask.Response:
        if image not in rows:
            flask.abort(404)
        return flask.Response(encode_image(faces.images(np.array([rows[image]]))[0]), mimetype="image/png")

    @app.get("/screen")
    def screen() -> dict[str, Any]:
        return state(flask.request.args.get("at", type=int))

    @app.post("/verdicts")
    def decide() -> dict[str, Any]:
        try:
            request = _Request.model_validate_json(flask.request.data)
        except ValidationError:
            flask.abort(400)
        if not screens.ids.issuperset(change.id for change in request.changes):
            flask.abort(400)
        refused = verdicts.apply(request.changes)
        return state(request.at) | {"refused": refused}

    return app


def serve(workspace: Workspace, method: str, port: int) -> None:
    if not len(pool := FaceSet.open(workspace.output("pools", method))):
        raise FaceguiseError(f"{method} made no images to review.")
    with suppress(FaceguiseError):  # a pool can be reviewed before it is filtered
        pool = filtered_pool(workspace, method)
    real = FaceSet.open(workspace.faces).where(use="train")
    app = review_app(method, pool, real, Verdicts(workspace.review, method))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", port, app, threaded=True)
    say(
        f"Review {method}'s images at http://127.0.0.1:{server.port}/ and stop with Ctrl-C. Verdicts are saved at once."
    )
    server.serve_forever()
