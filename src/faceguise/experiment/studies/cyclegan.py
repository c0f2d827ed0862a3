"""The disguise paper's experiment: arms 0 to 6, image quality and cost."""

from typing import ClassVar, Literal

from pydantic import Field

from faceguise.core.names import PLAIN
from faceguise.core.records import Record
from faceguise.experiment.arms import Arm
from faceguise.experiment.records import Row, Tables
from faceguise.experiment.studies.study import Study, StudyContext, per_person
from faceguise.faces.store import FaceSet
from faceguise.filtering.identity import two_rounds
from faceguise.recognition.recogniser import Recogniser, fit_recogniser
from faceguise.recognition.settings import RecogniserSettings
from faceguise.training.augment import CLASSICAL, erase_lightly_jittered
from faceguise.training.loop import Run

_CPU = RecogniserSettings(model="squeezenet", size=64, steps=500, rate=3e-4, schedule="plateau", seeds=2)


class DisguiseStudy(Study):
    PRESETS: ClassVar = {"paper": {"recogniser": {"preset": "disguise-paper"}}}

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    recogniser: RecogniserSettings = Field(_CPU, description="SqueezeNet, as recogniser and as the filter's judge")
    plain_photos: int = Field(4, ge=1, description="Plain photos per person in arms 2, 5 and 6")
    generated_images: int = Field(15, ge=1, description="Generated images per person in those arms")

    def run(self, context: StudyContext) -> Tables:
        plain, pool = context.enrolled, context.pool.where(role="enrolled")
        everything = context.split.training.where(role="enrolled")
        real = everything[everything.table.variant != PLAIN]  # empty under `strict`

        def fit_judge(faces: FaceSet) -> Recogniser:
            augment = CLASSICAL if len(real) else erase_lightly_jittered
            return fit_recogniser(faces, self.recogniser, Run("Filter's judge", context.seed), augment)

        def few(images: FaceSet) -> list[FaceSet]:
            return [per_person(plain, self.plain_photos), per_person(images, self.generated_images)]

        kept_in, _ = two_rounds(everything, pool, fit_judge)
        verdicts = pool.table.id.map(context.verdicts)
        forbidden = "not run: it needs enrolled people's real variants"
        recipes: dict[str, list[FaceSet] | str] = {
            "0 plain": [plain],
            "1 plain and real": [plain, real] if len(real) else forbidden,
            "2 plain and generated": few(pool),
            "3 plain real and generated": [plain, real, pool] if len(real) else forbidden,
            "4 generated only": [pool],
            "5 manually filtered": few(pool[verdicts.eq(True)]) if verdicts.notna().any() else "not run: no verdicts",
            "6 automatically filtered": few(pool[kept_in > 0]),
        }
        arms = [
            {"Arm": name, "Images": None, "Variants": parts}
            if isinstance(parts, str)
            else context.score(Arm(name, FaceSet.join(parts), CLASSICAL), self.recogniser)
            for name, parts in recipes.items()
        ]
        kept = {
            "Images": len(pool),
            "Kept in round 1": int((kept_in == 1).sum()),
            "In round 2": int((kept_in == 2).sum()),
        }
        kept |= {"Reviewed": int(verdicts.notna().sum()), "Accepted": int(verdicts.eq(True).sum())}
        return {"Accuracy": arms, "Filters": [kept], "Quality": _quality(context), "Cost": _cost(context)}


def _quality(context: StudyContext) -> list[Row]:
    rows = []
    for variant in sorted(set(context.pool.table.variant)):
        quality = context.evaluator.pool_quality(context.pool, variant)
        context.metrics.update(quality.metrics(variant))
        sets = {
            "generated": (quality.fid, quality.kid, quality.kid_deviation, quality.samples),
            "real against real": (quality.real_fid, quality.real_kid, quality.real_kid_deviation, quality.real_samples),
            "unchanged sources": (
                quality.source_fid,
                quality.source_kid,
                quality.source_kid_deviation,
                quality.source_samples,
            ),
        }
        for title, (fid, kid, deviation, samples) in sets.items():
            if kid is not None:
                row = {"Images": f"{variant}, {title}", "FID": fid, "KID": kid, "Its standard error": deviation}
                rows.append(
                    row | {"Samples": f"{samples} against {quality.reference_samples}", "Features": quality.features}
                )
    return rows


def _cost(context: StudyContext) -> list[Row]:
    titles = {
        "parameters": "Parameters",
        "gmac": "GMac",
        "training_s": "Training, s",
        "images_per_s": "Images a second",
    }
    records = Record.under(context.generators).values()
    return [{"Generator": r.name} | {title: r.metrics.get(key) for key, title in titles.items()} for r in records]


STUDY = DisguiseStudy
