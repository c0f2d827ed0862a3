"""Reaching an MLflow store, and deciding where its artifacts go."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
import sqlalchemy
from mlflow.exceptions import MlflowException

from faceguise.errors import FaceguiseError
from faceguise.tracking.relocation import ARTIFACTS
from faceguise.tracking.server import is_database, is_remote, shown
from faceguise.tracking.settings import TrackingSettings
from faceguise.workspace.layout import Workspace

_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def without_password(text: str, uri: str) -> str:
    password = urlsplit(uri).password
    return text.replace(f":{password}@", "@") if password else text


@contextmanager
def pointed_at(uri: str) -> Iterator[None]:
    """MLflow keeps its store in globals and in the environment. Left there, it would catch another workspace's runs."""
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    with _variables({"MLFLOW_TRACKING_URI": uri}):
        mlflow.set_tracking_uri(uri)
        try:
            yield
        finally:
            mlflow.set_tracking_uri(before)


def connect(uri: str, name: str) -> tuple[Any, Any]:
    """A client, and the experiment if it exists. Left to itself, MLflow tries for minutes to reach a store."""
    try:
        if is_database(uri):
            sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
        with _variables(_IMPATIENT):
            client = mlflow.MlflowClient(uri)
            return client, client.get_experiment_by_name(name)
    except (MlflowException, sqlalchemy.exc.SQLAlchemyError, OSError, ImportError) as error:
        if not is_remote(uri):
            raise
        cause = without_password(str(error), uri)[:600]
        advice = " Start it with --allowed-hosts." if "Invalid Host header" in cause else ""
        raise FaceguiseError(
            f"The MLflow server at {shown(uri)} does not answer as it should: {cause}\nMend that, or unset "
            f"MLFLOW_TRACKING_URI to track in mlflow.db.{advice} Finished work is kept, and the next run logs it."
        ) from None


def artifact_location(workspace: Workspace, uri: str, settings: TrackingSettings, experiment: Any) -> str | None:
    """Where a new experiment keeps its files. None leaves that to the server."""
    if not is_remote(uri):
        return (workspace.home / ARTIFACTS).as_uri()
    if not is_database(uri):
        return settings.artifacts
    if experiment is None and not settings.artifacts:
        raise FaceguiseError(
            f"{shown(uri)} is a database, which holds no models, and your team could not reach them on this disk. "
            "Set tracking.artifacts in params.yaml to a place that all share, such as s3://BUCKET/mlflow."
        )
    folder = local_folder(experiment.artifact_location) if experiment else None
    if folder and not folder.parent.is_dir():
        raise FaceguiseError(
            f"The experiment {settings.name!r} keeps its models in {folder}, which this machine does not have. "
            "Set another tracking.name, and tracking.artifacts to a place that all share."
        )
    return settings.artifacts


def local_folder(address: str) -> Path | None:
    place = urlsplit(address)
    return Path(url2pathname(place.path)) if place.scheme in ("", "file") else None
