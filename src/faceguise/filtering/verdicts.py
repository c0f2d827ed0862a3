"""A person's verdicts on generated images. Each is tied to the image's pixels, not to its place in a pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from faceguise.errors import FaceguiseError
from faceguise.files import check_stamp, locked, read_json, stamp, write_json

KEPT, NO_EDIT, WRONG_PERSON = "kept", "no edit", "not the same person"  # the automatic filter's
ABSENT, SMEARED, MISPLACED = "does not show it", "smeared", "misplaced"
# All but the first are the disguise paper's.
CRITERIA = (
    "shows the variant that it is named for",
    "shows the same person",
    "is lifelike",
    "has natural features",
    "leaves some of the face in view",
)


@dataclass(frozen=True)
class Change:
    """None stands for no verdict."""

    id: str
    was: bool | None
    accepted: bool | None


class Verdicts:
    """Maps an image's id to whether it was accepted, oldest first."""

    def __init__(self, folder: Path, method: str) -> None:
        self._path = folder / f"{method}.json"

    def read(self) -> dict[str, bool]:
        if not self._path.exists():
            return {}
        content = read_json(self._path)
        check_stamp(content, "verdicts", self._path)
        accepted = content.get("accepted")
        if not isinstance(accepted, dict) or not all(isinstance(verdict, bool) for verdict in accepted.values()):
            raise FaceguiseError(f'{self._path}: "accepted" must give true or false for each image.')
        return accepted

    def update(self, changes: Mapping[str, bool | None]) -> None:
        """Save at once. None withdraws a verdict."""
        with locked(self._path):
            self._write(self.read(), changes)

    def apply(self, changes: Sequence[Change]) -> list[str]:
        """Make the changes whose author knew the present verdict. Returns the images of the others."""
        with locked(self._path):
            present = self.read()
            informed = [change for change in changes if present.get(change.id) in (change.was, change.accepted)]
            self._write(present, {change.id: change.accepted for change in informed})
        return [change.id for change in changes if change not in informed]

    def _write(self, present: Mapping[str, bool], changes: Mapping[str, bool | None]) -> None:
        others = {image: verdict for image, verdict in present.items() if image not in changes}
        given = {image: verdict for image, verdict in changes.items() if verdict is not None}
        write_json(self._path, stamp("verdicts") | {"accepted": others | given})
