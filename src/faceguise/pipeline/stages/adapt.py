"""Tunes the pretrained embedder on one arm's images, and on flat patches as the control, and scores both."""

from faceguise.files import atomic
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    with atomic(workspace.adapted_arms) as draft:
        draft.mkdir()
        (draft / ".keep").touch()
        if params.get("adapt.arm"):
            # Imported here, so that a workspace that tunes nothing does not wait for PyTorch.
            from faceguise.workspace.adapted_arms import score_adapted_arms

            score_adapted_arms(workspace, params, draft)
