"""The review page's server. It listens on loopback, and answers only its own page."""

import logging
from pathlib import Path
from typing import Any

import flask
import numpy as np
from werkzeug.serving import make_server

from faceguise.core.progress import say
from faceguise.errors import FaceguiseError
from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import CRITERIA, Verdicts
from faceguise.photos.images import encode_image
from faceguise.workspace.layout import Workspace

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def review_app(pool: FaceSet, real: FaceSet, verdicts: Verdicts) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=Path(__file__).parent / "page", static_url_path="")
    app.config |= {"TRUSTED_HOSTS": ["127.0.0.1", "localhost"], "MAX_CONTENT_LENGTH": 1024}
    # Shuffled, so that a review stopped half-way has covered every person and variant.
    images = pool.table.drop_duplicates("id").sample(frac=1, random_state=0).set_index("id")
    faces = FaceSet.join([pool, real])
    rows = {image: row for row, image in enumerate(faces.table.id)}

    def state() -> dict[str, Any]:
        reviewed = images.index.isin(verdicts.read())
        waiting = images[~reviewed].head(1).reset_index()[["id", "source_id", "person", "variant"]].to_dict("records")
        return {
            "image": next(iter(waiting), None),
            "done": int(reviewed.sum()),
            "total": len(images),
            "criteria": CRITERIA,
        }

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

    @app.post("/verdict")
    def decide() -> dict[str, Any]:
        match flask.request.get_json():
            case {"id": str(image), "accepted": bool(accepted)} if image in images.index:
                verdicts.update({image: accepted})
            case {"undo": True}:
                verdicts.update(dict.fromkeys([image for image in verdicts.read() if image in images.index][-1:]))
            case _:
                flask.abort(400)
        return state()

    app.get("/state")(state)
    return app


def serve(workspace: Workspace, method: str, port: int) -> None:
    if not len(pool := FaceSet.open(workspace.output("pools", method))):
        raise FaceguiseError(f"{method} made no images to review.")
    app = review_app(pool, FaceSet.open(workspace.faces).where(use="train"), Verdicts(workspace.review, method))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", port, app, threaded=True)
    say(
        f"Review {method}'s images at http://127.0.0.1:{server.port}/ and stop with Ctrl-C. Verdicts are saved at once."
    )
    server.serve_forever()
