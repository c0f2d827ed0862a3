"""Weights on disk. safetensors files hold numbers only, so opening one never runs code."""

import json
from pathlib import Path
from typing import Any, Self

import safetensors
import safetensors.torch
import torch
from torch import nn

from faceguise.errors import FaceguiseError
from faceguise.files import atomic, check_stamp, stamp


def write_checkpoint(path: Path, tensors: dict[str, torch.Tensor], header: dict[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    content = safetensors.torch.save(plain, {"faceguise": json.dumps(stamp("checkpoint") | header)})
    with atomic(path) as draft:
        draft.write_bytes(content)


def read_checkpoint(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("faceguise", "{}"))
            check_stamp(header, "checkpoint", path)
            return {name: file.get_tensor(name) for name in list(file.keys())}, header
    except safetensors.SafetensorError as error:
        raise FaceguiseError(f"{path} is damaged ({error}). Delete it and run the command again.") from error


class Network(nn.Module):
    """A module whose checkpoint carries the arguments that build it."""

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        self.architecture = architecture

    def save(self, path: Path) -> None:
        write_checkpoint(path, self.state_dict(), {"network": type(self).__name__, "architecture": self.architecture})

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, header = read_checkpoint(path)
        if header.get("network") != cls.__name__:
            raise FaceguiseError(f"{path} holds a {header.get('network')}, not a {cls.__name__}.")
        network = cls(**header["architecture"])
        network.load_state_dict(tensors)
        return network.eval()
