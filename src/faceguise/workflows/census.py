"""Every network's parameters and GMac, counted on the meta device, which needs no memory for weights."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from faceguise.metrics.cost import count_cost
from faceguise.recognition.networks import NETWORKS
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.synthesis.method import Method, method_class, method_names

PEOPLE = 100  # the size of a recogniser's last layer


def count_networks() -> list[dict[str, Any]]:
    rows = []
    with torch.device("meta"):
        for name in method_names():
            kind = method_class(name)
            for preset in ["cpu", *kind.PRESETS] if kind.PRESETS else ["default"]:
                networks = kind.model_construct(**kind.PRESETS.get(preset, {})).networks()
                about = {"method": name, "preset": preset}
                rows += [about | _row(role, *network) for role, network in networks.items()] or [
                    about | {"network": "none", "size": None, "parameters": 0, "gmac": 0}
                ]
        for preset in ["default", *RecogniserSettings.PRESETS]:
            settings = RecogniserSettings(**RecogniserSettings.PRESETS.get(preset, {}))
            network = NETWORKS[settings.model](PEOPLE, settings.size, settings.width)
            example = [torch.zeros(1, 3, settings.size, settings.size)]
            rows.append({"method": "recogniser", "preset": preset} | _row(settings.model, network, example))
    return rows


def gmac_of(settings: Method | RecogniserSettings) -> float:
    """The cost of a recogniser, or of a method's generator."""
    with torch.device("meta"):
        if isinstance(settings, Method):
            return next((count_cost(network, *example)["gmac"] for network, example in settings.networks().values()), 0)
        if settings.pretrained:
            return 0
        network = NETWORKS[settings.model](PEOPLE, settings.size, settings.width)
        return count_cost(network, torch.zeros(1, 3, settings.size, settings.size))["gmac"]


def _row(role: str, network: nn.Module, example: Sequence[Tensor]) -> dict[str, Any]:
    return {"network": role, "size": example[0].shape[-1]} | count_cost(network, *example)
