"""`sh` and `python` blocks are run. `console` blocks need more than a test has, so they are only parsed."""

import re
import shlex
import shutil

import pytest
import safetensors.torch
import typer
from ruamel.yaml import YAML
from support import REPOSITORY, dvc, python, run, stages_run

from faceguise.cli.main import app
from faceguise.photos.images import write_image
from faceguise.pipeline.parameters import check_params
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def blocks(page, *kinds):
    return [
        (kind, text) for kind, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL) if kind in kinds
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_parse_settings_are_valid_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    commands = typer.main.get_command(app).commands
    for _, text in blocks(page, "sh", "console"):
        for line in re.findall(r"^faceguise (.*)", text, re.MULTILINE):
            name, *arguments = shlex.split(line, comments=True)
            commands[name].make_context(name, arguments)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "made-elsewhere").mkdir()
    for _, text in blocks(page, "yaml") if page.stem != "architecture" else ():
        values = Params.read(REPOSITORY / "params.yaml").values | YAML(typ="safe").load(text)
        check_params(Workspace(tmp_path), Params(values))
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_the_manuals_commands_and_snippets_run(workspace, orl, portrait, tmp_path):
    from facenet_pytorch import InceptionResnetV1

    safetensors.torch.save_file(InceptionResnetV1(classify=False).state_dict(), tmp_path / "random.safetensors")
    options = {
        "cwd": workspace,
        "FACEGUISE_FACENET": str(tmp_path / "random.safetensors"),
        "FACEGUISE_EMBEDDER": "facenet",
        "FACEGUISE_CACHE": str(tmp_path),
    }
    for person in ("s1", "s2", "s3"):
        for folder, number in (("people", 1), ("new", 2)):
            (workspace / folder / person).mkdir(parents=True)
            shutil.copy(orl[0] / person / f"{number}.pgm", workspace / folder / person)
    write_image(workspace / "new/s1/blank.png", 0 * portrait)
    write_image(workspace / "face.png", portrait)
    for page in (page for page in PAGES if page.parent.name == "docs" and page.stem != "architecture"):
        for kind, text in blocks(page, "sh", "python"):
            python(text, **options) if kind == "python" else run("bash", "-ec", text, **options)
    assert all((workspace / name).exists() for name in ("study/dvc.yaml", "scores.html", "masked.png", "team.gallery"))


@pytest.mark.slow
def test_the_worked_example_adds_a_method_and_editing_it_reruns_only_that(workspace):
    (_, module), (_, block) = blocks(REPOSITORY / "docs/architecture.md", "python", "yaml")
    (workspace / "methods").mkdir()
    (workspace / "methods/tint.py").write_text(module)
    edit_params(workspace / "params.yaml", {"methods.tint": YAML(typ="safe").load(block)["methods"]["tint"]})
    dvc("repro", cwd=workspace)
    assert "tint-filtered" in (workspace / "reports/index.html").read_text()
    (workspace / "methods/tint.py").write_text(module.replace("0.1)", "0.2)"))
    assert stages_run(dvc("repro", "train", cwd=workspace)) == {"code", "check", "train@tint"}
