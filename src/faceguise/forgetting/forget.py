"""The whole of `faceguise forget`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from faceguise.core.names import person_name
from faceguise.errors import FaceguiseError
from faceguise.files import safe_name
from faceguise.forgetting.dvc_cache import cached_copies
from faceguise.forgetting.folders import photos_of, results_of
from faceguise.forgetting.runs import runs_of
from faceguise.tracking.runs import Tracker
from faceguise.workspace.layout import Workspace
from faceguise.workspace.versioning import catch_up, synchronise

OUT_OF_REACH = (
    "copies on DVC remotes and in other clones: there, run this command too, then `dvc gc --workspace --cloud`",
    "their name in git's history and in old manifests, which hold no images",
    "exports, galleries and generated images outside the workspace, and the originals that you imported",
    "other people's photos in which they appear too",
)


def forget(workspace: Workspace, name: str, galleries: Sequence[Path], remove: bool) -> Iterator[str]:
    """Yield the lines of an account. Photos go last, so that an interrupted run can be repeated."""
    person = person_name(name)
    if workspace.data.is_dir() or workspace.snapshot.is_dir():
        catch_up(workspace)
    with Tracker.open(workspace) as tracker:
        traces = [*runs_of(tracker, person), *cached_copies(workspace, person)] if person else []
        traces += [*results_of(workspace, person, galleries), *photos_of(workspace, person)] if person else []
        if not any(trace.certain for trace in traces):
            raise FaceguiseError(f"Nothing here holds {name!r}. Spell the name as in data/, with its letter case.")
        yield "Removed:" if remove else "With --yes, this removes:"
        for trace in traces:
            if trace.remove:
                if remove:
                    trace.remove()
                yield f"  {trace.what}"
    if remove and workspace.data.is_dir():
        own_folder = workspace.data / safe_name(person)
        for folder in [*sorted(own_folder.rglob("*"), reverse=True), own_folder]:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
        synchronise(workspace)
    yield "This remains:"
    yield from (f"  {what}" for what in (*(trace.what for trace in traces if not trace.remove), *OUT_OF_REACH))
    if remove:
        yield "Run `dvc repro` to retrain without them, and commit data.dvc."
