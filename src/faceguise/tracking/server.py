"""Which MLflow store a workspace uses, and whether it answers. Importing this does not import MLflow."""

import os
import sys
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from faceguise.errors import FaceguiseError
from faceguise.workspace.layout import Workspace


def local_uri(workspace: Workspace) -> str:
    return f"sqlite:///{workspace.home / 'mlflow.db'}"


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)


def is_remote(uri: str) -> bool:
    return not uri.startswith("sqlite:")


def shown(uri: str) -> str:
    """Without its password."""
    parts = urlsplit(uri)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def require_reachable(workspace: Workspace) -> None:
    if not (uri := tracking_uri(workspace)).startswith("http"):
        return
    try:
        urllib.request.urlopen(shown(uri).rstrip("/") + "/health", timeout=5).close()
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code < 500:
            return  # it is up, and wants the credentials that MLflow's own client sends
        raise FaceguiseError(
            f"The MLflow server at {shown(uri)} does not answer ({error}). Start it, or unset MLFLOW_TRACKING_URI "
            "to track in mlflow.db. Finished work is kept, and the next run logs it."
        ) from None


def serve_ui(workspace: Workspace, port: int) -> None:
    """Become the MLflow UI: one worker and no job runners, a fifth of the default's memory."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", local_uri(workspace)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    command += ["--default-artifact-root", (workspace.home / "mlartifacts").as_uri()]
    os.execve(sys.executable, command, os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
