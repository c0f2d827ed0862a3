"""Pretrained FaceNet (Schroff et al., 2015), from facenet-pytorch's download or from a weights file."""

import io
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from facenet_pytorch.models.inception_resnet_v1 import BasicConv2d, InceptionResnetV1
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from faceguise.core.pretrained import FACENET_WEIGHTS, FOLDER_VARIABLE
from faceguise.core.runtime import write_onnx
from faceguise.errors import FaceguiseError
from faceguise.faces.geometry import EmbedderCrop
from faceguise.files import stamp
from faceguise.metrics.cost import count_cost
from faceguise.training.batches import from_pixels

SIZE = 160


def load_facenet(weights: Path | None) -> nn.Module:
    network = InceptionResnetV1()
    if weights is None:
        network.load_state_dict(_without_logits(_published_weights()))
        return network.eval()
    try:
        # `weights_only` reads tensors and refuses every other object.
        safe = weights.suffix == ".safetensors"
        state = safetensors.torch.load_file(weights) if safe else torch.load(weights, "cpu", weights_only=True)
        network.load_state_dict(_without_logits(state))
    except Exception as error:  # each loader has errors of its own
        raise FaceguiseError(
            f"{weights} does not hold FaceNet weights for facenet-pytorch, in a format that is safe to read. "
            f"If it is the published VGGFace2 file, name its folder in {FOLDER_VARIABLE}, and give `facenet`."
        ) from error
    return network.eval()


def _without_logits(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value for name, value in state.items() if not name.startswith("logits")}


def _published_weights() -> dict[str, Tensor]:
    """PyTorch 2.16 refuses this file's format under `weights_only`, so its checksum vouches for it."""
    content = FACENET_WEIGHTS.fetch().read_bytes()
    if not FACENET_WEIGHTS.is_published(content):  # these very bytes, in case the file has changed since
        raise FaceguiseError(f"{FACENET_WEIGHTS.file} changed while it was read.")
    return torch.load(io.BytesIO(content), "cpu", weights_only=False)


def for_tuning(network: nn.Module) -> nn.Module:
    """Fold in the batch statistics, which small batches would spoil, and freeze the stem, which saves time."""
    for layer in list(network.modules()):
        if isinstance(layer, BasicConv2d):
            layer.conv, layer.bn = fuse_conv_bn_eval(layer.conv, layer.bn), nn.Identity()
    for name, weights in network.named_parameters():
        weights.requires_grad_(not name.startswith("conv2d"))
    return network


class _OnPixels(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network(from_pixels(image))


def write_embedder(network: nn.Module, size: int, crop: EmbedderCrop, path: Path) -> None:
    """Export a network from images to embeddings as an ONNX file that describes its own input."""
    network = network.cpu().eval()
    header = stamp("embedder") | {"size": size, "crop": crop} | count_cost(network, torch.zeros(1, 3, size, size))
    example = {"image": np.zeros((2, size, size, 3), np.uint8)}
    write_onnx(_OnPixels(network), example, ["embedding"], path, header)
