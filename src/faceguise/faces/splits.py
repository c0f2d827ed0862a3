"""The evaluation protocol: each person's role, each photo's use, and who may see what."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from faceguise.core.names import PLAIN
from faceguise.core.settings import Settings
from faceguise.faces.store import USER_COLUMN, FaceSet
from faceguise.files import read_json, seed_from
from faceguise.photos.catalog import Photo, declared_roles

SESSION = USER_COLUMN + "session"
PROBE_COLUMNS = ["source", "person", "variant", "role"]
MISSED_FILE = "missed.json"


class SplitSettings(Settings):
    protocol: Literal["strict", "paper"] = Field(
        "strict", description="`paper` lets models see half of enrolled people's variants"
    )
    donors: float = Field(0.5, ge=0, lt=1, description="Share of people who teach instead of being tested")
    validation: float = Field(0.4, ge=0, lt=1, description="Share of those set aside to choose checkpoints and trials")
    train_photos: int | None = Field(None, ge=1, description="Plain training photos per person; half if unset")
    train_on: dict[str, str] = Field({}, description="Prefer training photos with these `photos.csv` values")
    seed: int = Field(0, description="Another number draws other roles and photos")


def _draw(settings: SplitSettings, *what: str) -> float:
    return seed_from(settings.seed, *what) / 2**63


def assign_roles(photos: list[Photo], settings: SplitSettings) -> dict[str, str]:
    """A role depends on the name alone, so adding people never changes anyone's."""
    fixed, roles = declared_roles(photos), {"": "donor"}
    for person in {photo.person for photo in photos} - {""}:
        roles[person] = fixed.get(person) or _drawn_role(person, settings)
    return roles


def _drawn_role(person: str, settings: SplitSettings) -> str:
    if _draw(settings, "role", person) >= settings.donors:
        return "enrolled"
    return "validation" if _draw(settings, "validation", person) < settings.validation else "donor"


def assign_uses(table: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    """`train`, `probe` or `unused` for each row.

    Photos with no face `found` are dealt out with the others, so that as many of them are probes.
    """
    uses = pd.Series("train", index=table.index)
    tested = table.role != "donor"
    for _, photos in table[tested].groupby("person"):
        uses[photos.index] = _uses_of_person(photos, settings)
    # Near-copies never cross the split. But a variant may rightly resemble a plain photo: a smile changes few pixels.
    likeness = table.near_copy.astype(str) + table.variant
    leaks = likeness.isin(likeness[uses == "train"]) | table.near_copy.isin(table.near_copy[~tested])
    uses[(uses == "probe") & table.found & leaks] = "unused"
    return uses


def _uses_of_person(photos: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    plain = photos.variant == PLAIN
    if not (plain & photos.found).any():  # no recogniser could know them
        return pd.Series("unused", photos.index)
    sessions = photos[SESSION].fillna("") if SESSION in photos else pd.Series("", photos.index)
    sessions = sessions.where(sessions != "", photos.id)
    # Real variants are scarce, so sessions that hold some are the last to be trained on.
    photos = photos.assign(session=sessions, scarce=sessions.isin(sessions[~plain]))

    training = _training_photos(photos[plain], settings, settings.train_photos)
    if settings.protocol == "paper" and photos.role.iloc[0] == "enrolled":
        for _, worn in photos[~plain].groupby("variant"):
            training += _training_photos(worn, settings, None) if worn.found.sum() > 1 else []
    uses = pd.Series("probe", photos.index)
    uses[sessions.isin(sessions[training])] = "unused"
    uses[training] = "train"
    return uses


def _training_photos(photos: pd.DataFrame, settings: SplitSettings, count: int | None) -> list[int]:
    """`count` rows with a face. With no count, whole sessions up to half of the rows, leaving one to test on."""
    unwanted = pd.Series(False, photos.index)
    for column, value in settings.train_on.items():
        unwanted |= photos[USER_COLUMN + column].fillna("").str.casefold() != value.casefold()
    draws = [_draw(settings, session) for session in photos.session]
    queue = photos.assign(unwanted=unwanted, draw=draws).sort_values(["unwanted", "scarce", "draw", "id"])

    faces_before = queue.found.cumsum() - queue.found
    needed = faces_before < (count or 1)
    if count:
        return list(queue.index[needed])
    first_half = np.arange(len(queue)) < len(queue) / 2
    chosen = needed | (first_half & (queue.session != queue.session.iloc[-1]))
    return list(queue.index[queue.session.isin(queue.session[chosen])])


def _no_probes() -> pd.DataFrame:
    return pd.DataFrame(columns=PROBE_COLUMNS)


@dataclass(frozen=True)
class Split:
    """The prepared faces, divided once, so that no later step has to know the protocol."""

    training: FaceSet  # all that a generator or a filter may learn from, or be run on
    probes: FaceSet  # the real photos that results are scored on
    unused: FaceSet  # too close to the training photos to be probes
    missed: pd.DataFrame = field(default_factory=_no_probes)  # probes with no face found, which count as wrong
    folder: Path | None = None  # that it was opened from

    @classmethod
    def of(cls, faces: FaceSet) -> Split:
        return cls(faces.where(use="train"), faces.where(use="probe"), faces.where(use="unused"))

    @classmethod
    def open(cls, folder: Path) -> Split:
        split = cls.of(FaceSet.open(folder))
        missed = pd.DataFrame(read_json(folder / MISSED_FILE), columns=PROBE_COLUMNS)
        return replace(split, missed=missed, folder=folder)

    def probing(self, role: str) -> Split:
        """The same split, with only the probes of people in this role."""
        return replace(self, probes=self.probes.where(role=role), missed=self.missed[self.missed.role == role])

    @property
    def sources(self) -> FaceSet:
        """The plain photos that pools are made from."""
        plain = self.training.where(variant=PLAIN)
        return plain[plain.table.person != ""]

    @property
    def gallery(self) -> FaceSet:
        """The plain training photos of the people whom a scored recogniser must tell apart."""
        return self.sources.where(role=["enrolled", "validation"])
