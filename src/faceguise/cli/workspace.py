"""Commands on a workspace's photos and results."""

import importlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from faceguise.cli.options import Format, Pattern, Sheet
from faceguise.cli.process import short_lived
from faceguise.errors import FaceguiseError
from faceguise.workspace.layout import Workspace


def init(
    folder: Annotated[Path, Argument(help="Where to make it.")],
    photos: Annotated[Path | None, Option(help="Photos to import: a folder, an archive or a CSV file.")] = None,
    format: Format = None,
    pattern: Pattern = None,
    sheet: Sheet = None,
    embedder: Annotated[str | None, Option(help="The pretrained recogniser to improve, as for `enroll`.")] = None,
) -> None:
    """Make a git and DVC workspace."""
    from faceguise.api.enrolment import embedder_settings
    from faceguise.core.progress import say
    from faceguise.photos.importer import photos_in
    from faceguise.recognition.embedders import load_embedder
    from faceguise.workspace.creation import bring_in, create_workspace, refuse_own_data, use_embedder

    if embedder:  # a wrong name is refused before anything is made
        load_embedder(embedder_settings(embedder))
    if photos:
        refuse_own_data(Workspace(folder), photos)
        with photos_in(photos, format, pattern, sheet) as found:
            bring_in(create_workspace(folder), found, suit=not embedder)
    else:
        create_workspace(folder)
    if embedder:
        use_embedder(Workspace(folder.resolve()), embedder)
    say(f"The workspace is ready. In {folder}, run {'' if photos else '`faceguise import SRC`, then '}`dvc repro`.")


def import_(
    source: Annotated[Path, Argument(help="A folder, a zip or tar archive, or a CSV file.")],
    format: Format = None,
    pattern: Pattern = None,
    sheet: Sheet = None,
) -> None:
    """Copy photos into data/ and version them."""
    from faceguise.photos.importer import photos_in
    from faceguise.workspace.creation import bring_in, refuse_own_data

    refuse_own_data(workspace := Workspace.find(), source)
    with photos_in(source, format, pattern, sheet) as found:
        bring_in(workspace, found)


def params(block: Annotated[str, Argument(help="Only keys that start so, such as methods.composite.")] = "") -> None:
    """List every key of params.yaml with its default."""
    from faceguise.core.tables import text_table
    from faceguise.pipeline.parameters import every_key

    if not (rows := [row for row in every_key() if row["Key"].startswith(block)]):
        raise FaceguiseError(f"No key starts with {block!r}. `faceguise params` lists them all.")
    print(text_table(rows))


def review(
    method: Annotated[
        str | None, Argument(help="Whose pool. By default cyclegan's, or else the last method's.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="A port on 127.0.0.1.")] = 8765,
) -> None:
    """Accept and reject generated images on a local page."""
    from faceguise.review.server import serve
    from faceguise.workspace.params import Params

    workspace = Workspace.find()
    methods = Params.read(workspace.params).methods
    if method and method not in methods:
        raise FaceguiseError(f"params.yaml has no method {method!r}. Choose from {', '.join(methods)}.")
    serve(workspace, method or ("cyclegan" if "cyclegan" in methods else methods[-1]), port)


def export(
    out: Annotated[Path, Option(help="A new folder, or one from an earlier export.")] = Path("export"),
    int8: Annotated[bool, Option("--int8", help="Add int8 generators, where they are faster and as good.")] = False,
) -> None:
    """Write the filtered images, generators and recogniser."""
    from faceguise.pipeline.export import export_results

    export_results(Workspace.find(), out, int8)


def forget(
    person: Annotated[str, Argument(help="The name, as in data/.")],
    yes: Annotated[bool, Option("--yes", help="Remove what is listed. This can't be undone.")] = False,
    galleries: Annotated[list[Path] | None, Option("--gallery", help="A gallery outside the workspace.")] = None,
) -> None:
    """List or remove all that holds or learned from a person."""
    from faceguise.forgetting.forget import forget

    for line in forget(Workspace.find(), person, galleries or [], yes):
        print(line)


def stage(stage: str, name: Annotated[str, Argument()] = "") -> None:
    """Run one stage of dvc.yaml."""
    from faceguise.pipeline.scheduling import Scheduler, Step
    from faceguise.pipeline.stages import PER_METHOD, STAGES
    from faceguise.workspace.params import Params

    if stage not in STAGES:
        raise FaceguiseError(f"There is no stage {stage!r}. Choose from {', '.join(STAGES)}.")
    workspace = Workspace.find()
    params = Params.read(workspace.params)
    with short_lived():
        if stage not in PER_METHOD:
            importlib.import_module(f"faceguise.pipeline.stages.{stage}").run(workspace, params, name)
        elif name.isidentifier():
            Scheduler(workspace, params).run(Step(stage, name))
        else:
            raise FaceguiseError(f"Name a method, as in `faceguise stage {stage} composite`.")
