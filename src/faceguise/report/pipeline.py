"""The pipeline's findings: advice in plain words, then the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from faceguise.core.names import PLAIN
from faceguise.core.progress import counted, summary
from faceguise.core.records import flattened
from faceguise.experiment.comparison import ArmScores, Comparison
from faceguise.experiment.records import ArmRecord, FilteredVariant, GeneratorRecord, PoolRecord, examples_picture
from faceguise.files import read_json
from faceguise.photos.images import columns_of, encode_image, read_image
from faceguise.report.advice import FEW_PEOPLE, advice, recipe_of
from faceguise.report.pages import embedded, write_page
from faceguise.workspace.results import FILTERED, Preparation

PAIRS_SHOWN = 6


@dataclass(frozen=True)
class PoolRow:
    method: str
    variant: str
    found: FilteredVariant
    drawn: bool
    fault: str  # of its generator
    reviewed: int
    accepted: int
    examples: Mapping[str, int]  # how many were set aside for each reason, or for none used
    examples_picture: str
    kept_pictures: list[str]
    rejected_pictures: list[str]


@dataclass(frozen=True)
class Findings:
    preparation: Preparation
    variants: Sequence[str]
    files: pd.DataFrame  # the manifest of the prepared faces
    comparison: Comparison
    generators: Mapping[Path, GeneratorRecord]
    pools: Mapping[Path, PoolRecord]
    arms: Sequence[ArmRecord]
    reviews: Mapping[str, pd.DataFrame]  # by method: the `variant` and `accepted` of each reviewed image

    @property
    def chosen(self) -> ArmScores:
        return self.comparison.arms[self.comparison.recommended]

    def advice(self) -> list[str]:
        return [*advice(self.comparison), *self._photos_to_collect()]

    def _photos_to_collect(self) -> Iterator[str]:
        if unmeasured := [variant for variant in self.variants if variant not in self.chosen.by_variant]:
            people = sorted(set(self.files.person[self.files.role == "enrolled"]))
            such_as = f", such as {', '.join(people[:3])}," if people else ""
            yield (
                f"The effect on {', '.join(unmeasured)} is not measured: no tested person has a real probe of it. "
                f"Collect a few photos of {FEW_PEOPLE} or more enrolled people{such_as} in "
                f"data/<person>/{unmeasured[0]}/. Their roles are in work/faces/manifest.csv."
            )
        if unused := ((self.files.use == "unused") & (self.files.variant != PLAIN)).sum():
            yield (
                f"Left out of the test: {counted(unused, 'real variant photo')}. Each shares a session or a likeness "
                "with a training photo, or shows someone who has no usable plain photo."
            )

    def metrics(self) -> dict[str, Any]:
        def means(arm: ArmScores) -> dict[str, float]:
            figures = {"variants": arm.variants, "plain": arm.plain, "over_best_control": arm.over_best_control}
            return {key: round(interval.mean, 4) for key, interval in figures.items() if interval}

        expected = self.comparison.expected
        recommended = means(self.chosen) | ({"cross_validated": round(expected.mean, 4)} if expected else {})
        return {
            "recommended": {"arm": self.comparison.recommended, **recommended},
            "arms": {name: means(arm) for name, arm in self.comparison.arms.items()},
            "pools": {
                pool.name: {key: round(value, 4) for key, value in pool.metrics.items()} for pool in self.pools.values()
            },
        }

    def accuracy_rows(self) -> list[dict[str, Any]]:
        scored = {name: arm.variants or arm.plain for name, arm in self.comparison.arms.items()}
        return [{"arm": name, "accuracy": score.mean if score else ""} for name, score in scored.items()]

    def validation_rows(self) -> list[dict[str, Any]]:
        rows = [
            {"step": step, "kid": kid, "generator": record.name}
            for record in self.generators.values()
            for step, kid in record.curves.get("validation", [])
        ]
        return rows or [{"generator": "none was validated"}]

    def write_page(self, path: Path) -> None:
        used = self.files[(self.files.status == "used") & (self.files.person != "")]
        arms = [pool.name + ending for pool in self.pools.values() for ending in ("", FILTERED)]
        write_page(
            "pipeline.html",
            path,
            findings=self,
            pools=list(self._pool_rows()),
            roles=used.groupby("role").person.nunique().to_dict(),
            files=summary(self.files.reason),
            recogniser=self.arms[0],
            empty_arms=[arm for arm in arms if arm not in self.comparison.arms],
            failures=[(record.name, record.details.fault) for record in self.generators.values() if record.failed],
            recipe_of=recipe_of,
            shared_judge=self._shared_judge(),
            plain=PLAIN,
        )

    def _pool_rows(self) -> Iterator[PoolRow]:
        for folder, pool in self.pools.items():
            generators = [record for record in self.generators.values() if record.details.method == pool.name]
            faults = [pair for record in generators for pair in record.faults(pool.least_edit).items() if pair[1]]
            review = self.reviews[pool.name]
            for number, (variant, found) in enumerate(sorted(pool.details.items())):
                verdicts = review.accepted[review.variant == variant]
                examples, picture = self._examples(pool.name, variant)
                yield PoolRow(
                    method=pool.name,
                    variant=variant,
                    found=found,
                    drawn=any(variant in record.details.drawn for record in generators),
                    fault=next((fault for name, fault in faults if name in (variant, *variant.split("+"))), ""),
                    reviewed=len(verdicts),
                    accepted=int(verdicts.sum()),
                    examples=examples,
                    examples_picture=picture,
                    kept_pictures=_pairs(folder / f"kept-{number}.png"),
                    rejected_pictures=_pairs(folder / f"rejected-{number}.png"),
                )

    def _examples(self, method: str, variant: str) -> tuple[Mapping[str, int], str]:
        for folder, record in self.generators.items():
            if record.details.method == method and variant in record.details.examples:
                picture = read_image(folder / examples_picture(variant))
                return record.details.examples[variant], embedded(encode_image(picture))
        return {}, ""

    def _shared_judge(self) -> bool:
        """Whether one pretrained embedder both filtered the pools and scored the arms."""
        judges = [pool.params["judge"] for pool in self.pools.values()]
        scorer = self.arms[0].params
        return any(
            judge["model"] == scorer["model"] == "embedder" and judge["embedder"] == scorer["embedder"]
            for judge in judges
        )


def _pairs(sheet: Path) -> list[str]:
    """Each source above its result, as a picture of its own, so that a narrow page can wrap them."""
    pairs = columns_of(read_image(sheet), rows=2) if sheet.exists() else []
    return [embedded(encode_image(pair)) for pair in pairs[:PAIRS_SHOWN]]


def read_metrics(path: Path) -> tuple[str, dict[str, float]]:
    """The recommended arm, and every figure of a `metrics.json`."""
    figures = flattened(read_json(path))
    return figures.pop("recommended/arm"), figures
