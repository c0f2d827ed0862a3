"""Commands on ordinary photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from faceguise.cli.options import Aligned, Detector, local
from faceguise.errors import FaceguiseError


def generate(
    photos: Annotated[Path, Argument(help="A photo, or a folder of them.")],
    out: Annotated[Path, Option(help="The folder to write to.")],
    model: Annotated[str, Option(help="overlay, an ONNX file or models:/NAME@champion.")] = "overlay",
    variant: Annotated[str, Option(help="Such as mask, sunglasses, scarf or glasses+mask.")] = "mask",
    count: Annotated[int, Option(min=1, max=1000, help="Images from each photo.")] = 1,
    seed: Annotated[int, Option(min=0, help="Another number gives other shapes and colours.")] = 0,
    aligned: Aligned = False,
    detector: Detector = None,
) -> None:
    """Paint a variant on every face in some photos."""
    from faceguise.api.generate import generate
    from faceguise.core.progress import say, summary

    rows = generate(photos, out, local(model), variant, count, seed, aligned, detector)
    outcome = f"{summary({row['source']: str(row['reason']) for row in rows}.values())}. See {out / 'manifest.csv'}"
    if not (written := sum(row["status"] == "generated" for row in rows)):
        raise FaceguiseError(f"Nothing was generated. Files: {outcome}")
    say(f"Wrote {written} images. Files: {outcome}")
