"""How a workspace's faces are cropped."""

from faceguise.faces.prepare import FaceSettings
from faceguise.recognition.embedders import load_embedder
from faceguise.recognition.settings import RecogniserSettings
from faceguise.workspace.params import Params


def face_settings(params: Params) -> FaceSettings:
    """Unless a size is given, a pretrained recogniser gets faces at its own resolution."""
    faces, recogniser = params.block("faces", FaceSettings), params.block("recogniser", RecogniserSettings)
    if faces.size or not recogniser.pretrained:
        return faces
    return faces.at_least(load_embedder(recogniser.embedder).size)
