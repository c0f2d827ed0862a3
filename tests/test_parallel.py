import os
import sys
import time
from functools import partial

import onnxruntime
import psutil
import pytest
import torch
from support import free_port, python, run, started, wait_for

from faceguise.core import parallel, runtime
from faceguise.core.parallel import Task, cores, run_tasks
from faceguise.errors import FaceguiseError
from faceguise.experiment.arms import Arm, ArmScorer
from faceguise.recognition.settings import RecogniserSettings

# Two updates a step, as in a GAN. `shares` are the ranks whose batches this process trains on.
RANKS = """
import pathlib, sys, torch
from faceguise.core import ranks
from faceguise.errors import TrainingFailed
from faceguise.files import seed_from
from faceguise.training.loop import Job, Run, fit

def build(shares, poison):
    first, second = torch.nn.Linear(4, 4), torch.nn.Linear(4, 1)
    optimisers = [torch.optim.SGD(network.parameters(), 0.1) for network in (first, second)]
    def batch(progress, share):
        torch.manual_seed(seed_from(0, round(10 * progress), share))
        return torch.randn(3, 4)
    def step(progress):
        rows = torch.cat([batch(progress, share) for share in shares])
        yield optimisers[0], {"first": second(first(rows)).square().mean(), "poison": torch.tensor(poison)}
        yield optimisers[1], {"second": (second(first(rows)) - 1).square().mean()}
    return Job(first, optimisers, step, 10, [second], mixed_precision=False)

shares = [ranks.rank()] if ranks.world_size() > 1 else [0, 1]
weights = fit(lambda: build(shares, 0.0), Run("test"))[0].weight
text = " ".join(map(str, weights.flatten().tolist()))
pathlib.Path(f"weights-{ranks.rank()}-of-{ranks.world_size()}").write_text(text)
try:
    fit(lambda: build(shares, float("nan") if ranks.rank() else 0.0), Run("test"))
except TrainingFailed as error:
    pathlib.Path(f"failed-{ranks.rank()}").write_text(str(error))
"""


def where():
    time.sleep(0.3)
    return os.getpid(), torch.get_num_threads(), cores()


def fail():
    raise FaceguiseError("no good")


def test_small_tasks_get_a_single_threaded_process_each_and_large_ones_stay_here():
    first, large, second = run_tasks([Task(where), Task(where, multithreaded=True), Task(where, length=1)], "", 2)
    assert len({first[0], second[0], os.getpid()}) == 3 and first[1:] == second[1:] == (1, 1)
    assert large == where()


@pytest.mark.parametrize(("task", "message"), [(fail, "no good"), (partial(os._exit, 9), "was killed")])
def test_one_failure_ends_the_other_tasks(task, message, tmp_path):
    def slow():
        time.sleep(20)
        (tmp_path / "finished").touch()

    with pytest.raises(FaceguiseError, match=message):
        run_tasks([Task(slow), Task(task), Task(slow)], "", 2)
    assert not (tmp_path / "finished").exists()


def test_workers_do_not_outlive_a_killed_parent():
    script = """
import time
from faceguise.core.parallel import Task, run_tasks
run_tasks([Task(lambda: time.sleep(300))] * 2, "", 2)
"""
    with started(sys.executable, "-c", script) as parent:
        wait_for(lambda: len(parent.children()) >= 2)
        workers = parent.children()
        parent.kill()
        wait_for(lambda: all(map(has_ended, workers)), 20)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("start", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_an_arm_scores_the_same_on_one_core_and_on_two(start, split, monkeypatch):
    monkeypatch.setattr(parallel, "_start_method", lambda: start)
    scorer, records = ArmScorer(split, RecogniserSettings(steps=20, steps_per_person=0, seeds=2), 0), []
    for count in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        records.append(scorer.score(Arm("jitter", split.gallery)))
    assert records[0].curves == records[1].curves and records[0].details == records[1].details


@pytest.mark.parametrize(
    ("threads", "ranks", "expected"), [("1", "2", 16), ("4", "2", 4), ("1", "1", 1), ("4,2", "1", 4), ("", "1", 32)]
)
def test_ranks_share_the_cores_whatever_torchrun_sets(threads, ranks, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(32), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", ranks)
    assert cores() == expected


def test_each_rank_runs_onnx_on_its_own_gpu(monkeypatch):
    available = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert runtime.providers() == [("CUDAExecutionProvider", {"device_id": 3}), ("CPUExecutionProvider", {})]


def test_a_gpu_that_cannot_run_our_kernels_is_named_and_passed_over():
    script = """
import torch
def refuse(index):
    raise RuntimeError("CUDA error: no kernel image is available\\nand more")
torch.cuda.is_available, torch.cuda.set_device = lambda: True, refuse
from faceguise.core.devices import describe_device, device
print(device(), describe_device())
"""
    said = run(sys.executable, "-c", script).stdout
    assert said.startswith("cpu Training on the CPU") and said.endswith("no kernel image is available\n")


@pytest.mark.slow
def test_two_ranks_match_one_process_on_the_joined_batch_and_fail_together(tmp_path):
    (tmp_path / "train.py").write_text(RANKS)
    run(sys.executable, "train.py", cwd=tmp_path)
    address = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    run("torchrun", "--nproc-per-node=2", *address, "train.py", cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    alone, *ranks = (
        [float(word) for word in (tmp_path / f"weights-{name}").read_text().split()]
        for name in ("0-of-1", "0-of-2", "1-of-2")
    )
    assert ranks[0] == ranks[1] == pytest.approx(alone, abs=1e-6)
    assert all("poison loss is nan at step 1." in (tmp_path / f"failed-{rank}").read_text() for rank in (0, 1))


def test_workers_can_train_after_an_export_and_a_training_in_their_parent(tmp_path):
    python(
        """
import pathlib, numpy as np, torch
from faceguise.core.parallel import Task, run_tasks
from faceguise.core.runtime import write_onnx
def train():
    torch.ones(1, requires_grad=True).sum().backward()
    return "trained"
if __name__ == "__main__":
    write_onnx(torch.nn.Conv2d(1, 1, 1), {"x": np.ones((2, 1, 4, 4), np.float32)}, ["y"], pathlib.Path("a.onnx"))
    assert [train(), *run_tasks([Task(train)] * 2, "Training", 2)] == ["trained"] * 3
""",
        cwd=tmp_path,
    )
    assert (tmp_path / "a.onnx").exists()
