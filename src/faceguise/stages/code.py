"""Runs every time, and quickly: notes which code and model files the other stages depend on."""

import os
from pathlib import Path

from faceguise.files import digest, file_digest, write_text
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
    for method in params.methods:
        own_file = workspace.root / "methods" / f"{method}.py"
        prints[f"method-{method}"] = fingerprint(f"synthesis.methods.{method}", own_file)
        if folder := params.get(f"methods.{method}.folder"):
            prints[f"method-{method}"] += _content(workspace.root / folder)
    for study in params.get("studies") or {}:
        prints[f"study-{study}"] = fingerprint(f"studies.{study}") + fingerprint(f"synthesis.methods.{study}")
    for file, text in prints.items():
        write_text(workspace.work / "code" / file, text)
    write_text(workspace.work / "code" / "verdicts", _content(workspace.review / "verdicts.json"))


def _content(path: Path) -> str:
    files = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    return digest([(file.relative_to(path), file_digest(file)) for file in files])
