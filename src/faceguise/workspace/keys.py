"""Hashes of what shapes a result but is no value in `params.yaml`: code, and the files that parameters name."""

import os
from pathlib import Path
from typing import Any

from faceguise.core.fingerprints import fingerprint
from faceguise.core.pretrained import DEFAULT_EMBEDDER, EMBEDDERS, FACENET
from faceguise.files import content_digest, digest
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def method_key(workspace: Workspace, params: Params, name: str) -> str:
    code = fingerprint(f"faceguise.synthesis.methods.{name}", own_file=workspace.method_file(name))
    return digest(code, files_key(workspace, params.get(f"methods.{name}")))


def study_key(workspace: Workspace, params: Params, name: str) -> str:
    block = params.get(f"studies.{name}")
    # A study may use a pretrained embedder without naming one.
    weights = _weights_key(workspace, block.get("embedder") if isinstance(block, dict) else None, FACENET)
    return digest(fingerprint(f"faceguise.experiment.studies.{name}"), files_key(workspace, block), weights)


def files_key(workspace: Workspace, block: Any) -> str:
    """The folders, pictures and pretrained weights that a block names, at any depth."""
    if not isinstance(block, dict):
        return ""
    keys = [files_key(workspace, value) for _, value in sorted(block.items(), key=str)]
    keys += [content_digest(workspace.root / str(block[key])) for key in ("folder", "picture") if block.get(key)]
    if str(block.get("model")).casefold() == "embedder":
        keys.append(_weights_key(workspace, block.get("embedder")))
    return "".join(keys)


def detector_key(workspace: Workspace, params: Params) -> str:
    name = str(params.get("faces.detector"))
    return content_digest(workspace.root / name) if name.lower().endswith(".onnx") else ""


def embedder_key(workspace: Workspace, params: Params) -> str:
    """The pretrained recogniser, if the size of the faces follows from it."""
    if params.get("faces.size") or str(params.get("recogniser.model")).casefold() != "embedder":
        return ""
    return digest(params.get("recogniser.embedder"), files_key(workspace, params.get("recogniser")))


def _weights_key(workspace: Workspace, embedder: Any, default: str = DEFAULT_EMBEDDER) -> str:
    """Nothing for a published file, whose checksum is part of the code."""
    source = str(embedder.get("source", DEFAULT_EMBEDDER) if isinstance(embedder, dict) else default)
    file = os.environ.get("FACEGUISE_FACENET") if source.casefold() == FACENET else source
    return content_digest(workspace.root / Path(file)) if file and file.casefold() not in EMBEDDERS else ""
