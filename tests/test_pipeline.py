import json
import shutil

import mlflow
import pytest
from support import TINY, dvc, faceguise, free_port, read_rows, run, stages_run, started

from faceguise import Identifier
from faceguise.data.store import FaceSet
from faceguise.workspace.params import edit_params


def runs_in(folder):
    client = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return {
        run.info.run_name: run for run in client.search_runs([e.experiment_id for e in client.search_experiments()])
    }


def test_every_run_is_logged_with_its_evidence(finished):
    runs = runs_in(finished)
    generator = runs["generator: composite (glasses, mask)"].data
    assert {"glasses/fid", "glasses/kid", "gmac", "parameters", "critic"} <= set(generator.metrics)
    assert generator.params["steps"] == "120" and generator.tags["data_hash"]
    for arm in ("none", "classical", "erasing", "patch", "overlay", "composite", "composite-filtered"):
        assert {"test_accuracy/glasses", "test_accuracy/plain", "gmac"} <= set(runs[f"recogniser: {arm}"].data.metrics)
    assert {run.info.status for run in runs.values()} == {"FINISHED"}


def test_the_report_opens_with_a_verdict(finished, browser):
    page = browser.new_page()
    page.goto((finished / "reports/index.html").as_uri())
    chosen = json.loads((finished / "reports/metrics.json").read_text())["recommended"]["arm"]
    assert page.inner_text(".verdict").startswith(f"Train on “{chosen}”. Validation people chose it")
    assert "mask is not measured" in page.inner_text(".verdict")
    assert page.locator("#arms tr").count() == 9
    assert page.evaluate("document.images.length > 3 && [...document.images].every(image => image.naturalWidth)")


def test_a_moved_workspace_trains_nothing_and_keeps_its_runs_and_registry(workspace, finished, orl):
    done = dvc("repro", cwd=workspace)
    assert stages_run(done) == {"code", "register"} and "Version" not in done.stderr
    assert len(runs := runs_in(workspace)) == len(runs_in(finished))
    assert all("moved%20workspace" in run.info.artifact_uri for run in runs.values())
    faceguise("generate", orl[0] / "s9", "--out", "out", "--model", "models:/faceguise-mask@champion", cwd=workspace)
    assert len(list(workspace.glob("out/*.png"))) == 10


def test_dvc_shows_metrics_and_plots(workspace):
    assert "arms.none.variants" in dvc("metrics", "show", cwd=workspace).stdout
    dvc("plots", "show", cwd=workspace)
    assert "composite-filtered" in (workspace / "dvc_plots/index.html").read_text()


def test_a_misspelt_parameter_stops_the_run_before_training(workspace):
    edit_params(workspace / "params.yaml", {"methods.composite.steps": 5, "recogniser.seedz": 2})
    done = dvc("repro", cwd=workspace, fails=True)
    assert "Did you mean seeds?" in done.stderr and stages_run(done) == {"code", "check"}


def test_export_gives_images_generators_and_a_recogniser_that_identify_takes(workspace, photos):
    faceguise("export", "--out", "export", cwd=workspace)
    rows = read_rows(workspace / "export/manifest.csv")
    kept = [
        row
        for path in workspace.glob("work/filtered/*/manifest.csv")
        for row in read_rows(path)
        if row["verdict"] == "kept"
    ]
    assert len(rows) == len(kept) and all((workspace / "export" / row["path"]).is_file() for row in rows)
    assert (workspace / "export/generators/composite-000/generator.onnx").is_file()
    matches = list(Identifier(workspace / "export").files(photos / "s2"))  # a donor
    assert [match.nearest for match in matches].count("s2") >= 9

    faceguise("export", "--out", "export", cwd=workspace)
    (workspace / "export/mine.txt").write_text("my notes")
    assert "would be lost" in faceguise("export", "--out", "export", cwd=workspace, fails=True).stderr


@pytest.mark.slow
def test_one_generators_parameter_reruns_only_its_stages(workspace):
    edit_params(workspace / "params.yaml", {"methods.composite.steps": 130})
    own = {f"{stage}@composite" for stage in ("train", "pool", "filter", "recognise")}
    assert stages_run(dvc("repro", cwd=workspace)) == own | {"code", "check", "final", "report", "register"}
    assert "pools.composite" in dvc("metrics", "diff", cwd=workspace).stdout


@pytest.mark.slow
def test_one_seed_gives_the_same_pools_and_metrics(workspace, finished):
    dvc("repro", "--force", cwd=workspace)
    for name in ("work/pools/composite/shard-0000.npy", "work/pools/overlay/shard-0000.npy", "reports/metrics.json"):
        assert (workspace / name).read_bytes() == (finished / name).read_bytes()


@pytest.mark.slow
def test_one_plain_photo_each_still_gives_pools_and_a_recogniser(orl, tmp_path):
    (tmp_path / "flat").mkdir()
    for person, name in enumerate(["007", "NA", "<b>Zoë", "=A1", "a b", "$(x)", "李", "d.e"], 1):
        shutil.copyfile(orl[0] / f"s{person}/1.pgm", tmp_path / "flat" / f"{name}.pgm")
    faceguise("init", folder := tmp_path / "workspace")
    faceguise("import", tmp_path / "flat", cwd=folder)
    edit_params(folder / "params.yaml", TINY)
    dvc("repro", cwd=folder)
    report = (folder / "reports/index.html").read_text()
    assert "is not measured" in report and "<b>Zoë" not in report
    assert len(FaceSet.open(folder / "work/pools/composite")) == 8 * 2 * 2
    assert next(Identifier(folder / "work/recogniser").files(tmp_path / "flat/007.pgm")).nearest == "007"


@pytest.mark.slow
def test_experiments_and_mlflow_projects_log_to_the_workspace(workspace):
    def pools():
        return len(mlflow.MlflowClient(f"sqlite:///{workspace}/mlflow.db").search_runs(["1"], "tags.kind = 'pool'"))

    before = pools()
    dvc("exp", "run", "--temp", "-S", "filter.least_edit=11", cwd=workspace)
    assert pools() == before + 2
    dvc("exp", "run", "--queue", "-S", "filter.least_edit=12", cwd=workspace)
    dvc("exp", "run", "--run-all", cwd=workspace)
    assert pools() == before + 4 and "recommended.variants" in dvc("exp", "show", "--csv", cwd=workspace).stdout
    edit_params(workspace / "params.yaml", {"filter.least_edit": 13})
    run("mlflow", "run", ".", "--env-manager", "local", "-e", "generator", cwd=workspace)
    assert pools() == before + 5


@pytest.mark.slow
def test_two_ranks_train_together_and_make_the_same_pool_as_one(workspace, finished):
    def torchrun(stage):
        port = f"--master-port={free_port()}"
        run(
            "torchrun",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            port,
            "--no-python",
            "faceguise",
            "stage",
            stage,
            "composite",
            cwd=workspace,
        )

    pool, weights = "work/pools/composite/shard-0000.npy", "work/generators/composite/000/weights.safetensors"
    shutil.rmtree(workspace / "work/pools/composite")
    torchrun("pool")
    assert (workspace / pool).read_bytes() == (finished / pool).read_bytes()
    shutil.rmtree(workspace / "work/generators/composite")
    torchrun("train")
    assert (workspace / weights).read_bytes() != (finished / weights).read_bytes()


@pytest.mark.slow
def test_a_full_disk_leaves_no_output_and_the_repeat_succeeds(workspace, finished):
    shutil.rmtree(pool := workspace / "work/pools/overlay")
    done = run("bash", "-c", "ulimit -f 100; faceguise stage pool overlay", cwd=workspace, fails=True)
    assert "Error" in done.stderr and [path.name for path in pool.parent.iterdir()] == ["composite"]
    faceguise("stage", "pool", "overlay", cwd=workspace)
    assert FaceSet.open(pool).digest() == FaceSet.open(finished / "work/pools/overlay").digest()


@pytest.mark.slow
def test_the_mlflow_ui_shows_the_runs(workspace, browser):
    with started("faceguise", "ui", "--port", port := free_port(), port=port, cwd=workspace):
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/#/experiments/1/runs", timeout=120_000)
        page.get_by_text("recogniser: composite-filtered").first.wait_for(timeout=120_000)
        assert page.get_by_text("recogniser: erasing").count()


@pytest.mark.slow
def test_a_pretrained_embedder_serves_as_recogniser_and_as_judge(workspace, pixel_embedder, photos):
    embedder = {"model": "embedder", "embedder": {"source": str(pixel_embedder)}}
    edit_params(workspace / "params.yaml", {"recogniser": embedder, "filter.judge": embedder})
    dvc("repro", cwd=workspace)
    assert "lack an independent judge" in (workspace / "reports/index.html").read_text()
    assert next(Identifier(workspace / "work/recogniser").files(photos / "s2/1.pgm")).nearest == "s2"
