"""The one image reader and the one image writer. Images are uint8 RGB arrays of shape (height, width, 3)."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from faceguise.errors import UnusablePhoto
from faceguise.files import atomic

MAX_PIXELS = 120_000_000
FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "PPM"]
SYNTHETIC_MARK = "Synthetic image made by faceguise"
_DESCRIPTION_TAG, _SOFTWARE_TAG = 0x010E, 0x0131

pillow_heif.register_heif_opener()
cv2.setNumThreads(1)  # photos are spread over the cores, one each
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


def read_image(source: Path | bytes, longest_side: int | None = None) -> np.ndarray:
    """Decode a photo by its content, upright. A JPEG may come out reduced, but never below `longest_side`."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if longest_side and (excess := max(image.size) // longest_side) > 1:
                image.draft(None, (max(1, image.width // excess), max(1, image.height // excess)))
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
    except Image.DecompressionBombError:
        raise UnusablePhoto(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise UnusablePhoto("not an image in a supported format") from None
    except FileNotFoundError:
        raise UnusablePhoto("file not found") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnusablePhoto(f"damaged or unreadable: {error}") from None


def _to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow clips these at 255 instead of scaling them
        values = np.asarray(image, np.float32)
        peak = float(values.max())
        white = next((level for level in (1, 255, 4095, 65535) if peak <= level), peak)
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def encode_image(image: np.ndarray, suffix: str = ".png", synthetic: bool = True) -> bytes:
    """Encode from pixels alone, so that none of a source photo's metadata can carry over."""
    exif = Image.Exif()
    exif[_SOFTWARE_TAG] = "faceguise"
    if synthetic:
        exif[_DESCRIPTION_TAG] = SYNTHETIC_MARK
    buffer = io.BytesIO()
    kind = "JPEG" if suffix == ".jpg" else "PNG"
    Image.fromarray(image).save(buffer, kind, exif=exif, quality=95, subsampling=0, compress_level=1)
    return buffer.getvalue()


def write_image(path: Path, image: np.ndarray, synthetic: bool = True) -> None:
    with atomic(path) as draft:
        draft.write_bytes(encode_image(image, path.suffix, synthetic))


def is_ours(path: Path) -> bool:
    """Whether faceguise wrote this file, so that replacing it loses nobody's photo."""
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            return image.getexif().get(_SOFTWARE_TAG) == "faceguise"
    except (OSError, Image.DecompressionBombError):
        return False


def resize(image: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
    height = height or width
    if image.shape[:2] == (height, width):
        return image
    shrinking = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def resize_all(images: np.ndarray, size: int) -> np.ndarray:
    return images if images.shape[1] == size else np.stack([resize(image, size) for image in images])


def grid(rows: list[np.ndarray], gap: int = 2) -> np.ndarray:
    """Lay batches of equally sized images out as the rows of one picture."""
    size = rows[0].shape[1]
    step = size + gap
    sheet = np.full((len(rows) * step - gap, max(map(len, rows)) * step - gap, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            sheet[y * step : y * step + size, x * step : x * step + size] = resize(image, size)
    return sheet
