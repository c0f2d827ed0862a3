"""Runs every time, and quickly: versions the photos, and notes which code and model files the others depend on."""

from faceguise.core.fingerprints import fingerprint
from faceguise.errors import FaceguiseError
from faceguise.files import digest, write_text
from faceguise.filtering.verdicts import Verdicts
from faceguise.pipeline.stages import STAGES
from faceguise.tracking.server import require_reachable
from faceguise.workspace.keys import detector_key, embedder_key, files_key, method_key, study_key
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.versioning import synchronise

UNKEYED = ("code", "register")  # they run every time


def run(workspace: Workspace, params: Params, name: str) -> None:
    require_reachable(workspace)
    if odd := [name for name in (*params.methods, *params.studies) if not str(name).isidentifier()]:
        raise FaceguiseError(f"params.yaml: {odd[0]!r} is not the name of a method. See `faceguise methods`.")
    synchronise(workspace)
    keys = {stage: fingerprint(f"faceguise.pipeline.stages.{stage}") for stage in STAGES if stage not in UNKEYED}
    keys["prepare"] += detector_key(workspace, params) + embedder_key(workspace, params)
    keys["filter"] += files_key(workspace, params.get("filter"))
    for stage in ("recognise", "adapt", "final"):
        keys[stage] += files_key(workspace, params.get("recogniser"))
    # dvc.yaml can't list a block that params.yaml may leave out.
    for stage in ("final", "report"):
        keys[stage] += digest(params.get("recommendation"))
    for method in params.methods:
        keys[f"method-{method}"] = method_key(workspace, params, method)
        keys[f"verdicts-{method}"] = digest(Verdicts(workspace.review, method).read())
    verdicts = [keys[f"verdicts-{method}"] for method in params.methods]
    keys["adapt"] += digest(params.get("adapt"), verdicts)
    keys["report"] += digest(verdicts)
    for study in params.studies:
        keys[f"study-{study}"] = study_key(workspace, params, study)
    for file, key in keys.items():
        write_text(workspace.work / "code" / file, key)
    write_text(workspace.work / "studies" / ".keep", "")  # `register` depends on this folder, even with no study
