"""Labels from file names: users' own patterns, and the layouts of public data sets."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faceguise.core.names import PLAIN, person_name, variant_name
from faceguise.errors import FaceguiseError
from faceguise.files import read_user_text
from faceguise.photos.catalog import Photo


@dataclass(frozen=True)
class Layout:
    """A regular expression for the end of a photo's path, and the variant that its named groups imply."""

    expression: str
    variant: Callable[[dict[str, str], Photo], str] = lambda groups, _: groups.get("variant", PLAIN)
    cropped: bool = False

    def match(self, photo: Photo) -> re.Match[str] | None:
        return re.search(f"(?:^|/)(?:{self.expression})$", photo.source, re.IGNORECASE)

    def label(self, photo: Photo) -> Photo:
        if photo.skipped:
            return photo
        if not (found := self.match(photo)):
            return replace(photo, skipped="its name does not fit the layout")
        groups = found.groupdict()
        columns = {name: value for name, value in groups.items() if name not in ("person", "variant")}
        person, variant = person_name(groups["person"]), variant_name(self.variant(groups, photo))
        return replace(photo, person=person, variant=variant, cropped=self.cropped, columns=columns)


def from_pattern(pattern: str) -> Layout:
    """`{person}_{variant}_*.jpg`: each `{name}` becomes a column, and `*` matches anything in one name."""
    pieces = re.split(r"(\{[A-Za-z]\w*\}|\*)", pattern.replace("\\", "/"))
    if "{person}" not in pieces:
        raise FaceguiseError(f"The pattern {pattern!r} needs a {{person}} field, as in '{{person}}_{{variant}}_*.jpg'.")
    expression = ""
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            expression += re.escape(piece)
        elif piece == "*":
            expression += "[^/]*"
        else:
            expression += f"(?P={piece[1:-1]})" if piece in pieces[:index] else f"(?P<{piece[1:-1]}>[^/]+)"
    return Layout(expression)


def _cmu_eyes(groups: dict[str, str], _: Photo) -> str:
    return "sunglasses" if groups["eyes"] == "sunglasses" else PLAIN


def _cmu_expression(groups: dict[str, str], _: Photo) -> str:
    return "+".join(part for part in (groups["expression"], groups["eyes"]) if part not in ("neutral", "open"))


def _mfr2_mask(groups: dict[str, str], photo: Photo) -> str:
    labels = photo.path.parent.parent / "mfr2_labels.txt"
    wanted = rf"^{re.escape(groups['person'])},\s*{int(groups['number'])},\s*(\S+)"
    if not labels.exists() or not (found := re.search(wanted, labels.read_text("utf-8"), re.MULTILINE)):
        raise FaceguiseError(f"{labels} must say whether {photo.source} shows a mask.")
    return PLAIN if found[1] == "no-mask" else "mask"


def _yale_light(groups: dict[str, str], _: Photo) -> str:
    """Left and right are the person's own."""
    azimuth, elevation = int(groups["azimuth"]), int(groups["elevation"])
    if abs(azimuth) < 20:
        return "light-front" if azimuth or elevation else PLAIN
    return f"light-{'far-' if abs(azimuth) >= 60 else ''}{'right' if azimuth > 0 else 'left'}"


# Only full-size CMU files fit: `_2` and `_4` are smaller copies, and `.bad` are camera faults.
_CMU = r"(?P<person>[a-z0-9]+)_(?P<pose>left|right|straight|up)_(?P<expression>[a-z]+)_(?P<eyes>open|sunglasses)\.pgm"
_NUMBERED = r"(?P<person>[^/]+)/(?P=person)_(?P<number>\d{4})"

NOTES = (".txt", ".csv", ".info", ".log")
LFW_FOLDS = 10

LAYOUTS = {
    "cmu": Layout(_CMU, _cmu_eyes),
    "cmu-expressions": Layout(_CMU, _cmu_expression),
    "mfr2": Layout(_NUMBERED + r"\.png", _mfr2_mask, cropped=True),
    "lfw": Layout(_NUMBERED + r"\.jpg"),
    "london": Layout(
        r"(?P<expression>neutral|smiling)_front/(?P<person>\d{3})_\d\d\.jpg",
        lambda groups, _: "smile" if groups["expression"] == "smiling" else PLAIN,
    ),
    "yale-b": Layout(
        r"(?P<person>yaleB\d\d)_P00A(?P<azimuth>[+-]\d{3})E(?P<elevation>[+-]\d\d)\.pgm", _yale_light, cropped=True
    ),
}


def lfw_pairs(listing: Path, photos: Sequence[Photo]) -> list[tuple[Photo, Photo, bool, int]]:
    """Two photos, whether they show one person, and the fold, for each pair in a `pairs.txt` like LFW's."""
    by_stem = {photo.path.stem.casefold(): photo for photo in photos if not photo.skipped}
    lines = [line.split() for line in read_user_text(listing).splitlines() if line.strip()]
    try:
        # A first line gives the size of the folds. Without one, as in MFR2, the pairs are dealt out.
        per_fold = 2 * int(lines.pop(0)[-1]) if len(lines[0]) < 3 else 0
        pairs = []
        for index, fields in enumerate(lines):
            first, one, second, other = fields if len(fields) == 4 else (*fields[:2], fields[0], fields[2])
            stems = f"{first}_{int(one):04}", f"{second}_{int(other):04}"
            pairs.append((*stems, first == second, index // per_fold if per_fold else index % LFW_FOLDS))
    except (ValueError, IndexError) as error:
        raise FaceguiseError(f"{listing} is not in the format of LFW's pairs.txt.") from error
    if missing := [stem for pair in pairs for stem in pair[:2] if stem.casefold() not in by_stem]:
        raise FaceguiseError(f"{listing} names {len(missing)} photos that are missing, such as {missing[0]}.")
    if len({fold for *_, fold in pairs}) < 2:
        raise FaceguiseError(f"{listing} needs at least two folds: one sets the threshold for the other.")
    return [(by_stem[a.casefold()], by_stem[b.casefold()], same, fold) for a, b, same, fold in pairs]


def recognise_layout(photos: list[Photo]) -> str | None:
    """The public data set that these files are, if any."""
    candidates = [photo for photo in photos if not photo.skipped and photo.path.suffix.lower() not in NOTES]
    for name, layout in LAYOUTS.items():
        if name == "mfr2" and not any(photo.path.name == "mfr2_labels.txt" for photo in photos):
            continue
        needed = 0.25 if name == "cmu" else 0.95  # two thirds of CMU's files are smaller copies
        if sum(bool(layout.match(photo)) for photo in candidates) > needed * len(candidates):
            return name
    return None
