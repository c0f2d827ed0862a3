"""A gallery's scores, as a table and as a page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from faceguise.core.progress import counted
from faceguise.core.tables import percent, points
from faceguise.metrics.intervals import Interval
from faceguise.report.pages import embedded, plot_png, write_page

_SHARES = {
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "tar": "TAR at FAR",
    "named_correctly": "Named correctly",
    "named_wrongly": "Named wrongly",
    "strangers_accepted": "Strangers accepted",
}


def score_rows(scores: dict[str, Any]) -> list[dict[str, Any]]:
    groups = {f"{column}: {value}": found for column, values in scores["by"].items() for value, found in values.items()}
    return [
        {"Photos": name, "Probes": found["probes"], "Strangers": found["strangers"], "No face": found["no_face"]}
        | {title: f"{found[key]:.1%}" if key in found else "" for key, title in _SHARES.items()}
        for name, found in ({"all": scores["all"]} | groups).items()
    ]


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
        image = read_image(photos[source], 128)
        return embedded(encode_image(resize(image, max(1, 96 * image.shape[1] // len(image)), 96), synthetic=False))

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
        left_out=left_out(scores),
        rows=score_rows(scores),
        plots=map(embedded, plots),
        confusions=confusions,
    )
