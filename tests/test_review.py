import pytest
from support import dvc, free_port, stages_run, started

from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import Verdicts
from faceguise.review.server import review_app
from faceguise.workspace.layout import Workspace
from faceguise.workspace.results import pools_by_arm


def test_keys_accept_reject_and_undo_and_verdicts_survive_a_restart(workspace, browser):
    from playwright.sync_api import expect

    page = browser.new_page()
    for presses, counts in ((["a", "r", "ArrowRight", "u"], [0, 1, 2, 3, 2]), (["a"], [2, 3])):
        with started("faceguise", "review", "overlay", "--port", port := free_port(), port=port, cwd=workspace):
            page.goto(f"http://127.0.0.1:{port}/")
            for key, count in zip([*presses, "Shift"], counts, strict=True):
                expect(page.locator("#progress")).to_contain_text(f"{count} of ")
                page.keyboard.press(key)
            assert page.locator("#criteria li").count() == 4
            assert page.evaluate("document.getElementById('result').naturalWidth") == 32
    assert list(Verdicts(workspace / "review", "overlay").read().values()) == [True, False, True]
    assert len(pools_by_arm(Workspace(workspace), "overlay")["overlay-reviewed"]) == 2


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "other.example"}, 400),
    ],
)
def test_other_sites_are_refused(headers, status, finished, faces, tmp_path):
    pool, verdicts = FaceSet.open(finished / "work/pools/overlay"), Verdicts(tmp_path, "overlay")
    client, image = review_app(pool, faces, verdicts).test_client(), pool.table.id[0]
    assert client.get(f"/images/{image}", headers=headers).status_code == status
    assert client.post("/verdict", json={"id": image, "accepted": True}, headers=headers).status_code == status
    assert bool(verdicts.read()) == (status == 200)


@pytest.mark.slow
def test_verdicts_feed_an_arm_and_survive_the_run(workspace):
    verdicts = Verdicts(workspace / "review", "overlay")
    verdicts.update(dict.fromkeys(FaceSet.open(workspace / "work/pools/overlay").table.id[-30:], True))
    assert {stage for stage in stages_run(dvc("repro", cwd=workspace)) if "@" in stage} == {"recognise@overlay"}
    assert "overlay-reviewed" in (workspace / "reports/index.html").read_text() and len(verdicts.read()) == 30
