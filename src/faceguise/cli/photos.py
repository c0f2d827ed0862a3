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
    variant: Annotated[str, Option(help="Such as mask, sunglasses, scarf, cap, beard or glasses+mask.")] = "mask",
    count: Annotated[int, Option(min=1, max=1000, help="Images from each photo.")] = 1,
    seed: Annotated[int, Option(min=0, help="Another number gives other shapes and colours.")] = 0,
    aligned: Aligned = False,
    detector: Detector = None,
    colour: Annotated[str | None, Option("--colour", "--color", help="The overlay's: navy or '#1b2a49'.")] = None,
    pattern: Annotated[str | None, Option(help="plain, stripes, dots, checks or camouflage, on its cloth.")] = None,
    picture: Annotated[Path | None, Option(help="Your own mask or cap, from the front, as a transparent PNG.")] = None,
    maps: Annotated[Path | None, Option(help="A folder for a grey map of each edit.")] = None,
) -> None:
    """Paint a variant on every face in some photos."""
    from faceguise.api.generate import generate
    from faceguise.core.progress import say, summary
    from faceguise.synthesis.overlay import Look
    from faceguise.workspace.params import validated

    looks = {}
    if chosen := {
        key: value for key, value in (("colour", colour), ("pattern", pattern), ("picture", picture)) if value
    }:
        if "+" in variant:
            raise FaceguiseError("A colour, pattern or picture is for one variant. Paint a combination part by part.")
        looks[variant] = validated(Look, chosen, origin="Options")
    rows = generate(photos, out, local(model), variant, count, seed, aligned, detector, looks, maps)
    outcome = f"{summary({row['source']: str(row['reason']) for row in rows}.values())}. See {out / 'manifest.csv'}"
    if not (written := sum(row["status"] == "generated" for row in rows)):
        raise FaceguiseError(f"Nothing was generated. Files: {outcome}")
    say(f"Wrote {written} images. Files: {outcome}")
