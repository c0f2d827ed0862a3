"""Photos in, split face crops out."""

import tempfile
from pathlib import Path

from faceguise.data.catalog import NOT_A_PHOTO, scan
from faceguise.data.demo import demo_photos
from faceguise.data.prepare import FaceSettings, prepare
from faceguise.data.splits import SplitSettings
from faceguise.files import write_json
from faceguise.progress import say
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    settings = params.block("faces", FaceSettings), params.block("split", SplitSettings)
    photos = scan(workspace.data)
    demo = all(photo.skipped == NOT_A_PHOTO for photo in photos)
    with tempfile.TemporaryDirectory() as scratch:
        if demo:
            photos = demo_photos(Path(scratch))
            say("data/ holds no photos, so this is the demo, on the ORL faces of AT&T Laboratories Cambridge.")
        faces = prepare(photos, workspace.faces, *settings)
    described = {"demo": demo, "hash": faces.digest(), "protocol": settings[1].protocol, "crop": settings[0].crop}
    write_json(workspace.faces / "about.json", described)
