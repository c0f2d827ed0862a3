"""Logging records as MLflow runs. A record is logged after its work is done, so no run stays open for long."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import mlflow
from mlflow.entities import Metric, Param, ViewType
from mlflow.exceptions import MlflowException

from faceguise.core.records import Record, flattened
from faceguise.errors import FaceguiseError
from faceguise.files import digest, locked
from faceguise.tracking.connection import artifact_location, connect, local_folder, pointed_at, without_password
from faceguise.tracking.relocation import relocate
from faceguise.tracking.server import is_remote, local_uri, shown, tracking_uri
from faceguise.tracking.settings import TrackingSettings
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.repository import Revision

# Only tables and plots are free of faces, names and embeddings.
_HARMLESS_FILES = ("tables.md", "plot-*.png")
_LOCAL_FILES = ("*.png", "*.md", "*.html")


def safe_key(text: str) -> str:
    """MLflow refuses most punctuation in a key. Altered keys get a hash, so that two can't become one."""
    safe = re.sub(r"[^\w /-]|^/|/(?=/|$)", "_", text, flags=re.ASCII)[:200]
    return safe if safe == text else f"{safe}-{digest(text)[:4]}"


@dataclass
class Tracker:
    workspace: Workspace
    settings: TrackingSettings
    client: Any
    experiment: str

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace) -> Iterator[Tracker]:
        """Held under a lock, since processes that create the SQLite store together crash."""
        uri = tracking_uri(workspace)
        settings = (
            Params.read(workspace.params).block("tracking", TrackingSettings)
            if workspace.params.exists()
            else TrackingSettings()
        )
        os.environ.pop("MLFLOW_RUN_ID", None)  # `mlflow run` hands its own run down
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        try:
            with locked(workspace.scratch / "mlflow"), pointed_at(uri):
                client, found = connect(uri, settings.name)
                if uri == local_uri(workspace):
                    relocate(workspace.home / "mlflow.db")
                location = artifact_location(workspace, uri, settings, found)
                if found and found.lifecycle_stage == "deleted":
                    client.restore_experiment(found.experiment_id)
                experiment = found.experiment_id if found else client.create_experiment(settings.name, location)
                yield cls(workspace, settings, client, experiment)
        except MlflowException as error:
            raise FaceguiseError(
                f"MLflow at {shown(uri)} failed: {without_password(error.message, uri)[:300]}\n"
                "Finished work is kept, and the next run logs it."
            ) from error

    @property
    def remote(self) -> bool:
        return is_remote(tracking_uri(self.workspace))

    @property
    def takes_faces(self) -> bool:
        """Whether pictures of faces, and galleries, may go to this store."""
        return not self.remote or self.settings.send_faces

    @cached_property
    def revision(self) -> Revision:
        return Revision.of(self.workspace)

    def log(self, record: Record, folder: Path | None, tags: Mapping[str, str], parent: str = "") -> str:
        """The id of the record's run, which is made unless it exists."""
        key = digest(record.as_json(), dict(tags), parent)
        for earlier in self.client.search_runs([self.experiment], f"tags.record = '{key}'"):
            if earlier.data.tags.get("complete"):
                return earlier.info.run_id
            self.client.delete_run(earlier.info.run_id)  # its logging was interrupted
        tags = {**tags, "kind": record.kind, "record": key, "revision": str(self.revision)}
        if self.revision.commit and not self.revision.changed:
            tags |= {"mlflow.source.git.commit": self.revision.commit}
        tags |= {"mlflow.parentRunId": parent} if parent else {}
        run = self.client.create_run(self.experiment, tags=tags, run_name=f"{record.kind}: {record.name}").info.run_id
        self.client.set_terminated(run, "KILLED")  # which is what it stays, should this process die
        now = int(time.time() * 1000)
        metrics = [Metric(safe_key(name), value, now, 0) for name, value in record.metrics.items()]
        metrics += [Metric(safe_key(name), y, now, x) for name, curve in record.curves.items() for x, y in curve]
        params = [Param(safe_key(key), str(value)[:500]) for key, value in flattened(record.params).items()]
        self.client.log_batch(run, metrics, params)
        if record.people or record.shown:
            people = {"people": record.people, "shown": record.shown}
            people |= {} if record.donors is None else {"donors": record.donors}
            hashed = {how: sorted(map(self.pseudonym, who)) for how, who in people.items()}
            self.client.log_dict(run, hashed, "people.json")
        if folder:
            self.attach(run, folder)
        self.client.set_terminated(run, "FAILED" if record.failed else "FINISHED")
        self.client.set_tag(run, "complete", "yes")
        return run

    def attach(self, run: str, folder: Path) -> None:
        patterns = _LOCAL_FILES if self.takes_faces else _HARMLESS_FILES
        for file in sorted({file for pattern in patterns for file in folder.glob(pattern)}):
            self.client.log_artifact(run, str(file))

    def every_run(self) -> Iterator[tuple[str, str, Path | None]]:
        """The id, name and local artifact folder of each run, deleted ones too."""
        experiments = (
            [self.experiment]
            if self.remote
            else [found.experiment_id for found in self.client.search_experiments(ViewType.ALL)]
        )
        for run in mlflow.search_runs(experiments, run_view_type=ViewType.ALL, output_format="list"):
            yield run.info.run_id, run.info.run_name, local_folder(run.info.artifact_uri)

    def latest_metrics(self, kind: str) -> dict[str, float]:
        wanted = f"tags.kind = '{kind}' and tags.complete = 'yes'"
        runs = self.client.search_runs([self.experiment], wanted, max_results=1, order_by=["start_time DESC"])
        return runs[0].data.metrics if runs else {}

    @staticmethod
    def pseudonym(person: str) -> str:
        """Enough to tell whether a run learned from a given person, without listing names."""
        return digest("person", person)

    def people_of(self, run: str, how: Literal["people", "shown", "donors"] = "people") -> set[str]:
        """The pseudonyms in that list of a run's record."""
        lists = self.read_dict(run, "people.json")
        return set(lists.get(how, lists.get("people", [])))

    def read_dict(self, run: str, file: str) -> dict[str, Any]:
        if not any(artifact.path == file for artifact in self.client.list_artifacts(run)):
            return {}
        return json.loads(mlflow.artifacts.load_text(f"{self.client.get_run(run).info.artifact_uri}/{file}"))
