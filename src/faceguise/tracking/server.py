"""Which MLflow store a workspace uses, and whether it answers. Importing this does not import MLflow."""

import os
import sys
from urllib.parse import urlsplit

from faceguise.workspace.layout import Workspace


def local_uri(workspace: Workspace) -> str:
    return workspace.database("mlflow.db")


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)


def is_remote(uri: str) -> bool:
    return not uri.startswith("sqlite:")


def shown(uri: str) -> str:
    """Without its password."""
    parts = urlsplit(uri)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def is_database(uri: str) -> bool:
    """A shared database with no MLflow server in front of it."""
    return uri.startswith(("postgres", "mysql", "mssql"))


def require_reachable(workspace: Workspace) -> None:
    """Through MLflow's own client, so that certificates, credentials and host checks are those of the real calls."""
    if is_remote(tracking_uri(workspace)):
        from faceguise.tracking.runs import Tracker

        with Tracker.open(workspace):
            pass


def serve_ui(workspace: Workspace, port: int) -> None:
    """Become the MLflow UI: one worker and no job runners, a fifth of the default's memory."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", local_uri(workspace)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    command += ["--default-artifact-root", (workspace.home / "mlartifacts").as_uri()]
    os.execve(sys.executable, command, os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
