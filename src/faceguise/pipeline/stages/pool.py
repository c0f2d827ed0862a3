"""Makes one method's pool."""

from pathlib import Path

from faceguise.core.progress import say
from faceguise.core.records import GENERATOR_FILE
from faceguise.experiment.generators import wanted_variants
from faceguise.experiment.pools import PoolSettings, paint_all, rows_of, write_pool
from faceguise.experiment.ready_made import ready_made_pool
from faceguise.faces.prepare import FaceSettings
from faceguise.pipeline.plans import Plan
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.painter import can_paint
from faceguise.workspace.inputs import method_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import split_of


def plan(workspace: Workspace, params: Params, name: str, folder: Path) -> Plan:
    """Painting fills the cores with threads, so it needs no tasks."""
    return Plan(finish=lambda results: _make_pool(workspace, params, name, folder))


def _make_pool(workspace: Workspace, params: Params, name: str, folder: Path) -> None:
    method, split = method_of(workspace, params, name), split_of(workspace)
    crops = params.block("faces", FaceSettings).model_copy(update={"size": split.training.size})
    if ready := method.ready_made(crops):
        pool, skipped = ready_made_pool(ready, split)
        write_pool(rows_of(pool), folder, skipped)
        return
    generators = sorted(workspace.output("generators", name).glob(f"*/{GENERATOR_FILE}"))
    painters = [*method.painters(), *map(OnnxPainter, generators)]
    variants = wanted_variants(method, params.variants)
    if beyond := [variant for variant in variants if not can_paint(painters, variant)]:
        say(f"{name} makes no {', '.join(beyond)}.")
    write_pool(paint_all(painters, split.sources, variants, params.block("pool", PoolSettings), params.seed), folder)
