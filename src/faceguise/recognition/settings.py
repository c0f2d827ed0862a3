"""The `recogniser` and `adapt` blocks of `params.yaml`. The first also describes judges and the studies' networks."""

from typing import ClassVar, Literal

from pydantic import Field

from faceguise.core.settings import Settings
from faceguise.recognition.embedders import EmbedderSettings


class RecogniserSettings(Settings):
    PRESETS: ClassVar = {
        "disguise-paper": {
            "model": "squeezenet",
            "size": 224,
            "steps": 3000,
            "batch": 64,
            "rate": 3e-4,
            "schedule": "plateau",
        },
        "single-photo-paper": {
            "model": "single_photo_cnn",
            "size": 256,
            "width": 32,
            "steps": 3000,
            "rate": 0.01,
            "optimiser": "sgd",
        },
        "mask-paper": {"model": "mask_cnn", "size": 80, "width": 64, "steps": 6000, "batch": 5, "rate": 1e-3},
        "vgg-paper": {"model": "vgg16", "size": 112, "width": 64, "steps": 5000, "batch": 64, "rate": 1e-4},
    }

    preset: Literal["disguise-paper", "single-photo-paper", "mask-paper", "vgg-paper"] | None = Field(
        None, description="A paper's recogniser at its published size"
    )
    model: Literal["cnn", "squeezenet", "single_photo_cnn", "mask_cnn", "vgg16", "embedder"] = Field(
        "cnn", description="A network to train, or `embedder` for a pretrained one"
    )
    embedder: EmbedderSettings = Field(
        EmbedderSettings(),
        description="The pretrained one: source, size, crop, mean, deviation and channels",
    )
    seeds: int = Field(3, ge=1, le=50, description="Trainings of each arm")
    steps: int = Field(500, ge=1, description="Training steps, the same in every arm")
    steps_per_person: int = Field(15, ge=0, description="An arm takes at least this many for each of its people")
    batch: int = Field(32, ge=2, description="Faces in a step")
    size: int = Field(48, ge=16, le=512, description="Side of the network's input")
    width: int = Field(16, ge=2, le=256, description="Channels of its first layer")
    rate: float = Field(0.004, gt=0, description="Learning rate")
    even_light: bool = Field(False, description="Divide each face by its local brightness first")
    optimiser: Literal["adam", "sgd"] = Field("adam", description="`sgd` has a momentum of 0.5")
    schedule: Literal["cosine", "plateau"] = Field("cosine", description="`plateau` cuts the rate by a fifth")

    @property
    def pretrained(self) -> bool:
        return self.model == "embedder"


class TuningSettings(Settings):
    """How a pretrained embedder is tuned."""

    steps: int = Field(900, ge=1, description="Training steps")
    batch: int = Field(16, ge=2, description="Faces in a step")
    rate: float = Field(1e-4, gt=0, description="Learning rate")
    plain_share: float = Field(0.25, ge=0, lt=1, description="Share of each batch left plain, against forgetting")
    strength: float = Field(0.5, gt=0, le=1, description="How far the weights go from the original to the tuned ones")


class AdaptedArmSettings(TuningSettings):
    arm: str | None = Field(None, description="A pool's arm to tune the pretrained recogniser on; null tunes nothing")
