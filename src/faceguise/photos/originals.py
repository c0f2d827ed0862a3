"""Decoding a photo as it is stored, within limits on memory."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from faceguise.errors import FaceguiseError, UnusablePhoto, one_file

MAX_PIXELS = 120_000_000
LARGE_PIXELS = 30_000_000  # such photos are held one at a time, however many cores there are
FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "PPM"]
_STRIP_PIXELS = 2**22
_LARGE_PHOTO = threading.RLock()
# By EXIF orientation: whether rows and columns are swapped, and then `cv2.flip`'s code.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}

pillow_heif.register_heif_opener()
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # we report unreadable files ourselves
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


@dataclass(frozen=True)
class Original:
    """A photo, upright but otherwise as it is stored: grey, RGB or RGBA, in 8 or 16 bits."""

    pixels: np.ndarray  # (height, width, channels)
    white: int = 255
    profile: bytes | None = None  # ICC

    def rgb(self) -> np.ndarray:
        """On white, where it is transparent."""
        if self.pixels.shape[2] != 4:
            return as_rgb(self.pixels, self.white)
        flat = np.empty((*self.pixels.shape[:2], 3), np.uint8)
        for rows in strips(*flat.shape[:2]):
            alpha = self.pixels[rows, :, 3:] / np.float32(np.iinfo(self.pixels.dtype).max)
            flat[rows] = (255 - alpha * (255 - as_rgb(self.pixels[rows], self.white))).round()
        return flat


def strips(height: int, width: int) -> list[slice]:
    """Bands of rows, so that no step needs a second copy of a large photo."""
    step = max(1, _STRIP_PIXELS // width)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def as_rgb(pixels: np.ndarray, white: float = 255) -> np.ndarray:
    """Any depth and channels as an image. Alpha is dropped."""
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / white)
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] == 3:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB if pixels.shape[2] == 4 else cv2.COLOR_GRAY2RGB)


@contextmanager
def open_original(source: Path | bytes, longest_side: int | None = None) -> Iterator[Original]:
    with ExitStack() as turn:
        with one_file(), _open(source) as image:
            if longest_side and (excess := max(image.size) // longest_side) > 1:
                image.draft(None, (max(1, image.width // excess), max(1, image.height // excess)))
            if image.width * image.height > LARGE_PIXELS:
                turn.enter_context(_LARGE_PHOTO)
            original = _decode(image, source)
        yield original


def as_image(picture: Image.Image | np.ndarray) -> np.ndarray:
    """A caller's PIL image, or array of grey, RGB or RGBA values, as an image. Floats run to 1 or to 255."""
    if isinstance(picture, Image.Image):
        picture.load()
        return _upright(_pixels_of(picture), picture.getexif()).rgb()
    array = np.atleast_3d(picture)
    if array.dtype.kind not in "uif" or array.shape[2:] not in ((1,), (3,), (4,)) or min(array.shape[:2]) < 2:
        raise FaceguiseError(
            f"An image must be a PIL image, or an array of shape (height, width) or (height, width, 1, 3 or 4), "
            f"not {type(picture).__name__} of shape {np.shape(picture)}."
        )
    if array.dtype != np.uint8 and not 0 <= array.min() <= array.max() <= 65535:
        raise FaceguiseError("An image's values must run from 0 to 1 or to 255. Pass it before it is normalised.")
    return _of_values(np.ascontiguousarray(array)).rgb()


def _open(source: Path | bytes) -> ImageFile.ImageFile:
    too_large = UnusablePhoto(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnusablePhoto("not an image in a supported format") from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise too_large
    return image


def _decode(image: ImageFile.ImageFile, source: Path | bytes) -> Original:
    deep_colour = image.format in ("PNG", "TIFF") and image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[:1])
    if deep_colour:  # Pillow would keep only the high bytes
        original = _deep_colour(source if isinstance(source, bytes) else source.read_bytes())
    else:
        image.load()
        original = _pixels_of(image)
    # Both libraries have turned a TIFF already.
    exif = Image.Exif() if image.format == "TIFF" else image.getexif()
    profile, space = image.info.get("icc_profile"), b"GRAY" if original.pixels.shape[2] == 1 else b"RGB "
    image.close()
    profile = profile if isinstance(profile, bytes) and profile[16:20] == space else None
    return _upright(Original(original.pixels, original.white, profile), exif)


def _pixels_of(image: Image.Image) -> Original:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow clips these at 255 instead of scaling them
        return _of_values(np.atleast_3d(np.asarray(image)))
    has_grey_profile = image.mode == "L" and image.info.get("icc_profile")
    mode = "RGBA" if image.has_transparency_data else "L" if has_grey_profile else "RGB"
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in strips(image.height, image.width):
        band = image.crop((0, rows.start, image.width, rows.stop))
        pixels[rows] = np.atleast_3d(np.asarray(band if band.mode == mode else band.convert(mode)))
    return Original(pixels)


def _deep_colour(content: bytes) -> Original:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise UnusablePhoto("damaged or unreadable: its 16-bit pixels can't be decoded")
    return _of_values(swap_red_and_blue(pixels))


def _of_values(values: np.ndarray) -> Original:
    """Cameras store 12 bits in 16, so white is the first usual level that no value passes."""
    if values.dtype == np.uint8:
        return Original(values)
    peak = float(np.nanmax(values[..., :3]))
    white = next((level for level in (1, 255, 4095, 65535) if peak <= level), peak)
    if values.dtype.kind in "ui" and white in (4095, 65535):
        return Original(values.clip(0).astype(np.uint16, copy=False), int(white))
    return Original(np.nan_to_num(values * np.float32(255 / white)).clip(0, 255).round().astype(np.uint8))


def _upright(original: Original, exif: Image.Exif) -> Original:
    """Pillow's own `exif_transpose` writes every tag again, and fails on odd ones."""
    swapped, flip = _TURNS.get(exif.get(ExifTags.Base.Orientation, 1), (False, None))
    pixels = cv2.transpose(original.pixels) if swapped else original.pixels
    pixels = pixels if flip is None else cv2.flip(pixels, flip, dst=pixels)
    return Original(np.atleast_3d(pixels), original.white, original.profile)


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """In place."""
    for rows in strips(*pixels.shape[:2]) if pixels.shape[2] > 1 else ():
        pixels[rows] = cv2.cvtColor(pixels[rows], cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return pixels
