import mlflow
import optuna
import pandas as pd
import pytest
from support import dvc, faceguise, started, wait_for

from faceguise.tuning import objectives
from faceguise.tuning.search import values_of
from faceguise.tuning.sweep import open_search
from faceguise.workspace.creation import TEMPLATE
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params

pytestmark = pytest.mark.slow


def trials_in(folder):
    storage = f"sqlite:///{folder}/optuna.db"
    return optuna.load_study(study_name=None, storage=storage).trials


def search_of(folder, name):
    return open_search(Workspace(folder), name)


def configure(folder, name, sweep, **changes):
    repainted_alone = {"methods.composite.variants": ["glasses"]} if name == "composite" else {}  # for quick trials
    edit_params(folder / "params.yaml", {f"sweeps.{name}": sweep} | repainted_alone | changes)


def test_two_workers_repeat_nothing_and_the_winner_is_applied(workspace):
    space = {"rate": [0.0001, 0.002, 0.01], "width": [8, 16, 64]}
    configure(workspace, "composite", {"space": space, "most_gmac": 0.2}, **{"methods.composite.steps": 20})
    comments = (workspace / "params.yaml").read_text().count("#")
    faceguise("sweep", "--workers", 2, "--trials", 6, "--apply", cwd=workspace)

    trials = [trial for trial in trials_in(workspace) if "repeat" not in trial.user_attrs]
    assert trials[0].params == {"rate": 0.002, "width": 8}
    assert len({str(trial.params) for trial in trials}) == len(trials)
    assert sum(trial.params["width"] != 64 for trial in trials) >= 5  # refused trials spend none of the budget
    assert all("over the budget" in trial.user_attrs["stopped"] for trial in trials if trial.params["width"] == 64)
    best = min((trial for trial in trials if trial.state.name == "COMPLETE"), key=lambda trial: trial.value)
    assert best.params.items() <= Params.read(workspace / "params.yaml").get("methods.composite").items()
    assert (workspace / "params.yaml").read_text().count("#") == comments
    chose = Params.read(workspace / "params.yaml").get("recommendation.validation_people") is False
    assert chose == (best.number != 0)

    client = mlflow.MlflowClient(f"sqlite:///{workspace}/mlflow.db")
    (parent,) = client.search_runs(["1"], "tags.kind = 'sweep'")
    assert len(client.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")) == len(trials)
    assert "plot-history.png" in [file.path for file in client.list_artifacts(parent.info.run_id)]


def test_a_killed_trial_is_retried(workspace):
    configure(workspace, "composite", {"space": {"rate": {"low": 0.001, "high": 0.003}}})
    faceguise("sweep", "--trials", 1, cwd=workspace)
    with started("faceguise", "sweep", "--workers", 1, "--trials", 2, cwd=workspace):
        wait_for(lambda: len(trials := trials_in(workspace)) == 2 and "gmac" in trials[1].user_attrs)
    faceguise("sweep", "--trials", 2, cwd=workspace)
    _, killed, retried = trials_in(workspace)
    assert killed.state.name == "FAIL" and retried.state.name != "FAIL" and retried.params == killed.params


def test_a_recogniser_sweep_finds_a_pareto_front(workspace):
    configure(workspace, "recogniser", {"objective": "pareto", "space": {"width": {"low": 2, "high": 12}}})
    assert "On the front" in faceguise("sweep", "recogniser", "--trials", 4, cwd=workspace).stderr
    assert list(workspace.glob("mlartifacts/*/artifacts/plot-pareto.png"))


def test_a_generator_is_tuned_on_downstream_accuracy(workspace):
    configure(workspace, "composite", {"objective": "accuracy", "space": {"steps": [10, 120]}})
    assert "wins: validation_error" in faceguise("sweep", "--trials", 2, cwd=workspace).stderr


@pytest.mark.parametrize(("key", "current"), [("epochs", None), ("cycle_weight", 0)])
def test_a_current_value_that_no_range_holds_is_tried_as_it_is(key, current, workspace):
    method = {"steps": 2, "size": 32, "variants": ["glasses"], key: current}
    configure(
        workspace, "cyclegan", {"space": {key: {"low": 1, "high": 9, "log": True}}}, **{"methods.cyclegan": method}
    )
    search = search_of(workspace, "cyclegan")
    assert search.next_trial(2) and search.next_trial(2)
    first, second = (values_of(trial)[key] for trial in search.study.trials)
    assert first == current and 1 <= second <= 9


def test_an_error_that_is_no_fault_of_the_trial_stops_the_sweep_and_spends_nothing(workspace):
    missing = {"features": "no_such_network", "quick_features": "no_such_network"}
    edit_params(workspace / "params.yaml", {"quality": missing, "methods.composite.steps": 2})
    assert "could not be loaded" in faceguise("sweep", "--workers", 1, cwd=workspace, fails=True).stderr
    assert [trial.state.name for trial in trials_in(workspace)] == ["FAIL", "WAITING"]


def test_a_study_changes_with_the_code_and_with_the_arms_images(workspace, monkeypatch):
    configure(workspace, "recogniser", {"space": {"width": [8]}, "arm": "overlay-filtered"})
    keys = [search_of(workspace, "recogniser").objective.key() for _ in range(2)]
    scores = pd.read_parquet(path := workspace / "work/filtered/overlay/scores.parquet")
    scores.assign(verdict=scores.verdict.where(scores.index % 2 == 0, "no edit")).to_parquet(path)
    keys.append(search_of(workspace, "recogniser").objective.key())
    monkeypatch.setattr(objectives, "fingerprint", lambda module: "other code")
    keys.append(search_of(workspace, "recogniser").objective.key())
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_a_sweep_with_nothing_to_score_is_refused_before_any_training(workspace):
    sheet = workspace / "data/photos.csv"
    sheet.write_text(sheet.read_text().replace("validation", "enrolled"))
    configure(workspace, "recogniser", {"space": {"width": [8]}})
    trained = (workspace / "work/generators/composite/000/run.json").read_bytes()
    assert "nothing to score" in faceguise("sweep", "recogniser", cwd=workspace, fails=True).stderr
    assert (workspace / "work/generators/composite/000/run.json").read_bytes() == trained
    assert "delete sweeps.recogniser" in dvc("repro", cwd=workspace, fails=True).stderr
    assert (workspace / "work/generators/composite/000/run.json").read_bytes() == trained


def test_the_example_sweep_stops_no_run_but_is_refused_itself(workspace):
    sheet = workspace / "data/photos.csv"
    sheet.write_text(sheet.read_text().replace("validation", "enrolled"))
    edit_params(workspace / "params.yaml", {"sweeps": Params.read(TEMPLATE / "params.yaml").get("sweeps")})
    assert "A sweep of composite has nothing to score" in dvc("repro", "check", cwd=workspace).stderr
    assert "nothing to score" in faceguise("sweep", cwd=workspace, fails=True).stderr


def test_check_refuses_a_sweep_on_an_arm_that_nobody_has_reviewed(workspace):
    configure(workspace, "recogniser", {"space": {"width": [8]}, "arm": "overlay-reviewed"})
    assert "no image has been accepted" in faceguise("stage", "check", cwd=workspace, fails=True).stderr


def test_a_misspelt_key_stops_a_sweep_at_once(workspace):
    configure(workspace, "composite", {"space": {"rat": [1]}})
    assert "Did you mean rate?" in faceguise("sweep", cwd=workspace, fails=True).stderr
