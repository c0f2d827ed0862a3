"""The mask paper's experiments: where the mask lands, retrieval of like poses, and recognition at low resolution."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import DirectoryPath, Field
from sklearn.neighbors import NearestNeighbors

from faceguise.core.devices import device
from faceguise.core.names import PLAIN
from faceguise.core.records import GENERATOR_FILE, WEIGHTS_FILE
from faceguise.errors import FaceguiseError
from faceguise.experiment.records import Row, Tables
from faceguise.experiment.studies.study import Study, StudyContext
from faceguise.faces.cropping import FaceCrop, crop_photos
from faceguise.faces.detector import load_detector
from faceguise.faces.store import LANDMARK_COLUMNS, FaceSet
from faceguise.photos.catalog import list_files
from faceguise.photos.images import grid, resize_all, write_image
from faceguise.recognition.classifier import in_batches
from faceguise.recognition.recogniser import fit_recogniser
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.methods.mask_autoencoder import SIZE, TwoStageMasker
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.overlay.head import Pose
from faceguise.training.augment import unchanged
from faceguise.training.loop import Run

_CPU = RecogniserSettings(model="mask_cnn", width=8, steps=400, batch=16, rate=0.002)
_MOST_FACES = 5000


class MaskStudy(Study):
    PRESETS: ClassVar = {"paper": {"recogniser": {"preset": "mask-paper"}}}

    preset: Literal["cpu", "paper"] = Field("cpu", description="Keys written beside it win")
    recogniser: RecogniserSettings = Field(_CPU, description="The paper's CNN; its size follows the faces'")
    sizes: list[int] = Field([80, 40, 25], min_length=1, description="Resolutions to mask and recognise at")
    folds: int = Field(5, ge=2, description="Folds of the cross-validation")
    folder: DirectoryPath | None = Field(None, description="Photos of another data set, to mask as well")

    def run(self, context: StudyContext) -> Tables:
        painter = OnnxPainter(context.generators / "000" / GENERATOR_FILE)
        unseen = context.split.probes.where(variant=PLAIN)
        if len(unseen) < 6:
            raise FaceguiseError("This study needs plain probes. Lower split.train_photos, or add photos.")
        sets = {"unseen photos": unseen.sample(_MOST_FACES)} | (
            {"other data set": self._others(painter, context.detector)} if self.folder else {}
        )
        pictures, coverage = [], []
        for name, faces in sets.items():
            for size in self.sizes:
                masked, alphas = _masked(painter, resize_all(faces.images(), size))
                context.metrics[f"covered/{name} at {size}"] = share = _covered(alphas, faces.landmarks)
                coverage.append(
                    {"Faces": name, "Count": len(faces), "Size": size, "Nose and mouth covered": f"{share:.1%}"}
                )
                pictures.append(resize_all(masked[:: max(1, len(masked) // 12)][:12], SIZE))
        write_image(context.out / "masked.png", grid(pictures))
        return {
            "Placement": coverage,
            "Pose retrieval": [_retrieval(context, sets["unseen photos"])],
            "Recognition": self._recognition(context, painter),
        }

    def _others(self, painter: OnnxPainter, detector: str) -> FaceSet:
        assert self.folder
        found = crop_photos(
            list_files(self.folder)[:_MOST_FACES], painter.metadata["crop"], SIZE, load_detector(detector)
        )
        crops = [crop for crop in found if isinstance(crop, FaceCrop)]
        if not crops:
            raise FaceguiseError(f"No face was found in {self.folder}.")
        table = pd.DataFrame([crop.landmarks.ravel() for crop in crops], columns=LANDMARK_COLUMNS)
        return FaceSet.of(np.stack([crop.image for crop in crops]), table)

    def _recognition(self, context: StudyContext, painter: OnnxPainter) -> list[Row]:
        faces = FaceSet.join([context.enrolled, context.split.probes.where(variant=PLAIN)]).sample(_MOST_FACES)
        images, table = faces.images(), faces.table
        folds = table.sort_values("id").groupby("person").cumcount().sort_index().to_numpy() % self.folds

        def accuracy(name: str, pixels: np.ndarray) -> str:
            every, correct = FaceSet.of(pixels, table), np.zeros(len(table), bool)
            settings = self.recogniser.model_copy(update={"size": pixels.shape[1]})
            for fold in range(self.folds):
                recogniser = fit_recogniser(
                    every[folds != fold], settings, Run(f"{name}, fold {fold}", context.seed), unchanged
                )
                correct[folds == fold] = recogniser.test(every[folds == fold])[0]
            return context.accuracy(name, correct, list(table.person))

        rows = []
        for size in self.sizes:
            small = resize_all(images, size)
            rows.append({"Size": str(size), "Plain": accuracy(f"plain at {size}", small)})
            rows[-1]["Masked (simulated)"] = accuracy(f"masked at {size}", _masked(painter, small)[0])
        large, small_size = max(self.sizes), min(self.sizes)
        shrunk = resize_all(_masked(painter, resize_all(images, large))[0], small_size)
        return [
            *rows,
            {"Size": f"masked at {large}, shrunk to {small_size}", "Masked (simulated)": accuracy("shrunk", shrunk)},
        ]


def _masked(painter: OnnxPainter, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The method uses no landmarks, so it is given none."""
    results, alphas = zip(*(painter.paint(image, np.empty(0), painter.variants[0], 0) for image in images), strict=True)
    return np.stack(results), np.stack(alphas)


def _covered(alphas: np.ndarray, landmarks: np.ndarray) -> float:
    """The share of faces with the nose and both mouth corners under the mask, and both eyes clear of it."""
    x, y = (landmarks * alphas.shape[1]).astype(int).clip(0, alphas.shape[1] - 1).transpose(2, 0, 1)
    under = alphas[np.arange(len(alphas))[:, None], y, x] > 127
    return float((under == [False, False, True, True, True]).all(1).mean())


def _retrieval(context: StudyContext, faces: FaceSet) -> Row:
    """How far in yaw a face's nearest neighbours by code are, against faces picked at random."""
    network = TwoStageMasker.load(context.generators / "000" / WEIGHTS_FILE).to(device())
    neighbours = NearestNeighbors(n_neighbors=5).fit(in_batches(network.masker.encoder, faces, SIZE)).kneighbors()[1]
    yaw = np.degrees([Pose.of(landmarks * SIZE).yaw for landmarks in faces.landmarks])
    queries = yaw.argsort()[np.linspace(0.02 * len(yaw), 0.98 * len(yaw) - 1, 6).astype(int)]
    write_image(
        context.out / "retrieval.png", grid([faces.images(np.r_[query, neighbours[query]]) for query in queries])
    )
    near, chance = np.abs(yaw[:, None] - yaw[neighbours]).mean(), np.abs(yaw[:, None] - yaw).mean()
    context.metrics.update({"yaw_gap/neighbours": float(near), "yaw_gap/random": float(chance)})
    return {"Degrees of yaw to the 5 nearest codes": float(near), "To random faces": float(chance)}


STUDY = MaskStudy
