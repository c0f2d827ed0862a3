"""Filters one pool, and measures how real it looks."""

import functools
from pathlib import Path

from faceguise.core.parallel import Task
from faceguise.core.progress import say
from faceguise.experiment.pools import MANIFEST_COLUMNS
from faceguise.experiment.quality import Evaluator
from faceguise.experiment.records import FilteredVariant, PoolRecord
from faceguise.experiment.samples import write_pool_samples
from faceguise.faces.store import FaceSet
from faceguise.filtering.automatic import Filter, FilterSettings
from faceguise.filtering.verdicts import KEPT, NO_EDIT, WRONG_PERSON
from faceguise.photos.sheets import write_sheet
from faceguise.pipeline.plans import Plan
from faceguise.recognition.classifier import fills_cores
from faceguise.synthesis.training_data import TrainingData
from faceguise.workspace.inputs import evaluator_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import SCORES_FILE, split_of, with_scores


def plan(workspace: Workspace, params: Params, name: str, folder: Path) -> Plan:
    settings, pool = params.block("filter", FilterSettings), FaceSet.open(workspace.output("pools", name))
    evaluator = evaluator_of(workspace, params, "enrolled")
    pool_filter = _shared_filter(
        workspace, settings, params.seed, tuple(params.variants), evaluator.settings.quick_name
    )
    work = functools.partial(_filter, name, pool, pool_filter, evaluator, folder)
    return Plan([Task(work, length=len(pool), multithreaded=fills_cores(settings.judge))])


@functools.cache
def _shared_filter(
    workspace: Workspace, settings: FilterSettings, seed: int, variants: tuple[str, ...], network: str
) -> Filter:
    return Filter.fit(TrainingData.of(split_of(workspace)), settings, seed, variants, network)


def _filter(name: str, pool: FaceSet, pool_filter: Filter, evaluator: Evaluator, folder: Path) -> None:
    scores = pool_filter(pool)
    scored, kept = with_scores(pool, scores), int((scores.verdict == KEPT).sum())
    params = pool_filter.settings.model_dump() | {"method": name}
    record = PoolRecord("pool", name, params, {"images": len(pool), "kept": kept}, people=pool.people)
    for variant in sorted(set(pool.table.variant)):
        record.details[variant] = _summary(scored.where(variant=variant), variant, evaluator)
        record.metrics |= record.details[variant].metrics(variant)
    record.save(folder)
    scores.assign(id=pool.table.id).to_parquet(folder / SCORES_FILE)
    rows = scored.table.round(3).astype(object).where(scored.table.notna(), "").to_dict("records")
    write_sheet(folder / "manifest.csv", [*MANIFEST_COLUMNS, *scores.columns], rows)
    write_pool_samples(scored, evaluator.data.training, folder)
    say(f"The filter kept {kept} of {name}'s {len(pool)} images.")


def _summary(scored: FaceSet, variant: str, evaluator: Evaluator) -> FilteredVariant:
    verdicts = scored.table.verdict
    edited = verdicts[verdicts != NO_EDIT]
    return FilteredVariant(
        verdicts=verdicts.value_counts().to_dict(),
        second_round=int((scored.table["round"] == 2).sum()),
        identity_kept=float((edited != WRONG_PERSON).mean()) if len(edited) else 0,
        **evaluator.pool_quality(scored, variant).model_dump(),
    )
