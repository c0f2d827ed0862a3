"""The pipeline's findings: a verdict in plain words, then the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from faceguise.names import PLAIN
from faceguise.progress import summary
from faceguise.records import Record
from faceguise.report.pages import embedded, write_page

FEW_PEOPLE = 10


@dataclass(frozen=True)
class Findings:
    about: dict[str, Any]
    variants: Sequence[str]
    faces: pd.DataFrame
    skipped: pd.Series
    comparison: dict[str, Any]
    generators: Sequence[Record]
    pools: Mapping[Path, Record]
    arms: Sequence[Record]

    @property
    def chosen(self) -> dict[str, Any]:
        return self.comparison["arms"][self.comparison["recommended"]]

    def verdict(self) -> list[str]:
        name, arm = self.comparison["recommended"], self.chosen
        how = (
            "Validation people chose it. Test photos played no part."
            if self.comparison["validated"]
            else "That is the default, since no validation person has real photos of a variant to choose by."
        )
        sentences = [f"Train on “{name}”. {how}"]
        if arm["variants"]:
            sentences += self._evidence()
        if unmeasured := [variant for variant in self.variants if variant not in arm["by_variant"]]:
            people = sorted(set(self.faces.person[self.faces.role == "enrolled"]))
            such_as = f", such as {', '.join(people[:3])}," if people else ""
            sentences.append(
                f"The effect on {', '.join(unmeasured)} is not measured: no enrolled person has a real photo of it. "
                f"Collect a few photos of {FEW_PEOPLE} or more enrolled people{such_as} in "
                f"data/<person>/{unmeasured[0]}/. Their roles are in work/faces/manifest.csv."
            )
        return sentences

    def _evidence(self) -> list[str]:
        arm, control = self.chosen, self.comparison["best_control"]
        real, gain, baseline = arm["variants"], arm["over_best_control"], self.comparison["arms"]["none"]["variants"]
        sentences = [
            f"It names {real['mean']:.1%} of {real['probes']} real variant photos correctly "
            f"(95% interval {real['low']:.0%} to {real['high']:.0%}), "
            f"against {baseline['mean']:.1%} with no augmentation."
        ]
        difference = f"{100 * gain['mean']:+.1f} points, interval {100 * gain['low']:+.1f} to {100 * gain['high']:+.1f}"
        if arm["control"]:
            sentences.append("It is a cheap control, so on the validation people synthesis did not help.")
        elif gain["low"] > 0:
            sentences.append(f"Synthesis helps: it beats the best cheap control, “{control}” ({difference}).")
        elif gain["mean"] > 0:
            sentences.append(
                f"It is ahead of the best cheap control, “{control}”, but that may be chance ({difference})."
            )
        else:
            sentences.append(
                f"Synthesis did not help here: the cheap control “{control}” does as well or better ({difference})."
            )
        if plain := arm["plain_over_none"]:
            sentences.append(f"On plain photos it changes accuracy by {100 * plain['mean']:+.1f} points.")
        if real["people"] < FEW_PEOPLE:
            sentences.append(f"Only {real['people']} people were tested, so take this as a hint.")
        return sentences

    def metrics(self) -> dict[str, Any]:
        def means(arm: dict[str, Any]) -> dict[str, float]:
            return {key: round(arm[key]["mean"], 4) for key in ("variants", "plain", "over_best_control") if arm[key]}

        return {
            "recommended": {"arm": self.comparison["recommended"]} | means(self.chosen),
            "arms": {name: means(arm) for name, arm in self.comparison["arms"].items()},
            "pools": {
                pool.name: {key: round(value, 4) for key, value in pool.metrics.items()} for pool in self.pools.values()
            },
        }

    def accuracy_rows(self) -> list[dict[str, Any]]:
        scored = {name: arm["variants"] or arm["plain"] for name, arm in self.comparison["arms"].items()}
        return [{"arm": name, "accuracy": score["mean"] if score else ""} for name, score in scored.items()]

    def validation_rows(self) -> list[dict[str, Any]]:
        rows = [
            {"step": step, "kid": kid, "generator": record.name}
            for record in self.generators
            for step, kid in record.curves.get("validation", [])
        ]
        return rows or [{"generator": "none was validated"}]

    def write_page(self, path: Path) -> None:
        pools = [
            {"method": pool.name, "variant": variant, "drawn": self._drawn(pool.name, variant)}
            | pool.details[variant]
            | {kind: self._picture(folder / f"{kind}-{number}.png") for kind in ("kept", "rejected")}
            for folder, pool in self.pools.items()
            for number, variant in enumerate(sorted(pool.details))
        ]
        roles = self.faces[self.faces.person != ""].groupby("role").person.nunique().to_dict()
        write_page(
            "pipeline.html",
            path,
            findings=self,
            pools=pools,
            roles=roles,
            files=summary(self.skipped),
            shared_judge=self._shared_judge(),
            plain=PLAIN,
        )

    def _drawn(self, method: str, variant: str) -> bool:
        return any(
            record.details["method"] == method and variant in record.details["drawn"] for record in self.generators
        )

    def _shared_judge(self) -> bool:
        """Whether one pretrained embedder both filtered the pools and scored the arms."""
        judges = [pool.params["judge"] for pool in self.pools.values()]
        scorer = self.arms[0].params
        return any(
            judge["model"] == scorer["model"] == "embedder" and judge["embedder"] == scorer["embedder"]
            for judge in judges
        )

    @staticmethod
    def _picture(path: Path) -> str | None:
        return embedded(path.read_bytes()) if path.exists() else None
