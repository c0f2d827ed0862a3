"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Gallery = Annotated[Path, Argument(help="A file from `enroll`, a folder from `export`, or models:/NAME@champion.")]
Aligned = Annotated[bool, Option("--aligned", help="The photos are face crops already.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Far = Annotated[float, Option(help="Share of strangers' searches that may be given a name.")]
Embedder = Annotated[
    str | None,
    Option(
        help="w600k_mbf, sface, facenet, an ONNX file, FaceNet weights or models:/NAME@champion. "
        "By default the gallery's own, or w600k_mbf."
    ),
]
Detector = Annotated[
    str | None, Option(help="yunet, scrfd, mtcnn or an ONNX file. By default the gallery's own, or yunet.")
]
Labelled = Annotated[Path, Argument(help="Labelled photos: a folder, an archive or a CSV file, as for `import`.")]
EmbedderOptions = Annotated[
    list[str] | None,
    Option(
        "--embedder-option",
        metavar="KEY=VALUE",
        help="For another tool's ONNX file: size, crop, mean, deviation or channels. The defaults suit ArcFace.",
    ),
]
Generators = Annotated[
    list[str] | None,
    Option("--model", help="An ONNX generator or models:/NAME@champion, to paint the variants that it knows."),
]
Format = Annotated[
    str | None, Option(help="folders, one-person, cmu, cmu-expressions, mfr2, lfw, london or yale-b. Found if unset.")
]
Pattern = Annotated[str | None, Option(help="A file-name pattern, such as '{person}_{variant}_*.jpg'.")]
Sheet = Annotated[Path | None, Option("--csv", help="A CSV file whose paths lie inside the folder or archive.")]


def names(text: str) -> list[str]:
    """A comma-separated list."""
    return [name.strip() for name in text.split(",") if name.strip().casefold() not in ("", "none")]


def local(model: str) -> str:
    """A registered model's ONNX file. Any other model stays as it is."""
    if not model.startswith("models:"):
        return model
    from faceguise.tracking.registry import fetch_model

    return str(fetch_model(model))
