"""Commands for comparing, tuning and promoting models."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from faceguise.cli.options import Json
from faceguise.workspace.layout import Workspace


def methods(as_json: Json = False) -> None:
    """Count every network's parameters and GMac."""
    from faceguise.core.tables import text_table
    from faceguise.experiment.census import count_networks

    rows = count_networks()
    print(json.dumps(rows, indent=1) if as_json else text_table(rows))


def study(
    name: Annotated[Literal["cyclegan", "pix2pix", "mask_autoencoder", "dcgan"], Argument(help="The paper's method.")],
    preset: Annotated[Literal["cpu", "paper"] | None, Option(help="Replace its settings with a preset.")] = None,
) -> None:
    """Run a paper's experiment through DVC, and log it."""
    from faceguise.pipeline.stages import register
    from faceguise.workspace.params import Params, edit_params
    from faceguise.workspace.repository import dvc

    workspace = Workspace.find()
    current, keys = Params.read(workspace.params), (f"methods.{name}", f"studies.{name}")
    edit_params(
        workspace.params, {key: {"preset": preset or "cpu"} for key in keys if preset or current.get(key) is None}
    )
    os.environ["FACEGUISE_AHEAD"] = "0"  # the other methods were not asked for
    dvc(workspace, "repro", f"study@{name}")
    register.run(workspace, Params.read(workspace.params), name)
    print((workspace.output("studies", name) / "tables.md").read_text("utf-8"))


def sweep(
    name: Annotated[
        str, Argument(help="A key under `sweeps` in params.yaml: a method, recogniser or adapt.")
    ] = "composite",
    trials: Annotated[int | None, Option(min=1, help="Trials in all, earlier ones included.")] = None,
    minutes: Annotated[float | None, Option(min=0, help="Start no trial after this long.")] = None,
    workers: Annotated[int | None, Option(min=1, max=256, help="Trials at once. By default one per core.")] = None,
    apply: Annotated[bool, Option("--apply", help="Write the winner into params.yaml.")] = False,
) -> None:
    """Tune a generator, the recogniser or its adaptation with Optuna."""
    from faceguise.tuning.sweep import sweep

    sweep(Workspace.find(), name, trials, minutes, workers, apply)


def retrain(
    summary: Annotated[Path | None, Option(help="A Markdown file to append the comparison to.")] = None,
    main_branch: Annotated[str, Option(help="The only branch that pushes and promotes.")] = "main",
    demo: Annotated[
        bool, Option(help="Run the demo in a scratch workspace, for a job with no access to the data.")
    ] = False,
) -> None:
    """Pull, reproduce and compare. On main, promote and push."""
    from faceguise.pipeline.retrain import retrain, retrain_demo

    print(comparison := retrain_demo() if demo else retrain(Workspace.find(), main_branch))
    if summary:
        with summary.open("a", encoding="utf-8") as file:
            file.write(comparison)


def rollback(model: Annotated[str, Argument(help="A registered name, such as faceguise-mask.")]) -> None:
    """Give `champion` back to the previous version."""
    from faceguise.tracking.registry import Registered
    from faceguise.tracking.runs import Tracker

    with Tracker.open(Workspace.find()) as tracker:
        print(f"Version {Registered.named(tracker, model).roll_back()} of {model} is champion again.")


def ui(port: Annotated[int, Option(min=1, max=65535, help="A port on 127.0.0.1.")] = 5000) -> None:
    """Start the MLflow UI on this machine."""
    from faceguise.core.progress import say
    from faceguise.tracking.runs import Tracker
    from faceguise.tracking.server import serve_ui, shown, tracking_uri

    workspace = Workspace.find()
    if (uri := tracking_uri(workspace)).startswith("http"):
        say(f"Runs go to the server at {shown(uri)}, which has its own UI.")
        return
    with Tracker.open(workspace) as tracker:  # creates the store, and repairs it after a move
        say(f"Open http://127.0.0.1:{port}/#/experiments/{tracker.experiment}/runs in a moment. Ctrl-C stops it.")
    serve_ui(workspace, port)
