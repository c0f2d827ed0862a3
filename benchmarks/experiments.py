"""Builds a workspace for one experiment in the docs, and runs it as a user would.

DATA holds the unpacked sets: faces/ (CMU), CroppedYale/, rmfrd/, london/, lfw-deepfunneled/ and cmu-benchmark.csv.
"""

import subprocess
from pathlib import Path

import typer

from faceguise.photos.sheets import read_sheet, write_sheet
from faceguise.workspace.params import edit_params

FROZEN_CMU = ["--csv", "{data}/cmu-benchmark.csv", "{data}"]
# These studies use neither Inception features nor the pipeline's filter.
LEAN = {"quality.features": "pixels", "filter.judge": {"steps": 50}}
ONE_PHOTO = LEAN | {"split.train_photos": 1, "split.donors": 0.7, "split.validation": 0, "pool.per_photo": 2}
ONE_SEED = {"model": "squeezenet", "size": 64, "rate": 3e-4, "schedule": "plateau", "seeds": 1}
CYCLEGAN = {"methods": {"cyclegan": {"steps": 2000}}, "filter.judge": {"steps": 50}, "quality.samples": 100}
PUBLISHED_STUDIES = {
    "cyclegan": {"recogniser": {"preset": "disguise-paper", "seeds": 1}},
    "pix2pix": {"recogniser": {"preset": "single-photo-paper", "seeds": 1}},
    "mask_autoencoder": {},
    "dcgan": {"embedder": None},
}

# From a name to what is imported, the study (or None for the main job), and changes to params.yaml.
EXPERIMENTS = {
    "cmu": (FROZEN_CMU, None, {}),
    "cmu-validated": (["--csv", "{sheet}", "{data}"], None, {}),
    "rmfrd": (
        ["{data}/rmfrd"],
        None,
        {"faces.detector": "yunet", "recogniser": {"model": "embedder"}, "adapt.arm": "composite-filtered"},
    ),
    "rmfrd-cnn": (["{data}/rmfrd"], None, {"faces.detector": "yunet", "recogniser": {"model": "cnn", "seeds": 2}}),
    "cmu-embedder": (FROZEN_CMU, None, {"recogniser": {"model": "embedder"}, "adapt.arm": "composite-filtered"}),
    "cmu-detected": (["{data}/faces"], None, {"methods": {"overlay": {}}, "quality.features": "pixels"}),
    "cyclegan-strict": (FROZEN_CMU, "cyclegan", CYCLEGAN),
    "cyclegan-paper": (
        FROZEN_CMU,
        "cyclegan",
        CYCLEGAN
        | {
            "split.protocol": "paper",
            "methods": {"cyclegan": {"steps": 1000}},
            "studies.cyclegan": {"recogniser": ONE_SEED},
        },
    ),
    "pix2pix-yale": (["{data}/CroppedYale"], "pix2pix", ONE_PHOTO | {"methods": {"pix2pix": {"steps": 400}}}),
    "pix2pix-cmu": (
        ["{data}/faces", "--format", "cmu-expressions"],
        "pix2pix",
        ONE_PHOTO
        | {"methods": {"pix2pix": {"steps": 400}}, "variants": ["angry", "happy", "sad", "sunglasses"]}
        | {"split.train_on": {"pose": "straight"}},
    ),
    "pix2pix-london": (["{data}/london"], "pix2pix", ONE_PHOTO | {"methods": {"pix2pix": {"steps": 1000}}}),
    "mask-lfw": (
        ["{sheet}"],
        "mask_autoencoder",
        LEAN
        | {
            "faces": {"size": 80, "crop": "aligned"},
            "variants": ["mask"],
            "pool.per_photo": 1,
            "split.validation": 0.05,
        }
        | {"methods": {"mask_autoencoder": {"steps": 2000}}, "studies.mask_autoencoder": {"folder": "{data}/london"}},
    ),
    "dcgan-lfw": (
        ["{sheet}"],
        "dcgan",
        LEAN
        | {"faces.size": 128, "split.train_photos": 10, "pool.per_photo": 1, "methods": {"dcgan": {"steps": 1200}}},
    ),
}


def lfw_sheet(people: Path, sheet: Path, with_donors: bool) -> None:
    """The 62 people with 20 photos or more are enrolled. The mask study takes 20 of each, and 1,500 donors."""
    albums = [sorted(folder.glob("*.jpg")) for folder in sorted(people.iterdir()) if folder.is_dir()]
    roles = {path: "enrolled" for own in albums if len(own) >= 20 for path in own[: 20 if with_donors else None]}
    roles |= dict.fromkeys([own[0] for own in albums if len(own) < 20][: 1500 * with_donors], "donor")
    rows = [{"path": str(path), "person": path.parent.name, "role": role} for path, role in roles.items()]
    write_sheet(sheet, ["path", "person", "role"], rows)


def validated_cmu_sheet(frozen: Path, sheet: Path) -> None:
    """The frozen sheet has no validation people, whom a sweep needs. The last four donors become them."""
    rows = [row for _, row in read_sheet(frozen, "path", {})]
    chosen = sorted({row["person"] for row in rows if row["role"] == "donor"})[-4:]
    write_sheet(
        sheet, list(rows[0]), (row | {"role": "validation"} if row["person"] in chosen else row for row in rows)
    )


def at_published_size(study: str, changes: dict) -> dict:
    """The same experiment with the `paper` presets, and one seed for each recogniser."""
    presets = {"methods": {study: {"preset": "paper"}}}
    presets[f"studies.{study}"] = changes.get(f"studies.{study}", {}) | {"preset": "paper"} | PUBLISHED_STUDIES[study]
    return changes | presets | ({"faces.size": 256} if study in ("cyclegan", "pix2pix") else {})


def build(name: str, data: Path, workspace: Path, published: bool) -> None:
    source, study, changes = EXPERIMENTS[name]
    changes = at_published_size(study, changes) if published else changes
    places = {"data": data.resolve(), "sheet": workspace.resolve() / "sheet.csv"}
    subprocess.run(["faceguise", "init", workspace], check=True)
    if name == "cmu-validated":
        validated_cmu_sheet(places["data"] / "cmu-benchmark.csv", places["sheet"])
    elif "{sheet}" in source:
        lfw_sheet(places["data"] / "lfw-deepfunneled", places["sheet"], with_donors=study != "dcgan")
    subprocess.run(["faceguise", "import", *(part.format(**places) for part in source)], cwd=workspace, check=True)
    if (block := changes.get("studies.mask_autoencoder")) and "folder" in block:
        changes = changes | {"studies.mask_autoencoder": block | {"folder": block["folder"].format(**places)}}
    edit_params(workspace / "params.yaml", {"faces.detector": "mtcnn"} | changes)


def main(name: str, data: Path, workspace: Path, published: bool = False):
    build(name, data, workspace, published)
    study = EXPERIMENTS[name][1]
    subprocess.run(["faceguise", "study", study] if study else ["dvc", "repro"], cwd=workspace, check=True)


if __name__ == "__main__":
    typer.run(main)
