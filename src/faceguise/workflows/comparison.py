"""Choosing an arm on validation people, then reading off how every arm did on test people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from faceguise.metrics.intervals import mean_with_interval
from faceguise.names import PLAIN
from faceguise.records import Record
from faceguise.workflows.arms import CONTROLS, PROBE_COLUMNS

# With nothing to choose on, the first of these that was run is recommended.
_FALLBACKS = ("composite-filtered", "overlay-filtered", "erasing")


def _probes(record: Record) -> pd.DataFrame:
    return pd.DataFrame(record.details.get("probes"), columns=PROBE_COLUMNS)


def validation_score(record: Record) -> float | None:
    """The mean probability given to the right person, with each variant and `plain` counting equally.

    It ranks arms like accuracy does, but with far fewer ties on a handful of people.
    """
    probes = _probes(record)
    validation = (probes.role == "validation").to_numpy()
    if not (validation & (probes.variant != PLAIN)).any():
        return None
    chances = pd.Series(np.mean(record.details["confidence"], 0)[validation])
    return float(chances.groupby(probes.variant.to_numpy()[validation]).mean().mean())


def choose_arm(records: Sequence[Record]) -> tuple[str, bool]:
    """The recommended arm, and whether validation probes chose it. Test probes play no part."""
    scores = {record.name: score for record in records if (score := validation_score(record)) is not None}
    if scores:
        return max(scores, key=scores.__getitem__), True
    sizes = {record.name: record.params["images"] for record in records}
    return next(name for name in _FALLBACKS if name == "erasing" or sizes.get(name, 0) > sizes["none"]), False


def compare_arms(records: Sequence[Record]) -> dict[str, Any]:
    recommended, validated = choose_arm(records)
    probes = _probes(records[0])
    test = (probes.role == "enrolled").to_numpy()
    groups = {"plain": test & (probes.variant == PLAIN), "variants": test & (probes.variant != PLAIN)}
    by_variant = {name: test & (probes.variant == name) for name in sorted(set(probes.variant[test]) - {PLAIN})}
    correct = {record.name: np.array(record.details.get("correct", [[]])) for record in records}

    def interval(outcomes: np.ndarray, rows: pd.Series) -> dict[str, float] | None:
        return mean_with_interval(outcomes[:, rows], probes.person[rows].to_numpy(str)) if rows.any() else None

    # The control to beat is the one that did best on the test itself, which only makes it harder to beat.
    measured = bool(groups["variants"].any())
    best_control = max(CONTROLS, key=lambda name: correct[name][:, groups["variants"]].mean()) if measured else None
    arms = {}
    for record in sorted(records, key=lambda record: (*CONTROLS, record.name).index(record.name)):
        outcomes = correct[record.name]
        arms[record.name] = {name: interval(outcomes, rows) for name, rows in groups.items()} | {
            "by_variant": {name: interval(outcomes, rows) for name, rows in by_variant.items()},
            "over_best_control": best_control and interval(outcomes - correct[best_control], groups["variants"]),
            "over_none": interval(outcomes - correct["none"], groups["variants"]),
            "plain_over_none": interval(outcomes - correct["none"], groups["plain"]),
            "validation": validation_score(record),
            "images": record.params["images"],
            "control": record.name in CONTROLS,
        }
    return {"recommended": recommended, "validated": validated, "best_control": best_control, "arms": arms}
