"""A person's verdicts on generated images. Each is tied to the image's pixels, not to its place in a pool."""

from pathlib import Path

from filelock import FileLock

from faceguise.files import check_stamp, read_json, stamp, write_json

CRITERIA = ("same person", "lifelike", "natural features", "face not wholly hidden")


class Verdicts:
    """Maps an image's id to whether it was accepted, oldest first."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "verdicts.json"

    def read(self) -> dict[str, bool]:
        if not self._path.exists():
            return {}
        content = read_json(self._path)
        check_stamp(content, "verdicts", self._path)
        return content["accepted"]

    def update(self, changes: dict[str, bool | None]) -> None:
        """Save at once. None withdraws a verdict."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            others = {image: verdict for image, verdict in self.read().items() if image not in changes}
            given = {image: verdict for image, verdict in changes.items() if verdict is not None}
            write_json(self._path, stamp("verdicts") | {"accepted": others | given})
