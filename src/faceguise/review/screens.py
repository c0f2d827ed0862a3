"""A pool in the order in which it is reviewed, a screen at a time."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import KEPT

SCREEN = 24  # images


class Screens:
    def __init__(self, pool: FaceSet) -> None:
        """With the filter's columns, its rejects come first, and then the images that it was least sure of."""
        table = pool.table.drop_duplicates("id").sample(frac=1, random_state=0)
        table = table.reindex(columns=["id", "source_id", "person", "variant", "verdict", "identity"])
        table = table.assign(kept=table.verdict == KEPT).sort_values(["kept", "identity"], na_position="first")
        self._images = table.fillna({"source_id": ""}).reset_index(drop=True)
        self.ids = frozenset(table.id)

    def around(self, place: int | None, verdicts: Mapping[str, bool]) -> dict[str, Any]:
        """The screen with the image at `place`, or by default with the first that has no verdict."""
        accepted = self._images.id.map(verdicts)
        if place is None:
            place = int(accepted.isna().argmax())
        start = place - place % SCREEN
        return {
            "images": [_shown(row, verdicts) for row in self._images[start : start + SCREEN].to_dict("records")],
            "at": place,
            "start": start,
            "size": SCREEN,
            "total": len(self._images),
            "accepted": int(accepted.eq(True).sum()),
            "rejected": int(accepted.eq(False).sum()),
        }


def _shown(row: Mapping[Any, Any], verdicts: Mapping[str, bool]) -> dict[str, Any]:
    doubt = "" if row["kept"] or pd.isna(row["verdict"]) else row["verdict"]
    if doubt:
        opinion = f"The filter rejected it: {doubt}."
    elif row["kept"]:
        opinion = f"The filter kept it, and is {row['identity']:.0%} sure of the person."
    else:
        opinion = "The filter has not run yet."
    labels = {key: row[key] for key in ("id", "source_id", "person", "variant")}
    return labels | {"doubtful": bool(doubt), "filter": opinion, "accepted": verdicts.get(row["id"])}
