"""Drawing boxes and names on a photo."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

if TYPE_CHECKING:
    from faceguise.api.identify import Match

KNOWN, UNKNOWN = (0, 128, 0), (178, 34, 34)


def annotate(image: np.ndarray, matches: Iterable[Match]) -> None:
    """Draws on `image` itself."""
    unit = max(1, min(image.shape[:2]) // 200)
    for match in matches:
        if match.box:
            colour = KNOWN if match.person else UNKNOWN
            left, top, right, bottom = (max(round(edge), 0) for edge in match.box)
            cv2.rectangle(image, (left, top), (right, bottom), colour, 2 * unit)
            name, font_file = legible(match.person or "unknown")
            font, label = ImageFont.truetype(font_file, 6 + 6 * unit), f"{name} {match.score:.2f}"
            _, _, width, height = (round(edge) + 2 * unit for edge in font.getbbox(label, stroke_width=unit + 1))
            corner = image[top : top + height, max(min(left, image.shape[1] - width), 0) :][:, :width]
            picture = Image.fromarray(corner)
            ImageDraw.Draw(picture).text((unit, 0), label, "white", font, stroke_width=unit + 1, stroke_fill=colour)
            corner[:] = picture


@functools.cache
def legible(name: str) -> tuple[str, str]:
    """The name and a font that has its letters. If none is installed, those are spelt as their code points."""
    import matplotlib
    from matplotlib.font_manager import findSystemFonts

    usual = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
    if not (missing := _missing(usual, name)):
        return name, usual
    if other := next((file for file in sorted(findSystemFonts()) if not _missing(file, name)), None):
        return name, other
    return "".join(f"[U+{ord(letter):04X}]" if letter in missing else letter for letter in name), usual


def _missing(font_file: str, name: str) -> set[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(font_file)
    except RuntimeError, OSError:
        return set(name)
    return {letter for letter in name if not font.get_char_index(ord(letter))}
