"""The `tracking` block of `params.yaml`."""

from pydantic import Field

from faceguise.core.settings import Settings


class TrackingSettings(Settings):
    name: str = Field("faceguise", pattern=r"^[\w-]+$", description="The experiment, and the prefix of model names")
    artifacts: str | None = Field(None, description="Where a shared store keeps models, such as s3://BUCKET/mlflow")
    send_faces: bool = Field(False, description="Send sample faces and galleries to a remote server too")
    data_terms: str = Field("not stated", description="The photos' licence or terms of consent, for model cards")
    least_identity: float = Field(0.5, ge=0, le=1, description="Share of images that must keep their person")
