"""The mark in each picture and video that we write. It says which file may be replaced, and whom `forget` removes."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image
from pydantic import BaseModel

from faceguise.errors import UnusablePhoto, one_file

SYNTHETIC_MARK = "Synthetic image made by faceguise"
SOFTWARE = "faceguise"


class Origin(BaseModel):
    source: str = ""  # the hash of the file that it was made from
    recipe: str = ""  # a hash of that, and of how it was made
    people: list[str] = []  # whom it names

    def __str__(self) -> str:
        return json.dumps(self.model_dump())  # in ASCII, as EXIF needs


def exif_for(origin: Origin | None, synthetic: bool) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = SOFTWARE
    if synthetic:
        exif[ExifTags.Base.ImageDescription] = SYNTHETIC_MARK
    if origin:
        exif[ExifTags.Base.DocumentName] = str(origin)
    return exif.tobytes().removeprefix(b"Exif\0\0")


def origin_of(path: Path) -> Origin | None:
    """None for a file that faceguise did not write. Sample grids and exported crops have an empty one."""
    with suppress(UnusablePhoto), one_file():
        if path.suffix == ".mp4":
            import av

            with av.open(path.resolve()) as video:
                mark = video.metadata.get("comment", "")
            return Origin.model_validate_json(mark.removeprefix(SOFTWARE)) if mark.startswith(SOFTWARE) else None
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            exif = image.getexif()
        if exif.get(ExifTags.Base.Software) == SOFTWARE:
            return Origin.model_validate_json(exif.get(ExifTags.Base.DocumentName, "{}"))
    return None


def free_path(path_with: Callable[[str], Path], origin: Origin) -> Path:
    """`path_with("")`, unless another picture is there. Then the name gets a tag. A repeat replaces its own result."""
    for tag in ("", f"-{origin.recipe[:8]}"):
        path = path_with(tag)
        if not path.exists() or (origin_of(path) or Origin()).recipe == origin.recipe:
            return path
    raise UnusablePhoto(f"output name taken by another file: {path}")
