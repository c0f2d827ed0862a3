"""Generate the face photos you lack, filter them, and measure whether they help a recogniser."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# Set before any of these libraries loads, and inherited by every process that we start.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DO_NOT_TRACK", "1")

if TYPE_CHECKING:
    from faceguise.api.adaptation import AdaptSettings as AdaptSettings
    from faceguise.api.adaptation import adapt as adapt
    from faceguise.api.audit import audit as audit
    from faceguise.api.enrolment import add_strangers as add_strangers
    from faceguise.api.enrolment import enroll as enroll
    from faceguise.api.enrolment import remove_people as remove_people
    from faceguise.api.evaluation import evaluate as evaluate
    from faceguise.api.evaluation import evaluate_pairs as evaluate_pairs
    from faceguise.api.generate import generate as generate
    from faceguise.api.identify import Identifier as Identifier
    from faceguise.api.identify import Match as Match
    from faceguise.api.transform import RandomVariant as RandomVariant
    from faceguise.errors import FaceguiseError as FaceguiseError
    from faceguise.recognition.embedders import EmbedderSettings as EmbedderSettings
    from faceguise.synthesis.overlay import Look as Look
    from faceguise.tracking.registry import fetch_model as fetch_model

# The Python API. A name is imported when it is first used, so that nobody waits for PyTorch without needing it.
_API = {
    "errors": ["FaceguiseError"],
    "recognition.embedders": ["EmbedderSettings"],
    "synthesis.overlay": ["Look"],
    "tracking.registry": ["fetch_model"],
    "api.adaptation": ["AdaptSettings", "adapt"],
    "api.audit": ["audit"],
    "api.enrolment": ["add_strangers", "enroll", "remove_people"],
    "api.evaluation": ["evaluate", "evaluate_pairs"],
    "api.generate": ["generate"],
    "api.identify": ["Identifier", "Match"],
    "api.transform": ["RandomVariant"],
}


def __getattr__(name: str) -> Any:
    for module, names in _API.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
