"""Templates and thresholds, on simulated embeddings."""

from dataclasses import replace

import numpy as np
import pytest

from faceguise.recognition.gallery import Gallery
from faceguise.recognition.templates import CentredTemplates


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def faces(count, seed=0, size=128):
    return unit(np.random.default_rng(seed).normal(size=(count, size)))


def gallery_of(rows, names=None):
    return replace(Gallery.of(map(str, names or range(len(rows))), ["plain"] * len(rows), rows), centred=True)


def accepted(gallery, strangers, far=0.01):
    return (gallery.scores(strangers).max(1) > gallery.thresholds(far)["plain"]).mean()


@pytest.mark.parametrize("people", [1, 2, 5, 8, 20, 200])
def test_strangers_stay_out_of_every_gallery_of_any_size(people):
    rates = [accepted(gallery_of(faces(people, seed)), faces(2000, 99)) for seed in range(30)]
    assert np.mean(rates) <= 0.01 and max(rates) <= 0.03


def test_centring_takes_off_what_all_masked_faces_share():
    people, mask = faces(40), 2 * faces(1, 1)
    rows = np.concatenate([people, unit(people + mask)])
    centred = replace(Gallery.of([*map(str, range(40))] * 2, ["plain"] * 40 + ["mask"] * 40, rows), centred=True)
    strangers = unit(faces(200, 2) + mask)
    assert centred.scores(strangers).mean() < 0.8 * replace(centred, centred=False, damping=0).scores(strangers).mean()
    assert [centred.people[best] for best in centred.scores(rows).argmax(1)] == list(centred.person)


def test_a_direction_in_which_disguises_vary_counts_for_less(monkeypatch):
    people, pattern, random = faces(40), faces(1, 1), np.random.default_rng(0)
    *enrolled, probes = (unit(people + pattern * random.normal(0, 1, (40, 1))) for _ in range(5))
    rows = np.concatenate([people, *enrolled])

    def lead():
        gallery = replace(Gallery.of(list(range(40)) * 5, ["plain"] * 40 + ["mask"] * 160, rows), centred=True)
        scores = gallery.scores(probes)
        return scores.diagonal().mean() - np.sort(scores)[:, -2].mean()

    damped = lead()
    monkeypatch.setattr(CentredTemplates, "DAMPING", 0)
    assert damped > 1.1 * lead()


@pytest.mark.parametrize("people", [2, 6, 50])
def test_a_photo_under_a_second_name_is_reported_and_lifts_no_threshold(people):
    rows = faces(people)
    once, twice = gallery_of(rows), gallery_of(np.concatenate([rows, rows[:1]]), [*range(people), "again"])
    assert (once.aliases, twice.aliases) == ([], [("0", "again")])
    assert twice.thresholds(0.01)["plain"] == pytest.approx(once.thresholds(0.01)["plain"], abs=0.03)


def test_photos_of_strangers_tighten_the_threshold_and_are_stored(tmp_path):
    rows = faces(30)
    lookalikes = unit(faces(1200, 1) + 0.5 * np.tile(rows, (40, 1)))
    gallery_of(rows).with_strangers(lookalikes[:600]).save(tmp_path / "g")
    tightened = Gallery.load(tmp_path / "g")
    assert accepted(gallery_of(rows), lookalikes[600:]) > 0.3 > 0.03 > accepted(tightened, lookalikes[600:])
    assert tightened.centred and accepted(tightened, rows) == 1
