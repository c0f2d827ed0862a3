"""Trains and exports one method's generators."""

import shutil

from faceguise import ranks
from faceguise.files import digest, read_json, write_text
from faceguise.training.loop import Run
from faceguise.workflows.generators import train_generators
from faceguise.workspace.fingerprints import fingerprint
from faceguise.workspace.inputs import examiner_of, method_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    method, folder = method_of(workspace, params, name), workspace.output("generators", name)
    about = read_json(workspace.faces / "about.json")
    code = (
        fingerprint("stages.train"),
        fingerprint(f"synthesis.methods.{name}", workspace.root / "methods" / f"{name}.py"),
    )
    resume_from = workspace.scratch / "resume" / f"{name}-{digest(about, code, method, params.seed)}"
    run = Run(name, params.seed, resume_from)
    train_generators(name, method, params.variants, examiner_of(workspace, params), about["crop"], folder, run)
    if ranks.leads():
        write_text(folder / "method", name)  # a method that trains nothing has an output too
        shutil.rmtree(resume_from, ignore_errors=True)
