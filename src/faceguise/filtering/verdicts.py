"""A person's verdicts on generated images. Each is tied to the image's pixels, not to its place in a pool."""

from pathlib import Path

from faceguise.errors import FaceguiseError
from faceguise.files import check_stamp, locked, read_json, stamp, write_json

KEPT, NO_EDIT, WRONG_PERSON = "kept", "no edit", "not the same person"  # the automatic filter's
CRITERIA = ("same person", "lifelike", "natural features", "face not wholly hidden")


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

    def update(self, changes: dict[str, bool | None]) -> None:
        """Save at once. None withdraws a verdict."""
        with locked(self._path):
            others = {image: verdict for image, verdict in self.read().items() if image not in changes}
            given = {image: verdict for image, verdict in changes.items() if verdict is not None}
            write_json(self._path, stamp("verdicts") | {"accepted": others | given})
