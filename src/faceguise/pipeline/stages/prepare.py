"""Photos in, split face crops out."""

import tempfile
from pathlib import Path

from faceguise.core.progress import say
from faceguise.faces.prepare import prepare
from faceguise.faces.splits import SplitSettings
from faceguise.photos.catalog import scan
from faceguise.photos.demo import demo_photos, is_demo
from faceguise.workspace.crops import face_settings
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation


def run(workspace: Workspace, params: Params, name: str) -> None:
    crops, split = face_settings(params), params.block("split", SplitSettings)
    photos = scan(workspace.data)
    demo = is_demo(photos)
    with tempfile.TemporaryDirectory() as scratch:
        if demo:
            photos = demo_photos(Path(scratch)) + [photo for photo in photos if not photo.skipped]
            say("data/ has no people yet, so this is the demo, on the ORL faces of AT&T Laboratories Cambridge.")
        faces = prepare(photos, workspace.faces, crops, split)
    Preparation(demo=demo, hash=faces.digest(), protocol=split.protocol, crop=crops.crop).save(workspace)
