"""Model cards, in Markdown."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from faceguise.core.progress import counted
from faceguise.core.tables import markdown_table, percent
from faceguise.experiment.comparison import ArmScores, Comparison
from faceguise.experiment.outcomes import ADAPTED, PATCH
from faceguise.experiment.records import ArmRecord, GeneratorRecord
from faceguise.tracking.runs import Tracker
from faceguise.workspace.results import Preparation

if TYPE_CHECKING:
    from faceguise.api.adaptation import AdapterRecord

_ENROL_AGAIN = "enrol everyone again, since plain embeddings have moved too"
_LIMITS = """
It learned from few people, and may do worse on faces, poses, skin tones and cameras unlike theirs. Its weights
derive from their photos: treat them as personal data. Generated images are no evidence of what anyone wore or did.
"""


def _card(name: str, facts: Mapping[str, Any]) -> str:
    table = markdown_table([{"Fact": key, "Value": value} for key, value in facts.items() if value is not None])
    return f"# {name}\n\n{table}\n\n## Limits\n{_LIMITS}"


def _provenance(preparation: Preparation, tracker: Tracker) -> dict[str, Any]:
    demo_terms = "ORL faces, AT&T Laboratories Cambridge; credit them"
    return {
        "Protocol": preparation.protocol,
        "Data hash": preparation.hash,
        "Commit": str(tracker.revision),
        "Data's terms": demo_terms if preparation.demo else tracker.settings.data_terms,
    }


def _settings(params: Mapping[str, Any]) -> str:
    """Plain values only, which leaves out the user's paths."""
    return ", ".join(f"{key} {value}" for key, value in params.items() if isinstance(value, int | float))


def _learned_from(record: GeneratorRecord, variant: str) -> str:
    details = record.details
    if details.photos == 0:
        return "the method's own folder of examples"
    sources = counted(len(record.people), "person", "people")
    if details.stranger_photos:
        sources += f", and {counted(details.stranger_photos, 'photo')} of strangers"
    return f"{'drawn' if variant in details.drawn else 'real'} examples; {sources}"


def _cut_outs(record: GeneratorRecord) -> str | None:
    """Of every variant, since one file holds them all."""
    examples = record.details.examples
    counts = [f"{own.get('', 0)} of {sum(own.values())} photos of {variant}" for variant, own in examples.items()]
    return f"real pixels from {', '.join(counts)}, without eyes or mouths. Prints and logos show" if counts else None


def generator_card(
    name: str, record: GeneratorRecord, variant: str, identity: float | None, preparation: Preparation, tracker: Tracker
) -> str:
    quality = record.details.variants[variant]
    measured = quality.kid is not None
    facts = {
        "Method": record.details.method,
        "Settings": _settings(record.params),
        "Variant": variant,
        "Learned from": _learned_from(record, variant),
        "Cut-outs": _cut_outs(record),
        **_provenance(preparation, tracker),
        f"KID against {'simulated' if quality.simulated else 'real'} photos": quality.kid
        if measured
        else "not measured",
        "KID of donors' real photos": quality.real_kid,
        "KID of the unchanged photos": quality.source_kid,
        "KID's worth": None if quality.ranks else "too few samples to tell real from unchanged photos",
        "FID": quality.fid,
        "Features": quality.features,
        "Samples, generated and reference": f"{quality.samples}, {quality.reference_samples}" if measured else None,
        "Images that keep the person": None if identity is None else f"{identity:.0%}",
        f"GMac at {record.params['size']} px": record.metrics["gmac"],
        "Parameters": record.metrics["parameters"],
        "ONNX against PyTorch, grey levels": record.metrics["onnx_difference"],
    }
    return _card(name, facts)


def recogniser_card(
    name: str, record: ArmRecord, scores: ArmScores, people: int, preparation: Preparation, tracker: Tracker
) -> str:
    probes = scores.variants
    facts = {
        "Arm": record.params["arm"],
        "Embedder": record.details.embedder or f"{record.params['model']}, trained from scratch",
        "Settings": None if record.details.embedder else _settings(record.params),
        "Enrolled": f"{counted(people, 'person', 'people')}, from {counted(record.images, 'image')}",
        "Gallery": "included, and personal data" if tracker.takes_faces else "not sent: see tracking.send_faces",
        **_provenance(preparation, tracker),
        "Its arm on real variants, %": percent(probes),
        "Photos and people behind that": probes and f"{probes.probes}, {probes.people}",
        "Its arm on plain photos, %": percent(scores.plain),
        "GMac": record.metrics.get("gmac"),
        "Parameters": record.metrics.get("parameters"),
    }
    return _card(name, facts)


def adapted_arm_card(
    name: str, record: ArmRecord, comparison: Comparison, preparation: Preparation, tracker: Tracker
) -> str:
    arm, untuned = record.name, record.name.removesuffix(ADAPTED)
    facts = {
        "Embedder": record.details.embedder,
        "Learned from": f"the images of {untuned}; {counted(len(record.people), 'person', 'people')}",
        "Settings": _settings(record.params["adapt"]),
        "Galleries": _ENROL_AGAIN,
        **_provenance(preparation, tracker),
    }
    for title, rival in (("It", arm), ("The original", untuned), ("Tuned on flat patches", PATCH + ADAPTED)):
        scores = comparison.arms[rival]
        facts[f"{title}: real variants; plain photos, %"] = f"{percent(scores.variants)}; {percent(scores.plain)}"
    return _card(name, facts | {"GMac": record.metrics.get("gmac"), "Parameters": record.metrics.get("parameters")})


def embedder_card(name: str, record: AdapterRecord, tracker: Tracker) -> str:
    facts = {
        "Base": record.params["embedder"],
        "Variants": ", ".join(sorted(set(record.params["variants"]))),
        "Galleries": _ENROL_AGAIN,
        "Data hash": record.details.data_hash,
        "Commit": str(tracker.revision),
        "Data's terms": tracker.settings.data_terms,
    }
    return _card(name, facts | record.metrics)
