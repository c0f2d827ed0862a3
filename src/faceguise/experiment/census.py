"""Every network's parameters and GMac, counted on the meta device, which needs no memory for weights."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from faceguise.metrics.cost import LARGE_STEP_GMAC, count_cost
from faceguise.recognition.classifier import classifier_cost
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import Method, method_class, method_names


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
            about = {"method": "recogniser", "preset": preset, "network": settings.model}
            rows.append(about | {"size": settings.size} | classifier_cost(settings))
    return rows


def gmac_of(settings: Method | RecogniserSettings) -> float:
    """The cost of a recogniser, or of a method's generator."""
    if isinstance(settings, RecogniserSettings):
        return 0 if settings.pretrained else classifier_cost(settings)["gmac"]
    with torch.device("meta"):
        return next((count_cost(network, *example)["gmac"] for network, example in settings.networks().values()), 0)


def is_large_method(method: Method) -> bool:
    """Whether its training gains from many threads. One that trains but lists no network is taken to."""
    gmac = gmac_of(method)
    if not gmac:
        return type(method).models is not Method.models
    return gmac * getattr(method, "batch", 1) > LARGE_STEP_GMAC


def _row(role: str, network: nn.Module, example: Sequence[Tensor]) -> dict[str, Any]:
    return {"network": role, "size": example[0].shape[-1]} | count_cost(network, *example)
