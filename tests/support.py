"""Running the product as users do."""

import csv
import os
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from pathlib import Path

import av
import psutil

from faceguise.photos.filing import all_or_nothing, file_photos
from faceguise.photos.importer import photos_in
from faceguise.synthesis.method import method_class

REPOSITORY = Path(__file__).parents[1]
TINY = {
    "variants": ["glasses", "mask"],
    "faces.size": 32,
    "methods.composite": {"steps": 120, "width": 8, "worn_as": {"glasses": None}},
    "pool.per_photo": 2,
    "filter.judge": {"steps": 80, "size": 32, "width": 8},
    "recogniser": {"steps": 20, "steps_per_person": 5, "seeds": 2, "size": 32, "width": 8},
    "quality.features": "pixels",
    "tracking.least_identity": 0.1,
}


def trained_method(name, **settings):
    """With which `composite` trains a network for glasses, and so needs no download."""
    return method_class(name)(**settings, **({"worn_as": {"glasses": None}} if name == "composite" else {}))


def environment(**extra):
    identity = {
        f"GIT_{who}_{what}": "test@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return os.environ | identity | {"PATH": path} | extra


def run(*command, cwd=None, fails=False, **variables):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    done.output = done.stdout + done.stderr
    return done


def faceguise(*arguments, **options):
    return run("faceguise", *arguments, **options)


def dvc(*arguments, **options):
    return run("dvc", *arguments, **options)


def git(*arguments, **options):
    return run("git", *arguments, **options)


def python(code, **options):
    return run(sys.executable, "-c", code, **options)


def stages_run(done):
    return {line.split("'")[1] for line in done.stdout.splitlines() if line.startswith("Running stage")}


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def import_photos(source, data, **options):
    with photos_in(source, **options) as photos, all_or_nothing(data.parent) as changes:
        file_photos(photos, data, changes)
    return photos


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_little_disk(size):
    """The start of a command whose files can't grow past `size` bytes, which fails as a full disk does."""
    limit = f"import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    return sys.executable, "-c", f"{limit}; os.execvp(sys.argv[1], sys.argv[1:])"


def write_video(path, frames, codec="mpeg4", rotation=0, options=None):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.bit_rate = 2_000_000
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(*command, port=None, cwd=None, user=None, **variables):
    """A process that is killed, with its children, when the block ends."""
    process = psutil.Popen(list(map(str, command)), cwd=cwd, env=environment(**variables), user=user)
    try:
        if port:
            wait_for(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, f"{command[0]} stopped"
        yield process
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family:
            if member.is_running():
                member.kill()
        process.wait()
