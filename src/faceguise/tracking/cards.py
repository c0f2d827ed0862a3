"""Model cards, in Markdown."""

from collections.abc import Mapping
from typing import Any

from faceguise.records import Record
from faceguise.tables import markdown_table
from faceguise.tracking.settings import TrackingSettings

_LIMITS = """
It learned from few people, and may do worse on faces, poses, skin tones and cameras unlike theirs. Its weights
derive from their photos: treat them as personal data. Generated images are no evidence of what anyone wore or did.
"""


def _card(name: str, facts: Mapping[str, Any]) -> str:
    table = markdown_table([{"Fact": key, "Value": value} for key, value in facts.items() if value is not None])
    return f"# {name}\n\n{table}\n\n## Limits\n{_LIMITS}"


def generator_card(
    name: str,
    record: Record,
    variant: str,
    kept: float | None,
    about: dict[str, Any],
    commit: str,
    settings: TrackingSettings,
) -> str:
    scores = record.details["variants"][variant]
    terms = "ORL faces, AT&T Laboratories Cambridge; credit them" if about["demo"] else settings.data_terms
    against = "simulated" if scores.get("simulated") else "real"
    examples = "drawn" if variant in record.details["drawn"] else "real"
    facts = {
        "Method": record.details["method"],
        "Variant": variant,
        "Learned from": f"{examples} examples; {len(record.people)} people",
        "Protocol": about["protocol"],
        "Data hash": about["hash"],
        "Commit": commit or "none yet",
        "Data's terms": terms,
        f"KID against {against} validation photos": scores.get("kid", "not measured"),
        "FID": scores.get("fid"),
        "Features": scores.get("features"),
        "Samples, generated and reference": f"{scores['samples']}, {scores['reference_samples']}"
        if "kid" in scores
        else None,
        "Images that keep the person": None if kept is None else f"{kept:.0%}",
        f"GMac at {record.params['size']} px": record.metrics["gmac"],
        "Parameters": record.metrics["parameters"],
        "ONNX against PyTorch, grey levels": record.metrics["onnx_difference"],
    }
    return _card(name, facts)


def embedder_card(name: str, record: Record, commit: str, settings: TrackingSettings) -> str:
    facts = {"Base": record.params["embedder"], "Variants": ", ".join(sorted(set(record.params["variants"])))}
    facts |= {
        "Data hash": record.details["data_hash"],
        "Commit": commit or "none yet",
        "Data's terms": settings.data_terms,
    }
    return _card(name, facts | record.metrics)
