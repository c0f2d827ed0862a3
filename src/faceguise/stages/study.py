"""Runs one paper's experiment."""

from faceguise.data.prepare import missed_probes
from faceguise.files import atomic, read_json
from faceguise.filtering.verdicts import Verdicts
from faceguise.progress import say
from faceguise.studies.study import Bench, as_markdown, study_class
from faceguise.workspace.inputs import examiner_of, split_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.pools import judged_pool


def run(workspace: Workspace, params: Params, name: str) -> None:
    study, about = params.block(f"studies.{name}", study_class(name)), read_json(workspace.faces / "about.json")
    with atomic(workspace.output("studies", name)) as draft:
        draft.mkdir()
        bench = Bench(
            split=split_of(workspace),
            missed=missed_probes(workspace.faces),
            protocol=about["protocol"],
            examiner=examiner_of(workspace, params),
            pool=judged_pool(workspace, name),
            verdicts=Verdicts(workspace.review, name).read(),
            generators=workspace.output("generators", name),
            seed=params.seed,
            out=draft,
        )
        record = bench.record(name, study)
        record.save(draft)
        (draft / "tables.md").write_text(as_markdown(record), encoding="utf-8")
    say(f"The tables are in {workspace.output('studies', name) / 'tables.md'}.")
