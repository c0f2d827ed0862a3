"""Runs every time, and quickly: notes which code and model files the other stages depend on."""

import os
from pathlib import Path

from faceguise.errors import FaceguiseError
from faceguise.files import digest, file_digest, write_text
from faceguise.filtering.verdicts import Verdicts
from faceguise.stages import STAGES
from faceguise.tracking.server import require_reachable
from faceguise.workspace.fingerprints import fingerprint
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    require_reachable(workspace)
    prints = {stage: fingerprint(f"stages.{stage}") for stage in STAGES}
    for stage, key in (("filter", "filter.judge"), ("recognise", "recogniser"), ("final", "recogniser")):
        if params.get(f"{key}.model") == "embedder":
            source = params.get(f"{key}.embedder.source") or "facenet"
            file = os.environ.get("FACEGUISE_FACENET", "") if source == "facenet" else source
            prints[stage] += _content(Path(file)) if file else ""
    studies = list(params.get("studies") or {})
    if odd := [name for name in (*params.methods, *studies) if not str(name).isidentifier()]:
        raise FaceguiseError(f"params.yaml: {odd[0]!r} is not the name of a method. See `faceguise methods`.")
    for method in params.methods:
        prints[f"verdicts-{method}"] = digest(Verdicts(workspace.review, method).read())
        own_file = workspace.root / "methods" / f"{method}.py"
        prints[f"method-{method}"] = fingerprint(f"synthesis.methods.{method}", own_file)
        if folder := params.get(f"methods.{method}.folder"):
            prints[f"method-{method}"] += _content(workspace.root / str(folder))
    for study in studies:
        prints[f"study-{study}"] = fingerprint(f"studies.{study}")
        if folder := params.get(f"studies.{study}.folder"):
            prints[f"study-{study}"] += _content(workspace.root / folder)
    for file, text in prints.items():
        write_text(workspace.work / "code" / file, text)
    write_text(workspace.work / "studies" / ".keep", "")  # `register` depends on this folder, even with no study


def _content(path: Path) -> str:
    files = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    return digest([(file.relative_to(path), file_digest(file)) for file in files])
