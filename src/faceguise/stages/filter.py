"""Filters one pool, and measures how real it looks."""

import pandas as pd

from faceguise.data.sheets import write_sheet
from faceguise.data.store import FaceSet
from faceguise.files import atomic
from faceguise.filtering.pools import FilterSettings, filter_pool, tally
from faceguise.filtering.verdicts import KEPT
from faceguise.progress import say
from faceguise.records import Record
from faceguise.workflows.pools import MANIFEST_COLUMNS
from faceguise.workflows.samples import write_pool_samples
from faceguise.workspace.inputs import examiner_of, split_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    pool, examiner = FaceSet.open(workspace.output("pools", name)), examiner_of(workspace, params)
    settings = params.block("filter", FilterSettings)
    scores = filter_pool(pool, examiner.lessons, settings, params.seed)
    judged = FaceSet(pd.concat([pool.table, scores], axis=1), pool.shards)
    record = Record("pool", name, settings.model_dump() | {"method": name}, people=pool.people)
    record.details = {
        variant: tally(scores.iloc[rows]) | examiner.score_pool(pool[rows], variant, split_of(workspace).test_probes)
        for variant, rows in pool.table.groupby("variant").indices.items()
    }
    record.metrics = {"images": len(pool), "kept": int((scores.verdict == KEPT).sum())} | {
        f"{variant}/{key}": value
        for variant, found in record.details.items()
        for key, value in found.items()
        if key.endswith(("fid", "kid"))
    }
    with atomic(workspace.output("filtered", name)) as draft:
        record.save(draft)
        scores.assign(id=pool.table.id).to_parquet(draft / "scores.parquet")
        rows = judged.table.round(3).astype(object).where(judged.table.notna(), "").to_dict("records")
        write_sheet(draft / "manifest.csv", [*MANIFEST_COLUMNS, *scores.columns], rows)
        write_pool_samples(judged, examiner.lessons.training, draft)
    say(f"The filter kept {record.metrics['kept']} of {name}'s {len(pool)} images.")
