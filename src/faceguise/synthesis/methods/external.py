"""Images that another tool made, scored as a pool like our own."""

from dataclasses import replace

from pydantic import DirectoryPath, Field

from faceguise.core.names import variant_name
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import FaceCrop
from faceguise.faces.prepare import FaceSettings
from faceguise.photos.catalog import Photo, scan
from faceguise.synthesis.method import Method


class External(Method):
    folder: DirectoryPath = Field(
        description="Laid out like data/. A `source` column, or the file's name, gives each source"
    )
    variant: str | None = Field(None, description="The variant of every image, if the folders do not say")

    def ready_made(self, faces: FaceSettings) -> list[tuple[Photo, FaceCrop | UnusablePhoto]]:
        photos = [replace(photo, variant=variant_name(self.variant or photo.variant)) for photo in scan(self.folder)]
        if not photos:
            raise FaceguiseError(f"{self.folder} holds no image for the pool.")
        return list(zip(photos, faces.crops_of(photos), strict=True))
