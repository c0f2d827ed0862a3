"""Times every feature through each interface, at the usual size and at ten times it. Run it on a quiet machine.

WORKSPACE has finished `dvc repro` with composite, and LFW is the folder of LFW's people.
"""

import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer

from faceguise import Identifier, RandomVariant
from faceguise.core.parallel import cores, thread_map
from faceguise.core.progress import say
from faceguise.core.runtime import Session
from faceguise.core.tables import markdown_table
from faceguise.photos.images import read_image, resize
from faceguise.recognition.gallery import Gallery
from faceguise.synthesis.methods.composite.networks import CompositeGenerator
from faceguise.synthesis.methods.cyclegan import CycleGan
from faceguise.synthesis.onnx_generator import write_generator

# A child starts with its parent's peak memory, so a small process launches the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def whole_process(label, count, *command, cwd=None, target=""):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", LAUNCHER, *command], cwd=cwd, capture_output=True, check=True)
    return row(label, count, time.perf_counter() - started, target) | {"Peak MB": int(done.stdout)}


def row(label, count, seconds, target=""):
    say(f"{label}: {count} in {seconds:.4f} s")
    return {"What": label, "Items": count, "Seconds": seconds, "A second": round(count / seconds, 1), "Target": target}


def best(call, number=1):
    return min(timeit.repeat(call, number=number, repeat=3)) / number


def copied(photos, folder):
    for photo in photos:
        (folder / photo.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, folder / photo.parent.name / photo.name)
    return folder


def commands(photos, workspace, scratch, usual):
    yield whole_process("`faceguise --help`", 1, "faceguise", "--help", target="0.3 s")
    yield whole_process("`dvc repro`, nothing to do", 1, "dvc", "repro", cwd=workspace, target="6 s")
    generator = workspace / "work/generators/composite/000/generator.onnx"
    variant = Session(generator).metadata["variants"][0]
    for count in (usual, 10 * usual):
        many, few = (
            copied(photos[:count], scratch / f"many{count}"),
            copied(photos[: count // 20], scratch / f"few{count}"),
        )
        generate = "faceguise", "generate", many, "--out", scratch / f"out{count}"
        yield whole_process("`generate`, overlay", count, *generate, target="3 times MaskTheFace")
        yield whole_process("`generate`, ONNX", count, *generate, "--model", generator, "--variant", variant)
        yield whole_process("`enroll`", count // 20, "faceguise", "enroll", few, "--out", scratch / f"gallery{count}")
        some = copied(photos[: count // 4], scratch / f"some{count}")
        yield whole_process(
            "`identify`", count // 4, "faceguise", "identify", scratch / f"gallery{count}", some, target="20 a second"
        )
        subprocess.run(["faceguise", "init", fresh := scratch / f"workspace{count}"], check=True, capture_output=True)
        yield whole_process("`import`", count, "faceguise", "import", many, cwd=fresh)
        yield whole_process("Stage `prepare`", count, "faceguise", "stage", "prepare", cwd=fresh)
        yield whole_process("Stage `pool`, overlay", 4 * count, "faceguise", "stage", "pool", "overlay", cwd=fresh)


def in_python(photo, gallery):
    face = resize(photo[60:190, 60:190], 112)
    for follow_pose in (True, False):
        paint = partial(RandomVariant(["mask", "sunglasses"], p=1, follow_pose=follow_pose), face)
        yield row(f"`RandomVariant`, 112 px, one core, {follow_pose=}", 1, best(paint, 1000), "1,000 a second")
    identifier = Identifier(gallery)
    yield row("`Identifier.image`, one core", 1, best(lambda: identifier.image(photo), 10))
    rows = np.random.default_rng(0).standard_normal((30_000, 512), np.float32)
    people, variants = np.arange(30_000) // 3, np.resize(["plain", "mask", "sunglasses"], 30_000)
    crowd = Gallery(people.astype(str).astype(object), variants.astype(object), rows, {}, centred=True)
    yield row("Matching against 10,000 people", 64, best(lambda: crowd.scores(rows[:64])), "1,000 a second")


def at_256_px(photo, scratch):
    image = resize(photo, 256)[None]
    write_generator(CompositeGenerator(256, 2), scratch / "256.onnx", "box", image, variants=["a", "b"], people=[])
    session, inputs = Session(scratch / "256.onnx"), (image, np.zeros(1, np.int64), np.zeros((1, 8), np.float32))
    seconds = best(lambda: list(thread_map(lambda _: session(*inputs), range(100))))
    yield row("composite, ONNX, 256 px", 100, seconds, "40 times CycleGAN")
    network, example = CycleGan(preset="paper").networks()["generator"]
    with torch.inference_mode():
        yield row("CycleGAN, PyTorch, 256 px", 1, best(lambda: network.eval()(*example)))


def main(workspace: Path, lfw: Path, usual: int = 200):
    photos = sorted(lfw.glob("*/*.jpg"))
    photos = [photos[place] for place in np.random.default_rng(0).permutation(len(photos))]
    with tempfile.TemporaryDirectory() as folder:
        scratch, photo = Path(folder), read_image(photos[0])
        rows = [*commands(photos, workspace.resolve(), scratch, usual), *in_python(photo, scratch / f"gallery{usual}")]
        print(f"{cores()} cores\n{markdown_table([*rows, *at_256_px(photo, scratch)])}")


if __name__ == "__main__":
    typer.run(main)
