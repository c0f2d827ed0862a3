"""The DCGAN paper's experiments: more and more added images, five kinds of them, and classical baselines."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.svm import SVC

from faceguise.data.images import grid, resize_all, write_image
from faceguise.data.store import FaceSet
from faceguise.export.generators import OnnxPainter
from faceguise.names import PLAIN
from faceguise.recognition import baselines
from faceguise.recognition.embedders import EmbedderSettings, load_embedder
from faceguise.recognition.recogniser import RecogniserSettings, fit_recogniser, in_batches
from faceguise.recognition.triplet import fit_triplet_embedder
from faceguise.records import GENERATOR_FILE
from faceguise.runtime import parallel_map
from faceguise.studies.study import Bench, Row, Study, Tables
from faceguise.synthesis.manipulations import filtered, moved_and_relit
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
LADDER_ARM = "DCGAN geometry and brightness"
_SIDE = 64


class LadderStudy(Study):
    PRESETS: ClassVar = {
        "paper": {"triplet": {"size": 112, "width": 64, "steps": 10_000, "batch": 128}, "vgg": {"preset": "vgg-paper"}}
    }

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    ladder: list[int] = Field([0, 100, 250, 500], min_length=1, description="Images added per person")
    triplet: RecogniserSettings = Field(
        RecogniserSettings(steps=1000, batch=64), description="The embedder trained per arm"
    )
    vgg: RecogniserSettings = Field(
        RecogniserSettings(model="vgg16", size=32, width=16, steps=800, rate=5e-4), description="The VGG-16 baseline"
    )
    embedder: EmbedderSettings | None = Field(EmbedderSettings(), description="The pretrained one; null leaves it out")

    def run(self, bench: Bench) -> Tables:
        real, probes, most = bench.enrolled, bench.split.test_probes.where(variant=PLAIN), max(self.ladder)
        missed = list(bench.missed.person[(bench.missed.role == "enrolled") & (bench.missed.variant == PLAIN)])
        embedder = self.embedder and load_embedder(self.embedder)
        # Row by row: every person's first added image, then every person's second, and so on.
        owners = real.table.groupby("person").indices
        starts = real[[rows[turn % len(rows)] for turn in range(most) for rows in owners.values()]]
        samples = _samples(bench, starts)

        def added(arm: str) -> FaceSet:
            from_gan, manipulate = ARMS[arm]
            random = np.random.default_rng(bench.seed)
            images = (
                samples if from_gan else np.concatenate([resize_all(s.images(), _SIDE) for s in starts.batches(256)])
            )
            return FaceSet.of(np.stack([manipulate(image, random) for image in images]), starts.table)

        def accuracy(name: str, named: np.ndarray) -> str:
            correct = np.r_[named == probes.table.person.to_numpy(str), np.zeros(len(missed), bool)]
            return bench.accuracy(name, correct, [*probes.table.person, *missed])

        def heads(name: str, rows: np.ndarray, people: np.ndarray, probe_rows: np.ndarray) -> Row:
            # Past a few thousand rows, the same linear SVM is fitted far sooner by gradient descent.
            svm = SVC(kernel="linear") if len(rows) < 3000 else SGDClassifier(max_iter=10, tol=None, random_state=0)
            models = {"SVM": svm, "softmax": LogisticRegression(C=10, tol=1e-3, max_iter=300)}
            return {
                f"{name.split('/')[0]}, {head}": accuracy(f"{name}/{head}", model.fit(rows, people).predict(probe_rows))
                for head, model in models.items()
            }

        def with_triplets(name: str, extra: FaceSet) -> Row:
            faces = FaceSet.join([small, extra])
            embed = fit_triplet_embedder(faces, self.triplet, Run(f"Triplets, {name}", bench.seed)).embed
            rows, probe_rows = (in_batches(embed, some, self.triplet.size) for some in (faces, small_probes))
            return heads(f"Triplet/{name}", rows, faces.table.person.to_numpy(str), probe_rows)

        small, small_probes = (FaceSet.of(resize_all(some.images(), _SIDE), some.table) for some in (real, probes))
        top = added(LADDER_ARM)
        ladder = [{"Added per person": n} | with_triplets(str(n), top[: n * len(owners)]) for n in self.ladder]
        if embedder:
            rows, probe_rows = (
                np.r_[embedder.embed_faces(real), embedder.embed_faces(top)],
                embedder.embed_faces(probes),
            )
            people = np.r_[real.table.person.to_numpy(str), top.table.person.to_numpy(str)]
            for row, n in zip(ladder, self.ladder, strict=True):
                used = len(real) + n * len(owners)
                row |= heads(f"Pretrained/{n}", rows[:used], people[:used], probe_rows)

        classical = {"PCA": baselines.eigenfaces, "Tensor robust PCA": baselines.tensor_robust_pca}
        others = [
            {
                "Baseline": name,
                "Accuracy": accuracy(
                    name, method(small.images(), real.table.person.to_numpy(str), small_probes.images())
                ),
            }
            for name, method in (classical | {"LBP histograms": baselines.lbp_histograms}).items()
        ]
        arms = []
        for arm, (from_gan, _) in ARMS.items():
            extra = added(arm)
            arms.append({"Arm": arm} | with_triplets(arm, extra))
            if not from_gan:
                vgg = fit_recogniser(FaceSet.join([small, extra]), self.vgg, Run("VGG-16", bench.seed), unchanged)
                named = np.array(vgg.people)[vgg.logits(small_probes).argmax(1)]
                others.append({"Baseline": f"VGG-16 with {arm}", "Accuracy": accuracy(f"VGG-16/{arm}", named)})
        memory = _memorising(bench, samples[:2000], small.images(), small_probes.images())
        return {"Ladder": ladder, f"Arms, {most} added per person": arms, "Baselines": others, "Memorising": [memory]}


def _samples(bench: Bench, starts: FaceSet) -> np.ndarray:
    painters = map(OnnxPainter, sorted(bench.generators.glob(f"*/{GENERATOR_FILE}")))
    painter_of = {person: painter for painter in painters for person in painter.people}
    like = resize_all(starts.images(slice(1)), _SIDE)[0]  # tells the generator the size, and whether to stay grey

    def sample(job: tuple[int, str]) -> np.ndarray:
        return painter_of[job[1]].paint(like, np.empty(0), PLAIN, bench.seed + job[0], job[1])[0]

    return np.stack(list(parallel_map(sample, enumerate(starts.table.person))))


def _memorising(bench: Bench, samples: np.ndarray, training: np.ndarray, unseen: np.ndarray) -> Row:
    """Samples much nearer to training photos than real, unseen photos are have been memorised."""

    def nearest(images: np.ndarray) -> tuple[np.ndarray, float]:
        flat, known = (resize_all(some, 32).reshape(len(some), -1).astype(np.float32) for some in (images, training))
        rows, distances = pairwise_distances_argmin_min(flat, known)
        return rows, float(np.median(distances) / np.sqrt(flat.shape[1]))

    (rows, generated), (_, real) = nearest(samples), nearest(unseen)
    write_image(bench.out / "nearest.png", grid([samples[:14], training[rows[:14]]]))
    bench.metrics.update({"nearest/samples": generated, "nearest/unseen": real})
    return {"Median grey levels to the nearest training photo: samples": generated, "Unseen real photos": real}


STUDY = LadderStudy
