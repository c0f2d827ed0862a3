"""Face crops on disk: a table, and a few memory-mapped shards. Prepared faces and pools share this format."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faceguise.errors import FaceguiseError
from faceguise.files import atomic, check_stamp, digest, read_json, stamp, write_json
from faceguise.photos.sheets import remove_rows

SHARD_BYTES = 2**27
HEADS_FILE = "heads.parquet"
LANDMARK_COLUMNS = [f"{axis}{point}" for point in range(5) for axis in "xy"]
COLUMNS = ["id", "source", "person", "variant", "role", "use", "cropped", *LANDMARK_COLUMNS]
# Users' own columns carry this prefix, so that they can't collide with ours.
USER_COLUMN = "column:"


@dataclass(frozen=True)
class FaceSet:
    """Rows of faces. Selecting and joining sets copies no pixels.

    Landmarks are fractions of the crop. `shard` and `slot` locate a row's pixels.
    """

    table: pd.DataFrame
    shards: Sequence[np.ndarray]

    @classmethod
    def open(cls, folder: Path) -> FaceSet:
        if not (folder / "format.json").exists():
            raise FaceguiseError(f"{folder} does not exist yet. Run `dvc repro` first.")
        header = read_json(folder / "format.json")
        check_stamp(header, "faces", folder)
        paths = (folder / f"shard-{index:04}.npy" for index in range(header["shards"]))
        return cls(pd.read_parquet(folder / "table.parquet"), [np.load(path, mmap_mode="r") for path in paths])

    @classmethod
    def of(cls, images: np.ndarray, table: pd.DataFrame) -> FaceSet:
        return cls(table.reset_index(drop=True).assign(shard=0, slot=np.arange(len(images))), [images])

    @classmethod
    def join(cls, sets: Sequence[FaceSet]) -> FaceSet:
        tables, shards = [], list[np.ndarray]()
        for faces in [faces for faces in sets if len(faces)] or sets[:1]:
            tables.append(faces.table.assign(shard=faces.table.shard + len(shards)))
            shards += faces.shards
        return cls(pd.concat(tables, ignore_index=True), shards)

    def __reduce__(self) -> tuple[Any, ...]:
        """For worker processes, which map the same files and need no copy of them."""
        shards = [shard.filename if isinstance(shard, np.memmap) else shard for shard in self.shards]
        return _reopened, (self.table, shards)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Any) -> FaceSet:
        """Select by a boolean mask, a slice or positions."""
        positions = rows if isinstance(rows, slice) else np.asarray(rows, None if len(rows) else int)
        return FaceSet(self.table.iloc[positions].reset_index(drop=True), self.shards)

    def where(self, **wanted: str | bool | Sequence[str]) -> FaceSet:
        mask = np.ones(len(self), bool)
        for column, value in wanted.items():
            mask &= self.table[column].isin([value] if isinstance(value, str | bool) else value).to_numpy()
        return self[mask]

    def assign(self, **columns: Any) -> FaceSet:
        return FaceSet(self.table.assign(**columns), self.shards)

    def sample(self, count: int, seed: int = 0) -> FaceSet:
        """At most `count` rows, in their own order."""
        return self[np.sort(np.random.default_rng(seed).permutation(len(self))[:count])]

    def batches(self, size: int) -> Iterator[FaceSet]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def images(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        shards, slots = self.table["shard"].to_numpy()[rows], self.table["slot"].to_numpy()[rows]
        return np.stack([self.shards[shard][slot] for shard, slot in zip(shards, slots, strict=True)])

    @property
    def size(self) -> int:
        return self.shards[0].shape[1]

    @property
    def landmarks(self) -> np.ndarray:
        return self.table[LANDMARK_COLUMNS].to_numpy(float).reshape(-1, 5, 2)

    @property
    def people(self) -> list[str]:
        return sorted(set(self.table.person) - {""})

    def digest(self) -> str:
        """Changes with any pixel or label, since an `id` is a hash of the pixels."""
        return digest(self.table[COLUMNS].drop(columns="source").to_numpy().tolist())


def _reopened(table: pd.DataFrame, shards: list[np.ndarray | Path]) -> FaceSet:
    return FaceSet(table, [shard if isinstance(shard, np.ndarray) else np.load(shard, "r") for shard in shards])


def remove_person(folder: Path, person: str) -> None:
    """Rewrite the set in `folder` without one person's faces and manifest rows."""
    faces = FaceSet.open(folder)
    others = faces[faces.table.person != person]
    with atomic(folder) as draft:
        shutil.copytree(folder, draft, ignore=shutil.ignore_patterns("shard-*"))
        writer = ShardWriter(draft)
        places = [writer.add(image) for some in others.batches(256) for image in some.images()]
        writer.finish(others.table.assign(**{key: [place[key] for place in places] for key in ("shard", "slot")}))
        if (draft / HEADS_FILE).exists():
            heads = pd.read_parquet(draft / HEADS_FILE)
            heads[heads.id.isin(others.table.id)].to_parquet(draft / HEADS_FILE, index=False, compression=None)
        remove_rows(draft / "manifest.csv", person)


def write_array(path: Path, array: np.ndarray) -> None:
    """As `np.save`, whose error on a full disk does not say what is wrong."""
    array = np.ascontiguousarray(array)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.data)


class ShardWriter:
    """Writes a `FaceSet` into an existing folder, holding one shard in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pending: list[np.ndarray] = []
        self._shards = 0

    def add(self, image: np.ndarray) -> dict[str, int]:
        """Store one crop, and return the columns that locate it."""
        place = {"shard": self._shards, "slot": len(self._pending)}
        self._pending.append(image)
        if len(self._pending) * image.nbytes >= SHARD_BYTES:
            self._flush()
        return place

    def finish(self, table: pd.DataFrame) -> None:
        self._flush()
        missing = [column for column in (*COLUMNS, "shard", "slot") if column not in table]
        table.reindex(columns=[*table.columns, *missing]).to_parquet(self._folder / "table.parquet", index=False)
        write_json(self._folder / "format.json", stamp("faces") | {"shards": self._shards})

    def _flush(self) -> None:
        if self._pending:
            write_array(self._folder / f"shard-{self._shards:04}.npy", np.stack(self._pending))
            self._pending, self._shards = [], self._shards + 1
