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

import psutil

REPOSITORY = Path(__file__).parents[1]
TINY = {
    "variants": ["glasses", "mask"],
    "faces.size": 32,
    "methods.composite": {"steps": 120, "width": 8},
    "pool.per_photo": 2,
    "filter.judge": {"steps": 80, "size": 32, "width": 8},
    "recogniser": {"steps": 20, "steps_per_person": 5, "seeds": 2, "size": 32, "width": 8},
    "quality.features": "pixels",
    "tracking.least_identity": 0.1,
}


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
