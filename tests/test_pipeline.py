import json
import re
import shutil

import mlflow
import pytest
from support import REPOSITORY, TINY, dvc, faceguise, free_port, read_rows, run, stages_run, started

from faceguise import Identifier
from faceguise.core.records import Record
from faceguise.faces.store import FaceSet
from faceguise.photos.images import resize
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import edit_params


def runs_in_order(folder):
    """The newest first."""
    client = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])


def runs_in(folder):
    return {run.info.run_name: run for run in runs_in_order(folder)}


def test_every_run_is_logged_with_its_evidence(finished):
    runs = runs_in(finished)
    generator = runs["generator: composite (glasses, mask)"].data
    assert {"glasses/fid", "glasses/kid", "gmac", "parameters", "discriminator"} <= set(generator.metrics)
    assert generator.params["crop_size"] == "32" and generator.params["steps"] == "120" and generator.tags["data_hash"]
    for arm in ("none", "jitter", "classical", "erasing", "patch", "overlay", "composite", "composite-filtered"):
        assert {"test_accuracy/glasses", "test_accuracy/plain", "gmac"} <= set(runs[f"recogniser: {arm}"].data.metrics)
    assert {run.info.status for run in runs.values()} == {"FINISHED"}


def test_the_report_opens_with_advice(finished, browser):
    page = browser.new_page()
    page.goto((finished / "reports/index.html").as_uri())
    chosen = json.loads((finished / "reports/metrics.json").read_text())["recommended"]["arm"]
    assert page.inner_text(".advice").startswith(f"Train on “{chosen}”.")
    assert "real variant photos of 7 people" in page.inner_text(".advice")
    assert "mask is not measured" in page.inner_text(".advice")
    assert page.locator("#arms tr").count() == 10
    assert page.evaluate("document.images.length > 3 && [...document.images].every(image => image.naturalWidth)")


@pytest.mark.parametrize("width", [390, 1280])
def test_the_report_fits_the_screen_and_explains_itself(width, finished, browser):
    page = browser.new_page(viewport={"width": width, "height": 650})
    page.goto((finished / "reports/index.html").as_uri())
    cells = page.evaluate("[...document.querySelectorAll('#arms td')].map(cell => cell.getBoundingClientRect().right)")
    assert max(cells) <= width == page.evaluate("document.documentElement.scrollWidth")
    assert page.locator(".pictures img").first.bounding_box()["width"] >= 150
    assert all(words in page.inner_text("body") for words in ("faceguise export", "a black patch", "Donor"))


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


def test_evaluate_leaves_out_the_photos_that_an_export_enrolled(finished, photos, orl, tmp_path):
    shutil.copytree(photos / "s4", tmp_path / "s4")
    assert "10 photos left out" in faceguise("evaluate", finished / "work/recogniser", tmp_path, fails=True).stderr
    shutil.copytree(orl[0] / "s30", tmp_path / "s30")
    done = faceguise("evaluate", finished / "work/recogniser", tmp_path, "--json")
    scores = json.loads(done.stdout)
    assert (scores["enrolled_photos"], scores["all"]["probes"], scores["all"]["strangers"]) == (10, 0, 10)
    assert "Left out 10 files" in done.stderr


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
def test_picking_the_arm_to_ship_retrains_only_the_final_recogniser(workspace):
    edit_params(workspace / "params.yaml", {"recommendation.ship": "none"})
    done = dvc("repro", cwd=workspace)
    assert stages_run(done) == {"code", "check", "final", "report", "register"}
    assert Record.load(workspace / "work/recogniser").params["arm"] == "none"
    assert re.search(r"Version 2 of faceguise-recogniser is challenger: it scores .* for version 1", done.stderr)


@pytest.mark.slow
def test_a_strict_edit_check_retrains_nothing_and_leaves_no_empty_arm(workspace):
    edit_params(workspace / "params.yaml", {"filter.least_edit": 250})
    done = dvc("repro", cwd=workspace)
    assert "doing the work of filter@composite" in done.stderr and "train@composite" not in stages_run(done)
    assert "composite-filtered" not in json.loads((workspace / "reports/metrics.json").read_text())["arms"]
    report = (workspace / "reports/index.html").read_text()
    assert "generated image: overlay-filtered, composite-filtered" in report and "it copies its input" in report
    assert re.search(r"<h3>composite: mask</h3>\s*<p class=.fault.>[^<]*it copies its input", report)


@pytest.mark.slow
def test_work_done_ahead_is_dropped_when_its_parameters_change(workspace):
    edit_params(workspace / "params.yaml", {"pool.per_photo": 1})
    assert "doing the work of pool@composite" in dvc("repro", "pool@overlay", cwd=workspace).stderr
    edit_params(workspace / "params.yaml", {"pool.per_photo": 3})
    dvc("repro", "pool@composite", cwd=workspace)
    assert set(FaceSet.open(workspace / "work/pools/composite").table.groupby(["source_id", "variant"]).size()) == {3}


@pytest.mark.slow
def test_one_generators_parameter_reruns_only_its_stages(workspace):
    edit_params(workspace / "params.yaml", {"methods.composite.steps": 130})
    own = {f"{stage}@composite" for stage in ("train", "pool", "filter", "recognise")}
    done = dvc("repro", cwd=workspace)
    assert stages_run(done) == own | {"code", "check", "adapt", "final", "report", "register"}
    assert "doing the work of" not in done.stderr and done.stderr.count("Training on the") == 1
    assert "pools.composite" in dvc("metrics", "diff", cwd=workspace).stdout


@pytest.mark.slow
def test_one_core_and_no_work_ahead_give_the_same_pools_and_metrics(workspace, finished):
    shutil.rmtree(workspace / ".faceguise")
    dvc("repro", "--force", cwd=workspace, OMP_NUM_THREADS="1", FACEGUISE_AHEAD="0")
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
    tags = runs_in_order(workspace)[0].data.tags
    assert "params.yaml differed from" in tags["revision"] and "mlflow.source.git.commit" not in tags
    dvc("exp", "run", "--queue", "-S", "filter.least_edit=12", cwd=workspace)
    dvc("exp", "run", "--run-all", cwd=workspace)
    assert pools() == before + 4 and "recommended.variants" in dvc("exp", "show", "--csv", cwd=workspace).stdout
    edit_params(workspace / "params.yaml", {"filter.least_edit": 13})
    run("mlflow", "run", ".", "--env-manager", "local", "-e", "generator", cwd=workspace)
    assert pools() == before + 5


@pytest.mark.slow
def test_the_documented_launcher_trains_and_makes_the_same_pool_as_one_process(workspace, finished):
    launcher = re.search(r"launcher: (.*)", (REPOSITORY / "docs/teams.md").read_text())[1]

    def torchrun(stage):
        address = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
        run(*launcher.split(), *address, "faceguise", "stage", stage, "composite", cwd=workspace)

    pool = "work/pools/composite/shard-0000.npy"
    shutil.rmtree(workspace / "work/pools/composite")
    torchrun("pool")
    assert (workspace / pool).read_bytes() == (finished / pool).read_bytes()
    shutil.rmtree(workspace / "work/generators/composite")
    torchrun("train")
    assert Record.load(workspace / "work/generators/composite/000").metrics["best_step"] == 120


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
    report = (workspace / "reports/index.html").read_text()
    assert "lack an independent judge" in report and "pretrained, pixels.onnx, SHA-256" in report
    assert "120 photos left out" in faceguise("evaluate", "work/recogniser", "data", cwd=workspace, fails=True).stderr
    with Tracker.open(Workspace(workspace)) as tracker:
        newest = max(int(version.version) for version in Registered.of(tracker, "recogniser").versions())
        served = mlflow.pyfunc.load_model(f"models:/faceguise-recogniser/{newest}")
    crop = resize(FaceSet.open(workspace / "work/faces").images()[0], 48)
    own = Identifier(workspace / "work/recogniser").embedder.embed(crop)
    assert served.predict(crop[None])["embedding"][0] == pytest.approx(own)
    assert next(Identifier(workspace / "work/recogniser").files(photos / "s2/1.pgm")).nearest == "s2"
