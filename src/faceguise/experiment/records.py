"""What stages hand to each other: the records of generators, pools, arms and studies."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from faceguise.core.records import Record
from faceguise.faces.splits import PROBE_COLUMNS
from faceguise.files import safe_name
from faceguise.filtering.verdicts import ABSENT, MISPLACED, SMEARED


class Details(BaseModel):
    model_config = ConfigDict(extra="allow")  # so that stored records open whole


class Quality(Details):
    """FID and KID against reference photos. Donors' real photos and the unchanged sources are the yardsticks."""

    features: str | None = None
    simulated: bool = False  # the overlay drew the reference
    reference_samples: int | None = None
    samples: int | None = None
    fid: float | None = None
    kid: float | None = None
    kid_deviation: float | None = None
    real_samples: int | None = None
    real_fid: float | None = None
    real_kid: float | None = None
    real_kid_deviation: float | None = None
    source_samples: int | None = None
    source_fid: float | None = None
    source_kid: float | None = None
    source_kid_deviation: float | None = None
    ranks: bool = True  # false if the samples are too few to tell the yardsticks apart

    def metrics(self, variant: str) -> dict[str, float]:
        scores = self.model_dump(exclude_none=True)
        return {f"{variant}/{name}": value for name, value in scores.items() if name.endswith(("fid", "kid"))}


class LearnedVariant(Quality):
    fault: str = ""
    edit: float | None = None  # the median change of the variant's region, in grey levels

    def fault_at(self, least_edit: float) -> str:
        """The limit is applied here, so that changing it retrains nothing."""
        return "it copies its input" if self.edit is not None and self.edit < least_edit else self.fault


class GeneratorDetails(Details):
    method: str = ""
    drawn: list[str] = []  # the variants that it learned from the overlay's drawings
    makes: list[str] = []  # for a generator of whole faces, whose
    variants: dict[str, LearnedVariant] = {}
    fault: str = ""  # why its training failed
    photos: int | None = None  # that it learned from
    stranger_photos: int = 0  # those of them that show nobody known
    # By variant, how many real examples were set aside for each reason. Those that gave a cut-out have none.
    examples: dict[str, dict[str, int]] = {}
    validation_chose: bool = False  # validation people's real photos picked an earlier checkpoint than the last


def examples_picture(variant: str) -> str:
    """The file beside a generator's record that has a row for each outcome of the variant's examples."""
    return f"examples-{safe_name(variant)}.png"


@dataclass
class GeneratorRecord(Record):
    details: GeneratorDetails = field(default_factory=GeneratorDetails)

    @property
    def failed(self) -> bool:
        return bool(self.details.fault)

    def faults(self, least_edit: float) -> dict[str, str]:
        """For each variant, what rules the generator out, or nothing."""
        return {variant: learned.fault_at(least_edit) for variant, learned in self.details.variants.items()}


class FilteredVariant(Quality):
    verdicts: dict[str, int] = {}
    second_round: int = 0
    identity_kept: float = 0  # among the images that passed the edit check

    @property
    def flawed(self) -> int:
        return sum(self.verdicts.get(verdict, 0) for verdict in (ABSENT, SMEARED, MISPLACED))


@dataclass
class PoolRecord(Record):
    details: dict[str, FilteredVariant] = field(default_factory=dict)

    @property
    def least_edit(self) -> float:
        return self.params["least_edit"]

    def identity_kept(self, variant: str) -> float | None:
        """A variant that was painted only as part of combinations has the lowest figure of those."""
        if variant in self.details:
            return self.details[variant].identity_kept
        combinations = [found for name, found in self.details.items() if variant in name.split("+")]
        return min((found.identity_kept for found in combinations), default=None)


class ArmDetails(Details):
    probes: dict[str, list[str]] = {}  # by column
    correct: list[list[int]] = []  # a row per seed, a column per probe
    embedder: str | None = None  # the pretrained one, if any
    variants: list[str] = []  # that its training images show
    validation_chose: bool = False  # a checkpoint of one of its generators


@dataclass
class ArmRecord(Record):
    details: ArmDetails = field(default_factory=ArmDetails)

    @property
    def images(self) -> int:
        return self.params["images"]

    @property
    def probes(self) -> pd.DataFrame:
        return pd.DataFrame(self.details.probes, columns=PROBE_COLUMNS)

    @property
    def correct(self) -> np.ndarray:
        return np.array(self.details.correct or [[]], float)


Row = dict[str, Any]
Tables = dict[str, list[Row]]


@dataclass
class StudyRecord(Record):
    details: Tables = field(default_factory=dict)
