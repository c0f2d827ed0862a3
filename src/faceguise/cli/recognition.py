"""Commands for pretrained recognisers."""

import filecmp
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from faceguise.cli.options import (
    Aligned,
    Detector,
    Embedder,
    EmbedderOptions,
    Far,
    Format,
    Gallery,
    Generators,
    Json,
    Labelled,
    Pattern,
    Sheet,
    local,
    names,
)
from faceguise.errors import FaceguiseError

if TYPE_CHECKING:
    from faceguise.recognition.embedders import EmbedderSettings


def enroll(
    out: Annotated[Path, Option(help="The gallery file. People are added to one that exists.")],
    photos: Annotated[Path | None, Argument(help="A folder, an archive or a CSV file, as for `import`.")] = None,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    augment: Annotated[str, Option(help="Variants to add, or none.")] = "mask,sunglasses",
    models: Generators = None,
    replace: Annotated[bool, Option("--replace", help="Drop these people's earlier photos.")] = False,
    remove: Annotated[list[str] | None, Option(metavar="PERSON", help="Take a person out.")] = None,
    strangers: Annotated[Path | None, Option(help="Photos of people who must not be named.")] = None,
    format: Format = None,
    pattern: Pattern = None,
    sheet: Sheet = None,
    aligned: Aligned = False,
    detector: Detector = None,
) -> None:
    """Build a gallery from plain photos and synthetic disguises."""
    from faceguise.api import enrolment
    from faceguise.core.progress import say
    from faceguise.photos.importer import labelled

    if not (photos or remove or strangers):
        raise FaceguiseError("Give photos to enrol, --strangers PHOTOS or --remove PERSON.")
    if remove:
        enrolment.remove_people(out, remove)
        say(f"Removed {', '.join(remove)}.")
    if photos:
        chosen = _embedder(embedder if out.exists() else _kept_beside(out, embedder), embedder_options)
        generators = [local(model) for model in models or ()]
        with labelled(photos, format, pattern, sheet) as files:
            outcomes = enrolment.enroll(files, out, chosen, names(augment), generators, replace, aligned, detector)
        for photo in outcomes:
            if photo.skipped and photo.person:
                say(f"Skipped {photo.source}: {photo.skipped}.")
    if strangers:
        enrolment.add_strangers(out, strangers, aligned)


def identify(
    gallery: Gallery,
    photos: Annotated[Path, Argument(help="A photo, a video, or a folder of them.")],
    as_json: Json = False,
    far: Far = 0.01,
    annotate: Annotated[Path | None, Option(help="A folder for copies with boxes and names.")] = None,
    every: Annotated[int, Option(min=1, help="Look at every Nth frame of a video.")] = 1,
    frames: Annotated[bool, Option("--frames", help="A line per face and frame, not per appearance.")] = False,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    aligned: Aligned = False,
    detector: Detector = None,
) -> None:
    """Name the faces in photos and videos."""
    from faceguise.api.identify import Identifier
    from faceguise.core.progress import say, summary

    identifier = Identifier(_gallery(gallery), _embedder(embedder, embedder_options), far, aligned, detector)
    reasons: dict[str, str] = {}
    for match in identifier.files(photos, annotate, every, frames):
        print(json.dumps(asdict(match)) if as_json else match)
        if match.frame is None or reasons.get(match.source) != "":  # a frame with no face spoils no video
            reasons[match.source] = match.reason
    say(f"Files: {summary(reasons.values())}.")


def evaluate(
    gallery: Gallery,
    photos: Labelled,
    as_json: Json = False,
    report: Annotated[
        Path | None, Option(help="An HTML file for a summary, curves and the photos named wrongly.")
    ] = None,
    format: Format = None,
    pattern: Pattern = None,
    sheet: Sheet = None,
    far: Far = 0.01,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    aligned: Aligned = False,
    detector: Detector = None,
) -> None:
    """Score a gallery on labelled photos."""
    from faceguise.api.evaluation import evaluate
    from faceguise.core.progress import say
    from faceguise.core.tables import text_table
    from faceguise.photos.importer import labelled
    from faceguise.report.evaluation import left_out, score_rows, write_evaluation
    from faceguise.report.pages import is_our_page

    if report and report.suffix.lower() != ".html":
        raise FaceguiseError(f"The report is a web page, so {report} must end in .html.")
    if report and report.exists() and not is_our_page(report):
        raise FaceguiseError(f"{report} was not written by faceguise, and would be lost. Choose another name.")
    with labelled(photos, format, pattern, sheet) as files:
        scores = evaluate(_gallery(gallery), files, _embedder(embedder, embedder_options), far, aligned, detector)
        print(json.dumps(scores) if as_json else text_table(score_rows(scores)))
        for line in left_out(scores):
            say(line)
        if report:
            write_evaluation(scores, {photo.source: photo.path for photo in files}, report)


def audit(
    photos: Labelled,
    embedders: Annotated[
        list[str] | None, Option("--embedder", help="Repeat it to compare several. By default w600k_mbf.")
    ] = None,
    embedder_options: EmbedderOptions = None,
    per_person: Annotated[int | None, Option(min=1, help="Enrol this many plain photos, and probe the rest.")] = None,
    seed: Annotated[int, Option(min=0, help="Another number picks other photos.")] = 0,
    far: Far = 0.01,
    as_json: Json = False,
    format: Format = None,
    pattern: Pattern = None,
    sheet: Sheet = None,
    aligned: Aligned = False,
    detector: Detector = None,
) -> None:
    """Measure embedders on real disguises, alone and with our gallery."""
    from faceguise.api.audit import audit
    from faceguise.core.progress import say
    from faceguise.core.tables import text_table
    from faceguise.photos.importer import labelled
    from faceguise.report.evaluation import audit_rows

    chosen = [_embedder(source, embedder_options) for source in embedders or [""]]
    with labelled(photos, format, pattern, sheet) as files:
        rows = audit(files, chosen, far, per_person, seed, aligned, detector)
    print(json.dumps(rows) if as_json else text_table(audit_rows(rows)))
    say(f"Figures are in percent, at a false-accept rate of {100 * far:g}%. A gain whose interval holds 0 may be luck.")


def pairs(
    listing: Annotated[Path, Argument(help="A pairs.txt like LFW's.")],
    photos: Labelled,
    embedder: Embedder = None,
    embedder_options: EmbedderOptions = None,
    format: Format = None,
    pattern: Pattern = None,
    sheet: Sheet = None,
    detector: Detector = None,
) -> None:
    """Score an embedder by LFW's pairs protocol."""
    from faceguise.api.evaluation import evaluate_pairs
    from faceguise.photos.importer import labelled

    chosen = _embedder(embedder, embedder_options)
    with labelled(photos, format, pattern, sheet) as files:
        print(json.dumps(evaluate_pairs(listing, files, chosen, detector)))


def adapt(
    photos: Annotated[Path, Argument(help="A folder of faces. They need no labels, but labels help.")],
    out: Annotated[Path, Option(help="The folder for embedder.onnx.")] = Path("adapted"),
    embedder: Annotated[str | None, Option(help="The one to tune, as for `enroll`. By default w600k_mbf.")] = None,
    embedder_options: EmbedderOptions = None,
    variants: Annotated[str | None, Option(help="Variants to learn. By default masks and sunglasses.")] = None,
    models: Generators = None,
    steps: Annotated[int | None, Option(min=1, help="Training steps. The default suits two cores.")] = None,
    seed: Annotated[int, Option(min=0, help="Seed of every random draw.")] = 0,
    aligned: Aligned = False,
    detector: Detector = None,
) -> None:
    """Tune an embedder on synthetic disguises."""
    from faceguise.api.adaptation import AdaptSettings, adapt
    from faceguise.core.progress import say
    from faceguise.pipeline.embedder_promotion import offer_unscored
    from faceguise.tracking.runs import Tracker
    from faceguise.tracking.server import require_reachable
    from faceguise.workspace.layout import Workspace

    workspace = Workspace.nearest() or Workspace(Path.cwd())
    require_reachable(workspace)
    given = {
        "embedder": _embedder(embedder, embedder_options),
        "variants": names(variants or ""),
        "steps": steps,
        "seed": seed,
    }
    given["models"] = [local(model) for model in models or ()]
    settings = AdaptSettings.model_validate({key: value for key, value in given.items() if value})
    record = adapt(photos, out, settings, aligned, detector)
    say(f"Enrol everyone again, with `faceguise enroll --embedder {out / 'embedder.onnx'}`.")
    with Tracker.open(workspace) as tracker:
        offer_unscored(tracker, record, out)


def _kept_beside(gallery: Path, embedder: str | None) -> str | None:
    """A gallery keeps a copy of a registered embedder, since an alias moves on to other versions."""
    if not embedder or not embedder.startswith("models:"):
        return embedder
    fetched, copy = Path(local(embedder)), gallery.with_name(f"{gallery.name}.embedder.onnx")
    if copy.exists() and not filecmp.cmp(fetched, copy, shallow=False):
        raise FaceguiseError(f"{copy} holds another model, and would be lost. Move it, or choose another name.")
    gallery.parent.mkdir(parents=True, exist_ok=True)
    return str(shutil.copyfile(fetched, copy))


def _gallery(given: Path) -> Path:
    """A registered recogniser's gallery lies beside its embedder."""
    if given.parts[:1] != ("models:",):
        return given
    from faceguise.core.records import GALLERY_FILE

    if not (gallery := Path(local(given.as_posix())).with_name(GALLERY_FILE)).exists():
        raise FaceguiseError(f"{given} has no gallery. A remote server gets one only under tracking.send_faces.")
    return gallery


def _embedder(source: str | None, options: list[str] | None) -> EmbedderSettings | None:
    from faceguise.recognition.embedders import EmbedderSettings
    from faceguise.workspace.params import validated

    if not source:
        if options:
            raise FaceguiseError("--embedder-option needs --embedder.")
        return None
    pairs = (option.partition("=") for option in options or ())
    given = {key: value for key, _, value in pairs}
    return validated(EmbedderSettings, given | {"source": local(source)}, origin="--embedder-option")
