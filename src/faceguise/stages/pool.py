"""Makes one method's pool."""

from faceguise.data.prepare import FaceSettings
from faceguise.progress import say
from faceguise.synthesis.painter import can_paint
from faceguise.workflows.generators import painters_of, wanted_variants
from faceguise.workflows.pools import PoolSettings, paint_all, rows_of, write_pool
from faceguise.workspace.inputs import method_of, split_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params


def run(workspace: Workspace, params: Params, name: str) -> None:
    method, split, folder = method_of(workspace, params, name), split_of(workspace), workspace.output("pools", name)
    if ready := method.ready_made(split, params.block("faces", FaceSettings)):
        write_pool(rows_of(ready[0]), folder, skipped=ready[1])
        return
    painters = painters_of(method, workspace.output("generators", name))
    variants = wanted_variants(method, params.variants)
    if beyond := [variant for variant in variants if not can_paint(painters, variant)]:
        say(f"{name} makes no {', '.join(beyond)}.")
    write_pool(paint_all(painters, split.sources, variants, params.block("pool", PoolSettings), params.seed), folder)
