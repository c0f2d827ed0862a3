"""Times the demo on one core, on two, and on two with a busy loop on one. Run it on a quiet Linux machine."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import typer

from faceguise.core.tables import markdown_table
from faceguise.files import file_digest

REPOSITORY = Path(__file__).parents[1]
SETUPS = {"two": "0,1", "one": "0", "busy": "0,1"}
TRAININGS_AND_ARMS = re.compile(r"train@|recognise@|controls")


@contextmanager
def busy_loop():
    with subprocess.Popen(["taskset", "-c", "1", sys.executable, "-c", "while True: pass"]) as loop:
        try:
            yield
        finally:
            loop.kill()


def timed_demo(folder: Path, cores: str) -> dict[str, float]:
    """The seconds from the start of each stage to the start of the next."""
    subprocess.run(["faceguise", "init", folder], check=True)
    shutil.copyfile(REPOSITORY / "params.yaml", folder / "params.yaml")
    command, unbuffered = ["taskset", "-c", cores, "dvc", "repro"], os.environ | {"PYTHONUNBUFFERED": "1"}
    starts = {"start": time.perf_counter()}
    with subprocess.Popen(command, cwd=folder, env=unbuffered, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout:
            if stage := re.match(r"Running stage '(.*)'", line):
                starts[stage[1]] = time.perf_counter()
    if dvc.returncode:
        raise SystemExit(f"dvc repro failed in {folder}")
    ends = [*list(starts.values())[1:], time.perf_counter()]
    return {stage: end - start for (stage, start), end in zip(starts.items(), ends, strict=True)}


def main(scratch: Path, setups: list[str] | None = None):
    """A setup that has already run in SCRATCH is read, not run again."""
    rows = []
    for setup in setups or SETUPS:
        folder, saved = scratch / setup, scratch / f"{setup}.json"
        if not saved.exists():
            with busy_loop() if setup == "busy" else nullcontext():
                saved.write_text(json.dumps(timed_demo(folder, SETUPS[setup])))
        seconds = json.loads(saved.read_text())
        training = sum(spent for stage, spent in seconds.items() if TRAININGS_AND_ARMS.match(stage))
        row = {"Cores": setup, "Trainings and arms, s": round(training), "In all, s": round(sum(seconds.values()))}
        rows.append(row | {"Hash of metrics.json": file_digest(folder / "reports/metrics.json")})
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
