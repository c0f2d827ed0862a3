"""Pretrained embedders in a form that can be trained, and written back."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.core.devices import device
from faceguise.core.pretrained import EMBEDDERS
from faceguise.core.runtime import METADATA_KEY
from faceguise.errors import FaceguiseError
from faceguise.faces.geometry import EmbedderCrop
from faceguise.files import atomic, stamp
from faceguise.metrics.cost import count_cost
from faceguise.recognition import facenet
from faceguise.recognition.embedders import Embedder, EmbedderSettings, facenet_weights, load_embedder
from faceguise.recognition.onnx_network import OnnxNetwork

LEAST_AGREEMENT = 0.99  # the cosine between ONNX Runtime's embedding and PyTorch's


class Tunable(nn.Module):
    """From square crops, with values from -1 to 1, to unit vectors."""

    size: int
    crop: EmbedderCrop

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        raise NotImplementedError

    def write(self, path: Path) -> None:
        raise NotImplementedError


class TunableFaceNet(Tunable):
    size, crop = facenet.SIZE, "stretched"

    def __init__(self, weights: Path | None) -> None:
        super().__init__()
        self.network = facenet.for_tuning(facenet.load_facenet(weights))

    def forward(self, images: Tensor) -> Tensor:
        return self.network.eval()(images).float()  # no dropout

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return [{"params": [weights for weights in self.parameters() if weights.requires_grad], "lr": rate}]

    def write(self, path: Path) -> None:
        facenet.write_embedder(self.network, self.size, self.crop, path)


class TunableOnnx(Tunable):
    TYPICAL_DEVIATION = 0.03  # of a layer's weights, which then learn at the rate that is asked for

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self._embedder, self.size, self.crop = embedder, embedder.size, embedder.crop
        self.network = OnnxNetwork(embedder.path)
        if not any(weights.requires_grad for weights in self.parameters()):
            raise FaceguiseError(f"{embedder.path} has no weights to tune.")
        noise = np.random.default_rng(0).integers(256, size=(self.size, self.size, 3), dtype=np.uint8)
        with torch.no_grad():
            ours = self(torch.tensor(noise).permute(2, 0, 1)[None] / 127.5 - 1)[0].numpy()
        if not ours @ embedder.embed(noise) > LEAST_AGREEMENT:
            raise FaceguiseError(f"{embedder.path} can't be tuned: PyTorch does not reproduce its embeddings.")

    def forward(self, images: Tensor) -> Tensor:
        expected = self._embedder.input
        pixels = (images[(..., *expected.window)] + 1) * 127.5
        batch = ((pixels.flip(1) if expected.bgr else pixels) - expected.mean) / expected.deviation
        return F.normalize(self.network(batch if expected.channels_first else batch.movedim(1, 3)).flatten(1).float())

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        """Folded batch statistics leave layers at very different scales, so each gets a rate to match."""
        return [
            {"params": [weights], "lr": rate * float(weights.detach().std(correction=0)) / self.TYPICAL_DEVIATION}
            for weights in self.parameters()
            if weights.requires_grad
        ]

    def write(self, path: Path) -> None:
        """Other tools see the same inputs and outputs. Its metadata tells ours how to feed it."""
        header = stamp("embedder") | self._embedder.settings.model_dump(exclude={"source", "border"})
        header |= {"size": self.size, "cautious_threshold": self._embedder.cautious_threshold}
        header |= count_cost(self.cpu(), torch.zeros(1, 3, self.size, self.size))
        model = self.network.tuned_model()
        others = {entry.key: entry.value for entry in model.metadata_props}
        onnx.helper.set_model_props(model, others | {METADATA_KEY: json.dumps(header)})
        with atomic(path) as draft:
            onnx.save(model, draft)


def load_tunable(settings: EmbedderSettings) -> Tunable:
    if settings.source.casefold() in EMBEDDERS or settings.source.lower().endswith(".onnx"):
        network: Tunable = TunableOnnx(load_embedder(settings))
    else:
        network = TunableFaceNet(facenet_weights(settings.source))
    return network.to(device()).to(memory_format=torch.channels_last)
