"""A gallery's scores, as a table and as a page."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from faceguise.core.progress import counted
from faceguise.core.tables import percent, points
from faceguise.metrics.intervals import Interval
from faceguise.report.pages import embedded, plot_png, write_page

_THUMBNAIL = 160
_SHARES = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "tar": "TAR at FAR",
    "named_correctly": "Named correctly",
    "named_wrongly": "Named wrongly",
    "strangers_accepted": "Strangers accepted",
}


def _groups(scores: dict[str, Any]) -> dict[str, dict[str, Any]]:
    columns = {"variant": scores["by"]["variant"]} | scores["by"]
    groups = {f"{column}: {value}": found for column, values in columns.items() for value, found in values.items()}
    return {"all": scores["all"]} | groups


def score_rows(scores: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"Photos": name, "Probes": found["probes"], "Strangers": found["strangers"], "No face": found["no_face"]}
        | {title: f"{found[key]:.1%}" if key in found else "" for key, title in _SHARES.items()}
        for name, found in _groups(scores).items()
    ]


def summary_of(scores: dict[str, Any]) -> Iterator[str]:
    """What a door would do."""
    found = scores["all"]
    if found["probes"]:
        yield (
            f"It gives the right name to {_with_interval(found, 'named_correctly')} of "
            f"{counted(found['probes'], 'photo')} of enrolled people."
        )
        unnamed = max(1 - found["named_correctly"] - found["named_wrongly"], 0)
        yield f"It gives a wrong name to {_with_interval(found, 'named_wrongly')}, and none to {unnamed:.1%}."
    variants = {name: of["named_correctly"] for name, of in scores["by"]["variant"].items() if of["probes"]}
    if len(set(variants.values())) > 1:
        hardest = min(variants, key=variants.__getitem__)
        yield f"It does worst on “{hardest}”, where it names {variants[hardest]:.1%} rightly."
    if found["strangers"]:
        yield (
            f"Of {counted(found['strangers'], 'photo')} of strangers it names "
            f"{_with_interval(found, 'strangers_accepted')}. It is set to name at most {100 * scores['far']:g}%."
        )
    else:
        yield "No photo shows a stranger, so how often it names one is not measured."


def _with_interval(found: Mapping[str, float], key: str) -> str:
    return f"{found[key]:.1%} ({found[f'{key}_low']:.0%} to {found[f'{key}_high']:.0%})"


def audit_rows(audited: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """In percent, with 95% intervals."""
    names = {row["embedder"]: Path(row["embedder"]).name for row in audited}
    if len(set(names.values())) < len(names):
        names = {source: "/".join(Path(source).parts[-2:]) for source in names}
    rows = []
    for row in audited:
        rank1 = "rank1" in row and Interval(row["rank1"], row["rank1_low"], row["rank1_high"], row["probes"], 0)
        rows.append(
            {"Variant": row["variant"], "Embedder": f"{names[row['embedder']]}, {row['gallery']}"}
            | {"Probes": row["probes"], "No face": row["no_face"], "Rank-1": percent(rank1) if rank1 else ""}
            | {"Gain over the first": points(Interval(**row["gain"])) if "gain" in row else ""}
            | {_SHARES[key]: f"{100 * row[key]:.1f}" if key in row else "" for key in list(_SHARES)[2:]}
        )
    return rows


def left_out(scores: dict[str, Any]) -> list[str]:
    """A sentence for each reason that files were not scored."""
    by_reason = defaultdict(list)
    for entry in scores["skipped"]:
        by_reason[entry["reason"].split(":")[0]].append(entry["source"])
    return [
        f"Left out {counted(len(sources), 'file')}, such as {sources[0]}: {reason}."
        for reason, sources in by_reason.items()
    ]


def write_evaluation(scores: dict[str, Any], photos: Mapping[str, Path], path: Path) -> None:
    """`photos` has the file of each source."""
    from faceguise.photos.images import encode_image, read_image, resize

    def thumbnail(source: str) -> str:
        image = read_image(photos[source], _THUMBNAIL)
        return embedded(
            encode_image(resize(image, max(1, _THUMBNAIL * image.shape[1] // len(image)), _THUMBNAIL), synthetic=False)
        )

    variants = scores["by"]["variant"]
    cmc = {name: list(enumerate(found["cmc"], 1)) for name, found in variants.items() if "cmc" in found}
    roc = {name: found["roc"] for name, found in variants.items() if "roc" in found}
    plots = [plot_png(cmc, "Rank", "Share identified", style=".-")] if cmc else []
    plots += [plot_png(roc, "False accepts per comparison", "True accepts", log_x=True)] if roc else []
    confusions = [confusion | {"picture": thumbnail(confusion["source"])} for confusion in scores["confusions"]]
    write_page(
        "evaluation.html",
        path,
        scores=scores,
        summary=list(summary_of(scores)),
        left_out=left_out(scores),
        groups=_groups(scores),
        titles=_SHARES,
        plots=map(embedded, plots),
        confusions=confusions,
    )
