"""Commands for pretrained recognisers."""

import filecmp
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from faceguise.cli.options import Aligned, Embedder, EmbedderOptions, Far, Gallery, Generators, Json, local, names
from faceguise.errors import FaceguiseError

if TYPE_CHECKING:
    from faceguise.recognition.embedders import EmbedderSettings


def enroll(
    out: Annotated[Path, Option(help="The gallery file. People are added to one that exists.")],
    photos: Annotated[
        Path | None, Argument(help="Person folders, a folder of <person>.jpg files, or a CSV file.")
    ] = None,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    augment: Annotated[str, Option(help="Variants to add, or none.")] = "mask,sunglasses",
    models: Generators = None,
    replace: Annotated[bool, Option("--replace", help="Drop these people's earlier photos.")] = False,
    remove: Annotated[list[str] | None, Option(metavar="PERSON", help="Take a person out.")] = None,
    aligned: Aligned = False,
) -> None:
    """Build a gallery from plain photos and synthetic disguises."""
    from faceguise.api import enrolment
    from faceguise.core.progress import say

    if not photos and not remove:
        raise FaceguiseError("Give photos to enrol, or --remove PERSON.")
    if remove:
        enrolment.remove_people(out, remove)
        say(f"Removed {', '.join(remove)}.")
    if not photos:
        return
    if embedder and embedder.startswith("models:") and not out.exists():
        # The gallery keeps a copy, since an alias moves on to other versions.
        fetched, copy = Path(local(embedder)), out.with_name(f"{out.name}.embedder.onnx")
        if copy.exists() and not filecmp.cmp(fetched, copy, shallow=False):
            raise FaceguiseError(f"{copy} holds another model, and would be lost. Move it, or choose another name.")
        out.parent.mkdir(parents=True, exist_ok=True)
        embedder = str(shutil.copyfile(fetched, copy))
    chosen, generators = _embedder(embedder, embedder_options), [local(model) for model in models or ()]
    for photo in enrolment.enroll(photos, out, chosen, names(augment), generators, replace, aligned):
        if photo.skipped and photo.person:
            say(f"Skipped {photo.source}: {photo.skipped}.")


def identify(
    gallery: Gallery,
    photos: Annotated[Path, Argument(help="A photo, a video, or a folder of them.")],
    as_json: Json = False,
    far: Far = 0.01,
    annotate: Annotated[Path | None, Option(help="A folder for copies with boxes and names.")] = None,
    every: Annotated[int, Option(min=1, help="Look at every Nth frame of a video.")] = 1,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    aligned: Aligned = False,
) -> None:
    """Name the faces in photos and videos."""
    from faceguise.api.identify import Identifier
    from faceguise.core.progress import say, summary

    identifier = Identifier(_gallery(gallery), _embedder(embedder, embedder_options), far, aligned)
    reasons: dict[str, str] = {}
    for match in identifier.files(photos, annotate, every):
        print(json.dumps(asdict(match)) if as_json else match)
        if match.frame is None or reasons.get(match.source) != "":  # a frame with no face spoils no video
            reasons[match.source] = match.reason
    say(f"Files: {summary(reasons.values())}.")


def evaluate(
    gallery: Gallery,
    photos: Annotated[Path, Argument(help="Labelled photos: person folders, or a CSV file.")],
    as_json: Json = False,
    report: Annotated[Path | None, Option(help="An HTML file for curves and the worst confusions.")] = None,
    far: Far = 0.01,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    aligned: Aligned = False,
) -> None:
    """Score a gallery on labelled photos."""
    from faceguise.api.evaluation import evaluate
    from faceguise.core.progress import say
    from faceguise.core.tables import text_table
    from faceguise.report.evaluation import left_out, score_rows, write_evaluation
    from faceguise.report.pages import is_our_page

    if report and report.suffix.lower() != ".html":
        raise FaceguiseError(f"The report is a web page, so {report} must end in .html.")
    if report and report.exists() and not is_our_page(report):
        raise FaceguiseError(f"{report} was not written by faceguise, and would be lost. Choose another name.")
    scores = evaluate(_gallery(gallery), photos, _embedder(embedder, embedder_options), far, aligned)
    print(json.dumps(scores) if as_json else text_table(score_rows(scores)))
    for line in left_out(scores):
        say(line)
    if report:
        write_evaluation(scores, photos if photos.is_dir() else photos.parent, report)


def pairs(
    listing: Annotated[Path, Argument(help="LFW's pairs.txt.")],
    photos: Annotated[Path, Argument(help="The folder of LFW's people.")],
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
) -> None:
    """Score an embedder by LFW's pairs protocol."""
    from faceguise.api.evaluation import evaluate_pairs

    chosen = _embedder(embedder, embedder_options) or "facenet"
    print(json.dumps(evaluate_pairs(listing, photos, chosen)))


def adapt(
    photos: Annotated[Path, Argument(help="A folder of faces. They need no labels.")],
    out: Annotated[Path, Option(help="The folder for embedder.onnx.")] = Path("adapted"),
    embedder: Annotated[str, Option(help="facenet, or a FaceNet weights file.")] = "facenet",
    variants: Annotated[str | None, Option(help="Variants to learn. By default masks and sunglasses.")] = None,
    models: Generators = None,
    steps: Annotated[int | None, Option(min=1, help="Training steps. The default suits two cores.")] = None,
    seed: Annotated[int, Option(min=0, help="Seed of every random draw.")] = 0,
    aligned: Aligned = False,
) -> None:
    """Tune an embedder on synthetic disguises."""
    from faceguise.api.adaptation import AdaptSettings, adapt
    from faceguise.core.progress import say
    from faceguise.pipeline.promotion import offer_embedder
    from faceguise.tracking.runs import Tracker
    from faceguise.tracking.server import require_reachable
    from faceguise.workspace.layout import Workspace

    workspace = Workspace.nearest() or Workspace(Path.cwd())
    require_reachable(workspace)
    given = {"embedder": embedder, "variants": names(variants or ""), "steps": steps, "seed": seed}
    given["models"] = [local(model) for model in models or ()]
    settings = AdaptSettings.model_validate({key: value for key, value in given.items() if value})
    record = adapt(photos, out, settings, aligned)
    say(f"Use it with `faceguise enroll --embedder {out / 'embedder.onnx'}`.")
    with Tracker.open(workspace) as tracker:
        offer_embedder(tracker, record, out)


def _gallery(given: Path) -> Path:
    """A registered recogniser's gallery lies beside its embedder."""
    if given.parts[:1] != ("models:",):
        return given
    from faceguise.core.records import GALLERY_FILE

    if not (gallery := Path(local(given.as_posix())).with_name(GALLERY_FILE)).exists():
        raise FaceguiseError(f"{given} has no gallery. A remote server gets one only under tracking.send_faces.")
    return gallery


def _embedder(source: str | None, options: list[str] | None) -> "EmbedderSettings | None":
    from faceguise.recognition.embedders import EmbedderSettings
    from faceguise.workspace.params import validated

    if source is None:
        if options:
            raise FaceguiseError("--embedder-option needs --embedder.")
        return None
    pairs = (option.partition("=") for option in options or ())
    given = {key: value for key, _, value in pairs}
    return validated(EmbedderSettings, given | {"source": local(source)}, origin="--embedder-option")
