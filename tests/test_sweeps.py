import mlflow
import optuna
import pytest
from support import faceguise, started, wait_for

from faceguise.workspace.params import Params, edit_params

pytestmark = pytest.mark.slow


def trials_in(folder):
    storage = f"sqlite:///{folder}/optuna.db"
    return optuna.load_study(study_name=None, storage=storage).trials


def configure(folder, name, sweep, **changes):
    edit_params(folder / "params.yaml", {f"sweeps.{name}": sweep} | changes)


def test_two_workers_repeat_nothing_and_the_winner_is_applied(workspace):
    space = {"rate": [0.0001, 0.002, 0.01], "width": [8, 16, 64]}
    configure(workspace, "composite", {"space": space, "most_gmac": 0.2}, **{"methods.composite.steps": 20})
    comments = (workspace / "params.yaml").read_text().count("#")
    faceguise("sweep", "--workers", 2, "--trials", 9, "--apply", cwd=workspace)

    trials = [trial for trial in trials_in(workspace) if "repeat" not in trial.user_attrs]
    assert trials[0].params == {"rate": 0.002, "width": 8}
    assert len({str(trial.params) for trial in trials}) == len(trials) >= 6
    assert all("over the budget" in trial.user_attrs["stopped"] for trial in trials if trial.params["width"] == 64)
    best = min((trial for trial in trials if trial.state.name == "COMPLETE"), key=lambda trial: trial.value)
    assert best.params.items() <= Params.read(workspace / "params.yaml").get("methods.composite").items()
    assert (workspace / "params.yaml").read_text().count("#") == comments

    client = mlflow.MlflowClient(f"sqlite:///{workspace}/mlflow.db")
    (parent,) = client.search_runs(["1"], "tags.kind = 'sweep'")
    assert len(client.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")) == len(trials)
    assert "plot-history.png" in [file.path for file in client.list_artifacts(parent.info.run_id)]


def test_a_killed_trial_is_retried(workspace):
    configure(workspace, "composite", {"space": {"rate": {"low": 0.001, "high": 0.003}}})
    faceguise("sweep", "--trials", 1, cwd=workspace)
    with started("faceguise", "sweep", "--trials", 2, cwd=workspace):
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


def test_a_misspelt_key_stops_a_sweep_at_once(workspace):
    configure(workspace, "composite", {"space": {"rat": [1]}})
    assert "Did you mean rate?" in faceguise("sweep", cwd=workspace, fails=True).stderr
