"""Runs one paper's experiment."""

from faceguise.core.progress import say
from faceguise.experiment.studies.study import StudyContext, as_markdown, study_class
from faceguise.faces.prepare import FaceSettings
from faceguise.files import atomic
from faceguise.filtering.verdicts import Verdicts
from faceguise.workspace.inputs import evaluator_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, filtered_pool, split_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    study = params.block(f"studies.{name}", study_class(name))
    with atomic(workspace.output("studies", name)) as draft:
        draft.mkdir()
        context = StudyContext(
            split=split_of(workspace).probing("enrolled"),
            protocol=Preparation.of(workspace).protocol,
            evaluator=evaluator_of(workspace, params, "enrolled"),
            pool=filtered_pool(workspace, name),
            verdicts=Verdicts(workspace.review, name).read(),
            generators=workspace.output("generators", name),
            seed=params.seed,
            out=draft,
            detector=params.block("faces", FaceSettings).detector,
        )
        record = context.record(name, study)
        record.save(draft)
        (draft / "tables.md").write_text(as_markdown(record), encoding="utf-8")
    say(f"The tables are in {workspace.output('studies', name) / 'tables.md'}.")
