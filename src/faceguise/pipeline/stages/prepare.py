"""Photos in, split face crops out."""

import tempfile
from pathlib import Path

from faceguise.core.progress import say
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import SplitSettings
from faceguise.photos.catalog import NOT_A_PHOTO, scan
from faceguise.photos.demo import demo_photos
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation


def run(workspace: Workspace, params: Params, name: str) -> None:
    crops, split = params.block("faces", FaceSettings), params.block("split", SplitSettings)
    photos = scan(workspace.data)
    demo = all(photo.skipped == NOT_A_PHOTO for photo in photos)
    with tempfile.TemporaryDirectory() as scratch:
        if demo:
            photos = demo_photos(Path(scratch))
            say("data/ holds no photos, so this is the demo, on the ORL faces of AT&T Laboratories Cambridge.")
        faces = prepare(photos, workspace.faces, crops, split)
    Preparation(demo=demo, hash=faces.digest(), protocol=split.protocol, crop=crops.crop).save(workspace)
