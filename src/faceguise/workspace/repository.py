"""The workspace's git and DVC repositories."""

import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from os import environ, pathsep

from faceguise.errors import FaceguiseError
from faceguise.workspace.layout import Workspace

_DVC = [sys.executable, "-m", "dvc"]
_INPUTS = ["params.yaml", "dvc.yaml", "data.dvc", "methods", "review", "src"]


def run(workspace: Workspace, command: list[str], capture: bool = False) -> str:
    """Run a tool in the workspace. Stages find this installation of faceguise first on their path."""
    environment = environ | {"PATH": pathsep.join([sysconfig.get_path("scripts"), environ.get("PATH", "")])}
    try:
        done = subprocess.run(command, cwd=workspace.root, env=environment, capture_output=capture, text=True)
    except FileNotFoundError:
        raise FaceguiseError(f"{command[0]} is not installed.") from None
    if done.returncode:
        shown = " ".join(command).replace(" ".join(_DVC), "dvc")
        raise FaceguiseError(f"`{shown}` failed. {done.stderr or 'Its messages are above.'}".strip())
    return done.stdout or ""


def dvc(workspace: Workspace, *arguments: str, capture: bool = False) -> str:
    return run(workspace, [*_DVC, *arguments], capture)


@dataclass(frozen=True)
class Revision:
    """How far git's history describes a run."""

    commit: str  # nothing before the first one
    changed: list[str]  # inputs that differ from it, as under `dvc exp run -S`

    @classmethod
    def of(cls, workspace: Workspace) -> Revision:
        try:
            commit = run(workspace, ["git", "rev-parse", "HEAD"], capture=True).strip()
        except FaceguiseError:
            return cls("", [])
        status = ["git", "status", "--porcelain", "--"]
        return cls(commit, [name for name in _INPUTS if run(workspace, [*status, name], capture=True)])

    def __str__(self) -> str:
        if not self.changed:
            return self.commit or "none yet"
        return f"none: {', '.join(self.changed)} differed from {self.commit}"
