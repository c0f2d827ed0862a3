"""MLflow stores absolute artifact paths. This repairs them after the workspace has moved."""

import sqlite3
from contextlib import closing
from pathlib import Path

ARTIFACTS = "mlartifacts"
_PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def relocate(database: Path) -> None:
    here = (database.parent / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        stored = [row[0] for row in connection.execute("SELECT artifact_location FROM experiments")]
        for old in {location for location in stored if location.endswith(f"/{ARTIFACTS}")} - {here}:
            for table, column in _PATH_COLUMNS.items():
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, here))
