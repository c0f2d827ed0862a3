"""The DCGAN paper's experiments: more and more added images, five kinds of them, and classical baselines."""

import functools
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.svm import SVC

from faceguise.core.names import PLAIN
from faceguise.core.parallel import thread_map
from faceguise.core.pretrained import FACENET
from faceguise.core.records import GENERATOR_FILE
from faceguise.experiment.records import Row, Tables
from faceguise.experiment.studies.study import Study, StudyContext
from faceguise.faces.store import FaceSet
from faceguise.photos.images import grid, resize_all, write_image
from faceguise.recognition import baselines
from faceguise.recognition.classifier import in_batches
from faceguise.recognition.embedders import EmbedderSettings, load_embedder
from faceguise.recognition.recogniser import fit_recogniser
from faceguise.recognition.settings import RecogniserSettings
from faceguise.recognition.triplet import fit_triplet_embedder
from faceguise.synthesis.manipulations import filtered, moved_and_relit
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.training.augment import unchanged
from faceguise.training.loop import Run

Manipulation = Callable[[np.ndarray, np.random.Generator], np.ndarray]
# Each arm: whether its images start from the GAN, and what is then done to them.
ARMS: dict[str, tuple[bool, Manipulation]] = {
    "filters": (False, filtered),
    "geometry and brightness": (False, moved_and_relit),
    "DCGAN": (True, lambda image, _: image),
    "DCGAN and filters": (True, filtered),
    "DCGAN geometry and brightness": (True, moved_and_relit),
}
BASELINES = {
    "PCA": baselines.eigenfaces,
    "Tensor robust PCA": baselines.tensor_robust_pca,
    "LBP histograms": baselines.lbp_histograms,
}
LADDER_ARM = "DCGAN geometry and brightness"
_SIDE = 64


class LadderStudy(Study):
    PRESETS: ClassVar = {
        "paper": {
            "triplet": {"size": 112, "width": 64, "steps": 10_000, "batch": 128},
            "vgg": {"preset": "vgg-paper"},
            "most_embedded": 500,
        }
    }

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    ladder: list[int] = Field([0, 100, 250, 500], min_length=2, description="Images added per person")
    triplet: RecogniserSettings = Field(
        RecogniserSettings(steps=500, batch=64), description="The embedder trained per arm"
    )
    vgg: RecogniserSettings = Field(
        RecogniserSettings(model="vgg16", size=32, width=16, steps=600, rate=5e-4), description="The VGG-16 baseline"
    )
    embedder: EmbedderSettings | None = Field(
        EmbedderSettings(source=FACENET), description="The pretrained one; null leaves it out"
    )
    most_embedded: int = Field(100, ge=0, description="Its highest rung: it takes half a minute per 1,000 images")

    def run(self, context: StudyContext) -> Tables:
        contest, most = _Contest(context), max(self.ladder)
        real, probes = (FaceSet.of(resize_all(s.images(), _SIDE), s.table) for s in (context.enrolled, contest.probes))
        # Row by row: every person's first added image, then every person's second, and so on.
        owners = real.table.groupby("person").indices
        starts = real[[rows[turn % len(rows)] for turn in range(most) for rows in owners.values()]]
        samples = _samples(context, starts)

        def with_added(faces: FaceSet, arm: str, count: int) -> FaceSet:
            (from_gan, manipulate), random = ARMS[arm], np.random.default_rng(context.seed)
            images = (samples if from_gan else starts.images())[: count * len(owners)]
            added = np.array([manipulate(image, random) for image in images])
            return FaceSet.join([faces, FaceSet.of(added, starts.table[: len(added)])])

        @functools.cache
        def with_triplets(arm: str, count: int) -> Row:
            faces, name = with_added(real, arm, count), f"{arm}/{count}"
            embed = fit_triplet_embedder(faces, self.triplet, Run(f"Triplets, {name}", context.seed)).embed
            rows, probe_rows = (in_batches(embed, some, self.triplet.size) for some in (faces, probes))
            return contest.heads("Triplet", name, rows, _people(faces), probe_rows)

        ladder = {count: with_triplets(LADDER_ARM, count) for count in self.ladder}
        if self.embedder and (rungs := [count for count in self.ladder if count <= self.most_embedded]):
            embed, small = load_embedder(self.embedder).embed_faces, with_added(real, LADDER_ARM, max(rungs))
            rows = np.concatenate([embed(part) for part in (context.enrolled, small[len(real) :]) if len(part)])
            probe_rows = embed(contest.probes)
            for count in rungs:
                used = slice(len(real) + count * len(owners))
                ladder[count] = ladder[count] | contest.heads(
                    "Pretrained", str(count), rows[used], _people(small)[used], probe_rows
                )

        named = {name: method(real.images(), _people(real), probes.images()) for name, method in BASELINES.items()}
        for arm in (arm for arm, (from_gan, _) in ARMS.items() if not from_gan):
            vgg = fit_recogniser(with_added(real, arm, most), self.vgg, Run("VGG-16", context.seed), unchanged)
            named[f"VGG-16 with {arm}"] = np.array(vgg.people)[vgg.logits(probes).argmax(1)]
        return {
            "Ladder": [{"Added per person": count} | row for count, row in ladder.items()],
            f"Arms, {most} added per person": [{"Arm": arm} | with_triplets(arm, most) for arm in ARMS],
            "Baselines": [
                {"Baseline": name, "Accuracy": contest.accuracy(name, names)} for name, names in named.items()
            ],
            "Memorising": [_memorising(context, samples[:2000], real.images(), probes.images())],
        }


class _Contest:
    """Scores the names given to the plain probes."""

    def __init__(self, context: StudyContext) -> None:
        self._context, self.probes = context, context.split.probes.where(variant=PLAIN)
        missed = context.split.missed
        self._missed = list(missed.person[missed.variant == PLAIN])

    def accuracy(self, name: str, named: np.ndarray) -> str:
        correct = np.r_[named == _people(self.probes), np.zeros(len(self._missed), bool)]
        return self._context.accuracy(name, correct, [*self.probes.table.person, *self._missed])

    def heads(self, embedder: str, name: str, rows: np.ndarray, people: np.ndarray, probe_rows: np.ndarray) -> Row:
        # Past a few thousand rows, a linear SVM is fitted far sooner by gradient descent.
        svm = SVC(kernel="linear") if len(rows) < 3000 else SGDClassifier(max_iter=10, tol=None, random_state=0)
        models = {"SVM": svm, "softmax": LogisticRegression(C=10, tol=1e-3, max_iter=300)}
        named = {head: model.fit(rows, people).predict(probe_rows) for head, model in models.items()}
        return {
            f"{embedder}, {head}": self.accuracy(f"{embedder}/{name}/{head}", names) for head, names in named.items()
        }


def _people(faces: FaceSet) -> np.ndarray:
    return faces.table.person.to_numpy(str)


def _samples(context: StudyContext, starts: FaceSet) -> np.ndarray:
    painters = map(OnnxPainter, sorted(context.generators.glob(f"*/{GENERATOR_FILE}")))
    painter_of = {person: painter for painter in painters for person in painter.people}
    like = resize_all(starts.images(slice(1)), _SIDE)[0]  # tells the generator the size, and whether to stay grey

    def sample(job: tuple[int, str]) -> np.ndarray:
        return painter_of[job[1]].paint(like, np.empty(0), PLAIN, context.seed + job[0], job[1])[0]

    return np.stack(list(thread_map(sample, enumerate(starts.table.person))))


def _memorising(context: StudyContext, samples: np.ndarray, training: np.ndarray, unseen: np.ndarray) -> Row:
    """Samples much nearer to training photos than real, unseen photos are have been memorised."""

    def nearest(images: np.ndarray) -> tuple[np.ndarray, float]:
        flat, known = (resize_all(some, 32).reshape(len(some), -1).astype(np.float32) for some in (images, training))
        rows, distances = pairwise_distances_argmin_min(flat, known)
        return rows, float(np.median(distances) / np.sqrt(flat.shape[1]))

    (rows, generated), (_, real) = nearest(samples), nearest(unseen)
    write_image(context.out / "nearest.png", grid([samples[:14], training[rows[:14]]]))
    context.metrics.update({"nearest/samples": generated, "nearest/unseen": real})
    return {"Median grey levels to the nearest training photo: samples": generated, "Unseen real photos": real}


STUDY = LadderStudy
