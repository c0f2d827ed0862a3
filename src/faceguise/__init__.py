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
    from faceguise.errors import FaceguiseError as FaceguiseError
    from faceguise.recognition.embedders import EmbedderSettings as EmbedderSettings
    from faceguise.tracking.registry import fetch_model as fetch_model
    from faceguise.workflows.adaptation import AdaptSettings as AdaptSettings
    from faceguise.workflows.adaptation import adapt as adapt
    from faceguise.workflows.enrolment import enroll as enroll
    from faceguise.workflows.enrolment import remove_people as remove_people
    from faceguise.workflows.evaluation import evaluate as evaluate
    from faceguise.workflows.evaluation import evaluate_pairs as evaluate_pairs
    from faceguise.workflows.generate import generate as generate
    from faceguise.workflows.identify import Identifier as Identifier
    from faceguise.workflows.identify import Match as Match
    from faceguise.workflows.transform import RandomVariant as RandomVariant

# The Python API. A name is imported when it is first used, so that nobody waits for PyTorch without needing it.
_API = {
    "errors": ["FaceguiseError"],
    "recognition.embedders": ["EmbedderSettings"],
    "tracking.registry": ["fetch_model"],
    "workflows.adaptation": ["AdaptSettings", "adapt"],
    "workflows.enrolment": ["enroll", "remove_people"],
    "workflows.evaluation": ["evaluate", "evaluate_pairs"],
    "workflows.generate": ["generate"],
    "workflows.identify": ["Identifier", "Match"],
    "workflows.transform": ["RandomVariant"],
}


def __getattr__(name: str) -> Any:
    for module, names in _API.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
