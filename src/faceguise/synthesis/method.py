"""The interface of a method. Its module's name is its key under `methods` in `params.yaml`."""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import FaceCrop
from faceguise.faces.geometry import Window
from faceguise.faces.prepare import FaceSettings
from faceguise.faces.store import FaceSet
from faceguise.photos.catalog import Photo
from faceguise.synthesis import methods
from faceguise.synthesis.painter import Painter
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.batches import from_pixels, resized, to_pixels
from faceguise.training.checkpoints import Network
from faceguise.training.loop import Job

OPAQUE = 20.0  # a logit that covers the source wholly


@dataclass(frozen=True)
class Example:
    """A real photo that a generator has used, or set aside."""

    variant: str
    source: str
    fault: str
    picture: np.ndarray


class Generator(Network):
    """Maps (image, variant index, style) to a colour image and the logits of its opacity, all at `size`."""

    examples: Sequence[Example] = ()  # if it has sorted them. They are no part of its files

    def __init__(self, size: int, style_size: int = 1, **architecture: Any) -> None:
        super().__init__(size=size, style_size=style_size, **architecture)
        self.size, self.style_size = size, style_size

    def example(self) -> tuple[Tensor, Tensor, Tensor]:
        where = next(self.parameters()).device
        image = torch.zeros(1, 3, self.size, self.size, device=where)
        return image, torch.zeros(1, dtype=torch.long, device=where), torch.zeros(1, self.style_size, device=where)

    def edit(self, source: Tensor, variant: Tensor, style: Tensor) -> tuple[Tensor, ...]:
        """The painted image and its alpha, at the source's size. Edges stay sharp, as logits are enlarged."""
        colour, logits = self(resized(source, self.size), variant, style)
        layers = F.interpolate(torch.cat([colour, logits], 1), source.shape[2:], mode="bilinear", antialias=True)
        return blend(source, layers[:, :3], layers[:, 3:])

    def reaches(self) -> dict[int, Window]:
        """For each variant that it places by landmarks, the part of a face that it needs. `edit` then returns those."""
        return {}


def opaque(colour: Tensor) -> tuple[Tensor, Tensor]:
    """The output of a generator that replaces the whole image."""
    return colour, torch.full_like(colour[:, :1], OPAQUE)


def blend(image: Tensor, colour: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The painted image and its alpha, which reaches exactly 0 and 1. Grey images stay grey."""
    alpha = (1.06 * logits.float().sigmoid() - 0.03).clamp(0, 1)
    return image + alpha * (as_grey_as(image, colour).float() - image), alpha


def as_grey_as(image: Tensor, colour: Tensor) -> Tensor:
    """The colour, or its grey if the image is grey."""
    tint = (image - image.mean(1, keepdim=True)).abs().amax((1, 2, 3), keepdim=True)
    return torch.where(tint < 0.02, colour.mean(1, keepdim=True), colour)


class OnPixels(nn.Module):
    """A generator as users get it: uint8 in and out, at any size."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, image: Tensor, variant: Tensor, style: Tensor) -> tuple[Tensor, ...]:
        result, alpha, *landmarks = self.generator.edit(from_pixels(image), variant, style)
        return to_pixels(result), (alpha[:, 0] * 255).ceil().to(torch.uint8), *landmarks


@dataclass(frozen=True)
class Model:
    """One generator to train."""

    variants: Sequence[str]
    build: Callable[[], Job[Any]]
    taught_by: FaceSet
    drawn: Sequence[str] = ()  # the variants that it learns from the overlay, for want of real photos
    people: Sequence[str] = ()  # for a generator of whole faces, whom its variant index stands for


class Method(Settings):
    """A way to make variants, with its settings. Override the hooks that apply."""

    # Whether it changes a photo, as opposed to making a new one of the same person.
    EDITS: ClassVar[bool] = True

    variants: list[str] | None = Field(None, description="Limit it to these of the workspace's variants")

    def models(self, data: TrainingData, variants: Sequence[str]) -> Iterator[Model]:
        """The generators to train."""
        yield from ()

    def painters(self) -> list[Painter]:
        """Painters that need no training."""
        return []

    def ready_made(self, faces: FaceSettings) -> list[tuple[Photo, FaceCrop | UnusablePhoto]]:
        """Images that exist already, each with its crop or the reason that it has none."""
        return []

    def networks(self) -> dict[str, tuple[nn.Module, Sequence[Tensor]]]:
        """Each network with an example input, for counting its cost. The generator comes first."""
        return {}


class PublishedMethod(Method):
    """A paper's method. Its defaults are the `cpu` preset, and `paper` has the published sizes."""

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    epochs: int | None = Field(None, ge=1, description="Passes over the examples, used when `steps` is null")
    steps: int | None = Field(1000, ge=1, description="Training steps of each generator")
    batch: int = Field(4, ge=1, description="Faces in a step")

    def steps_for(self, examples: int) -> int:
        return self.steps or (self.epochs or 1) * -(-examples // self.batch)


def method_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(methods.__path__)]


def method_class(name: str, own_methods: Path = Path("methods")) -> type[Method]:
    """A built-in method, or the one in the workspace's `methods/<name>.py`."""
    if name in method_names():
        module = importlib.import_module(f"{methods.__name__}.{name}")
    elif name.isidentifier() and (path := own_methods / f"{name}.py").is_file():
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    else:
        raise FaceguiseError(f"There is no method {name!r}. Choose from {', '.join(method_names())}.")
    own = (value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Method))
    if found := next((value for value in own if value.__module__.startswith(module.__name__)), None):
        return found
    raise FaceguiseError(f"The module of method {name!r} defines no subclass of Method.")
