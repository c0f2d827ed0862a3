"""The evaluation protocol: each person's role, each photo's use, and who may see what."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
from pydantic import Field

from faceguise.data.catalog import Photo
from faceguise.data.store import USER_COLUMN, FaceSet
from faceguise.errors import FaceguiseError
from faceguise.files import seed_from
from faceguise.names import PLAIN
from faceguise.settings import Settings

SESSION = USER_COLUMN + "session"


class SplitSettings(Settings):
    protocol: Literal["strict", "paper"] = Field(
        "strict", description="`paper` lets models see half of enrolled people's variants"
    )
    donors: float = Field(0.5, ge=0, lt=1, description="Share of people who teach instead of being tested")
    validation: float = Field(0.4, ge=0, lt=1, description="Share of donors who choose checkpoints and arms")
    train_photos: int | None = Field(None, ge=1, description="Plain training photos per person; half if unset")
    train_on: dict[str, str] = Field({}, description="Prefer training photos with these `photos.csv` values")
    seed: int = Field(0, description="Another number draws other roles and photos")


def _draw(settings: SplitSettings, *what: str) -> float:
    return seed_from(settings.seed, *what) / 2**63


def assign_roles(photos: list[Photo], settings: SplitSettings) -> dict[str, str]:
    """A role depends on the name alone, so adding people never changes anyone's."""
    fixed: dict[str, str] = {}
    for photo in photos:
        if photo.person and photo.role and fixed.setdefault(photo.person, photo.role) != photo.role:
            raise FaceguiseError(
                f"{photo.person!r} is both {fixed[photo.person]} and {photo.role} in photos.csv. A person has one role."
            )
    roles = {"": "donor"}
    for person in {photo.person for photo in photos} - {""}:
        role = fixed.get(person) or ("donor" if _draw(settings, "role", person) < settings.donors else "enrolled")
        # Whoever names validation people in photos.csv has chosen them all.
        drawn = person not in fixed or "validation" not in fixed.values()
        validates = role == "donor" and drawn and _draw(settings, "validation", person) < settings.validation
        roles[person] = "validation" if validates else role
    return roles


def assign_uses(table: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    """`train`, `probe` or `unused` for each row. Rows with one `near_copy` label never cross the split."""
    uses = pd.Series("train", index=table.index)
    for (role, _, variant), photos in table[table.role != "donor"].groupby(["role", "person", "variant"]):
        uses[photos.index] = "probe"
        if variant == PLAIN or (settings.protocol == "paper" and role == "enrolled" and len(photos) > 1):
            chosen, held_back = _training_photos(photos, settings, settings.train_photos if variant == PLAIN else None)
            uses[held_back] = "unused"
            uses[chosen] = "train"
    # A variant's photo may rightly resemble the person's plain one: a smile changes few pixels.
    tested = table.role != "donor"
    taught = table.near_copy[~tested]
    key = table.near_copy.astype(str) + table.variant
    leaks = key.isin(key[uses == "train"]) | table.near_copy.isin(taught)
    uses[(uses == "probe") & leaks] = "unused"
    return uses


def _training_photos(photos: pd.DataFrame, settings: SplitSettings, count: int | None) -> tuple[list, list]:
    """The rows to train on, and the other rows of their sessions, which would be too easy as probes."""
    sessions = photos[SESSION].fillna("") if SESSION in photos else pd.Series("", photos.index)
    if sessions.nunique() == 1:
        sessions = photos.id
    unwanted = pd.Series(False, photos.index)
    for column, value in settings.train_on.items():
        unwanted |= photos[USER_COLUMN + column].fillna("").str.casefold() != value.casefold()
    order = sorted(photos.index, key=lambda row: (unwanted[row], _draw(settings, sessions[row]), photos.id[row]))
    if count is None:  # whole sessions, up to half of the photos, leaving at least one session to test on
        last = sessions[order[-1]]
        order = [row for row in order if sessions[row] != last] or order
        count = (len(photos) + 1) // 2
    chosen = order[:count]
    return chosen, list(photos.index[sessions.isin(sessions[chosen])])


@dataclass(frozen=True)
class Split:
    """The prepared faces, divided once, so that no later step has to know the protocol."""

    training: FaceSet  # all that a generator or a filter may learn from, or be run on
    validation_probes: FaceSet  # chooses checkpoints, thresholds and arms
    test_probes: FaceSet  # chooses nothing

    @classmethod
    def of(cls, faces: FaceSet) -> "Split":
        probes = faces.where(use="probe")
        return cls(faces.where(use="train"), probes.where(role="validation"), probes.where(role="enrolled"))

    @property
    def sources(self) -> FaceSet:
        """The plain photos that pools are made from."""
        plain = self.training.where(variant=PLAIN)
        return plain[plain.table.person != ""]

    @property
    def gallery(self) -> FaceSet:
        """The plain training photos of the people whom a scored recogniser must tell apart."""
        return self.sources.where(role=["enrolled", "validation"])
