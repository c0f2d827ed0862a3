"""Making a workspace, and bringing photos into it."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from faceguise.api.enrolment import embedder_settings
from faceguise.core.names import PLAIN
from faceguise.core.progress import counted, say, summary
from faceguise.errors import FaceguiseError, Unavailable, UnusablePhoto, one_file
from faceguise.faces.cropping import find_subject
from faceguise.faces.detector import load_detector
from faceguise.files import atomic, locked
from faceguise.photos.catalog import Photo, list_files, scan
from faceguise.photos.filing import all_or_nothing, file_photos
from faceguise.photos.sheets import write_sheet
from faceguise.recognition.embedders import load_embedder
from faceguise.workspace import repository
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params
from faceguise.workspace.versioning import catch_up, synchronise

TEMPLATE = Path(__file__).parents[1] / "template"
WITHOUT_EXAMPLES = ["mask", "sunglasses"]
MOST_VARIANTS = 12


def create_workspace(folder: Path) -> Workspace:
    """Files that are there already are left as they are, so an interrupted `init` can be repeated."""
    workspace = Workspace(folder.resolve())
    pipeline = folder / "dvc.yaml"
    if pipeline.exists() and "faceguise stage" not in pipeline.read_text("utf-8"):
        raise FaceguiseError(f"{folder} holds another DVC pipeline. Choose a new folder.")
    is_new = not workspace.params.exists()
    for source in sorted(path for path in TEMPLATE.rglob("*") if path.is_file()):
        target = folder / source.relative_to(TEMPLATE).as_posix().replace("dot-", ".")
        if not target.exists():
            with atomic(target) as draft:
                shutil.copyfile(source, draft)
        elif target.name == ".gitignore" and source.read_text("utf-8") not in target.read_text("utf-8"):
            with target.open("a", encoding="utf-8") as file:
                file.write("\n" + source.read_text("utf-8"))
    if is_new:
        edit_params(workspace.params, {"faces.detector": load_detector().name})
    if not (folder / ".git").exists():
        repository.run(workspace, ["git", "init", "--quiet", "--initial-branch=main"])
    return workspace


def is_example_sweep(params: Params, name: str) -> bool:
    """Whether it sets no more than one that `init` wrote, which the user may never want to run."""
    example = Params.read(TEMPLATE / "params.yaml").get(f"sweeps.{name}.space") or {}
    own = params.get(f"sweeps.{name}")
    return set(own) == {"space"} and all(example.get(key) == values for key, values in own["space"].items())


def has_photos(workspace: Workspace) -> bool:
    return workspace.data.is_dir() and any(not photo.skipped for photo in list_files(workspace.data))


def bring_in(workspace: Workspace, photos: Sequence[Photo], suit: bool = False) -> None:
    """Copy photos into `data/`, version them, and list their variants in `params.yaml`. If it fails, nothing changes.

    With `suit`, the first import also sets the parameters that follow from its photos.
    """
    unfinished = workspace.scratch / "first-import"  # outlives a kill, so that the repeat is the first import too
    catch_up(workspace)
    with locked(workspace.scratch / "import"), all_or_nothing(workspace.root) as changes:
        if not has_photos(workspace):
            changes.will_change(unfinished)
            unfinished.touch()
        # Until the first import, the list is only the demo's. Later it may hold the user's own choices.
        chosen = [] if unfinished.exists() else Params.read(workspace.params).variants
        file_photos(photos, workspace.data, changes)
        variants = list(dict.fromkeys(chosen + _variants_in(scan(workspace.data)))) or WITHOUT_EXAMPLES
        changes.will_change(workspace.params)
        edit_params(workspace.params, {"variants": variants})
        if suit and unfinished.exists():
            _suit_params(workspace)
        changes.will_change(manifest := workspace.scratch / "import-manifest.csv")
        rows = (
            vars(photo) | {"status": "skipped" if photo.skipped else "used", "reason": photo.skipped}
            for photo in photos
        )
        write_sheet(manifest, ["source", "person", "variant", "status", "reason"], rows)
        changes.will_change(workspace.data_pointer)
        synchronise(workspace)
        unfinished.unlink(missing_ok=True)
    say(f"Imported {len(photos)} files: {summary(photo.skipped for photo in photos)}. Each has a row in {manifest}.")
    if people := sorted({photo.person for photo in photos if not photo.skipped} - {""}):
        some = ", ".join(people[:5]) + ", ..." * (len(people) > 5)
        say(f"They show {counted(len(people), 'person', 'people')}: {some}")
    say(f"params.yaml now lists these variants: {', '.join(variants)}.")


def refuse_own_data(workspace: Workspace, source: Path) -> None:
    if source.is_dir() and workspace.data.resolve().is_relative_to(source.resolve()):
        raise FaceguiseError(f"{source} contains the workspace's data folder. Import from a folder outside it.")


def _variants_in(photos: Sequence[Photo]) -> list[str]:
    counts = Counter(photo.variant for photo in photos if not photo.skipped and photo.variant != PLAIN)
    if len(counts) > MOST_VARIANTS:
        say(f"The photos show {len(counts)} variants. Only the {MOST_VARIANTS} most common are switched on.")
    return sorted(name for name, _ in counts.most_common(MOST_VARIANTS))


def use_embedder(workspace: Workspace, source: str | None = None) -> None:
    """Make a pretrained embedder the recogniser. It is fetched now, so that a failure shows at once."""
    load_embedder(settings := embedder_settings(source))
    edit_params(workspace.params, {"recogniser.model": "embedder", "recogniser.embedder.source": settings.source})
    say(f"The recogniser is the pretrained {Path(settings.source).name}.")


def _suit_params(workspace: Workspace) -> None:
    """Use the default embedder. If that can't be had, a CNN's crops follow from the size of the faces."""
    try:
        use_embedder(workspace)
        return
    except Unavailable as error:
        say(f"{error} Until then, the recogniser is a small CNN trained from scratch.")
    photos = [photo for photo in scan(workspace.data) if not photo.skipped]
    detector, sides, looked_at = load_detector(), [], photos[:: max(1, len(photos) // 24)]
    for photo in looked_at:
        try:
            with one_file():
                sides.append(find_subject(photo, detector)[1].height)
        except UnusablePhoto:
            continue
    if len(sides) < len(looked_at) / 2:
        say("Few of the photos show a face that can be found. If they are tight face crops, set faces.crop to none.")
    edit_params(workspace.params, {"faces.size": 96 if sides and np.median(sides) >= 100 else 64})
