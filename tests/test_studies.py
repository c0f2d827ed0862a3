import numpy as np
import pytest
from support import faceguise

from faceguise.core.records import Record
from faceguise.recognition import baselines
from faceguise.workspace.params import edit_params

QUICK = {"steps": 5, "seeds": 1, "size": 32}
STUDIES = {
    "cyclegan": ({"recogniser": QUICK | {"model": "squeezenet"}}, "not run: no verdicts"),
    "pix2pix": ({"recogniser": QUICK}, "photo and generated"),
    "mask_autoencoder": ({"recogniser": QUICK, "folds": 2, "folder": "data"}, "shrunk to 25"),
    "dcgan": ({"triplet": QUICK, "vgg": QUICK, "ladder": [0, 4], "embedder": None}, "Tensor robust PCA"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_one_command_runs_a_papers_experiment(name, workspace):
    settings, row = STUDIES[name]
    edit_params(
        workspace / "params.yaml", {f"methods.{name}": {"steps": 5, "variants": ["mask"]}, f"studies.{name}": settings}
    )
    assert row in faceguise("study", name, cwd=workspace).stdout
    assert Record.load(workspace / "work/studies" / name).metrics
    assert list(workspace.glob("mlartifacts/*/artifacts/tables.md"))


@pytest.mark.parametrize("method", [baselines.eigenfaces, baselines.tensor_robust_pca, baselines.lbp_histograms])
def test_classical_baselines_beat_chance(method, split):
    gallery, probes = split.gallery.where(role="enrolled"), split.probes.where(role="enrolled", variant="plain")
    named = method(gallery.images(), gallery.table.person.to_numpy(str), probes.images())
    assert (named == probes.table.person).mean() > 0.6


def test_tensor_robust_pca_removes_sparse_errors():
    random = np.random.default_rng(0)
    clean = np.stack([np.outer(random.random(32), random.random(32))] * 8)
    assert np.abs(baselines.low_rank_part(clean + (random.random(clean.shape) < 0.03)) - clean).mean() < 0.002
