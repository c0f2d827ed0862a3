"""Time and peak memory on very many photos, and on one very large one. LFW is the folder of LFW's people."""

import itertools
import subprocess
import tempfile
from pathlib import Path

import typer
from PIL import Image
from speed import whole_process

from faceguise.core.tables import markdown_table

LARGEST = 9000, 12_000  # 108 megapixels


def write_crowd(photos: list[Path], folder: Path, count: int) -> None:
    """Each round through the photos turns them a little further, and files them under new names."""
    rounds = ((turn, photo) for turn in itertools.count() for photo in photos)
    for turn, photo in itertools.islice(rounds, count):
        target = folder / f"{photo.parent.name} {turn}" / photo.name
        target.parent.mkdir(parents=True, exist_ok=True)
        image = Image.open(photo).rotate(3 * turn - 10, translate=(2 * turn, 0))
        (image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if turn % 2 else image).save(target)


def many_photos(photos: list[Path], scratch: Path, count: int):
    write_crowd(photos, scratch / "crowd", count)
    subprocess.run(["faceguise", "init", workspace := scratch / "workspace"], check=True)
    yield whole_process("`import`", count, "faceguise", "import", scratch / "crowd", cwd=workspace)
    yield whole_process("`dvc repro prepare`", count, "dvc", "repro", "prepare", cwd=workspace)


def one_large_photo(photo: Path, scratch: Path):
    (scratch / "large").mkdir()
    Image.open(photo).crop((50, 25, 200, 225)).resize(LARGEST).save(scratch / "large/Someone.jpg")
    for count in ("1", "2"):
        command = "faceguise", "generate", scratch / "large", "--out", scratch / "painted", "--count", count
        yield whole_process(f"`generate --count {count}`, 108 megapixels", 1, *command)


def main(lfw: Path, count: int = 50_000):
    photos = sorted(lfw.glob("*/*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        print(markdown_table([*one_large_photo(photos[0], Path(scratch)), *many_photos(photos, Path(scratch), count)]))


if __name__ == "__main__":
    typer.run(main)
