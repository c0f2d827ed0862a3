"""What users take away from a run, as ordinary files."""

import shutil
from pathlib import Path, PurePosixPath

from faceguise.core.progress import say
from faceguise.core.records import FILE_NAME, GENERATOR_FILE
from faceguise.errors import FaceguiseError
from faceguise.faces.store import FaceSet
from faceguise.files import atomic, safe_name
from faceguise.filtering.verdicts import KEPT, Verdicts
from faceguise.photos.images import encode_image
from faceguise.photos.sheets import write_sheet
from faceguise.workspace.exports import list_contents, refuse_to_overwrite
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import filtered_pool, generator_records, pool_record

MANIFEST_COLUMNS = ["path", "person", "variant", "method", "source", "seed"]


def export_results(workspace: Workspace, out: Path, int8: bool = False) -> None:
    """Write `images/<method>/<person>/<variant>/`, `generators/` and `recogniser/`."""
    params = Params.read(workspace.params)
    if not (workspace.recogniser / FILE_NAME).exists():
        raise FaceguiseError("There are no results to export yet. Run `dvc repro` first.")
    refuse_to_overwrite(out)
    with atomic(out.resolve()) as draft:
        shutil.copytree(workspace.recogniser, draft / "recogniser", copy_function=shutil.copyfile)
        rows = [row for method in params.methods for row in _write_images(workspace, method, draft)]
        write_sheet(draft / "manifest.csv", MANIFEST_COLUMNS, rows)
        generators = _write_generators(workspace, params, draft / "generators", int8)
        (draft / ".gitignore").write_text("*\n")  # wherever it is put, it holds faces
        list_contents(draft)
    say(f"Wrote {len(rows)} images, {generators} generators and the recogniser to {out}.")


def _write_images(workspace: Workspace, method: str, out: Path) -> list[dict[str, str]]:
    """A person's verdict on an image overrules the automatic filter's."""
    pool, rows = filtered_pool(workspace, method), []
    verdicts = Verdicts(workspace.review, method).read()
    kept = pool[
        [verdicts.get(image, auto == KEPT) for image, auto in zip(pool.table.id, pool.table.verdict, strict=True)]
    ]
    for some in kept.batches(256):
        for row, image in zip(some.table.to_dict("records"), some.images(), strict=True):
            name = f"{safe_name(PurePosixPath(row['source']).stem[:60])}-{row['id'][:8]}.png"
            path = Path("images", method, safe_name(row["person"]), safe_name(row["variant"]), name)
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (out / path).write_bytes(encode_image(image))
            rows.append(row | {"path": path.as_posix(), "method": method})
    return rows


def _write_generators(workspace: Workspace, params: Params, out: Path, int8: bool) -> int:
    sound = {}
    for folder, record in generator_records(workspace, params.methods).items():
        faults = record.faults(pool_record(workspace, record.details.method).least_edit)
        if not all(faults.values()):
            sound[folder] = record
    for folder, record in sound.items():
        target = out / f"{record.details.method}-{folder.name}"
        record.save(target)
        shutil.copyfile(folder / GENERATOR_FILE, target / GENERATOR_FILE)
        if int8:
            from faceguise.synthesis.quantise import quantise

            crops = FaceSet.open(workspace.faces).where(use="train").sample(64).images()
            say(f"{record.name}: {quantise(target / GENERATOR_FILE, target / 'generator-int8.onnx', crops)}")
    return len(sound)
