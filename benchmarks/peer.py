"""InsightFace beside us, on the same embedder and photos. See docs/benchmarks.md.

It needs the package `insightface` on the path. PACK is a folder with its detector and w600k_mbf.onnx.
"""

import os
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import typer
from insightface.app import FaceAnalysis
from recognition import AUDITS, faceguise, lfw_people, usable
from speed import copied

from faceguise import Identifier
from faceguise.api.audit import dealt
from faceguise.api.evaluation import search_gallery
from faceguise.recognition.gallery import Gallery

SIZES = {"its defaults": None, "size 224": (224, 224), "size 160": (160, 160)}
ROUNDS = 5
app = typer.Typer(add_completion=False)


def peer(pack: Path, size) -> FaceAnalysis:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    analysis = FaceAnalysis(str(pack.resolve()), providers=["CPUExecutionProvider"], sess_options=options)
    analysis.prepare(-1, det_size=size)
    return analysis


def embedding(analysis: FaceAnalysis, path: Path):
    faces = analysis.get(cv2.imread(str(path)), max_num=1)
    return faces[0].normed_embedding if faces else "no face found"


@app.command()
def masks(name: str, data: Path, pack: Path):
    """The photos that `recognition.py masks` enrols and probes, with each person's mean embedding as the template."""
    folder, per_person, choices, far = AUDITS[name]
    photos = usable(data / folder)
    for title, size in SIZES.items():
        analysis, scores = peer(pack, size), []
        rows = {photo.source: embedding(analysis, photo.path) for photo in photos}
        for seed in range(choices):
            enrolled, probes = dealt(photos, per_person, seed)
            found = [photo for photo in enrolled if not isinstance(rows[photo.source], str)]
            gallery = Gallery.of(
                [p.person for p in found], ["plain"] * len(found), np.stack([rows[p.source] for p in found])
            )
            worn = [
                photo for photo in probes if photo.variant != "plain" and photo.person in {p.person for p in enrolled}
            ]
            measured = search_gallery(gallery, worn, [rows[photo.source] for photo in worn], far).measure(far)
            share = measured["probes"] / len(worn)  # people whom it could not enrol count as missed
            scores.append([measured["rank1"] * share, measured["tar"] * share, measured["no_face"]])
        print(f"{title}: rank-1, TAR and probes with no face", np.mean(scores, 0).round(3))


@app.command()
def speed(data: Path, pack: Path):
    """`enroll` as a command on every core. Then 300 of LFW's photos on one core, with the models loaded."""
    people, _ = lfw_people(data, 300, 0)
    with tempfile.TemporaryDirectory() as scratch:
        known, probes = (copied([own[place].path for own in people], Path(scratch, str(place))) for place in (0, 1))
        started = time.perf_counter()
        faceguise("enroll", known, "--out", gallery := Path(scratch, "gallery"))
        print(f"enroll: {len(people) / (time.perf_counter() - started):.1f} people a second")
        os.environ["OMP_NUM_THREADS"] = "1"
        identifier, files = Identifier(gallery), sorted(probes.glob("*/*"))
        contestants = {"faceguise": lambda: len(list(identifier.files(probes)))}
        contestants |= {
            f"InsightFace, {title}": partial(_count_faces, peer(pack, size), files) for title, size in SIZES.items()
        }
        rates, faces = defaultdict(list), {}
        for _ in range(ROUNDS):  # in turns, since a shared machine's speed drifts
            for name, count_faces in contestants.items():
                started, faces[name] = time.perf_counter(), count_faces()
                rates[name].append(round(len(files) / (time.perf_counter() - started), 1))
        for name, own in rates.items():
            print(f"{name}: a median of {np.median(own)} photos a second in {own}, {faces[name]} faces")


def _count_faces(analysis: FaceAnalysis, files: list[Path]) -> int:
    return sum(len(analysis.get(cv2.imread(str(file)))) for file in files)


if __name__ == "__main__":
    app()
