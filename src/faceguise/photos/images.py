"""The one image reader and the one image writer. Images are uint8 RGB arrays of shape (height, width, 3)."""

from pathlib import Path

import cv2
import numpy as np

from faceguise.errors import UnusablePhoto, one_file
from faceguise.files import atomic
from faceguise.photos.originals import open_original, swap_red_and_blue
from faceguise.photos.provenance import Origin, exif_for

_ENCODING = {
    ".jpg": [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444],
    ".png": [cv2.IMWRITE_PNG_COMPRESSION, 1],
}
_GAP = 2  # pixels between the images of a grid

cv2.setNumThreads(1)  # photos are spread over the cores, one each


def read_image(source: Path | bytes, longest_side: int | None = None) -> np.ndarray:
    """Decode a photo by its content, upright. A JPEG may come out reduced, but never below `longest_side`."""
    with open_original(source, longest_side) as original, one_file():
        return original.rgb()


def encode_image(
    pixels: np.ndarray,
    suffix: str = ".png",
    synthetic: bool = True,
    origin: Origin | None = None,
    profile: bytes | None = None,
) -> bytes:
    """Encode from pixels and their colour profile alone, so that no other metadata of a source can carry over."""
    metadata = {cv2.IMAGE_METADATA_EXIF: exif_for(origin, synthetic)}
    metadata |= {cv2.IMAGE_METADATA_ICCP: profile} if profile else {}
    blocks = [np.frombuffer(block, np.uint8) for block in metadata.values()]
    suffix = suffix if suffix in _ENCODING else ".png"
    stored = swap_red_and_blue(pixels.copy())
    encoded, content = cv2.imencodeWithMetadata(suffix, stored, list(metadata), blocks, _ENCODING[suffix])
    if not encoded:
        raise UnusablePhoto(f"too large for a {suffix} file, or for the memory that is free")
    return content.tobytes()


def write_image(
    path: Path, pixels: np.ndarray, synthetic: bool = True, origin: Origin | None = None, profile: bytes | None = None
) -> None:
    with atomic(path) as draft:
        draft.write_bytes(encode_image(pixels, path.suffix, synthetic, origin, profile))


def resize(image: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
    height = height or width
    if image.shape[:2] == (height, width):
        return image
    shrinking = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def brightened(image: np.ndarray) -> np.ndarray:
    """Lifts the shadows, and stretches the contrast."""
    return cv2.normalize(np.sqrt(image, dtype=np.float32), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def resize_all(images: np.ndarray, size: int) -> np.ndarray:
    return images if images.shape[1] == size else np.stack([resize(image, size) for image in images])


def grid(rows: list[np.ndarray], gap: int = _GAP) -> np.ndarray:
    """Lay batches of equally sized images out as the rows of one picture."""
    size = rows[0].shape[1]
    step = size + gap
    sheet = np.full((len(rows) * step - gap, max(map(len, rows)) * step - gap, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            sheet[y * step : y * step + size, x * step : x * step + size] = resize(image, size)
    return sheet


def columns_of(sheet: np.ndarray, rows: int) -> list[np.ndarray]:
    """A `grid`, cut up again."""
    step = (len(sheet) + _GAP) // rows
    return [sheet[:, left : left + step - _GAP] for left in range(0, sheet.shape[1], step)]
