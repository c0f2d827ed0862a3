"""The workspace's git and DVC repositories."""

import subprocess
import sys
import sysconfig
from os import environ, pathsep

from faceguise.errors import FaceguiseError
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

_DVC = [sys.executable, "-m", "dvc"]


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


def git_commit(workspace: Workspace) -> str:
    """The checked-out commit, or nothing before the first one."""
    try:
        return run(workspace, ["git", "rev-parse", "HEAD"], capture=True).strip()
    except FaceguiseError:
        return ""


def version_data(workspace: Workspace) -> None:
    """Put `data/` into DVC's cache at once: several DVC commands delete photos that it has not seen."""
    dvc(workspace, "commit", "--force", "--quiet", "data.dvc")


def has_versioned_data(workspace: Workspace) -> bool:
    return (Params.read(workspace.root / "data.dvc").get("outs") or [{}])[0].get("md5") is not None
