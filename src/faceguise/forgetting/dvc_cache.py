"""A person's traces in DVC's cache, in every version. `dvc gc` would take other people's history too."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import pandas as pd

from faceguise.core.records import FILE_NAME, GALLERY_FILE
from faceguise.errors import FaceguiseError
from faceguise.faces.store import HEADS_FILE
from faceguise.files import read_json
from faceguise.forgetting.traces import Trace, files
from faceguise.photos.catalog import SHEET_NAME, Photo, by_layout, people_by_path
from faceguise.recognition.gallery import Gallery
from faceguise.workspace import repository
from faceguise.workspace.layout import Workspace

Listing = dict[PurePosixPath, Path]  # from a file's place in a versioned folder to its copy in the cache


def cached_copies(workspace: Workspace, person: str) -> list[Trace]:
    store = workspace.root / repository.dvc(workspace, "cache", "dir", capture=True).strip() / "files" / "md5"
    doomed: set[Path] = set()
    for index in store.glob("*/*.dir"):
        entries = {PurePosixPath(e["relpath"]): store / e["md5"][:2] / e["md5"][2:] for e in read_json(index)}
        doomed.update(_holding({place: copy for place, copy in entries.items() if copy.exists()}, person))
    return files(f"{len(doomed)} files in DVC's cache", sorted(doomed))


def _holding(listing: Listing, person: str) -> Iterator[Path]:
    records = {place.parent: read_json(copy) for place, copy in listing.items() if place.name == FILE_NAME}
    if table := listing.get(PurePosixPath("table.parquet")):
        rows = pd.read_parquet(table, columns=["person", "shard"])
        shards = (PurePosixPath(f"shard-{shard:04}.npy") for shard in set(rows.shard[rows.person == person]))
        heads = [PurePosixPath(HEADS_FILE)] if (rows.person == person).any() else []
        yield from (listing[place] for place in (*shards, *heads) if place in listing)
    elif records:
        for place, copy in listing.items():
            record = records.get(place.parent, {})
            if place.name == GALLERY_FILE:
                held = person in Gallery.load(copy).people
            elif place.suffix == ".png":
                held = person in record.get("people", []) + record.get("shown", [])
            else:
                held = place.suffix in (".onnx", ".safetensors") and person in record.get("people", [])
            if held:
                yield copy
    else:
        yield from _photos(listing, person)


def _photos(listing: Listing, person: str) -> Iterator[Path]:
    owners = [(str(place), by_layout(Photo(copy, str(place))).person) for place, copy in listing.items()]
    if sheet := next((copy for place, copy in listing.items() if str(place).casefold() == SHEET_NAME), None):
        with suppress(FaceguiseError):  # an old version can't be mended, so its folders must do
            listed = people_by_path(sheet)
            named = {source for source, _ in listed} | {SHEET_NAME}
            owners = listed + [(source, owner) for source, owner in owners if source not in named]
    places = {PurePosixPath(source) for source, owner in owners if owner == person}
    yield from (listing[place] for place in places if place in listing)
