"""The records of the methods that are switched on. Those of others may linger on disk."""

from pathlib import Path

from faceguise.records import Record, records_under
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def records_of(workspace: Workspace, params: Params, kind: str) -> dict[Path, Record]:
    """`kind` is generators, filtered, arms or studies."""
    names = {"arms": ["controls", *params.methods], "studies": list(params.get("studies") or {})}.get(
        kind, params.methods
    )
    return {folder: record for name in names for folder, record in records_under(workspace.output(kind, name)).items()}
